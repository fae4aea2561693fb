"""What a model's decision values come to. They have a row for each sample, and a column for each function."""

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.jit import compiled
from kubesvm.model.task import NUMERIC
from kubesvm.model.trained import Model


def predictions(model: Model, values: Array) -> Vector:
    """Return labels, amounts, or for one class 1 inside and −1 outside."""
    if model.task in NUMERIC:
        return values[:, 0]
    if model.task == "one-class":
        return np.where(values[:, 0] > 0, 1.0, -1.0)
    return model.labels[winners(model, values)]


def winners(model: Model, values: Array) -> Indices:
    """Return each sample's class. Of classes with equal votes the first wins, as in LIBSVM."""
    if len(model.labels) == 2:
        return (values[:, 0] <= 0).astype(np.int64)
    best: Indices = (_ballot(model, values)[0].T if model.by_pairs else values).argmax(axis=1)
    return best


def class_scores(model: Model, values: Array) -> Array:
    """Return a column for each class, or for inside and outside, that is higher where that is likelier.

    Those of pairs are scikit-learn's: the votes, plus less than a third of one for the sum of the values.
    """
    if values.shape[1] == 1:
        return np.column_stack([values, -values])
    if not model.by_pairs:
        return values
    votes, sums = _ballot(model, values)
    scores: Array = (votes + sums / (3 * (np.abs(sums) + 1))).T
    return scores


def _ballot(model: Model, values: Array) -> Array:
    """Return each class's votes, and its sums of values, with a column for each sample."""
    out = np.zeros((2, len(model.labels), len(values)))
    _count(np.ascontiguousarray(values.T), out[0], out[1])
    return out


@compiled
def _count(values: Array, votes: Array, sums: Array) -> None:
    pair = 0
    for a in range(len(votes)):
        for b in range(a + 1, len(votes)):
            for k in range(values.shape[1]):
                votes[a, k] += values[pair, k] > 0
                votes[b, k] += values[pair, k] <= 0
                sums[a, k] += values[pair, k]
                sums[b, k] -= values[pair, k]
            pair += 1
