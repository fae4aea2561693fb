"""What a run says about itself: report.json, the summary for the operator, and the closing lines."""

import json
from typing import Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from kubesvm.model.kernel import Kernel
from kubesvm.telemetry.record import Phase

MAX_SUMMARY_BYTES = 3000


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class _Record(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)


class Seconds(_Record):
    load: float
    train: float
    total: float


class Score(_Record):
    accuracy: float
    correct: int
    rows: int

    def __str__(self) -> str:
        """The line that svm-predict prints."""
        return f"Accuracy = {100 * self.accuracy:g}% ({self.correct}/{self.rows}) (classification)"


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


class Report(_Record):
    """Fields that older reports lack have defaults, here and in `RankReport`."""

    converged: bool
    ending: str
    objective: float
    rho: float
    gap: float
    tolerance: float | None = None
    support_vectors: int
    bounded_support_vectors: int
    rounds: int
    resumed_at_round: int | None = None
    algorithm: str
    precision: str
    type: Literal["c-svc"]
    c: float
    kernel: Kernel
    rows: int
    features: int
    seconds: Seconds
    test: Score | None = None
    advice: list[str] = []
    ranks: list[RankReport]
    history: list[Point] = []

    def encode(self) -> bytes:
        return self.model_dump_json(by_alias=True, exclude_none=True, indent=2).encode() + b"\n"

    def summary(self) -> bytes:
        return self.model_dump_json(by_alias=True, exclude_none=True, exclude={"ranks", "history"}).encode()

    def lines(self) -> list[str]:
        verb = "Converged" if self.converged else "Stopped"
        return [
            f"{verb} after {counted(self.rounds, 'round')} of {self.algorithm} "
            f"on {counted(len(self.ranks), 'rank')}, in {self.seconds.train:.2f} s",
            f"obj = {self.objective:f}, rho = {self.rho:f}",
            f"nSV = {self.support_vectors}, nBSV = {self.bounded_support_vectors}",
            *([str(self.test)] if self.test else []),
        ]

    def advice_lines(self) -> list[str]:
        return [f"advice: {line}" for line in self.advice]


def failure_summary(message: str) -> bytes:
    """Return {"error": message}, with the middle of a long message left out."""
    while len(summary := json.dumps({"error": message}).encode()) >= MAX_SUMMARY_BYTES:
        keep = len(message) // 3
        message = f"{message[:keep]} ... {message[-keep:]}"
    return summary
