"""What is left to do for a job that has ended: complete its figures, free its pods, and let it expire."""

from dataclasses import replace

from pydantic import ValidationError

from kubesvm_operator.observation import Observation
from kubesvm_operator.plan import Plan
from kubesvm_operator.resource import Manifest, TrainingJob
from kubesvm_operator.status import Phase, Progress, Status
from kubesvm_operator.workers import Workload

_LINGER_SECONDS = 15
"""After a success the other pods are already ending. One that has not by now is held by a sidecar."""
_PERIOD = 600


def wind_up(job: TrainingJob, status: Status, seen: Observation) -> Plan:
    age = (seen.now - (status.completion_time or seen.now)).total_seconds()
    current = seen.of(status.attempt)
    remove = seen.before(status.attempt)
    patch, again = [], float(_PERIOD)
    if status.phase is Phase.SUCCEEDED:
        status = _with_figures(status, seen)
    if status.phase is Phase.SUCCEEDED and age < _LINGER_SECONDS:
        again = _LINGER_SECONDS - age if current.live else again
    elif status.phase is Phase.FAILED or current.live:
        for workload in current.workloads:
            match _brake(workload, current):
                case None:
                    remove.append(workload.body)
                case change if change:
                    patch.append((workload.body, change))

    plan = Plan(status, patch=patch, remove=remove, again=again)
    ttl = job.spec.get("runPolicy", {}).get("ttlSecondsAfterFinished")
    if ttl is None:
        return plan
    return replace(plan, again=min(again, ttl - age)) if age < ttl else Plan(status, remove=[job.manifest])


def _brake(workload: Workload, seen: Observation) -> Manifest | None:
    """Return a patch that removes live pods and keeps those that have ended, or None if none would."""
    if workload.held:
        return None
    if not workload.is_mpi:
        over = workload.condition("Complete") or workload.condition("Failed")
        braked = "activeDeadlineSeconds" in workload.body["spec"]
        return {} if over or braked else {"spec": {"activeDeadlineSeconds": 1}}
    if not seen.leader or seen.leader in seen.live:  # the controller cleans up only after the launcher
        return None
    braked = workload.body["spec"]["runPolicy"]["cleanPodPolicy"] == "Running"
    return {} if braked or not seen.live else {"spec": {"runPolicy": {"cleanPodPolicy": "Running"}}}


def _with_figures(status: Status, seen: Observation) -> Status:
    """Pods end one by one, and each brings the figures of its own rank."""
    ranks = {figures["rank"]: figures for figures in status.ranks or []}
    ranks |= {worker.rank: worker.figures for worker in seen.workers if worker.figures}
    status = status.but(ranks=[ranks[rank] for rank in sorted(ranks)] or None)
    if not status.result:
        return status
    done = "100%" if status.result.get("converged") else status.progress and status.progress.done
    try:
        return status.but(progress=Progress.model_validate(status.result | {"done": done}))
    except ValidationError:
        return status
