"""The communicator over MPI. Importing this module initialises MPI."""

import math
import os
import re
import socket
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
from mpi4py import MPI

from kubesvm.arrays import Array
from kubesvm.parallel.communicator import Communicator


class MpiCommunicator(Communicator):
    """The world that `mpiexec` started."""

    def __init__(self) -> None:
        self._world = MPI.COMM_WORLD
        self.rank, self.size = self._world.rank, self._world.size
        # Ranks that are pinned to different cores of one host do not compete for them.
        cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
        host = socket.gethostname()
        places = self.concatenate(np.array([[zlib.crc32(f"{x}".encode()) for x in (host, (host, cores))]]))
        self.ranks_on_host, self.ranks_on_cores = (places == places[self.rank]).sum(axis=0).tolist()
        _unlink_shared_memory()

    def concatenate(self, part: Array) -> Array:
        lengths = np.empty(self.size, np.int64)
        self._world.Allgather(np.array([len(part)], np.int64), lengths)
        whole = np.empty((lengths.sum(), *part.shape[1:]), part.dtype)
        counts = (lengths * math.prod(part.shape[1:])).tolist()
        self._world.Allgatherv(np.ascontiguousarray(part), (whole, counts))
        return whole

    def broadcast(self, array: Array, root: int = 0) -> None:
        self._world.Bcast(array, root)

    def abort(self, status: int) -> None:
        if self.size > 1:
            self._world.Abort(status)


def _unlink_shared_memory() -> None:
    """MPICH removes its files in /dev/shm only at a clean exit. With all ranks joined, they need no name."""
    with suppress(OSError):
        for path in re.findall(rb"(?m)/dev/shm/mpich_shm_\w+$", Path("/proc/self/maps").read_bytes()):
            Path(os.fsdecode(path)).unlink(missing_ok=True)
