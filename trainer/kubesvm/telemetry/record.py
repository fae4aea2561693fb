"""One rank's timers and counters: the single source for the display, the metrics and the report."""

from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import Literal, Protocol, TypeAlias, get_args

Phase: TypeAlias = Literal[
    "load", "prepare", "select", "block", "inner", "rows", "gradient", "communication", "waiting"
]
PHASES: tuple[Phase, ...] = get_args(Phase)


@dataclass(frozen=True)
class Progress:
    """The state of a solve at the start of a round."""

    round: int
    gap: float
    """The largest violation of optimality among live variables. It tends to the tolerance, not steadily."""
    objective: float
    live: int
    """Variables that shrinking has not set aside."""
    support_vectors: int
    """Variables that are not zero, on all ranks. Repeated rows, being merged, count once."""
    done: float | None = None
    """Where there are several problems, the part of them that is solved. The rest is of one under way."""
    cost: float | None = None
    """The running cost of sgd, which alone has the next two. Its `done` is of the epochs."""
    epochs: int | None = None
    rows_seen: int | None = None


class Messages(Protocol):
    """Running totals of seconds, and when the present wait began: infinity if there is none."""

    moving: float
    waiting: float
    waiting_since: float


@dataclass
class Telemetry:
    on_round: Callable[[Progress], None] | None = None
    """Called at every round, up to thousands of times a second. An exception from it ends the solve."""
    seconds: dict[Phase, float] = field(default_factory=lambda: dict.fromkeys(PHASES, 0.0))
    rows: int = 0
    """Those that the rank holds, whether or not shrinking has set them aside."""
    device: Literal["cpu", "cuda"] = "cpu"
    threads: int = 0
    rebalances: int = 0
    """Times that rows were moved among ranks of which this was one."""
    kernel_evaluations: int = 0
    cache_hits: int = 0
    cache_misses: int = 0
    cache_bytes: int = 0
    """The most that the cache held."""
    cache_limit_bytes: int = 0
    dear_kernel: bool = False
    """Whether kernel rows are worth caching."""
    _mark: float = field(default_factory=perf_counter)
    _messages: Messages | None = None
    _charged = (0.0, 0.0)

    def watch(self, messages: Messages) -> None:
        """From now on, take the time that messages cost out of the phases in which they are sent."""
        self._charged, self._messages = (messages.moving, messages.waiting), messages

    def lap(self, phase: Phase) -> None:
        """Charge the time since the last lap, or since this record was made, to `phase`."""
        now, seconds = perf_counter(), self.seconds
        spent, self._mark = now - self._mark, now
        if self._messages and (totals := (self._messages.moving, self._messages.waiting)) != self._charged:
            moving, waiting = totals[0] - self._charged[0], totals[1] - self._charged[1]
            spent, self._charged = max(0.0, spent - moving - waiting), totals
            seconds["communication"] += moving
            seconds["waiting"] += waiting
        seconds[phase] += spent

    def follow(self, before: "Telemetry", workers: "list[Telemetry]") -> None:
        """Be `before`, plus what some workers have done side by side since. Their time counts as its mean."""
        for name in "kernel_evaluations", "cache_hits", "cache_misses":
            setattr(self, name, sum(getattr(record, name) for record in (before, *workers)))
        for name in "cache_bytes", "cache_limit_bytes":
            setattr(self, name, max(getattr(before, name), sum(getattr(worker, name) for worker in workers)))
        for phase, seconds in before.seconds.items():
            self.seconds[phase] = seconds + sum(worker.seconds[phase] for worker in workers) / len(workers)
        self.dear_kernel = any(record.dear_kernel for record in (before, *workers))
        self._mark = perf_counter()

    def running_seconds(self) -> dict[Phase, float]:
        """Return `seconds` with the load or the wait that is under way, either of which can last minutes.

        Another thread may call this. Time passes from the wait to the messages' total to `seconds`, and is
        read in the opposite order, so a race can miss some of it but not count it twice.
        """
        now, mark, seconds = perf_counter(), self._mark, self.seconds.copy()
        if messages := self._messages:
            uncharged = messages.waiting - self._charged[1]
            seconds["waiting"] += max(0.0, uncharged) + max(0.0, now - messages.waiting_since)
        elif not seconds["load"]:
            seconds["load"] = max(0.0, now - mark)
        return seconds
