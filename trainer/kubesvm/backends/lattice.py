"""Dense values that are evenly spaced, as pixels and counts are. Their products are exact in integers."""

from dataclasses import dataclass

import numpy as np

from kubesvm.arrays import Array, Vector

WORD = 4
"""Each sample's codes are padded with zeros to a multiple of this."""
_SLACK = 2e-6  # of the range: what float32, or six printed digits, does to a value
_FEWEST_FEATURES, _GLANCE = 12, 1024


@dataclass(frozen=True)
class Lattice:
    """A value is `middle + step · code`, to within `slack` steps, and its code is an int8."""

    middle: float
    step: float
    slack: float
    centre: Array
    """The codes of the samples' centre, as int32 and padded."""

    @classmethod
    def of(cls, survey: Array, centre: Vector) -> "Lattice | None":
        """Return the one that some samples suggest. Each sample has yet to be checked against it."""
        values = survey.ravel()
        if len(centre) < _FEWEST_FEATURES or len(np.unique(values[-_GLANCE:])) > 256:
            return None
        levels = np.unique(values).astype(np.float64)
        low, extent = levels[0], levels[-1] - levels[0]
        if not 0 < extent < 255.5 * np.diff(levels).min(initial=np.inf) or not 1e-9 < extent < 1e9:
            return None
        steps = round(extent / np.diff(levels).min())
        step, slack = extent / steps, _SLACK * steps
        middle = low + step * (128 if low >= 0 else (steps + 1) // 2)
        places = (np.concatenate([centre, levels]) - middle) / step
        codes = np.rint(places[: len(centre)])
        if np.abs(places - np.rint(places)).max() > slack or ((128 + np.abs(codes)) ** 2).sum() >= 2**31:
            return None
        return cls(float(middle), float(step), slack, np.pad(codes.astype(np.int32), (0, -len(codes) % WORD)))
