"""One tree, grown by a group of ranks that each hold some of its rows.

They split the largest node by summing their histograms. Once that has cost as much as moving the rows would,
they divide into two groups, which take separate nodes. A rank that is left alone sends no more messages.
"""

from contextlib import closing

import numpy as np

from kubesvm.arrays import Array
from kubesvm.learners.trees.loops.state import Node
from kubesvm.learners.trees.plot import Plot
from kubesvm.learners.trees.summed import Bud, bud_of, split_together
from kubesvm.learners.trees.threads import over_slices
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.shard import bytes_of

_UNEVEN = 1.5  # times its even share of the group's rows, which a rank may be given
_FEW_BYTES = 2**20  # of rows, which any rank can take


def grow_together(plot: Plot, root: Node, key: int, comm: Communicator, threads: int) -> Array:
    """Return the tree in preorder. All ranks of the group call this."""
    pieces: dict[bytes, Array] = {}
    _grow(plot, [bud_of(b"", key, root, plot.classes, comm)], comm, threads, pieces)
    lengths = np.array([(len(path), len(piece)) for path, piece in pieces.items()], np.int64).reshape(-1, 2)
    path_ends, node_ends = comm.concatenate(lengths).cumsum(axis=0)[:-1].T
    paths = np.split(comm.concatenate(np.frombuffer(b"".join(pieces), np.uint8).copy()), path_ends)
    nodes = np.split(comm.concatenate(np.concatenate([np.empty((0, 2)), *pieces.values()])), node_ends)
    return np.concatenate([nodes[k] for k in sorted(range(len(paths)), key=lambda k: paths[k].tobytes())])


def _grow(plot: Plot, buds: list[Bud], comm: Communicator, threads: int, pieces: dict[bytes, Array]) -> None:
    """Each node goes in the `pieces` of one rank."""
    if comm.size == 1:

        def alone(part: slice) -> None:
            for bud in buds[part]:
                pieces[bud.path] = plot.grow(bud.own, bud.key, len(bud.path))

        over_slices(alone, len(buds), 1, threads)
        return
    held, rows = comm.total(np.array([bytes_of(plot.codes), plot.codes.shape[0]]))
    row_bytes, spent = held / rows + 16, 0
    while buds:
        buds.sort(key=lambda bud: (-bud.size, bud.path))
        moving = row_bytes * sum(bud.size for bud in buds) / comm.size
        if len(buds) > 1 and spent >= moving:
            sides, border, uneven = _sides(buds, comm.size)
            if uneven <= _UNEVEN or uneven * moving <= _FEW_BYTES:
                members = range(border) if comm.rank < border else range(border, comm.size)
                plot, buds = _regrouped(plot, buds, sides, border, comm)
                with closing(comm.subset(members)) as part:
                    _grow(plot, buds, part, threads, pieces)
                return
        bud = buds.pop(0)
        node, children, cost = split_together(plot, bud, comm)
        buds, spent = buds + children, spent + cost
        if comm.rank == 0:
            pieces[bud.path] = node


def _sides(buds: list[Bud], ranks: int) -> tuple[list[int], int, float]:
    """Return each bud's side, the ranks of the first side, and a rank's largest load over the mean."""
    shares, loads, sides = (ranks - ranks // 2, ranks // 2), [0, 0], []
    for bud in buds:
        sides.append(int(loads[0] * shares[1] > loads[1] * shares[0]))
        loads[sides[-1]] += bud.size
    border = min(ranks - 1, max(1, round(ranks * loads[0] / sum(loads))))
    return sides, border, max(loads[0] / border, loads[1] / (ranks - border)) * ranks / sum(loads)


def _regrouped(
    plot: Plot, buds: list[Bud], sides: list[int], border: int, comm: Communicator
) -> tuple[Plot, list[Bud]]:
    """Deal each bud's rows to the ranks of its side, and return what this rank then has."""
    numbers = np.repeat(np.arange(len(buds)), [len(bud.own.rows) for bud in buds])
    rows, masses = map(np.concatenate, zip(*(bud.own for bud in buds), strict=True))
    turns = np.arange(len(rows)) + comm.rank
    destinations = np.where(np.array(sides)[numbers], border + turns % (comm.size - border), turns % border)
    plot, (numbers, masses) = plot.moved(comm, rows, destinations, [numbers, masses])
    arrived = np.split(
        np.argsort(numbers, kind="stable"), np.bincount(numbers, minlength=len(buds)).cumsum()[:-1]
    )
    return plot, [
        bud._replace(own=Node(own.astype(np.uint32), masses[own]))
        for bud, side, own in zip(buds, sides, arrived, strict=True)
        if side == (comm.rank >= border)
    ]
