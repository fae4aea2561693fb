"""Evenly spaced values are multiplied as integers, and nothing else is."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from kubesvm.backends.cpu import integers
from kubesvm.backends.cpu.device import CpuDevice
from kubesvm.backends.layout import arrange
from kubesvm.backends.precision import Arithmetic
from kubesvm.backends.samples import every_row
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
