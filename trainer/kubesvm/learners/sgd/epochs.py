"""When the passes over the data end."""

import math
from collections.abc import Sequence

from kubesvm.solver.settings import Settings

MAX_EPOCHS = 1000
_EVIDENCE, _LEAST_PATIENCE, _MOST_PATIENCE = 20_000, 3, 40  # rows; epochs


def levelled(costs: Sequence[float], rows: int, classes: int, tolerance: float) -> bool:
    return fall(costs, rows, classes) <= tolerance


def fall(costs: Sequence[float], rows: int, classes: int) -> float:
    """How far the least of the mean `costs` has lately fallen in an epoch, or infinity if it is too soon.

    That is for each function of a classifier. Amounts have no unit, so theirs is a part of the first cost.
    The cost of few `rows` is noisy, so they get more epochs to show a fall.
    """
    patience = min(max(math.ceil(_EVIDENCE / max(1, rows)), _LEAST_PATIENCE), _MOST_PATIENCE)
    if len(costs) <= patience:
        return math.inf
    unit = classes if classes > 2 else 1 if classes else costs[0] or 1
    return max(0.0, min(costs[:-patience]) - min(costs[-patience:])) / (patience * unit)


def finished(
    costs: Sequence[float], rows: int, classes: int, settings: Settings, most: int = MAX_EPOCHS
) -> bool:
    """Whether to stop after epochs of so many `rows`, whose costs per unit of weight were `costs`."""
    if settings.sgd.epochs:
        return len(costs) >= settings.sgd.epochs
    return len(costs) >= most or levelled(costs, rows, classes, settings.tolerance)
