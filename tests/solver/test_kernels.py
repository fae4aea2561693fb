"""The compiled arithmetic against the definitions, on this CPU and on narrower and wider vectors."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from kubesvm.backends import layout as layouts
from kubesvm.backends.base import padded
from kubesvm.backends.cache import RowCache
from kubesvm.backends.cpu.device import CpuDevice
from kubesvm.backends.precision import Arithmetic, choose_arithmetic
from kubesvm.backends.samples import every_row
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.communicator import Communicator
from tests.solver.problems import CONVEX, LAYOUTS, problem
from tests.solver.reference import expand, gram, words


@settings(max_examples=150)
@given(
    layout=st.sampled_from(LAYOUTS),
    kind=st.sampled_from([*CONVEX, "sigmoid"]),
    rows=st.integers(2, 600),
    exact=st.booleans(),
    seed=st.integers(0, 10**6),
)
def test_a_sweep_agrees_with_the_definition(layout, kind, rows, exact, seed):
    X, _, _, kernel = problem(layout, kind, rows, seed)
    rng = np.random.default_rng(seed)
    some = rng.integers(rows, size=rng.integers(1, rows))
    weights = rng.normal(size=len(some))
    samples, _ = layouts.arrange(X, kernel, Communicator())
    with CpuDevice(2) as device:
        evaluator = device.evaluator(
            kernel, choose_arithmetic(kernel, samples, samples.norms.max(), exact, samples.whole)
        )
        sums = evaluator.expand(every_row(samples)[some], weights, every_row(samples))
    K = gram(kernel, X[some], X)
    size = max(1, np.abs(K).max()) * np.linalg.norm(weights)
    assert_allclose(sums, weights @ K, rtol=0, atol=(1e-13 if exact else 1e-5) * size)


def test_prediction_counts_features_that_no_vector_has():
    X, _ = words(3000, 20_000)
    kernel, weights = Kernel("rbf", 1.0), np.random.default_rng(0).normal(size=100)
    expected = weights @ gram(kernel, X[:100], X[:700]) + 2
    for samples in X[:700], X[:700].toarray():
        assert_allclose(expand(kernel, X[:100], weights, 2.0, samples), expected, atol=1e-5)


@pytest.mark.parametrize("largest", [3, 181, 182, 2.5])
def test_counts_on_both_sides_of_what_int16_holds(largest):
    X = (3 * words(1000, 3000)[0]).floor()
    X = scipy.sparse.vstack([X, largest * scipy.sparse.eye_array(1, 3000)], format="csr")
    kernel, weights = Kernel("sigmoid", 1e-4), np.linspace(-1, 1, 51)
    assert layouts.arrange(X, kernel, Communicator())[0].whole == (largest in (3, 181))
    for vectors in X[:51], X[-51:]:
        expected = weights @ gram(kernel, vectors, X)
        assert_allclose(expand(kernel, vectors, weights, 0.0, X), expected, atol=1e-6)


def test_prediction_in_several_batches():
    rng, kernel = np.random.default_rng(0), Kernel("rbf", 0.001)
    X, weights = rng.normal(size=(14_000, 1000)).astype(np.float32), rng.normal(size=5)
    assert_allclose(expand(kernel, X[:5], weights, 0.0, X), weights @ gram(kernel, X[:5], X), atol=1e-5)


def test_sparse_data_is_not_densified_past_its_budget(monkeypatch):
    X = scipy.sparse.random_array((4000, 1000), density=0.02, format="csr", rng=0)
    monkeypatch.setattr(layouts, "SPARE_BYTES", 2**20)
    samples, _ = layouts.arrange(X, Kernel("rbf"), Communicator())
    assert 0 < 4 * samples.frequent * 4000 <= 12 * X.nnz + 2**20


@given(st.integers(0, 8), st.lists(st.dictionaries(st.integers(0, 15), st.booleans()), max_size=20))
def test_a_cache_slot_holds_the_row_that_was_put_there(capacity, uses):
    cache, table = RowCache(capacity, 16), {}
    for use in uses:
        ids = np.array(list(use), np.int64)
        slots = cache.find(ids)
        hit = slots >= 0
        cache.admit(ids, slots, np.array(list(use.values()), bool))
        new = ~hit & (slots >= 0)
        table.update(zip(slots[new], ids[new], strict=True))
        assert [table[slot] for slot in slots[slots >= 0]] == ids[slots >= 0].tolist()
        assert len(table) == cache.used <= capacity


_ON_A_TARGET = """
from kubesvm.backends.cpu.simd import REGISTER
from tests.solver.problems import problem
from tests.solver.reference import assert_optimal, train
for layout in "float64", "words", "one-hot", "pixels":
    X, y, C, kernel = problem(layout, "rbf", 700, 2)
    assert_optimal(train(X, y, C, kernel, algorithm="pgpdt", working_set=100), X, y, C, kernel)
print(REGISTER)
"""
TARGETS = {
    "SSE2": ("x86-64", "", 16),
    # LLVM splits AVX-512's vectors for whatever this host has, so their indexing is tested anywhere.
    "AVX-512's shapes": ("x86-64", "+avx512f,-avx512f", 64),
}


@pytest.mark.parametrize(("name", "features", "register"), TARGETS.values(), ids=TARGETS)
def test_other_vector_widths_reach_the_optimum(name, features, register, missing):
    if platform.machine() != "x86_64":
        missing("needs an x86-64 host")
    target = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    command = [sys.executable, "-c", _ON_A_TARGET]
    printed = subprocess.check_output(command, env=os.environ | target, cwd=Path(__file__).parents[2])
    assert int(printed) == register


@pytest.mark.parametrize("rows", [385, 576, 700])
def test_a_dear_square_table_is_whole_though_half_is_copied(rows):
    X, kernel = np.random.default_rng(0).normal(size=(rows, 160)), Kernel("rbf", 0.005)
    samples = every_row(layouts.arrange(X, kernel, Communicator())[0])
    table = np.full((rows, padded(rows)), np.nan, np.float32)
    with CpuDevice(2) as device:
        device.evaluator(kernel, Arithmetic("float32", False, False)).tabulate(samples, samples, table)
    assert_allclose(table[:, :rows], gram(kernel, X, X), atol=2e-6)
    assert np.isfinite(table).all()
