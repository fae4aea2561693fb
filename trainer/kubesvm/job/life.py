"""This process as one rank: joining the others, watching them, and ending with them."""

import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from kubesvm.job.failure import (
    BAD_INPUT,
    DIED,
    SILENCE_SECONDS,
    Failure,
    as_failure,
    lost_contact,
    silence_limit,
)
from kubesvm.job.haste import put_off_numpys_tools
from kubesvm.job.stopping import WISH, ignore_signals, raise_on_signals
from kubesvm.job.witness import Witness
from kubesvm.parallel.communicator import Communicator

NEEDS_MPI = "more than one rank needs MPI: pip install 'kubesvm[mpi]'"

_LIMITS_TO_START = 10  # starting is slow where many ranks share few cores, or read Python over a network
_SECONDS_FOR_LOWER_RANKS = 3.0
_SECONDS_TO_FORWARD_OUTPUT = 0.5
_SECONDS_TO_ABORT = 1.0


def mpiexec_size() -> int:
    """Return how many ranks `mpiexec` started, this process among them, or 0 if it did not start it."""
    return int(os.environ.get("PMI_SIZE") or os.environ.get("OMPI_COMM_WORLD_SIZE") or 0)


def live(work: Callable[[Communicator], None], tell: Callable[[Failure], None]) -> None:
    """Be a process that does `work`. If it fails, one rank calls `tell`, and every rank exits."""
    life = _Rank(tell) if mpiexec_size() > 1 else _Process(tell)
    try:
        raise_on_signals()
        life.join()
        put_off_numpys_tools()
        work(life.comm)
        ignore_signals()
    except BaseException as error:
        ignore_signals()
        life.fail(as_failure(error))
    life.leave()


class _Process:
    """A world of one, for which MPI is not loaded."""

    def __init__(self, tell: Callable[[Failure], None]) -> None:
        self.comm = Communicator()
        self._tell = tell

    def join(self) -> None:
        pass

    def leave(self) -> None:
        pass

    def fail(self, failure: Failure) -> NoReturn:
        if not failure.shared:
            self._abort(failure)
            os._exit(failure.status)  # threads may still be computing
        if self.comm.rank == 0:
            self._say(failure)
        self.leave()
        sys.exit(failure.status)

    def _abort(self, failure: Failure) -> None:
        self._say(failure)

    def _say(self, failure: Failure) -> None:
        with suppress(OSError):
            self._tell(failure)
            sys.stdout.flush()


class _Rank(_Process):
    """One of the ranks that `mpiexec` started."""

    def __init__(self, tell: Callable[[Failure], None]) -> None:
        super().__init__(tell)
        self._limit = SILENCE_SECONDS
        self._witness = Witness()
        self._aborting = threading.Lock()

    def join(self) -> None:
        rank = os.environ.get("PMI_RANK") or os.environ.get("OMPI_COMM_WORLD_RANK")
        death, self._limit = f"error: rank {rank} {DIED}", silence_limit()
        seconds = _LIMITS_TO_START * self._limit
        self._witness.instruct(death, seconds, f"error: not every rank started within {seconds:g} s")
        try:
            from kubesvm.parallel.mpi import MpiCommunicator
            from kubesvm.parallel.pulse import Pulse
        except ImportError as error:
            raise Failure(NEEDS_MPI, BAD_INPUT) from error
        raise_on_signals()  # UCX has taken SIGHUP for its own debugging
        self.comm = MpiCommunicator()
        if self.comm.size != mpiexec_size():
            raise Failure("this mpiexec is of another MPI library; use the one beside kubesvm", BAD_INPUT)
        self._pulse = Pulse(self._limit, self._lose, lambda: WISH.signal, WISH.adopt)
        self._witness.instruct(death)

    def leave(self) -> None:
        self._pulse.close()
        self._witness.instruct(seconds=self._limit, if_late="error: a rank was lost as the job ended")
        self._pulse.end_mpi()
        self._witness.dismiss()

    def _lose(self, ranks: list[int]) -> None:
        """Every rank misses rank 0 at once, so rank 1 gets the first word."""
        if self.comm.rank > 1:
            self._give_way()
        self.fail(lost_contact(ranks, self._limit))

    def _give_way(self) -> None:
        """If a lower rank has failed too, it speaks meanwhile, and ends this one."""
        time.sleep(min(_SECONDS_FOR_LOWER_RANKS, self._limit))

    def _abort(self, failure: Failure) -> None:
        if self.comm.rank > 0:
            self._give_way()
            failure = Failure(f"rank {self.comm.rank}: {failure}", failure.status)
        with self._aborting:
            self._witness.instruct(seconds=self._limit + _SECONDS_TO_FORWARD_OUTPUT)
            self._say(failure)
            time.sleep(_SECONDS_TO_FORWARD_OUTPUT)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # MPI would add its own account
            self._witness.instruct(seconds=_SECONDS_TO_ABORT)  # it does not return if mpiexec is cut off
            self.comm.abort(failure.status)
