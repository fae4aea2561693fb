"""What to do about a job, as a pure function of what exists now."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from kubesvm.errors import InputError
from kubesvm.job.checks import checked, dotted
from kubesvm_operator import manifests
from kubesvm_operator.resource import JOB, ClusterSpec, Manifest, TrainingJob
from kubesvm_operator.status import Phase, State, Status, record
from kubesvm_operator.workers import assess, condition


@dataclass(frozen=True)
class Plan:
    status: Status
    create: list[Manifest] = field(default_factory=list)
    stop: list[Manifest] = field(default_factory=list)
    """Jobs whose live pods must go. Pods that have ended stay, with their logs."""


def decide(
    job: TrainingJob, children: Sequence[Manifest], settings: manifests.Settings, now: datetime
) -> Plan:
    if job.status and job.status.phase.finished:
        return _conclude(job.status, children)
    try:
        spec = checked(ClusterSpec, job.spec, lambda path: dotted(("spec", *path)))
    except InputError as error:  # a CRD cannot state every rule
        return refuse(job, children, str(error), now)

    started = job.status is not None and job.status.phase is Phase.RUNNING
    status = record(job.status, assess(spec, children, started, now), spec.ranks, now)
    if status.phase.finished:
        return _conclude(status, children)
    present = {_identity(child) for child in children}
    wanted = manifests.children(job, spec, settings)
    return Plan(status, create=[child for child in wanted if _identity(child) not in present])


def refuse(job: TrainingJob, children: Sequence[Manifest], cause: str, now: datetime) -> Plan:
    """Fail a job whose spec can never run."""
    return _conclude(record(job.status, State(Phase.FAILED, "InvalidSpec", cause), None, now), children)


def postpone(job: TrainingJob, plan: Plan, cause: str, now: datetime) -> Plan:
    """Say why a child may not be created for now, as under a quota."""
    if plan.status.phase is not Phase.PENDING:
        return plan
    return Plan(record(job.status, State(Phase.PENDING, "Forbidden", cause), plan.status.workers, now))


def _conclude(status: Status, children: Sequence[Manifest]) -> Plan:
    """After a success the other ranks are already ending. After a failure some may never have started."""
    return Plan(status, stop=list(filter(_is_live, children)) if status.phase is Phase.FAILED else [])


def _is_live(child: Manifest) -> bool:
    return (
        child["kind"] == JOB.name
        and "activeDeadlineSeconds" not in child["spec"]
        and not (condition(child, "Complete") or condition(child, "Failed"))
    )


def _identity(child: Manifest) -> tuple[str, str]:
    return child["kind"], child["metadata"]["name"]
