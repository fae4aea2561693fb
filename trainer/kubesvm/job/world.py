"""This process as one rank: joining the others, failing together with them, and ending."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import NoReturn, TypeVar

import numpy as np

from kubesvm.job.failure import BAD_INPUT, Failure, as_failure, ignore_signals, raise_on_signals
from kubesvm.parallel.communicator import Communicator

T = TypeVar("T")

NEEDS_MPI = "more than one rank needs MPI: pip install 'kubesvm[mpi]'"

_SECONDS_FOR_RANK_0 = 3.0
_SECONDS_TO_FORWARD_OUTPUT = 0.5


def mpiexec_size() -> int:
    """Return how many ranks `mpiexec` started, this process among them, or 0 if it did not start it."""
    return int(os.environ.get("PMI_SIZE") or os.environ.get("OMPI_COMM_WORLD_SIZE") or 0)


def join_world() -> Communicator:
    """Return the world that `mpiexec` started, or else a world of one, for which MPI is not loaded."""
    if mpiexec_size() <= 1:
        return Communicator()
    try:
        from kubesvm.parallel.mpi import MpiCommunicator
    except ImportError as error:
        raise Failure(NEEDS_MPI, BAD_INPUT) from error
    comm = MpiCommunicator()
    if comm.size != mpiexec_size():
        raise Failure("this mpiexec is of another MPI library; use the one beside kubesvm", BAD_INPUT)
    return comm


@contextmanager
def together(comm: Communicator) -> Iterator[None]:
    """Run steps that do not communicate. If any rank fails in them, all raise the lowest one's failure."""
    failure = None
    try:
        yield
    except Exception as error:
        failure = as_failure(error)
    statuses = comm.concatenate(np.array([failure.status if failure else 0], np.int64))
    if not statuses.any():
        return
    first = int(statuses.nonzero()[0][0])
    words = str(failure).encode(errors="replace") if comm.rank == first else b""
    message = comm.concatenate(np.frombuffer(words, np.uint8)).tobytes().decode()
    raise Failure(f"rank {first}: {message}" if first else message, int(statuses[first]), shared=True)


def interruptibly(work: Callable[[], T]) -> T:
    """Do `work` in another thread, so that a signal is heard at once, even in compiled code or in MPI."""
    result: Future[T] = Future()

    def target() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=target, daemon=True).start()
    while not result.done():
        wait([result], timeout=0.2)  # a signal that another thread receives does not wake this one
    return result.result()


def live(work: Callable[[Communicator], None], tell: Callable[[Failure], None]) -> None:
    """Be a process that does `work`. If it fails, one rank calls `tell`, and every rank exits."""
    comm = Communicator()
    try:
        raise_on_signals()
        comm = join_world()
        work(comm)
    except BaseException as error:
        ignore_signals()
        _end(as_failure(error), comm, tell)


def _end(failure: Failure, comm: Communicator, tell: Callable[[Failure], None]) -> NoReturn:
    if comm.rank > 0 and not failure.shared:
        time.sleep(_SECONDS_FOR_RANK_0)  # if rank 0 has failed too, it speaks, and ends this rank
        failure = Failure(f"rank {comm.rank}: {failure}", failure.status)
    with suppress(OSError):
        if comm.rank == 0 or not failure.shared:
            tell(failure)
        sys.stdout.flush()
    if failure.shared:
        sys.exit(failure.status)
    if comm.size > 1:
        time.sleep(_SECONDS_TO_FORWARD_OUTPUT)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # MPI would add its own account
        comm.abort(failure.status)
    os._exit(failure.status)  # threads may still be computing
