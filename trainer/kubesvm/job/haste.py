"""What a process of our own leaves undone, to start and end sooner."""

import atexit
import gc
import os
import sys
import threading
from importlib.util import LazyLoader, find_spec, module_from_spec

_SECONDS_TO_START = 3.0


def hasten() -> None:
    """Call this before NumPy is imported."""
    # OpenBLAS's threads spin for 2^28 cycles as it loads, and after each call, on cores that others need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "22")
    _rest_the_collector()


def _rest_the_collector() -> None:
    """Imports make a quarter of a million objects and no garbage. Searching them costs a third of a run."""

    def resume() -> None:
        gc.freeze()
        gc.enable()

    gc.disable()
    timer = threading.Timer(_SECONDS_TO_START, resume)
    timer.daemon = True
    timer.start()
    atexit.register(gc.freeze)  # or Python takes every module apart as it exits


def put_off_numpys_tools() -> None:
    """SciPy names all that NumPy has, which would load a Fortran parser and a test framework."""
    for name in "numpy.f2py", "numpy.testing":
        if name not in sys.modules and (spec := find_spec(name)) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            sys.modules[name] = module = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(sys.modules["numpy"], name.removeprefix("numpy."), module)
