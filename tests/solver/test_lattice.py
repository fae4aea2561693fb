"""Evenly spaced values are multiplied as integers, and nothing else is."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from kubesvm.backends.cpu import integers
from kubesvm.backends.cpu.device import CpuDevice
from kubesvm.backends.layout import arrange
from kubesvm.backends.precision import Arithmetic
from kubesvm.backends.samples import Dense, Sparse, every_row
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.communicator import Communicator
from tests.solver.problems import pixels
from tests.solver.reference import assert_optimal, expand, gram, train

X, y = pixels(900, 37)


def changed(value):
    """Row 1 is not among those that suggest the lattice."""
    samples = X.copy()
    samples[1, 36] = value
    return samples


CASES = {
    "shades": (X, True),
    "raw": (np.rint(255 * X), True),
    "float32": (X.astype(np.float32), True),
    "six digits": (X.round(6), True),
    "standardised as a whole": ((X - 0.1307) / 0.3081, True),
    "signs": (np.sign(X - 0.5), True),
    "mostly zeros": (scipy.sparse.csr_array(X * (X > 0.7)), True),
    "one value between two steps": (changed(0.5), False),
    "one value a step above": (changed(256 / 255), False),
    "one value a step below": (changed(-1 / 255), False),
    "one huge value": (changed(1e30), False),
    "a step for each feature": (X / np.linspace(1, 2, 37), False),
    "too many steps": (np.rint(255 * X) + 256 * (X > 0.9), False),
    "constant": (np.ones_like(X), False),
}


@pytest.mark.parametrize(("samples", "whole"), CASES.values(), ids=CASES)
def test_which_data_is_on_a_lattice(samples, whole):
    assert arrange(samples, Kernel("rbf"), Communicator())[0].whole == whole


@pytest.mark.parametrize("shift", [0, -128, 3])
@pytest.mark.parametrize("per_word", sorted({min(2, integers.PER_WORD), integers.PER_WORD}))
def test_products_are_rounded_only_once(per_word, shift, monkeypatch):
    monkeypatch.setattr(integers, "PER_WORD", per_word)
    samples, kernel = np.rint(255 * pixels(300, 201)[0]) + shift, Kernel("polynomial", 1.0, degree=1)
    samples[:2] = [[shift], [255 + shift]]
    rows, table = every_row(arrange(samples, kernel, Communicator())[0]), np.empty((300, 320), np.float32)
    assert rows.samples.whole
    with CpuDevice(1) as device:
        device.evaluator(kernel, Arithmetic("float32", False, False, whole=True)).tabulate(rows, rows, table)
    assert np.array_equal(table[:, :300], samples @ samples.T)


def test_sparse_samples_are_made_dense_only_for_a_lattice_and_with_room(monkeypatch):
    def kind(samples):
        return type(arrange(scipy.sparse.csr_array(samples * (X > 0.7)), Kernel("rbf"), Communicator())[0])

    assert (kind(X), kind(changed(0.9) + 0.0001 * (np.arange(900) == 1)[:, None])) == (Dense, Sparse)
    monkeypatch.setenv("KUBESVM_MEMORY_BYTES", str(2**24))
    assert kind(X) is Sparse


_ASSEMBLE = """
import numba
from kubesvm.backends.cpu.integers import add_quads
from kubesvm.backends.cpu.simd import STRIP, load, pointer, store

@numba.njit("void(float32[::1])")
def square(words):
    x = load(pointer(words), STRIP)
    store(pointer(words), add_quads(x, x, x))

print(square.inspect_asm(square.signatures[0]))
"""


@pytest.mark.parametrize(("name", "features"), [("alderlake", "+avx,+avx2,+avxvnni"), ("x86-64-v4", "")])
def test_vnni_assembles_for_cpus_that_this_host_may_not_be(name, features, missing):
    if platform.machine() != "x86_64":
        missing("needs an x86-64 host")
    target = os.environ | {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    assert "vpdpbusd" in subprocess.check_output([sys.executable, "-c", _ASSEMBLE], env=target, text=True)


def test_a_kernel_that_is_not_centred_needs_zero_on_the_lattice():
    samples, kernel = X + 0.001, Kernel("polynomial", 0.1, degree=2)
    assert not arrange(samples, kernel, Communicator())[0].whole
    assert_optimal(train(samples, y, 1, kernel, working_set=200), samples, y, 1, kernel)


@pytest.mark.parametrize(
    "samples", [X, changed(0.5), X + 0.001, 2 * X], ids=["on", "one off", "off", "wider"]
)
def test_prediction_for_samples_on_and_off_the_vectors_lattice(samples):
    kernel, weights = Kernel("rbf", 0.1), np.random.default_rng(0).normal(size=400)
    expected = weights @ gram(kernel, X[:400], samples)
    assert_allclose(expand(kernel, X[:400], weights, 0.0, samples), expected, atol=2e-5)
