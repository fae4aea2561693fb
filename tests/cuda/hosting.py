"""Run a CUDA kernel's own Python function on the host."""

import itertools
import threading
import types
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numba
import numpy as np
from cupyx.jit._interface import _JitRawKernel
from numba.extending import overload

Axes = namedtuple("Axes", "x y")


def _rebound(kernel, jit, wrap):
    """Return a copy of the function that finds `jit`, NumPy for CuPy, and copies of its device functions."""
    function = kernel.__wrapped__
    names = function.__globals__ | {"jit": jit, "cupy": np}
    for name in function.__code__.co_names:
        if isinstance(names.get(name), _JitRawKernel):
            names[name] = _rebound(names[name], jit, wrap)
    return wrap(types.FunctionType(function.__code__, names))


class _Thread(threading.local):
    """What `cupyx.jit` is to one CUDA thread."""

    def start(self, at, within, grid, block):
        self.threadIdx, self.blockDim, self.taken = Axes(within, 0), Axes(block.size, 1), 0
        self._at, self._grid, self._block = at, grid, block

    def grid(self, dimensions):
        x = self._at.x * self._block.size + self.threadIdx.x
        return x if dimensions == 1 else (x, self._at.y)

    def gridsize(self, dimensions):
        x = self._grid.x * self._block.size
        return x if dimensions == 1 else (x, self._grid.y)

    def syncthreads(self):
        self._block.barrier.wait(60)

    def shared_memory(self, dtype, size):
        self.taken += 1
        return self._block.memory.setdefault(self.taken, np.full(size, 99, dtype))


def run_on_threads(kernel, grid, block, arguments):
    """Run every CUDA thread of the launch. In a kernel that has barriers, each gets a thread of the host."""
    jit, grid = _Thread(), Axes(*grid[:2])
    function = _rebound(kernel, jit, lambda plain: plain)
    for at in itertools.starmap(Axes, itertools.product(*map(range, grid))):
        shared = types.SimpleNamespace(size=block[0], barrier=threading.Barrier(block[0]), memory={})

        def thread(within, at=at, shared=shared):
            jit.start(at, within, grid, shared)
            try:
                function(*arguments)
            except BaseException:
                shared.barrier.abort()
                raise

        if "syncthreads" in function.__code__.co_names:
            with ThreadPoolExecutor(shared.size) as pool:
                list(pool.map(thread, range(shared.size)))
        else:
            list(map(thread, range(shared.size)))


def _axes(value):
    def axes(dimensions):
        raise NotImplementedError

    @overload(axes, prefer_literal=True)
    def _(dimensions):
        result = value if dimensions.literal_value == 1 else (value, value)
        return lambda dimensions: result

    return axes


_ALONE = types.ModuleType("jit")
vars(_ALONE).update(
    grid=_axes(0),
    gridsize=_axes(1),
    threadIdx=Axes(0, 0),
    blockDim=Axes(1, 1),
    syncthreads=numba.njit(lambda: None),
    shared_memory=numba.njit(lambda dtype, size: np.empty(size, dtype)),
)


@cache
def _compiled(kernel, kinds):
    return _rebound(kernel, _ALONE, numba.njit(boundscheck=True, error_model="numpy")).compile(kinds)


def run_compiled(kernel, grid, block, arguments):
    """Run the launch as one CUDA thread, compiled by numba with bounds checks, for whole solves."""
    kinds = tuple(
        numba.typeof(x).copy(layout="A") if isinstance(x, np.ndarray) else numba.typeof(x) for x in arguments
    )
    _compiled(kernel, kinds)(*arguments)
