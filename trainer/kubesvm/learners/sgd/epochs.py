"""When the passes over the data end."""

import math
from collections.abc import Sequence

from kubesvm.solver.settings import Settings

MAX_EPOCHS = 1000
_EVIDENCE, _LEAST_PATIENCE, _MOST_PATIENCE = 30_000, 2, 100  # rows; epochs


def levelled(costs: Sequence[float], rows: int, tolerance: float) -> bool:
    """Whether the last few epochs' mean `costs` beat those before by at most `tolerance` times the first.

    The cost of few `rows` is noisy, so they get more epochs to show a fall.
    """
    patience = min(max(math.ceil(_EVIDENCE / max(1, rows)), _LEAST_PATIENCE), _MOST_PATIENCE)
    return len(costs) > patience and min(costs[:-patience]) - min(costs[-patience:]) <= tolerance * costs[0]


def finished(costs: Sequence[float], rows: int, settings: Settings, most: int = MAX_EPOCHS) -> bool:
    """Whether to stop after epochs of so many `rows`, whose costs per unit of weight were `costs`."""
    if settings.sgd.epochs:
        return len(costs) >= settings.sgd.epochs
    return len(costs) >= most or levelled(costs, rows, settings.tolerance)
