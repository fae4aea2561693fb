"""What all ranks agree on about their samples."""

from dataclasses import dataclass

import numpy as np

from kubesvm.backends.precision import median_norm
from kubesvm.backends.samples import DEAR_CYCLES, Samples
from kubesvm.parallel.communicator import Communicator


@dataclass(frozen=True)
class Profile:
    """The samples of all ranks. Each figure has the same bits on every rank."""

    largest_norm: float
    typical_norm: float
    whole: bool
    listed: bool
    """Some features may be kept in inverted lists."""
    entry_cycles: float
    row_bytes: float

    @classmethod
    def of(cls, samples: Samples, comm: Communicator) -> "Profile":
        norms = samples.norms
        own = (
            norms.max(initial=0),
            median_norm(samples),
            samples.whole,
            samples.entry_cycles,
            samples.row_bytes,
        )
        facts = comm.stack(np.array([len(norms), *own]))
        _, _, typical, _, cycles, size = facts[facts[:, 0].argmax()].tolist()
        return cls(
            float(facts[:, 1].max()), typical, bool(facts[:, 3].all()), samples.listed, cycles, max(1, size)
        )

    @property
    def dear(self) -> bool:
        return self.entry_cycles >= DEAR_CYCLES

    @property
    def entry_seconds(self) -> float:
        """Roughly what one kernel value costs a core."""
        return self.entry_cycles / 3e9
