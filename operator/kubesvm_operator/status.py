"""The status of a job: its schema, and how a new state is recorded in it."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel


class Phase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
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


class _Record(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, frozen=True)


class Condition(_Record):
    type: str = Field(description="Running, Succeeded, Failed or Converged.")
    status: Literal["True", "False"] = Field(description="Whether the condition holds.")
    reason: str = Field(description="Why, in one word.")
    message: str = Field(description="Why, in a sentence.")
    last_transition_time: datetime = Field(description="When the condition last changed its status.")


class Status(_Record):
    phase: Phase = Field(
        description="Pending until every worker has started. Succeeded and Failed are final."
    )
    reason: str = Field(description="Why the job is in this phase, in one word.")
    message: str = Field(description="What the job waits for, where its model is, or why it failed.")
    workers: int | None = Field(None, description="Workers in all pools.")
    start_time: datetime = Field(description="When the operator took the job up.")
    completion_time: datetime | None = Field(None, description="When the job was seen to have ended.")
    score: str | None = Field(None, description="The model's accuracy on the test data.")
    result: dict[str, Any] | None = Field(None, description="report.json, without its figures for each rank.")
    conditions: list[Condition] = Field(description="The phase, in the form that kubectl wait accepts.")

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


def record(previous: Status | None, state: State, workers: int | None, now: datetime) -> Status:
    """Return the status for `state`. It equals `previous` if the state has not changed."""
    now = now.replace(microsecond=0)
    since = (
        {(old.type, old.status): old.last_transition_time for old in previous.conditions} if previous else {}
    )

    def condition(name: str, holds: bool, reason: str, message: str) -> Condition:
        status: Literal["True", "False"] = "True" if holds else "False"
        changed = since.get((name, status), now)
        return Condition(
            type=name, status=status, reason=reason, message=message, last_transition_time=changed
        )

    conditions = [
        condition(
            phase.value, phase is state.phase, state.reason, state.message if phase is state.phase else ""
        )
        for phase in (Phase.RUNNING, Phase.SUCCEEDED, Phase.FAILED)
    ]
    result = state.result or {}
    if result.get("converged"):
        conditions.append(condition("Converged", True, "ToleranceReached", ""))
    elif "converged" in result:
        message = f"training ended before it reached the tolerance: {result.get('ending')}"
        conditions.append(condition("Converged", False, "StoppedEarly", message))
    accuracy = (result.get("test") or {}).get("accuracy")
    return Status(
        phase=state.phase,
        reason=state.reason,
        message=state.message,
        workers=workers,
        start_time=previous.start_time if previous else now,
        completion_time=now if state.phase.finished else None,
        score=None if accuracy is None else f"{accuracy:.2%}",
        result=state.result,
        conditions=conditions,
    )
