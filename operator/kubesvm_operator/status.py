"""The status of a job: its schema, and how a new state is recorded in it."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from kubesvm.job.manifest import Launcher
from kubesvm_operator.score import score_of, tuned_settings

SUSPENDING = "Suspending"
"""The reason while a suspended job still has pods."""
QUEUED = "Queued"


class Phase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    SUSPENDED = "Suspended"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"

    @property
    def finished(self) -> bool:
        return self in (Phase.SUCCEEDED, Phase.FAILED)


@dataclass(frozen=True)
class State:
    phase: Phase
    reason: str
    message: str
    result: dict[str, Any] | None = None


class Record(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, frozen=True, allow_inf_nan=False
    )

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Condition(Record):
    type: str = Field(description="Running, Suspended, Succeeded, Failed or Converged.")
    status: Literal["True", "False"] = Field(description="Whether the condition holds.")
    reason: str = Field(description="Why, in one word.")
    message: str = Field(description="Why, in a sentence.")
    last_transition_time: datetime = Field(description="When the condition last changed its status.")


class Images(Record):
    cpu: str = Field(description="The image of workers with no GPU.")
    cuda: str = Field(description="The image of workers with one.")
    pull_policy: str = Field(description="When nodes pull them.")
    pull_secrets: list[str] | None = Field(default=None, description="The Secrets that open their registry.")


class Progress(Record):
    done: str | None = Field(
        default=None,
        description="How far the gap has fallen towards the tolerance, on a log scale; or, of many "
        "problems, the part that is solved.",
    )
    rounds: int | None = Field(default=None, description="Rounds so far.")
    gap: float | None = Field(default=None, description="The largest violation of optimality.")
    objective: float | None = Field(default=None, description="The dual objective, which is minimised.")
    support_vectors: int | None = Field(default=None, description="Support vectors so far.")
    cost: float | None = Field(default=None, description="With sgd, the running cost, as objective is then.")
    epochs: int | None = Field(default=None, description="With sgd, the finished passes over the data.")


class Failure(Record):
    attempt: int = Field(description="The attempt that failed.")
    time: datetime = Field(description="When that was seen.")
    reason: str = Field(description="Why, in one word.")
    message: str = Field(description="Why, in the words of the trainer or the cluster.")
    log: str | None = Field(default=None, description="The end of rank 0's log, if its pod was still there.")


class Status(Record):
    phase: Phase = Field(
        description="Pending until every worker has started. Succeeded and Failed are final."
    )
    reason: str = Field(description="Why the job is in this phase, in one word.")
    message: str = Field(description="What the job waits for, where its model is, or why it failed.")
    conditions: list[Condition] = Field(description="The phase, in the form that kubectl wait accepts.")
    observed_generation: int | None = Field(default=None, description="The generation that this describes.")
    start_time: datetime = Field(description="When the job started, or last left a queue or a suspension.")
    completion_time: datetime | None = Field(default=None, description="When it was seen to have ended.")
    workers: int | None = Field(default=None, description="Workers in all pools.")
    workers_digest: str | None = Field(default=None, description="Identifies the pools of this attempt.")
    launcher: Launcher | None = Field(default=None, description="What runs the workers.")
    images: Images | None = Field(default=None, description="The images, which the job keeps for life.")
    problem: str | None = Field(default=None, description="Shared by jobs that solve the same problem.")
    attempt: int = Field(default=1, description="Rises by one whenever the job's pods are replaced.")
    retries: int = Field(default=0, description="Failures that have counted against the backoffLimit.")
    last_failure: Failure | None = Field(default=None, description="The latest failure of an attempt.")
    progress: Progress | None = Field(default=None, description="How far training has come.")
    score: str | None = Field(
        default=None,
        description="On the test data, a classifier's accuracy, or else the measure that it names. "
        "With no test data, CV and the score of the search.",
    )
    tuned: dict[str, float] | None = Field(default=None, description="The settings that the search chose.")
    result: dict[str, Any] | None = Field(default=None, description="report.json, without its long lists.")
    ranks: list[dict[str, Any]] | None = Field(
        default=None, description="Each rank's final figures, as in report.json, and its node."
    )

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


def record(status: Status, state: State, now: datetime) -> Status:
    """Return `status` in another state. It is unchanged if the state is."""
    since = {(old.type, old.status): old.last_transition_time for old in status.conditions}

    def condition(name: str, holds: bool, reason: str, message: str = "") -> Condition:
        value: Literal["True", "False"] = "True" if holds else "False"
        changed = since.get((name, value), now)
        return Condition(
            type=name, status=value, reason=reason, message=message, last_transition_time=changed
        )

    conditions = [
        condition(phase.value, state.reason != SUSPENDING, state.reason, state.message)
        if phase is state.phase
        else condition(phase.value, False, state.reason)
        for phase in Phase
        if phase is not Phase.PENDING
    ]
    result = state.result or {}
    if result.get("converged"):
        reason = "EpochsDone" if result.get("ending") == "epochs" else "ToleranceReached"
        conditions.append(condition("Converged", True, reason))
    elif "converged" in result:
        message = f"training ended before it reached the tolerance: {result.get('ending')}"
        conditions.append(condition("Converged", False, "StoppedEarly", message))
    return status.but(
        phase=state.phase,
        reason=state.reason,
        message=state.message,
        completion_time=now if state.phase.finished else None,
        score=score_of(result),
        tuned=tuned_settings(result),
        result=state.result,
        conditions=conditions,
    )
