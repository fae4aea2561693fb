"""Which rank takes which piece of work. Every rank keeps a copy, and feeds it the same facts."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from kubesvm.arrays import Vector

_FASTER = 1.5


class Queue:
    """Pieces go out from the dearest to the cheapest.

    When none is left, an idle rank doubles up on a piece whose holder has proved to be much slower. So a slow
    rank cannot keep the others waiting.
    """

    def __init__(self, costs: Sequence[float], ranks: int) -> None:
        self._costs, self._waiting = costs, deque(np.argsort(np.negative(costs), kind="stable").tolist())
        self._holders: dict[int, list[int]] = {}
        self._achieved = [0.0] * ranks
        self._left = self._total = float(sum(costs))

    def __bool__(self) -> bool:
        return bool(self._waiting or self._holders)

    @property
    def done(self) -> float:
        return 1 - self._left / self._total

    def finish(self, piece: int, rank: int) -> None:
        if self._holders.pop(piece, None):
            self._achieved[rank] += self._costs[piece]
            self._left -= self._costs[piece]

    def deal(self, wanted: Vector, idle: Vector) -> list[list[int]]:
        """Return each rank's new pieces, given how many it wants, and whether it has a free worker."""
        dealt: list[list[int]] = [[] for _ in wanted]
        for turn in range(min(int(wanted.max()), len(self._waiting))):
            for rank in np.flatnonzero(wanted > turn)[: len(self._waiting)].tolist():
                dealt[rank].append(self._waiting.popleft())
                self._holders[dealt[rank][-1]] = [rank]
        for rank in np.flatnonzero(idle).tolist():
            if not dealt[rank] and (late := self._late(rank)) is not None:
                dealt[rank].append(late)
                self._holders[late].append(rank)
        return dealt

    def _late(self, helper: int) -> int | None:
        for piece, (holder, *others) in self._holders.items():
            if not others and self._achieved[helper] > _FASTER * (
                self._achieved[holder] + self._costs[piece]
            ):
                return piece
        return None
