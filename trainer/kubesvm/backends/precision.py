"""The arithmetic that a kernel starts in, and the rows on which its rounding error is then measured."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.backends.samples import Dense, Samples
from kubesvm.errors import InputError
from kubesvm.model.kernel import Kernel

_FLOAT32_DIGITS, _FLOAT64_DIGITS = 12, 140  # powers of ten that can be squared and summed with room to spare
_PROBES = 32
UNSEEN = 1.5
"""How much worse than the worst probe the worst sample is taken to be."""


@dataclass(frozen=True)
class Arithmetic:
    precision: Literal["float32", "float64"]
    differences: bool
    """RBF distances come from Σ(x − z)², which is dearer than a dot product but never cancels."""
    near_one: bool
    """Most RBF values are above a half, so K − 1 is what gets computed."""
    whole: bool = False
    """Dot products are summed in integers, which is exact for these samples."""


def choose_arithmetic(
    kernel: Kernel,
    samples: Samples,
    largest_norm: float,
    exact: bool,
    whole: bool = False,
    typical_norm: float | None = None,
) -> Arithmetic:
    """Choose float32, unless `exact` or samples with ‖x‖² up to `largest_norm` plainly rule it out.

    `whole` says that every sample on both sides of the kernel is `Samples.whole`. `typical_norm` stands in
    for the samples' median, so that ranks can choose alike.
    """
    if kernel.type == "precomputed":
        return Arithmetic("float64", False, False)
    gamma = 1.0 if kernel.type == "linear" else kernel.gamma
    reach = gamma * largest_norm
    digits = (
        _digits(reach + abs(kernel.coef0)) * kernel.degree if kernel.type == "polynomial" else _digits(reach)
    )
    if not math.isfinite(4 * reach) or (kernel.type in ("linear", "polynomial") and digits > _FLOAT64_DIGITS):
        raise InputError(
            f"the {kernel.type} kernel overflows on samples of length {math.sqrt(largest_norm):.3g}. "
            f"Scale the features{', or lower the degree or gamma' if kernel.type == 'polynomial' else ''}."
        )
    exact = (
        exact or max(abs(digits), abs(_digits(largest_norm)) / 2, abs(_digits(gamma)) / 2) > _FLOAT32_DIGITS
    )
    if kernel.type != "rbf":
        return Arithmetic("float64" if exact else "float32", False, False, whole and not exact)
    dense = isinstance(samples, Dense)
    exact = exact or reach > (1e8 if dense else 1e3)
    differences = (exact or reach > 256 or samples.frequent <= 4) if dense else reach > 1e4
    near_one = gamma * (median_norm(samples) if typical_norm is None else typical_norm) < 0.35
    whole = whole and not (exact or differences)
    return Arithmetic("float64" if exact else "float32", differences, near_one, whole)


def median_norm(samples: Samples) -> float:
    norms, middle = samples.norms, len(samples.norms) // 2
    return float(np.partition(norms, middle)[middle]) if len(norms) else math.inf


def probes(risks: Vector, rng: np.random.Generator) -> Indices:
    """Return a few positions: those most at risk from rounding, and others at random."""
    if len(risks) <= _PROBES:
        return np.arange(len(risks))
    largest = np.argpartition(risks, -_PROBES // 4)[-_PROBES // 4 :]
    return np.concatenate([largest, rng.integers(len(risks), size=_PROBES - len(largest))])


def _digits(value: float) -> float:
    return math.log10(value) if value > 0 else 0.0
