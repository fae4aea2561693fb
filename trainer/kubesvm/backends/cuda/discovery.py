"""Find out whether there is a GPU, and if not, why."""

import atexit
import ctypes
import os
import shutil
import tempfile
from pathlib import Path

from kubesvm.errors import InputError


class NoGpu(InputError):
    pass


def has_driver() -> bool:
    """Importing CuPy takes a second, and this does not."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def count_gpus() -> int:
    """Return how many this process can see, which is at least one."""
    _find_cache_folder()
    try:
        from kubesvm.backends.cuda import gpu
    except ImportError as error:
        cause = (
            "is not installed"
            if error.name in ("cupy", "cupyx")
            else f"cannot be loaded ({str(error).strip()})"
        )
        raise NoGpu(f"the device cuda needs CuPy, which {cause}: pip install 'kubesvm[cuda]'") from error
    try:
        return gpu.count()
    except RuntimeError as error:
        if "InsufficientDriver" in str(error):
            raise NoGpu(
                "the device cuda needs an NVIDIA driver for CUDA 13 (580 or later), and found none"
            ) from error
        raise NoGpu(f"the device cuda needs an NVIDIA GPU, and found none ({error})") from error


def _find_cache_folder() -> None:
    """CuPy makes its folder of compiled kernels when it is imported, and fails if it cannot."""
    folder = Path(os.environ.get("CUPY_CACHE_DIR") or Path.home() / ".cupy" / "kernel_cache")
    if not os.access(next(path for path in (folder, *folder.absolute().parents) if path.exists()), os.W_OK):
        os.environ["CUPY_CACHE_DIR"] = scratch = tempfile.mkdtemp(prefix="kubesvm-cupy-")
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
