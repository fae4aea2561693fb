"""What a user can set about a solve. Nothing numeric is imported, so the manifest can share the limits."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from kubesvm.model.device import DeviceName

Algorithm: TypeAlias = Literal["auto", "smo", "pgpdt", "chunking", "cascade", "linear", "sgd"]
Projection: TypeAlias = Literal["dai-fletcher", "gvpm"]
Shares: TypeAlias = Literal["speed", "equal"]

CHUNKED: tuple[Algorithm, ...] = ("chunking", "cascade")
PRIMAL: tuple[Algorithm, ...] = ("linear", "sgd")
"""Those that learn a weight for each feature, and take a loss."""
MAX_WORKING_SET = 4096
MAX_LANDMARKS = 10_000


@dataclass(frozen=True)
class Chunks:
    """How `chunking` and `cascade` divide the rows. The shares are of each kind, from 0 to 1."""

    size: int | None = None
    single_pass: bool = False
    free: float = 1.0
    bounded: float = 1.0
    violators: float = 1.0
    correct: float = 0.05
    reduce_to: int | None = None


@dataclass(frozen=True)
class Sgd:
    """How `sgd` steps. Step t moves by `rate / (t + offset)` times the gradient of standardised rows."""

    epochs: int | None = None
    batch_size: int | None = None
    rate: float | None = None
    offset: float | None = None
    average: bool = True
    landmarks: int | None = None
    """For kernels other than the linear one, up to `MAX_LANDMARKS`."""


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
    chunks: Chunks = Chunks()
    sgd: Sgd = Sgd()

    @property
    def chosen_algorithm(self) -> Algorithm:
        return "smo" if self.algorithm == "auto" else self.algorithm

    def within_chunks(self) -> "Settings":
        """Return those of a chunk's own solve."""
        return replace(self, algorithm="auto", max_rounds=None, time_limit=None)

    @property
    def steered(self) -> bool:
        """Whether the user has had a say in the rounds. Even a small problem then gets the full loop."""
        return self.algorithm == "pgpdt" or bool(self.working_set or self.entering or self.max_rounds)
