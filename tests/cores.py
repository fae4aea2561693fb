"""A lock between two runs of pytest in one checkout."""

import fcntl
import os
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def the_cores():
    descriptor = os.open(Path(__file__).parent, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
