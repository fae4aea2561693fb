"""Compiled kernels that travel in the image, so that no pod waits for numba.

numba keys its cache by the CPU's name and features. The image therefore holds one cache for each level of
the architecture, and a pod has numba target the best level that its node supports.
`python -m kubesvm.pod.kernels` fills the caches while the image is built.
"""

import os
import platform
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

BAKED = Path(sys.prefix, "share", "kubesvm", "kernels")


@dataclass(frozen=True)
class Level:
    machine: str
    cpu: str
    """LLVM's name for the level."""
    features: str
    """LLVM's names for the features that decide the width of a vector."""
    flags: str
    """Linux's names for all that the level needs."""

    def environment(self, cache: Path) -> dict[str, str]:
        return {
            "NUMBA_CPU_NAME": self.cpu,
            "NUMBA_CPU_FEATURES": self.features,
            "NUMBA_CACHE_DIR": str(cache),
        }


_V3 = "cx16 lahf_lm popcnt pni sse4_1 sse4_2 ssse3 abm avx avx2 bmi1 bmi2 f16c fma movbe xsave"
_V4 = f"{_V3} avx512f avx512bw avx512cd avx512dq avx512vl"
LEVELS = (  # best first
    Level("x86_64", "x86-64-v4", "+avx,+avx2,+fma,+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl", _V4),
    Level("x86_64", "x86-64-v3", "+avx,+avx2,+fma", _V3),
    Level("aarch64", "generic", "+neon", "asimd"),
)


def best_level(machine: str, cpuinfo: str) -> Level | None:
    """Return the best level that a CPU supports, given the text of /proc/cpuinfo."""
    lines = [line for line in cpuinfo.splitlines() if line.startswith(("flags", "Features"))]
    flags = set(lines[0].split()) if lines else set()
    fitting = (level for level in LEVELS if level.machine == machine and flags >= set(level.flags.split()))
    return next(fitting, None)


def unpack(baked: Path, cache: Path) -> dict[str, str]:
    """Copy this node's kernels to `cache`, since numba ignores a folder that it cannot write.

    Return the environment that makes numba use them. With none to fit, it compiles for this very CPU.
    """
    level = best_level(platform.machine(), Path("/proc/cpuinfo").read_text()) if baked.is_dir() else None
    if level is None:
        return {"NUMBA_CACHE_DIR": str(cache)}
    shutil.copytree(baked / level.cpu, cache, dirs_exist_ok=True)
    return level.environment(cache)


def _bake(level: Level) -> None:
    # The machine that builds the image need not support the level. If it does, compiling takes half as long.
    own = best_level(platform.machine(), Path("/proc/cpuinfo").read_text())
    runs = own is not None and set(level.flags.split()) <= set(own.flags.split())
    command = [sys.executable, "-m", "kubesvm.precompile", *([] if runs else ["--no-run"])]
    subprocess.run(command, env=os.environ | level.environment(BAKED / level.cpu), check=True)


if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        list(pool.map(_bake, (level for level in LEVELS if level.machine == platform.machine())))
