"""When the passes over the data end."""

import math
from collections.abc import Sequence

from kubesvm.solver.settings import Settings

MAX_EPOCHS = 1000
_EVIDENCE, _LEAST_PATIENCE, _MOST_PATIENCE = 20_000, 2, 40  # rows; epochs


def levelled(costs: Sequence[float], rows: int, tolerance: float) -> bool:
    return fall(costs, rows) <= tolerance


def fall(costs: Sequence[float], rows: int) -> float:
    """How far the least of the mean `costs` has lately fallen in an epoch, over the first; or infinity.

    The cost of few `rows` is noisy, so they get more epochs to show a fall.
    """
    patience = min(max(math.ceil(_EVIDENCE / max(1, rows)), _LEAST_PATIENCE), _MOST_PATIENCE)
    if len(costs) <= patience:
        return math.inf
    return max(0.0, min(costs[:-patience]) - min(costs[-patience:])) / (patience * costs[0] or 1)


def finished(costs: Sequence[float], rows: int, settings: Settings, most: int = MAX_EPOCHS) -> bool:
    """Whether to stop after epochs of so many `rows`, whose costs per unit of weight were `costs`."""
    if settings.sgd.epochs:
        return len(costs) >= settings.sgd.epochs
    return len(costs) >= most or levelled(costs, rows, settings.tolerance)
