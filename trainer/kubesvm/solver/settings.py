"""What a user can set about a solve. Nothing numeric is imported, so the manifest can share the limits."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from kubesvm.model.device import DeviceName

Algorithm: TypeAlias = Literal["auto", "smo", "pgpdt"]
Projection: TypeAlias = Literal["dai-fletcher", "gvpm"]
Shares: TypeAlias = Literal["speed", "equal"]

MAX_WORKING_SET = 4096


@dataclass(frozen=True)
class Settings:
    """Each interface checks the ranges given here. `None` asks for the automatic value, or for no limit."""

    algorithm: Algorithm = "auto"
    projection: Projection = "dai-fletcher"
    """The step rule of `pgpdt`."""
    tolerance: float = 1e-3
    """Training ends when no pair of variables violates optimality by this much. Positive."""
    working_set: int | None = None
    """Variables optimised together in a round, from 2 to `MAX_WORKING_SET`."""
    entering: int | None = None
    """New variables in a round, from 2 to `working_set`."""
    shrinking: bool = True
    shares: Shares = "speed"
    """How rows are divided among ranks: by their measured speed, or equally and for good."""
    cache_mb: float | None = None
    """Most memory for cached kernel rows in one rank, in MiB. Zero turns the cache off."""
    device: DeviceName = "cpu"
    """This rank's. Ranks may differ."""
    threads: int | None = None
    """Threads in one rank, at least 1."""
    max_rounds: int | None = None
    time_limit: float | None = None
    """Seconds of training."""
    seed: int = 0
    """Not negative."""

    @property
    def chosen_algorithm(self) -> Literal["smo", "pgpdt"]:
        return "pgpdt" if self.algorithm == "pgpdt" else "smo"

    @property
    def steered(self) -> bool:
        """Whether the user has had a say in the rounds. Even a small problem then gets the full loop."""
        return self.chosen_algorithm != "smo" or bool(self.working_set or self.entering or self.max_rounds)
