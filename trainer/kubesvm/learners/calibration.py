"""Probabilities, as LIBSVM's models hold them.

A classifier's come from a sigmoid of each function (Platt, 2000, fitted as by Lin, Lin and Weng, 2007).
"""

import math
from itertools import pairwise

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.errors import InputError
from kubesvm.jit import compiled, inlined
from kubesvm.learners.coupling import coupled
from kubesvm.model.task import REGRESSORS, TaskType
from kubesvm.model.trained import MARKS, Model

FOLDS = 5
_FAR = math.log(1e7 - 1)  # keeps a chance 1e-7 from 0 and from 1


def calibrate(task: TaskType, values: Vector, targets: Vector, parts: Indices, count: int) -> Array:
    """Return a row for each of so many functions, which `parts` numbers, ascending.

    `values` are on rows that their function was not trained on; for one class, on those that it was.
    """
    if task == "one-class":
        return _marks(values)[None]
    if task in REGRESSORS:
        errors = np.abs(values - targets)
        return np.array([[errors[errors <= 5 * math.sqrt(2) * errors.mean()].mean()]])
    starts, positive = parts.searchsorted(np.arange(count + 1)).tolist(), targets > 0
    return np.array([_fit_sigmoid(values[a:b], positive[a:b]) for a, b in pairwise(starts)])


def probabilities(model: Model, values: Array) -> Array:
    """Return a column for each class. For one class, those are of lying inside and outside."""
    if model.forest:
        return values if len(model.labels) > 2 else (1 + values * [1, -1]) / 2
    assert model.calibration is not None
    if model.task == "one-class":
        inside = np.clip(model.calibration.searchsorted(values[:, 0], "right") / MARKS, 0.001, 0.999)
        return np.column_stack([inside, 1 - inside])
    chances = _sigmoids(values, *model.calibration[:, :, None])
    if len(model.labels) == 2:
        return np.column_stack([chances[0], 1 - chances[0]])
    return coupled(chances, len(model.labels)) if model.by_pairs else (chances / chances.sum(axis=0)).T


def _sigmoids(values: Array, slopes: Array, offsets: Array) -> Array:
    """Return a row for each function. NumPy's exp, in place, is several times as fast as SciPy's expit."""
    out: Array = np.multiply(values.T, slopes, order="C")
    out += offsets
    np.exp(out.clip(-_FAR, _FAR, out=out), out=out)
    out += 1
    return np.reciprocal(out, out=out)


def _marks(values: Vector) -> Vector:
    """Half of the marks divide the negative values evenly, and half the others."""
    ordered, half = np.sort(values), MARKS // 2
    below = int(ordered.searchsorted(0))
    if min(below, len(ordered) - below) < half:
        raise InputError(
            f"probabilities need {half} training samples inside the boundary and {half} outside, but there "
            f"are {len(ordered) - below} and {below}; add data, or move nu towards 0.5"
        )
    steps = np.arange(half)
    above = below - 1 + (steps + 1) * (len(ordered) - below) // half
    edges = np.concatenate([ordered[steps * below // half], [0], ordered[above]])
    marks: Vector = (edges[:-1] + edges[1:]) / 2
    return marks


@inlined
def _cross_entropy(values: Vector, wanted: Vector, slope: float, offset: float) -> float:
    total = 0.0
    for i in range(len(values)):
        z = slope * values[i] + offset
        total += wanted[i] * z + max(-z, 0.0) + math.log1p(math.exp(-abs(z)))
    return total


@compiled
def _fit_sigmoid(values: Vector, positive: Array) -> tuple[float, float]:
    """Fit 1 / (1 + exp(slope · value + offset)) to softened labels, by Newton's method with backtracking."""
    ones, wanted = 0, np.empty(len(values))
    for i in range(len(values)):
        ones += positive[i]
    zeros = len(values) - ones
    for i in range(len(values)):
        wanted[i] = (ones + 1) / (ones + 2) if positive[i] else 1 / (zeros + 2)
    slope, offset = 0.0, math.log((zeros + 1) / (ones + 1))
    loss = _cross_entropy(values, wanted, slope, offset)
    for _ in range(100):
        by_slope = by_offset = mixed = 0.0
        slope_curve = offset_curve = 1e-12
        for i in range(len(values)):
            chance = 1 / (1 + math.exp(slope * values[i] + offset))
            miss, spread = wanted[i] - chance, chance * (1 - chance)
            by_slope, by_offset = by_slope + miss * values[i], by_offset + miss
            slope_curve += spread * values[i] ** 2
            mixed, offset_curve = mixed + spread * values[i], offset_curve + spread
        if max(abs(by_slope), abs(by_offset)) < 1e-5:
            break
        determinant = slope_curve * offset_curve - mixed**2
        slope_step = (mixed * by_offset - offset_curve * by_slope) / determinant
        offset_step = (mixed * by_slope - slope_curve * by_offset) / determinant
        promised, length = by_slope * slope_step + by_offset * offset_step, 1.0
        while length > 1e-10:
            trial = _cross_entropy(values, wanted, slope + length * slope_step, offset + length * offset_step)
            if trial < loss + 1e-4 * length * promised:
                break
            length /= 2
        else:
            break
        slope, offset, loss = slope + length * slope_step, offset + length * offset_step, trial
    return slope, offset
