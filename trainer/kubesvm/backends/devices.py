"""The one place that names a device's code. CuPy is imported only when a GPU is wanted."""

from collections.abc import Callable
from functools import partial

from kubesvm.backends.base import Device
from kubesvm.backends.cpu.device import CpuDevice
from kubesvm.backends.cuda.discovery import NoGpu, count_gpus, has_driver
from kubesvm.backends.samples import Samples
from kubesvm.model.device import DeviceName
from kubesvm.parallel.communicator import Communicator

GPU_WORTH_CYCLES = 2e10
"""The work, in cycles of a core, from which `auto` takes a GPU."""


def check_device(name: DeviceName) -> None:
    """Fail early if the device that was asked for is not to be had."""
    if name == "cuda":
        count_gpus()


def open_cpu(threads: int) -> Device:
    return CpuDevice(threads)


def choose_device(
    name: DeviceName, comm: Communicator, like: Samples, held: float, entries: float
) -> Callable[[int], Device]:
    """Choose a device to hold so many samples, for a kernel matrix of so many `entries`. All ranks call this.

    Return what opens it with so many threads. The ranks of a host take its GPUs in turn. With `auto`, those
    that would have to share one use the CPU.
    """
    count = 0
    if name == "cuda" or (
        name == "auto" and entries * like.entry_cycles >= GPU_WORTH_CYCLES and has_driver()
    ):
        try:
            count = count_gpus()
        except NoGpu:
            if name == "cuda":
                raise
    place, takers = comm.among_host(count > 0)
    if not count or (name == "auto" and place >= count):
        return CpuDevice
    from kubesvm.backends.cuda.device import CudaDevice

    if name == "cuda":
        return partial(CudaDevice, number=place % count, sharers=len(range(place % count, takers, count)))
    with CudaDevice(1, place, sharers=1) as device:
        fits = held <= device.room(like)
    return partial(CudaDevice, number=place, sharers=1) if fits else CpuDevice
