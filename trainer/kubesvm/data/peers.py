"""What the readers of one data set know of each other."""

import json
from typing import TypeVar

import numpy as np

from kubesvm.arrays import Array
from kubesvm.errors import InputError

T = TypeVar("T")


class Peers:
    """A reader that is alone. `parallel.peers` overrides this for several."""

    rank = 0

    def gather(self, *parts: Array) -> list[list[Array]]:
        """Return, for each of the 1-D `parts`, what every reader passed in its place, in rank order."""
        return [[part] for part in parts]


ALONE = Peers()


def tell(peers: Peers, report: T) -> list[T]:
    """Return every reader's report, in rank order. It is a dataclass of what JSON can hold."""
    kind = type(report)
    text = json.dumps([f"{kind.__module__}.{kind.__name__}", vars(report)])
    [messages] = peers.gather(np.frombuffer(text.encode(), np.uint8))
    kinds, reports = zip(*(json.loads(message.tobytes()) for message in messages), strict=True)
    for rank, other in enumerate(kinds):
        if other != kinds[0]:
            raise InputError(f"rank {rank} does not find the same kind of data as rank 0")
    return [kind(**fields) for fields in reports]


def check_same(names: list[str], signatures: list[list[int]]) -> None:
    """A reader that has no signature has not read enough to tell."""
    ranks = [rank for rank, signature in enumerate(signatures) if signature]
    for rank in ranks:
        if signatures[rank] != signatures[ranks[0]]:
            raise InputError(f"rank {rank}: {names[rank]} differs from what rank {ranks[0]} read there")


def blame(rank: int, causes: list[str]) -> InputError:
    """Return this rank's fault, which names the rank unless rank 0 met it too."""
    return InputError(causes[0] if causes[rank] == causes[0] else f"rank {rank}: {causes[rank]}")
