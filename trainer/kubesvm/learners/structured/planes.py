"""The planes found so far, their multipliers, and the weights that those come to. One rank holds them."""

from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.backends.cpu import master
from kubesvm.backends.cpu.cells import LANES, Frame, whole_lanes
from kubesvm.backends.cpu.memory import aligned
from kubesvm.backends.cpu.planes import ALPHA, BEFORE, Cuts, Records, merge, record_size
from kubesvm.backends.cpu.rowwise import Data
from kubesvm.backends.cpu.team import Team
from kubesvm.solver.checkpointing import Snapshot

_PASSES, _PUSH_PASSES = 5, 1  # over all examples, that a round may cost; between two pushes
_BAND = 0.02  # of the worst violation: an example whose other planes are so far behind looks settled
_REDUCTION = 0.2  # of an example's violation, in one visit


class Space(NamedTuple):
    """The samples that cells stand for, as `backends.cpu.cells` takes them."""

    data: Data
    norms: Vector
    width: int
    frame: Frame

    @property
    def longest(self) -> int:
        return int(np.diff(self.frame.firsts).max(initial=1))

    def no_weights(self) -> Vector:
        count = self.frame.plain + self.frame.classes * self.width
        weights = aligned(whole_lanes(count) + LANES, np.dtype(float))
        weights.fill(0)
        return weights


class Planes:
    """Each example starts with the plane of its true output alone, which holds all of its cost."""

    def __init__(self, space: Space, costs: Vector, weights: Vector, team: Team, seed: int) -> None:
        self._space, self._costs, self._weights, self._team = space, costs, weights, team
        self._rng, self._state = np.random.default_rng(seed), np.zeros(3)
        self._cells = space.frame.plain + (space.longest << space.frame.bits)
        data, rows = space.data, max(1, len(space.norms))
        self._row_cells = 8 + (len(data[1]) / rows if isinstance(data, tuple) else space.width / LANES)
        values = np.zeros((len(costs), int(record_size(np.array(1), np.array(0)))))
        values[:, 0], values[:, 2 + ALPHA], values[:, 2 + BEFORE] = 1, costs, costs
        self._records = Records(np.arange(len(costs)) * values.shape[1], values.ravel())
        self._spare, self._earlier = np.empty(0), space.no_weights()

    @property
    def gain(self) -> float:
        """Σ α·loss, which is the dual objective but for −½‖w‖²."""
        return float(self._state[master.GAIN])

    @property
    def count(self) -> int:
        return int(self._sizes()[0].sum())

    def add(self, cuts: Cuts) -> None:
        space, (planes, cells) = self._space, self._sizes()
        planes, cells = planes + 1, cells + np.diff(cuts.starts)
        sizes = record_size(planes, cells)
        ends = sizes.cumsum()
        if len(self._spare) < ends[-1]:  # fresh memory costs more than the copy does
            self._spare = np.empty(ends[-1] * 5 // 4)
        old, new = self._records, Records(ends - sizes, self._spare)
        room = np.array([planes.max(), cells.max() + 1, space.width, self._cells])
        self._team.run(10 * ends[-1], merge, space.data, space.frame, space.norms, cuts, old, new, room)
        self._records, self._spare = new, old.values

    def improve(self, gap: float, work: float) -> None:
        """Raise the dual until its own gap is about `gap`, or for some passes and so much more `work`."""
        space, (planes, cells) = self._space, self._sizes()
        live = np.flatnonzero((planes > 1) & (self._costs > 0))
        work = _PASSES * float(cells[live].sum() + 2 * len(live)) + work
        rule = np.array(
            [gap, work, len(self._weights) / self._row_cells / 2, _PUSH_PASSES, _BAND, _REDUCTION]
        )
        room, seed = np.array([planes.max(), cells.max() + 1]), int(self._rng.integers(2**63))
        master.improve(
            space.data,
            space.frame,
            self._records,
            live,
            self._weights,
            self._earlier,
            self._state,
            rule,
            room,
            seed,
        )

    def snapshot(self, rounds: int) -> Snapshot:
        """No variable stands for a row, so the two arrays of values just hold half of the state each."""
        (starts, values), sizes = self._records, record_size(*self._sizes())
        values = values[np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())]
        parts = [self._state, self._weights, sizes, values]
        beta, base = np.concatenate([*parts, np.zeros(sum(map(len, parts)) % 2)]).reshape(2, -1)
        return Snapshot(np.zeros(len(beta), np.int64), beta, base, np.zeros(1), rounds, "float64")

    def restore(self, snapshot: Snapshot) -> None:
        ends = np.cumsum([len(self._state), len(self._weights), len(self._costs)])
        state, weights, sizes, values = np.split(np.concatenate([snapshot.beta, snapshot.base]), ends)
        sizes = sizes.astype(np.int64)
        if len(sizes) != len(self._costs) or len(values) - sizes.sum() not in (0, 1):
            raise ValueError("the snapshot is of another problem")
        self._state, self._weights[:] = state, weights
        self._state[master.OBJECTIVE] = np.finfo(float).max  # the first push has no earlier weights
        self._records = Records(sizes.cumsum() - sizes, values)
        if not np.array_equal(record_size(*self._sizes()), sizes):
            raise ValueError("the snapshot is of another problem")

    def _sizes(self) -> tuple[Indices, Indices]:
        """Return each example's numbers of planes and of cells."""
        starts, values = self._records
        return values[starts].astype(np.int64), values[starts + 1].astype(np.int64)
