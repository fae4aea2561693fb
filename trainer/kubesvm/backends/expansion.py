"""Prediction: a weighted sum of kernels at each sample, by the sweep that training uses."""

import numpy as np

from kubesvm.arrays import Matrix, Vector
from kubesvm.backends.base import Device
from kubesvm.backends.devices import open_device
from kubesvm.backends.layout import arrange
from kubesvm.backends.precision import choose_arithmetic, probes
from kubesvm.backends.samples import Rows, every_row
from kubesvm.model.device import DeviceName
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.host import usable_threads

ALLOWED_ERROR = 3e-4
"""The most rounding error that float32 may show in a decision value, whose margin is 1."""
_BATCH_BYTES = 64 * 2**20
_EXACT_UP_TO = 768  # samples; so few would not repay the check on float32


def expand(
    kernel: Kernel,
    vectors: Matrix,
    coefficients: Vector,
    intercept: float,
    samples: Matrix,
    threads: int | None = None,
    device: DeviceName = "cpu",
) -> Vector:
    """Return Σ coefficients[i] K(vectors[i], x) + intercept for each sample x.

    Values close to zero are computed again in float64, so a label does not depend on the rest of its batch.
    """
    if vectors.shape != (len(coefficients), samples.shape[1]):
        raise ValueError(
            f"{len(coefficients)} coefficients, vectors {vectors.shape} and samples {samples.shape} differ"
        )
    values = np.full(samples.shape[0], float(intercept))
    if len(coefficients) == 0:
        return values
    arranged, layout = arrange(vectors, kernel, Communicator())
    support, weights = every_row(arranged), np.asarray(coefficients, np.float64)
    step = max(64, _BATCH_BYTES // (4 * arranged.frequent + 64))
    comm, entries = Communicator(), len(support) * len(values)
    with open_device(device, threads or usable_threads(comm), comm, arranged, 0, entries) as chosen:
        for first in range(0, len(values), step):
            part = slice(first, first + step)
            batch = every_row(layout.arrange(samples if len(values) <= step else samples[part]))
            values[part] = _expand_batch(kernel, support, weights, intercept, batch, chosen)
    return values


def _expand_batch(
    kernel: Kernel, support: Rows, weights: Vector, intercept: float, batch: Rows, device: Device
) -> Vector:
    largest = max(support.samples.norms.max(), batch.samples.norms.max())
    exact = device.evaluator(kernel, choose_arithmetic(kernel, support.samples, largest, exact=True))
    if len(batch) <= _EXACT_UP_TO:
        return exact.expand(support, weights, batch) + intercept
    whole = support.samples.whole and batch.samples.whole
    fast = device.evaluator(kernel, choose_arithmetic(kernel, support.samples, largest, False, whole))

    def error_at(rows: Rows, risks: Vector) -> float:
        some = rows[probes(risks, np.random.default_rng(0))]
        return float(np.abs(fast.expand(support, weights, some) - exact.expand(support, weights, some)).max())

    # Rounding is worst at large samples, and beside vectors that are large and heavy.
    if (
        fast.dtype == exact.dtype
        or error_at(batch, batch.samples.norms) > ALLOWED_ERROR
        or error_at(support, support.samples.norms * np.abs(weights)) > ALLOWED_ERROR
    ):
        return exact.expand(support, weights, batch) + intercept
    values = fast.expand(support, weights, batch) + intercept
    unsure = np.abs(values) < 10 * ALLOWED_ERROR
    values[unsure] = exact.expand(support, weights, batch[unsure]) + intercept
    return values
