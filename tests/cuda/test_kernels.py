"""The kernels compile for real GPUs, and give the right values on every thread of a real launch's grid."""

import os
import re
from unittest.mock import patch

import cupy
import numpy as np
import pytest
from cupy.cuda import compiler
from cupyx.jit import _compile, _cuda_typerules, _cuda_types
from cupyx.jit._interface import _JitRawKernel
from numpy.testing import assert_allclose

from kubesvm.backends.base import Subproblem
from kubesvm.backends.cuda import gpu, kernels, smo
from kubesvm.model.kernel import Kernel
from tests.cuda.hosting import run_compiled, run_on_threads
from tests.cuda.standin import standing_in
from tests.solver.reference import assert_optimal, blobs, gram, train, words


def small_solves(rows):
    """Take every kernel, in both precisions."""
    dense, sparse = blobs(rows, 70), words(rows, 5000, entries=60)
    far = 1e3 * sparse[0], sparse[1]
    cases = [
        (dense, "rbf", 0.01),
        (dense, "sigmoid", 0.003),
        (blobs(rows, 3), "rbf", 1),
        (sparse, "polynomial", 1),
    ]
    for exact_up_to in 0, rows:
        for (X, y), kind, gamma in [*cases, (far, "rbf", 0.1)]:
            kernel = Kernel(kind, gamma, coef0=0.5)
            with (
                patch("kubesvm.solver.loop._EXACT_UP_TO", exact_up_to),
                patch("kubesvm.backends.layout.FEW_FEATURES", 0),
            ):
                solution = train(X, y, 0.3, kernel, device="cuda", working_set=rows // 2)
            assert_optimal(solution, X, y, 0.3, kernel)


def test_solves_on_host_threads():
    with standing_in(run=run_on_threads) as standin, patch.object(gpu, "THREADS", 2):
        small_solves(12)
    assert {kernel for kernel, _ in standin.launches} >= EVERY_KERNEL - {kernels.sparse_products}


def test_sparse_products_on_host_threads():
    (X, y), kernel = words(40, 5000, entries=4), Kernel("linear")
    with (
        standing_in(run=run_on_threads) as standin,
        patch.object(gpu, "THREADS", 2),
        patch("kubesvm.backends.layout.FEW_FEATURES", 0),
    ):
        assert_optimal(train(X, y, 0.1, kernel, device="cuda"), X, y, 0.1, kernel)
    assert kernels.sparse_products in {kernel for kernel, _ in standin.launches}


@pytest.mark.parametrize(("threads", "count", "groups"), [(gpu.THREADS, 300, 1), (8, 50, 2)])
def test_a_block_of_threads_takes_the_steps_that_one_thread_takes(threads, count, groups):
    (X, y), results = blobs(count, 3), []
    block, group = gram(Kernel("rbf", 0.5), X, X).astype(np.float32), np.arange(count) // 2 % groups
    gradient = np.random.default_rng(0).normal(size=count) - y
    problem = Subproblem(
        gradient, 0 * y, np.minimum(0, y), np.maximum(0, y), group, groups, 1e-3, "smo", 800 // threads, 0
    )
    for run in run_on_threads, run_compiled:
        with standing_in(run=run), patch.object(gpu, "THREADS", threads):
            results.append(smo.solve_by_smo(gpu.upload(block), problem))
    (beta, change), (expected, _) = results
    assert_allclose(beta, expected, atol=1e-12)
    assert_allclose(np.bincount(group, beta), 0, atol=1e-12)
    assert change == pytest.approx(beta @ (block @ beta / 2 + gradient))
    assert change < 0


EVERY_KERNEL = {
    value
    for module in (kernels, smo)
    for value in vars(module).values()
    if isinstance(value, _JitRawKernel) and not value._device
}


def _cuda_type(kind, small):
    if isinstance(kind, tuple):
        return _cuda_types.CArray(*kind, small)
    return _cuda_typerules.get_ctype_from_scalar("numpy", kind(0))


@pytest.fixture(scope="module")
def translations():
    """Return CuPy's CUDA C++ for every launch's types, with indices of 32 bits and of 64."""
    with standing_in() as standin:
        small_solves(200)
    assert {kernel for kernel, _ in standin.launches} == EVERY_KERNEL
    return [
        _compile.transpile(kernel._func, ["__global__"], "numpy", types, _cuda_types.void)
        for kernel, kinds in standin.launches
        for types in ([_cuda_type(kind, small) for kind in kinds] for small in (True, False))
    ]


@pytest.mark.parametrize("architecture", ["80", "90"])
def test_every_kernel_compiles(translations, architecture):
    """CuPy compiles them as it would on a GPU, though all in one file. Only the loading is left out."""
    includes = {
        line: None for x in translations for line in x.code.splitlines() if line.startswith("#include")
    }
    bodies = [
        f"namespace n{at} {{\n{re.sub('#include.*', '', x.code)}\n}}" for at, x in enumerate(translations)
    ]
    with (
        patch.object(compiler.function, "Module") as module,
        patch.object(compiler, "_get_arch_for_options_for_nvrtc", lambda x: (f"-arch=sm_{x}", "cubin")),
        patch.dict(os.environ, CUPY_CACHE_IN_MEMORY="1"),
    ):
        module.return_value.load.side_effect = InterruptedError
        with pytest.raises(InterruptedError):
            cupy._core.core.compile_with_cache(
                "\n".join([*includes, *bodies]), translations[0].options, architecture
            )
    (binary,) = module.return_value.load.call_args.args
    assert binary.startswith(b"\x7fELF")
    assert f"sm_{architecture}".encode() in binary
    assert all(kernel.__name__.encode() in binary for kernel in EVERY_KERNEL)
