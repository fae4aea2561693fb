"""The ranks of a world, as the readers of one data set."""

import numpy as np

from kubesvm.arrays import Array
from kubesvm.data.peers import Peers
from kubesvm.parallel.communicator import Communicator

_FAILED = -1


class Abandoned(Exception):
    """Another rank has failed."""


class RankPeers(Peers):
    """A message is one collective: the number of parts or `_FAILED`, their sizes in bytes, and the parts."""

    def __init__(self, comm: Communicator) -> None:
        self._comm, self.rank = comm, comm.rank

    def gather(self, *parts: Array) -> list[list[Array]]:
        if self._comm.size == 1:
            return super().gather(*parts)
        rest = self._exchange([len(parts), *(part.nbytes for part in parts)], *parts)
        gathered: list[list[Array]] = [[] for _ in parts]
        while len(rest):
            if rest[:8].view(np.int64)[0] == _FAILED:
                raise Abandoned
            header, rest = np.split(rest, [8 * (1 + len(parts))])
            *pieces, rest = np.split(rest, np.cumsum(header.view(np.int64)[1:]))
            for column, piece, part in zip(gathered, pieces, parts, strict=True):
                column.append(piece.view(part.dtype))
        return gathered

    def abandon(self) -> None:
        """Say, in place of the next message, that this rank has failed."""
        self._exchange([_FAILED])

    def _exchange(self, header: list[int], *parts: Array) -> Array:
        message = b"".join(part.tobytes() for part in (np.array(header, np.int64), *parts))
        return self._comm.concatenate(np.frombuffer(message, np.uint8))
