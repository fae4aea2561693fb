"""Prediction: a weighted sum of kernels at each sample, by the sweep that training uses."""

import numpy as np

from kubesvm.arrays import Matrix, Vector
from kubesvm.backends.cpu.evaluator import Evaluator
from kubesvm.backends.cpu.team import Team
from kubesvm.backends.layout import DenseLayout, arrange
from kubesvm.backends.precision import choose_arithmetic, probes
from kubesvm.backends.samples import every_row
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.host import usable_threads

ALLOWED_ERROR = 1e-4
"""The most rounding error that float32 may show in a decision value, whose margin is 1."""
_BATCH_BYTES = 24 * 2**20
_EXACT_UP_TO = 512  # samples; so few would not repay the check on float32


def expand(
    kernel: Kernel,
    vectors: Matrix,
    coefficients: Vector,
    intercept: float,
    samples: Matrix,
    threads: int | None = None,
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
    width = len(layout.centre) if isinstance(layout, DenseLayout) else layout.frequent
    step = max(64, _BATCH_BYTES // (4 * width + 64))
    with Team(threads or usable_threads(Communicator())) as team:
        for first in range(0, len(values), step):
            batch = every_row(
                layout.arrange(samples if len(values) <= step else samples[first : first + step])
            )
            largest = max(arranged.norms.max(), batch.samples.norms.max())
            few = len(batch) <= _EXACT_UP_TO
            fast = Evaluator(kernel, choose_arithmetic(kernel, arranged, largest, exact=few), team)
            part = values[first : first + step]
            part += fast.expand(support, weights, batch)
            if fast.dtype == np.float32:
                exact = Evaluator(kernel, choose_arithmetic(kernel, arranged, largest, exact=True), team)
                checked = probes(batch.samples.norms, np.random.default_rng(0))
                error = np.abs(
                    exact.expand(support, weights, batch[checked]) + intercept - part[checked]
                ).max()
                unsure = np.abs(part) < (10 * ALLOWED_ERROR if error <= ALLOWED_ERROR else np.inf)
                part[unsure] = exact.expand(support, weights, batch[unsure]) + intercept
    return values
