import platform
import subprocess
import sys
from pathlib import Path

import pytest

from kubesvm.pod import kernels

NEHALEM = "fpu sse sse2 pni ssse3 cx16 sse4_1 sse4_2 popcnt lahf_lm"
HASWELL = f"{NEHALEM} fma movbe xsave avx f16c abm bmi1 avx2 bmi2"
CPUS = {
    "Nehalem": ("x86_64", f"flags\t: {NEHALEM}", None),
    "Haswell": ("x86_64", f"flags\t: {HASWELL}", "x86-64-v3"),
    "part of AVX-512": ("x86_64", f"flags\t: {HASWELL} avx512f avx512cd", "x86-64-v3"),
    "Skylake": ("x86_64", f"flags\t: {HASWELL} avx512f avx512dq avx512cd avx512bw avx512vl", "x86-64-v4"),
    "Graviton": ("aarch64", "Features\t: fp asimd evtstrm aes", "generic"),
    "POWER": ("ppc64le", "cpu\t: POWER9", None),
}


@pytest.mark.parametrize(("machine", "line", "cpu"), CPUS.values(), ids=CPUS)
def test_a_node_gets_the_best_level_that_it_can_run(machine, line, cpu):
    level = kernels.best_level(machine, f"processor\t: 0\n{line}\n")

    assert (level and level.cpu) == cpu


def test_only_the_kernels_of_that_level_are_copied(tmp_path, monkeypatch):
    baked, cache = tmp_path / "baked", tmp_path / "cache"
    for level in kernels.LEVELS:
        (baked / level.cpu).mkdir(parents=True)
        (baked / level.cpu / f"{level.cpu}.nbi").touch()
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(Path, "read_text", lambda _: f"flags : {HASWELL}")

    environment = kernels.unpack(baked, cache)

    assert [path.name for path in cache.iterdir()] == ["x86-64-v3.nbi"]
    assert environment["NUMBA_CPU_NAME"] == "x86-64-v3"
    assert environment["NUMBA_CACHE_DIR"] == str(cache)


def test_with_no_baked_kernels_numba_targets_the_node_itself(tmp_path):
    assert kernels.unpack(tmp_path / "absent", tmp_path) == {"NUMBA_CACHE_DIR": str(tmp_path)}


def test_no_task_needs_a_kernel_that_the_image_lacks(tmp_path):
    """It takes a process of its own, where no other test has compiled anything."""
    command = [sys.executable, Path(__file__).with_name("every_task.py")]

    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=1800)

    assert result.returncode == 0, result.stderr[-3000:]
    assert result.stdout.splitlines()[-1] == "compiled late: []"
