"""Folds for cross-validation."""

import numpy as np

from kubesvm.arrays import Array, Indices
from kubesvm.errors import InputError
from kubesvm.learners.questions import Truth


def folds_of(truth: Truth, groups: Array | None, count: int, seed: int) -> Indices:
    """Return each row's fold. With fewer rows than folds each row is one, as in LIBSVM."""
    strata = truth.targets.astype(np.int64) if len(truth.labels) else np.zeros(len(truth.targets), np.int64)
    if groups is None:
        return stratified_folds(strata, count, seed)
    if (distinct := len(np.unique(groups))) < count:
        raise InputError(f"{count:,} folds need as many groups, but the data has {distinct:,}")
    return grouped_folds(groups, strata, count, seed)


def stratified_folds(strata: Array, count: int, seed: int) -> Indices:
    """Return each row's fold. The rows of each stratum are shuffled, and dealt out in turn."""
    order, folds = np.random.default_rng(seed).permutation(len(strata)), np.empty(len(strata), np.int64)
    folds[order[np.argsort(strata[order], kind="stable")]] = np.arange(len(strata)) % count
    return folds


def grouped_folds(groups: Array, strata: Indices, count: int, seed: int) -> Indices:
    """Keep each group in one fold. From the largest down, each goes where its strata are scarcest."""
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    kinds = int(strata.max()) + 1
    cells, amounts = np.unique(group_of * kinds + strata, return_counts=True)
    starts, shares = (
        cells.searchsorted(kinds * np.arange(len(sizes) + 1)),
        amounts / np.bincount(strata)[cells % kinds],
    )
    order = np.random.default_rng(seed).permutation(len(sizes))
    held, rows, fold_of = np.zeros((kinds, count)), np.zeros(count), np.empty(len(sizes), np.int64)
    for group in order[np.argsort(-sizes[order], kind="stable")].tolist():
        part = slice(starts[group], starts[group + 1])
        own = cells[part] % kinds
        fold = fold_of[group] = np.lexsort([rows, shares[part] @ held[own]])[0]
        held[own, fold] += shares[part]
        rows[fold] += sizes[group]
    return fold_of[group_of]


def lost_classes(folds: Indices, truth: Truth) -> list[str]:
    """Describe each class that some fold is trained without. Refuse a fold with nothing left to learn."""
    count, classes = folds.max() + 1, max(1, len(truth.labels))
    cells = folds * classes + (truth.targets.astype(np.int64) if len(truth.labels) else 0)
    held = np.bincount(cells, truth.weights > 0, count * classes).reshape(count, classes)
    lost = (held == held.sum(axis=0)) & (held > 0)
    if not len(truth.labels):
        if lost.any():
            raise InputError(
                f"fold {lost.argmax() + 1} holds every sample that has a weight; use other folds"
            )
        return []
    notes = [
        f"fold {fold + 1} holds every sample of class {truth.names[label]}, so it is trained without it"
        for fold, label in np.argwhere(lost).tolist()
    ]
    if (left := np.count_nonzero(held.sum(axis=0)) - lost.sum(axis=1)).min() < 2:
        note = notes[lost[: left.argmin()].sum()]
        raise InputError(f"{note}, and training needs two; add samples, or use other folds")
    return notes
