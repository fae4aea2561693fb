"""Amdahl's law: T(p) = T(1) (s + (1 − s) / p), for p ranks and a serial fraction s."""

from collections.abc import Mapping
from dataclasses import dataclass

_ROUNDING = 1e-9


class NoFit(Exception):
    """No serial fraction from 0 to 1 describes the times. The message says why."""


@dataclass(frozen=True)
class Amdahl:
    serial_fraction: float
    base: int
    """The ranks whose speed-up is 1."""

    def speedup(self, ranks: float) -> float:
        serial = self.serial_fraction
        return (serial + (1 - serial) / self.base) / (serial + (1 - serial) / ranks)


def fit(seconds: Mapping[int, float]) -> Amdahl:
    """Fit the law to the time on each number of ranks, by least squares through the time on the fewest, b.

    The law is the line T(p) / T(b) = 1 − k (1/b − 1/p). Its value at p = ∞ is the serial part, 1 − k/b, and
    its slope k is the shared part on one rank. Through b = 1 and one other time, s is the Karp–Flatt metric.
    """
    if len(seconds) < 2:
        raise NoFit("it takes times on two numbers of ranks")
    base = min(seconds)
    points = [(1 / base - 1 / ranks, 1 - time / seconds[base]) for ranks, time in seconds.items()]
    shared = sum(x * y for x, y in points) / sum(x * x for x, _ in points)
    serial = 1 - shared / base
    if shared <= 0:
        raise NoFit("more ranks were no faster")
    if serial < -_ROUNDING:
        raise NoFit("the runs are superlinear")
    serial = max(serial, 0.0)
    return Amdahl(serial / (serial + shared), base)
