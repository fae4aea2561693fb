"""Steps in which ranks exchange small arrays, and in which any of them may fail at any point."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from kubesvm.arrays import Array
from kubesvm.data.peers import Peers
from kubesvm.job.world import together
from kubesvm.parallel.communicator import Communicator

_FAILED = -1


class _Abandoned(Exception):
    """Another rank has failed."""


class _Ranks(Peers):
    """A message is one collective: the number of parts or `_FAILED`, their sizes in bytes, and the parts."""

    def __init__(self, comm: Communicator) -> None:
        self._comm, self.rank = comm, comm.rank

    def gather(self, *parts: Array) -> list[list[Array]]:
        rest = self.exchange([len(parts), *(part.nbytes for part in parts)], *parts)
        gathered: list[list[Array]] = [[] for _ in parts]
        while len(rest):
            if rest[:8].view(np.int64)[0] == _FAILED:
                raise _Abandoned
            header, rest = np.split(rest, [8 * (1 + len(parts))])
            *pieces, rest = np.split(rest, np.cumsum(header.view(np.int64)[1:]))
            for column, piece, part in zip(gathered, pieces, parts, strict=True):
                column.append(piece.view(part.dtype))
        return gathered

    def exchange(self, header: list[int], *parts: Array) -> Array:
        message = b"".join(part.tobytes() for part in (np.array(header, np.int64), *parts))
        return self._comm.concatenate(np.frombuffer(message, np.uint8))


@contextmanager
def conference(comm: Communicator) -> Iterator[Peers]:
    """As `together`, for steps that communicate, through the peers that this gives and in no other way.

    A rank that fails says so in place of its next message, where the others then stop.
    """
    ranks, failure = _Ranks(comm), None
    try:
        yield ranks
        ranks.gather()
        return
    except _Abandoned:
        pass
    except Exception as error:
        failure = error
        ranks.exchange([_FAILED])
    with together(comm):
        if failure:
            raise failure
