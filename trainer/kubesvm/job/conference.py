"""Steps in which ranks exchange small arrays, and in which any of them may fail at any point."""

from collections.abc import Iterator
from contextlib import contextmanager

from kubesvm.data.peers import Peers
from kubesvm.job.world import together
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.peers import Abandoned, RankPeers


@contextmanager
def conference(comm: Communicator) -> Iterator[Peers]:
    """As `together`, for steps that communicate, through the peers that this gives and in no other way.

    A rank that fails says so in place of its next message, where the others then stop.
    """
    ranks, failure = RankPeers(comm), None
    try:
        yield ranks
        ranks.gather()
        return
    except Abandoned:
        pass
    except Exception as error:
        failure = error
        ranks.abandon()
    with together(comm):
        if failure:
            raise failure
