"""A stand-in for a GPU: CuPy's arrays are NumPy's behind a wall, and the real kernels run on the host."""

import weakref
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from cupyx.jit._interface import _JitRawKernel

from kubesvm.backends.cuda import gpu
from tests.cuda.hosting import run_compiled


class DeviceArray:
    """Like CuPy's, it does not mix with NumPy's arrays, and does not turn into one unasked."""

    def __init__(self, array):
        self.array = array

    def __array__(self, *_, **__):
        raise TypeError("a device array was used as NumPy's")

    def __len__(self):
        return len(self.array)

    shape, dtype, itemsize, T = (
        property(lambda self, name=name: _outside(getattr(self.array, name)))
        for name in ("shape", "dtype", "itemsize", "T")
    )


def _inside(value):
    if isinstance(value, np.ndarray):
        raise TypeError("NumPy's array was used on the device")
    if isinstance(value, tuple):
        return tuple(map(_inside, value))
    return value.array if isinstance(value, DeviceArray) else value


def _outside(value):
    return DeviceArray(value) if isinstance(value, np.ndarray) else value


for _name in (
    "reshape",
    "copy",
    "dot",
    *(f"__{x}__" for x in ["getitem", "setitem", "add", "iadd", "sub", "and", "or", "gt", "le", "ge"]),
):
    setattr(
        DeviceArray, _name, lambda *given, name=_name: _outside(getattr(np.ndarray, name)(*_inside(given)))
    )


class StandIn:
    """It counts the memory that is allocated explicitly, and notes the types of each launch."""

    def __init__(self, memory, run, gpus):
        self.memory, self.used, self.peak, self.launches, self._run = memory, 0, 0, set(), run
        self.chosen = []
        runtime = SimpleNamespace(
            getDeviceCount=lambda: gpus,
            getDevice=lambda: 0,
            setDevice=self.chosen.append,
            memGetInfo=lambda: (self.memory - self.used, self.memory),
            deviceSynchronize=lambda: None,
        )
        self.cupy = SimpleNamespace(
            cuda=SimpleNamespace(runtime=runtime),
            get_default_memory_pool=lambda: SimpleNamespace(free_all_blocks=lambda: None),
            zeros=lambda shape, dtype: self._hold(np.zeros(shape, dtype)),
            empty=lambda shape, dtype: self._hold(np.full(shape, np.nan, dtype)),
            asarray=lambda array: self._hold(array.copy()),
            asnumpy=lambda array: array.array.copy(),
        )

    def _hold(self, array):
        self._count(array.nbytes)
        weakref.finalize(array, self._count, -array.nbytes)
        if self.used > self.memory:
            raise MemoryError("out of memory on the stand-in")
        return DeviceArray(array)

    def _count(self, size):
        self.used += size
        self.peak = max(self.peak, self.used)

    def launch(self, kernel, grid, block, arguments):
        assert min(*grid, *block) > 0
        assert max(grid) < 2**16
        arguments = _inside(arguments)
        self.launches.add((kernel, tuple(map(_type_of, arguments))))
        self._run(kernel, grid, block, arguments)


def _type_of(value):
    """Return an array's dtype, dimensions and whether it is contiguous, or a scalar's type."""
    return (
        (value.dtype, value.ndim, value.flags.c_contiguous) if isinstance(value, np.ndarray) else type(value)
    )


@contextmanager
def standing_in(memory=2**31, run=run_compiled, gpus=1):
    standin = StandIn(memory, run, gpus)
    with (
        patch("kubesvm.backends.devices.has_driver", lambda: True),
        patch.object(gpu, "cupy", standin.cupy),
        patch.object(_JitRawKernel, "__call__", lambda *given: standin.launch(*given)),
    ):
        yield standin
