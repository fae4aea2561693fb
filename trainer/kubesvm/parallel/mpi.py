"""The communicator over MPI. Importing this module initialises MPI."""

import copy
import math
import os
import re
import socket
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from mpi4py import MPI

from kubesvm.arrays import Array, Indices
from kubesvm.parallel.communicator import Communicator

_SPIN_SECONDS = 0.004  # longer than most waits in a round
_LONGEST_NAP, _OVERSLEEP = 0.016, 0.0001
_BULK_BYTES = 2**18


class MpiCommunicator(Communicator):
    """The world that `mpiexec` started."""

    def __init__(self) -> None:
        super().__init__()
        self._world: Any = MPI.COMM_WORLD
        self.rank, self.size = self._world.rank, self._world.size
        # Ranks that are pinned to different cores of one host do not compete for them.
        cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
        host = socket.gethostname()
        places = self.stack(np.array([zlib.crc32(f"{x}".encode()) for x in (host, (host, cores))]))
        self.ranks_on_host, self.ranks_on_cores = (places == places[self.rank]).sum(axis=0).tolist()
        self._host = int(places[self.rank, 0])
        # The launcher knows best: pods have networks of their own, even where their host names are the same.
        told = os.environ.get("MPI_LOCALRANKID") or os.environ.get("OMPI_COMM_WORLD_LOCAL_RANK")
        self.place_on_host = int(told or (places[: self.rank, 0] == self._host).sum())
        self.has_core = not cores or int((places[: self.rank, 1] == places[self.rank, 1]).sum()) < len(cores)
        _unlink_shared_memory()

    def concatenate(self, part: Array, lengths: Indices | None = None) -> Array:
        if lengths is None:
            lengths = self.concatenate(np.array([len(part)], np.int64), np.ones(self.size, np.int64))
        whole, counts = _room_for(part, lengths)
        part = np.ascontiguousarray(part)
        self.traffic.sent += part.nbytes * (self.size - 1)
        self._wait(self._world.Iallgatherv(part, (whole, counts)), whole.nbytes // self.size)
        return whole

    def exchange(self, part: Array, sent: Indices, received: Indices) -> Array:
        whole, counts = _room_for(part, received)
        part = np.ascontiguousarray(part)
        leaving = _counts(part, sent)
        self.traffic.sent += (sum(leaving) - leaving[self.rank]) * part.itemsize
        request = self._world.Ialltoallv((part, leaving), (whole, counts))
        self._wait(request, part.nbytes + whole.nbytes)
        return whole

    def broadcast(self, array: Array, root: int = 0) -> None:
        if self.rank == root:
            self.traffic.sent += array.nbytes * (self.size - 1)
        self._wait(self._world.Ibcast(array, root), array.nbytes)

    def echo(self, array: Array, source: int, peer: int) -> None:
        self.traffic.sent += array.nbytes
        steps = self._world.Isend, self._world.Irecv
        for step in steps if self.rank == source else steps[::-1]:
            self._wait(step(array, source + peer - self.rank), array.nbytes)

    def subset(self, members: Sequence[int]) -> Communicator:
        if len(members) == 1:
            return Communicator()
        part, everyone = copy.copy(self), self._world.Get_group()
        group = everyone.Incl(list(members))
        part._world = self._world.Create_group(group)
        part.rank, part.size = part._world.rank, part._world.size
        group.Free()
        everyone.Free()
        return part

    def close(self) -> None:
        self._world.Free()

    def abort(self, status: int) -> None:
        if self.size > 1:
            self._world.Abort(status)

    def _wait(self, request: MPI.Request, size: int) -> None:
        """Poll, and then nap, where MPI's own wait would keep a core busy for as long as it lasts.

        A message of many bytes moves only while it is polled, so it gets no naps.
        """
        started = self.traffic.waiting_since = time.perf_counter()
        while not request.Test():
            waited = time.perf_counter() - started
            if waited > _SPIN_SECONDS and size < _BULK_BYTES:
                nap = min(waited / 32, _LONGEST_NAP)
                self.traffic.asleep += nap + _OVERSLEEP
                time.sleep(nap)
            elif self.ranks_on_cores > 1:  # the rank that is awaited may need this core
                os.sched_yield()
        self.traffic.waiting_since = math.inf
        self.traffic.add(time.perf_counter() - started, size)


def _counts(part: Array, lengths: Indices) -> list[int]:
    width = math.prod(part.shape[1:])
    return [length * width for length in lengths.tolist()]


def _room_for(part: Array, lengths: Indices) -> tuple[Array, list[int]]:
    return np.empty((sum(lengths.tolist()), *part.shape[1:]), part.dtype), _counts(part, lengths)


def _unlink_shared_memory() -> None:
    """MPICH removes its files in /dev/shm only at a clean exit. With all ranks joined, they need no name."""
    with suppress(OSError):
        for path in re.findall(rb"(?m)/dev/shm/mpich_shm_\w+$", Path("/proc/self/maps").read_bytes()):
            Path(os.fsdecode(path)).unlink(missing_ok=True)
