"""What a run says about itself: report.json, and the summary for the operator."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from kubesvm.model.kernel import Kernel
from kubesvm.model.task import BuiltIn, Loss, Metric, Multiclass, TaskType
from kubesvm.telemetry.record import Phase

MAX_SUMMARY_BYTES = 3000
MOST_FUNCTIONS = 20_000


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class _Record(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, defer_build=True)


class Seconds(_Record):
    load: float
    train: float
    total: float


class Score(_Record):
    """A regression has the measures from `mse`, and a ranking from `queries`. Undefined ones are left out."""

    rows: int
    correct: int | None = None
    accuracy: float | None = None
    balanced_accuracy: float | None = None
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None
    auc: float | None = None
    labels: list[str] | None = None
    confusion: list[list[int]] | None = None
    """A row for each of `labels` that is true, and a column for each that is predicted."""
    mse: float | None = None
    mae: float | None = None
    r2: float | None = None
    squared_correlation: float | None = None
    queries: int | None = None
    pairs: int | None = None
    swapped_pairs: int | None = None
    swapped_share: float | None = None
    ndcg: float | None = None
    ndcg_at: dict[int, float] | None = None

    @classmethod
    def of(cls, rows: int, measures: Mapping[str, float]) -> "Score":
        defined = {name.replace("-", "_"): value for name, value in measures.items() if math.isfinite(value)}
        return cls.model_validate({"rows": rows, **defined})

    def __str__(self) -> str:
        """What svm-predict prints."""
        if self.pairs is not None:
            return "\n".join(self._ranking_lines())
        if self.accuracy is not None:
            return f"Accuracy = {100 * self.accuracy:g}% ({self.correct}/{self.rows}) (classification)"
        mse, correlation = (math.nan if x is None else x for x in (self.mse, self.squared_correlation))
        return (
            f"Mean squared error = {mse:g} (regression)\n"
            f"Squared correlation coefficient = {correlation:g} (regression)"
        )

    def _ranking_lines(self) -> Iterator[str]:
        if self.swapped_share is None:
            yield "No two rows of a query differ in their labels, so there is no order to score"
            return
        yield f"Swapped pairs = {100 * self.swapped_share:g}% ({self.swapped_pairs}/{self.pairs}) (ranking)"
        if self.ndcg_at:
            cut = ", ".join(f"NDCG@{cut_off} = {value:g}" for cut_off, value in self.ndcg_at.items())
            yield f"NDCG = {self.ndcg:g}, {cut}"


class XiAlpha(_Record):
    """Estimates of what leaving out each row in turn would show."""

    error: float
    precision: float
    recall: float


class Transduction(_Record):
    unlabelled: int
    positives: int
    """Those of them that were given the higher label."""
    positive_share: float
    switches: int
    """Pairs of guesses that were exchanged."""
    solves: int


class FunctionReport(_Record):
    """One solved problem."""

    classes: list[str]
    """The positive one, and the negative one unless that is all others."""
    converged: bool
    objective: float
    rho: float
    support_vectors: int
    bounded_support_vectors: int
    rounds: int
    nu: float | None = None
    c: float | None = None
    epsilon: float | None = None
    """Of these three, the one that the solution implies: ν with C, C in ν-SVC, and ε in ν-SVR."""
    xi_alpha: XiAlpha | None = None
    """Precision and recall are those of the first of `classes`."""


class CellReport(_Record):
    settings: dict[str, int | float]
    score: float | None = None
    """The mean over folds. A cell that cannot be posed has none."""
    spread: float | None = None
    converged: bool
    place: int
    """The best has 1."""


class Tuning(_Record):
    metric: Metric
    folds: int
    best: CellReport
    pooled: Score
    """The best cell's predictions of all held-out rows, taken together."""
    cells: list[CellReport] = []
    drawn: bool = False
    """Whether there is a picture of them."""

    @property
    def axes(self) -> dict[str, list[float]]:
        """The values of each setting, ascending."""
        return {name: sorted({cell.settings[name] for cell in self.cells}) for name in self.best.settings}

    @property
    def unconverged(self) -> int:
        return sum(cell.score is not None and not cell.converged for cell in self.cells)


class Stage(_Record):
    """A model before or after its reduction."""

    support_vectors: int
    bytes: int
    rows_per_second: int
    score: Score | None = None


