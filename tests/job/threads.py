"""Ranks as threads of one process, for tests that need many worlds."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np

from kubesvm.parallel.communicator import Communicator


class ThreadCommunicator(Communicator):
    def __init__(self, rank, slots, barrier):
        self.rank, self.size, self._slots, self._barrier = rank, len(slots), slots, barrier
        self.collectives = 0

    def concatenate(self, part, lengths=None):
        self.collectives += 1
        self._slots[self.rank] = part
        self._barrier.wait()
        whole = np.concatenate(self._slots, casting="no")
        self._barrier.wait()
        return whole


def on_threads(size, work):
    """Call `work(comm)` on each rank. Return what each gave or raised."""
    slots, barrier = [None] * size, Barrier(size, timeout=120)
    with ThreadPoolExecutor(size) as pool:
        futures = [pool.submit(work, ThreadCommunicator(rank, slots, barrier)) for rank in range(size)]
    return [future.exception() or future.result() for future in futures]
