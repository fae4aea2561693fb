"""Steps that all ranks take together, and work that a signal can interrupt."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from kubesvm.job.failure import Failure, as_failure
from kubesvm.parallel.communicator import Communicator

T = TypeVar("T")


@contextmanager
def together(comm: Communicator) -> Iterator[None]:
    """Run steps that do not communicate. If any rank fails in them, all raise the lowest one's failure."""
    failure = None
    try:
        yield
    except Exception as error:
        failure = as_failure(error)
    statuses = comm.stack(np.array([failure.status if failure else 0]))[:, 0]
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
