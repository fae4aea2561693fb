"""What the readers of one data set know of each other."""

import pickle
from typing import TypeVar

import numpy as np

from kubesvm.arrays import Array
from kubesvm.errors import InputError

T = TypeVar("T")


class Peers:
    """A reader that is alone. `job.conference` overrides this for several."""

    rank = 0

    def gather(self, *parts: Array) -> list[list[Array]]:
        """Return, for each of the 1-D `parts`, what every reader passed in its place, in rank order."""
        return [[part] for part in parts]


ALONE = Peers()


def tell(peers: Peers, report: T) -> list[T]:
    """Return every reader's report, in rank order. Pickles pass only between the ranks of one job."""
    [messages] = peers.gather(np.frombuffer(pickle.dumps(report), np.uint8))
    reports = [pickle.loads(message.tobytes()) for message in messages]
    for rank, other in enumerate(reports):
        if type(other) is not type(reports[0]):
            raise InputError(f"rank {rank} does not find the same kind of data as rank 0")
    return reports


def check_same(names: list[str], signatures: list[list[int]]) -> None:
    """A reader that has no signature has not read enough to tell."""
    ranks = [rank for rank, signature in enumerate(signatures) if signature]
    for rank in ranks:
        if signatures[rank] != signatures[ranks[0]]:
            raise InputError(f"rank {rank}: {names[rank]} differs from what rank {ranks[0]} read there")


def blame(rank: int, causes: list[str]) -> InputError:
    """Return this rank's fault, which names the rank unless rank 0 met it too."""
    return InputError(causes[0] if causes[rank] == causes[0] else f"rank {rank}: {causes[rank]}")
