"""The communicator over MPI. Importing this module initialises MPI."""

import math
import os
import socket
import zlib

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

    def concatenate(self, part: Array) -> Array:
        lengths = np.empty(self.size, np.int64)
        self._world.Allgather(np.array([len(part)], np.int64), lengths)
        whole = np.empty((lengths.sum(), *part.shape[1:]), part.dtype)
        self._world.Allgatherv(np.ascontiguousarray(part), (whole, lengths * math.prod(part.shape[1:])))
        return whole

    def broadcast(self, array: Array, root: int = 0) -> None:
        self._world.Bcast(array, root)

    def abort(self, status: int) -> None:
        if self.size > 1:
            self._world.Abort(status)
