"""svm-scale's ranges: finding them, applying them, and their file."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TextIO

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices, Matrix, Vector
from kubesvm.data.narrowing import distinct, narrowed
from kubesvm.data.scanner import MAX_INDEX
from kubesvm.errors import InputError


class Limits(NamedTuple):
    lower: float
    upper: float

    @property
    def sound(self) -> bool:
        return 0 < self.upper - self.lower < math.inf


@dataclass(frozen=True)
class Ranges:
    """The least and the greatest value of each of some features, whose `indices` ascend."""

    indices: Indices
    lows: Vector
    highs: Vector

    def __getitem__(self, chosen: Array) -> "Ranges":
        return Ranges(self.indices[chosen], self.lows[chosen], self.highs[chosen])

    def __add__(self, later: "Ranges") -> "Ranges":
        return Ranges(*map(np.append, vars(self).values(), vars(later).values()))


@dataclass(frozen=True)
class Factors:
    """What a range file holds. Features that it does not list are left out."""

    limits: Limits
    features: Ranges
    label_limits: Limits | None
    labels: Limits

    def scale_labels(self, labels: Vector) -> Vector:
        return _mapped(labels, *self.labels, self.label_limits) if self.label_limits else labels

    def scale(self, samples: Matrix) -> Matrix:
        """Map CSR whose columns are indices to CSR with a column for each of `features`, and no zeros."""
        features, (height, _) = self.features, samples.shape
        kept = narrowed(samples, features.indices)
        rows, places = np.repeat(np.arange(height), np.diff(kept.indptr)), kept.indices.astype(np.intp)
        values = _mapped(kept.data, features.lows[places], features.highs[places], self.limits)
        absent = self.absent()
        filled, shape, over = np.flatnonzero(absent), (height, len(absent)), absent[places] != 0
        block = np.tile(absent[filled], (height, 1))
        block[rows[over], (np.cumsum(absent != 0) - 1)[places[over]]] = values[over]
        full = block.ravel(), np.tile(filled, height), np.arange(height + 1) * len(filled)
        rest = np.where(over, 0, values), places, kept.indptr
        return sparse.csr_array(full, shape) + sparse.csr_array(rest, shape)

    def absent(self) -> Vector:
        """Return what each feature becomes in a line that lacks it. svm-scale never fills in index 0."""
        features = self.features
        zeros = np.zeros(len(features.indices))
        return np.where(features.indices > 0, _mapped(zeros, features.lows, features.highs, self.limits), 0)


def _mapped(values: Vector, low: Vector | float, high: Vector | float, limits: Limits) -> Vector:
    """The operations are in svm-scale's order, so that they round alike."""
    lower, upper = limits
    with np.errstate(all="ignore"):
        between = lower + (upper - lower) * (values - low) / (high - low)
    scaled = np.where(values == low, lower, np.where(values == high, upper, between))
    if not np.isfinite(scaled).all():
        value = values[~np.isfinite(scaled)][0]
        raise InputError(f"scaling {value:g} gives no finite number: its range is empty, or it is too large")
    return scaled


@dataclass(frozen=True)
class Survey:
    features: Ranges
    """Those that vary. An absent value counts as zero, except at index 0."""
    labels: Limits | None
    pairs: int
    uses_zero: bool


def survey(batches: Iterable[tuple[Matrix, Vector | None]]) -> Survey:
    """Memory follows the features in use, and not the highest index."""
    indices, figures = np.empty(0, np.int64), np.empty((3, 0))
    rows, extremes = 0, []
    for samples, labels in batches:
        used, which = distinct(samples.indices)
        new = np.setdiff1d(used, indices, assume_unique=True)
        places = indices.searchsorted(new)
        indices = np.insert(indices, places, new)
        figures = np.insert(figures, places, 0, axis=1)
        figures[:2, indices.searchsorted(new)] = [[np.inf], [-np.inf]]
        places = indices.searchsorted(used).take(which)
        np.minimum.at(figures[0], places, samples.data)
        np.maximum.at(figures[1], places, samples.data)
        figures[2] += np.bincount(places, minlength=len(indices))
        rows += samples.shape[0]
        extremes += [] if labels is None else [float(labels.min()), float(labels.max())]
    lows, highs, counts = figures
    lacking = (counts < rows) & (indices > 0)
    lows, highs = np.where(lacking, np.minimum(lows, 0), lows), np.where(lacking, np.maximum(highs, 0), highs)
    varying = Ranges(indices, lows, highs)[lows != highs]
    label_range = Limits(min(extremes), max(extremes)) if extremes else None
    return Survey(varying, label_range, int(counts.sum()), 0 in indices)


def format_factors(factors: Factors) -> Iterator[str]:
    pair = "{:.17g} {:.17g}\n".format
    if factors.label_limits:
        yield from ("y\n", pair(*factors.label_limits), pair(*factors.labels))
    yield from ("x\n", pair(*factors.limits))
    features = factors.features[factors.features.indices > 0]
    for index, low, high in zip(*(array.tolist() for array in vars(features).values()), strict=True):
        yield f"{index} {pair(low, high)}"


def read_factors(stream: TextIO, name: str) -> Factors:
    lines = ((f"{name}:{number}", line.split()) for number, line in enumerate(stream, 1) if line.strip())

    def take() -> tuple[str, list[str]]:
        for line in lines:
            return line
        raise InputError(f"{name} is cut short, or is not a range file of svm-scale")

    def limits() -> Limits:
        place, words = take()
        if not (found := _pair(place, words)).sound:
            raise InputError(f"{place}: the lower limit should be below the upper")
        return found

    label_limits, labels = None, Limits(0, 0)
    place, words = take()
    if words == ["y"]:
        label_limits, labels = limits(), _pair(*take())
        place, words = take()
    if words != ["x"]:
        raise InputError(f"{place}: this is not a range file of svm-scale, which has the line 'x' here")
    feature_limits, listed = limits(), {}
    for place, (index, *words) in lines:
        if not (index.isascii() and index.isdigit() and len(index) < 20 and int(index) <= MAX_INDEX):
            raise InputError(f"{place}: a feature's line should be 'index least greatest'")
        if int(index) in listed:
            raise InputError(f"{place}: feature {index} is listed twice")
        listed[int(index)] = _pair(place, words)
    indices = sorted(listed)
    lows, highs = np.reshape([listed[index] for index in indices], (-1, 2)).T
    return Factors(feature_limits, Ranges(np.array(indices, np.int64), lows, highs), label_limits, labels)


def _pair(place: str, words: list[str]) -> Limits:
    try:
        low, high = map(float, words)
    except ValueError:
        low = high = math.nan
    if not -math.inf < low <= high < math.inf:
        raise InputError(
            f"{place}: expected two finite numbers, the lesser first, not {' '.join(words)[:60]!r}"
        )
    return Limits(low, high)
