import os

import pytest

from kubesvm.errors import InputError
from kubesvm.parallel import host
from kubesvm.parallel.communicator import Communicator

GIB = 2**30
V1 = "4:memory:/job\n2:cpu,cpuacct:/job"
CASES = {
    "no limit": ("0::/job", {"job/cpu.max": "max 100000", "job/memory.max": "max"}, {}, 16, 32),
    "a container": ("0::/", {"cpu.max": "250000 100000", "memory.max": 2 * GIB}, {}, 3, 2),
    "a parent's limit": ("0::/a/b", {"a/cpu.max": "400000 100000", "a/memory.max": 4 * GIB}, {}, 4, 4),
    "version 1": (
        V1,
        {
            "cpu/job/cpu.cfs_quota_us": 2000,
            "cpu/job/cpu.cfs_period_us": 1000,
            "memory/memory.limit_in_bytes": GIB,
        },
        {},
        2,
        1,
    ),
    "version 1, no quota": (V1, {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 1000}, {}, 16, 32),
    "a pod's requests": ("", {}, {"KUBESVM_CPUS": "5", "KUBESVM_MEMORY_BYTES": str(3 * GIB)}, 5, 3),
    "a joblib worker": ("", {}, {"NUMBA_NUM_THREADS": "2"}, 2, 32),
}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A host of 16 cores and 64 GiB, whose cgroup files are under the returned folder."""
    monkeypatch.setattr(host, "CGROUPS", tmp_path)
    monkeypatch.setattr(host, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(os, "sysconf", {"SC_PAGE_SIZE": 4096, "SC_PHYS_PAGES": 64 * GIB // 4096}.get)
    for name in "KUBESVM_CPUS", "KUBESVM_MEMORY_BYTES", "NUMBA_NUM_THREADS":
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.mark.parametrize(("membership", "files", "environment", "threads", "gib"), CASES.values(), ids=CASES)
def test_limits(machine, monkeypatch, membership, files, environment, threads, gib):
    for name, content in {"membership": membership, **files}.items():
        (machine / name).parent.mkdir(parents=True, exist_ok=True)
        (machine / name).write_text(f"{content}\n")
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert host.usable_threads(Communicator()) == threads
    assert host.default_cache_bytes(Communicator(), 10**6) == (gib * GIB - 400 * 2**20 - 3 * 10**6) // 2


@pytest.mark.usefixtures("machine")
def test_ranks_on_one_host_divide_it():
    comm = Communicator()
    comm.ranks_on_host = comm.ranks_on_cores = 4
    assert host.usable_threads(comm) == 4
    assert host.default_cache_bytes(comm, 0) == (8 * GIB - 400 * 2**20) // 2


@pytest.mark.usefixtures("machine")
def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("KUBESVM_CPUS", "500m")
    with pytest.raises(InputError, match="KUBESVM_CPUS is '500m'"):
        host.usable_threads(Communicator())
