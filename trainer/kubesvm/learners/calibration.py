"""Probabilities, as LIBSVM's models hold them.

A classifier's come from a sigmoid of each function (Platt, 2000, fitted as by Lin, Lin and Weng, 2007), and
those of pairs are then coupled (Wu, Lin and Weng, 2004, their second method).
"""

import math
from itertools import pairwise

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.errors import InputError
from kubesvm.jit import compiled, inlined
from kubesvm.model.task import REGRESSORS, TaskType
from kubesvm.model.trained import MARKS, Model

FOLDS = 5
_LEAST = 1e-7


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
    from scipy.special import expit  # slow to import

    slopes, offsets = model.calibration
    chances = np.clip(expit(-(slopes * values + offsets)), _LEAST, 1 - _LEAST)
    if len(model.labels) == 2:
        return np.column_stack([chances, 1 - chances])
    if not model.by_pairs:
        normalised: Array = chances / chances.sum(axis=1, keepdims=True)
        return normalised
    coupled = np.ones((len(values), len(model.labels)))
    _couple(np.ascontiguousarray(chances), coupled)
    return coupled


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


@compiled
def _couple(chances: Array, out: Array) -> None:
    """For each row, minimise pᵀQp over Σp = 1 by coordinate steps. Q comes from the pairs' `chances`."""
    classes = out.shape[1]
    matrix, product = np.empty((classes, classes)), np.empty(classes)
    for row in range(len(out)):
        p, pair = out[row], 0
        for a in range(classes):
            p[a], matrix[a, a] = 1 / classes, 0
        for a in range(classes):
            for b in range(a + 1, classes):
                first, second, pair = chances[row, pair], 1 - chances[row, pair], pair + 1
                matrix[a, b] = matrix[b, a] = -first * second
                matrix[a, a] += second**2
                matrix[b, b] += first**2
        for _ in range(max(100, classes)):
            value = error = 0.0
            for a in range(classes):
                total = 0.0
                for b in range(classes):
                    total += matrix[a, b] * p[b]
                product[a], value = total, value + p[a] * total
            for a in range(classes):
                error = max(error, abs(product[a] - value))
            if error < 0.005 / classes:
                break
            for a in range(classes):
                step = (value - product[a]) / matrix[a, a]
                shrink = 1 / (1 + step)
                value = (value + step * (step * matrix[a, a] + 2 * product[a])) * shrink**2
                p[a] += step
                for b in range(classes):
                    product[b], p[b] = (product[b] + step * matrix[a, b]) * shrink, p[b] * shrink
