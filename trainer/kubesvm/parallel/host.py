"""How many cores and how much memory one rank may use."""

import math
import os
from functools import lru_cache
from pathlib import Path
from time import monotonic

from kubesvm.errors import InputError
from kubesvm.parallel.communicator import Communicator

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
COPIES = 3
"""Training takes up to this many times the memory of its samples, besides the cache."""
_PROCESS_BYTES = 400 * 2**20  # the interpreter, its libraries and scratch arrays


def usable_threads(comm: Communicator) -> int:
    """Return this rank's part of the cores that affinity, the cgroup's quota and the environment allow."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    host = min(
        [math.inf, *_setting("KUBESVM_CPUS"), *(math.ceil(quota / period) for quota, period in quotas)]
    )
    # joblib tells its worker processes their share through numba's variable.
    share = min(cores / comm.ranks_on_cores, host / comm.ranks_on_host, *_setting("NUMBA_NUM_THREADS"))
    return max(1, int(share))


def usable_bytes(comm: Communicator) -> int:
    """Return this rank's part of the memory, less what a process needs with no data."""
    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    memory = min([physical // 2, *_setting("KUBESVM_MEMORY_BYTES"), *(limit for (limit,) in limits)])
    memory //= comm.ranks_on_host
    return max(memory - _PROCESS_BYTES, memory // 16)


def default_cache_bytes(comm: Communicator, data_bytes: int) -> int:
    """Return half of what this rank's part of the memory leaves after its data."""
    return max(0, (usable_bytes(comm) - COPIES * data_bytes) // 2)


def _setting(name: str) -> list[int]:
    text = os.environ.get(name, "").strip()
    if text and not (text.isdecimal() and int(text) > 0):
        raise InputError(f"the environment variable {name} is {text!r}; it must be a whole number above zero")
    return [int(text)] if text else []


def _limits(controller: str, *names: str) -> list[list[int]]:
    """Return the numbers in the named files, for each cgroup from this process's up that sets a limit.

    Version 2 of cgroups has one tree, whose controller has no name.
    """
    return _read_limits(CGROUPS, MEMBERSHIP, controller, names, int(monotonic()))


@lru_cache(8)
def _read_limits(
    root: Path, membership: Path, controller: str, names: tuple[str, ...], _second: int
) -> list[list[int]]:
    """Limits can change, but reading them takes as long as a small prediction."""
    found = []
    for line in _words(membership):
        _, controllers, place = [*line.split(":", 2), "", ""][:3]
        if controller in controllers.split(","):
            own = Path(place.lstrip("/"))
            for folder in (own, *own.parents):
                words = [word for name in names for word in _words(root / controller / folder / name)]
                if words and all(word.isdecimal() for word in words):
                    found.append([int(word) for word in words])
    return found


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