class ReductionReport(_Record):
    before: Stage
    after: Stage
    seconds: float
    loss: float | None = None
    """In points, where that chose the size."""
    basis: str | None = None
    """What the loss was measured in, and on."""
    shortfall: str | None = None


class Validation(_Record):
    """The end of a run that makes no model."""

    score: Score
    converged: bool


class RankReport(_Record):
    rank: int
    host: str
    device: Literal["cpu", "cuda"]
    rows: int
    rebalances: int
    threads: int
    kernel_evaluations: int
    cache_hits: int
    cache_misses: int
    cache_bytes: int
    cache_limit_bytes: int | None = None
    sent_bytes: int | None = None
    peak_memory_bytes: int
    seconds: dict[Phase, float]


class Point(_Record):
    round: int
    seconds: float
    gap: float
    objective: float
    done: float | None = None
    """The part of the work that was finished, in a run of several solves."""


class Report(_Record):
    """Fields that older reports lack have defaults, here and in `RankReport`."""

    converged: bool
    ending: str
    approximate: bool = False
    objective: float
    """The sum over functions, as `rounds` is."""
    rho: float | None = None
    """Only where there is one function."""
    gap: float
    tolerance: float | None = None
    support_vectors: int
    bounded_support_vectors: int
    rounds: int
    epochs: int | None = None
    """Those that sgd has finished. Only its reports have this, and the next three."""
    rows_seen: int | None = None
    loss: Loss | None = None
    cost: float | None = None
    """The mean loss of the last epoch's rows, each before its step. It is the `objective` too."""
    trees: int | None = None
    """The members of a committee, each of which is a round. Only its reports have this, and the next."""
    leaves: int | None = None
    structure: BuiltIn | None = None
    """Only the reports of structured have this, and the next three. Their `objective` is the primal one."""
    examples: int | None = None
    planes: int | None = None
    lower_bound: float | None = None
    resumed_at_round: int | None = None
    resumed_problems: int | None = None
    algorithm: str
    precision: str
    type: TaskType
    c: float
    nu: float | None = None
    epsilon: float | None = None
    classes: int | None = None
    multiclass: Multiclass | None = None
    problems: int = 1
    """One for each function of the model."""
    probability: bool = False
    laplace_scale: float | None = None
    queries: int | None = None
    pairs: int | None = None
    """A ranking's comparable ones, and the queries that have any."""
    kernel: Kernel
    rows: int
    features: int
    seconds: Seconds
    xi_alpha: XiAlpha | None = None
    """Only with two classes. Precision and recall are those of the higher label, as in `test`."""
    transduction: Transduction | None = None
    test: Score | None = None
    tune: Tuning | None = None
    reduction: ReductionReport | None = None
    """With one, `test` is of the reduced model, and the other figures are of the trained one."""
    advice: list[str] = []
    functions: list[FunctionReport] = []
    """The first `MOST_FUNCTIONS`."""
    ranks: list[RankReport]
    history: list[Point] = []

    @property
    def lone(self) -> bool:
        """Whether the whole run was one solve."""
        return self.problems == 1 and not (self.probability or self.tune or self.transduction or self.trees)

    def encode(self) -> bytes:
        return self.model_dump_json(by_alias=True, exclude_none=True, indent=2).encode() + b"\n"

    def summary(self) -> bytes:
        long: Any = {
            "ranks": True,
            "history": True,
            "functions": True,
            "test": {"labels", "confusion"},
            "tune": {"cells"},
        }
        fields = self.model_dump(mode="json", by_alias=True, exclude_none=True, exclude=long)
        while len(text := json.dumps(fields, separators=(",", ":"))) >= MAX_SUMMARY_BYTES:
            fields["advice"].pop()  # all else has a bounded length
        return text.encode()


class Results(NamedTuple):
    files: dict[str, bytes]
    """By their names in a job's folder."""
    report: Report | Validation


def failure_summary(message: str) -> bytes:
    """Return {"error": message}, with the middle of a long message left out."""
    while len(summary := json.dumps({"error": message}).encode()) >= MAX_SUMMARY_BYTES:
        keep = len(message) // 3
        message = f"{message[:keep]} ... {message[-keep:]}"
    return summary
