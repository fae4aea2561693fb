"""A study's cells, and the figures that follow from their times."""

from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from kubesvm.job.report import Report
from kubesvm.studies import amdahl


class Tuning(NamedTuple):
    """The swept settings, by their names in `SolverSpec`. None is a setting that is not swept."""

    cache_mb: float | None = None
    working_set: int | None = None

    def swept(self) -> dict[str, float]:
        return {name: value for name, value in self._asdict().items() if value is not None}

    def __str__(self) -> str:
        words = {"cache_mb": "cache {:,.10g} MiB", "working_set": "working set {:,}"}
        return ", ".join(words[name].format(value) for name, value in self.swept().items())


@dataclass
class Cell:
    """The runs on one number of ranks, with one tuning."""

    ranks: int
    tuning: Tuning = field(default_factory=Tuning)
    oversubscribed: bool = False
    """Whether it has more threads than the machine has cores."""
    reports: list[Report] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    fault: str = ""
    """Why a run of it gave no time."""

    @property
    def times(self) -> list[float]:
        return [report.seconds.train for report in self.reports]

    @property
    def seconds(self) -> float:
        return median(self.times)

    @property
    def ranks_with_rows(self) -> int:
        """The fewest in any run."""
        return min(sum(rank.rows > 0 for rank in report.ranks) for report in self.reports)


@dataclass(frozen=True)
class Series:
    """The cells of one tuning that have a time, from the fewest ranks, which are the base, to the most."""

    tuning: Tuning
    cells: list[Cell]

    @property
    def base(self) -> Cell:
        return self.cells[0]

    @property
    def fitted(self) -> list[Cell]:
        return [cell for cell in self.cells if not cell.oversubscribed]

    def speedup(self, cell: Cell) -> float:
        return self.base.seconds / cell.seconds

    def efficiency(self, cell: Cell) -> float:
        return self.speedup(cell) * self.base.ranks / cell.ranks

    def law(self) -> amdahl.Amdahl | amdahl.NoFit:
        try:
            return amdahl.fit({cell.ranks: cell.seconds for cell in self.fitted})
        except amdahl.NoFit as reason:
            return reason


@dataclass(frozen=True)
class Study:
    name: str
    threads: int
    """In each rank."""
    cells: list[Cell]
    cores: int | None = None
    """Unknown, if the runs were made elsewhere."""

    def series(self) -> dict[Tuning, Series]:
        timed = sorted((cell for cell in self.cells if cell.reports), key=lambda cell: cell.ranks)
        groups = {
            tuning: [cell for cell in timed if cell.tuning == tuning]
            for tuning in dict.fromkeys(cell.tuning for cell in self.cells)
        }
        return {tuning: Series(tuning, cells) for tuning, cells in groups.items() if cells}
