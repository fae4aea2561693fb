"""Judge one attempt by its workloads and pods."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from kubesvm.data.uri import redacted
from kubesvm.pod.contract import FIGURES, GRACE_SECONDS, Exit
from kubesvm_operator.observation import Observation
from kubesvm_operator.resource import ClusterSpec
from kubesvm_operator.status import QUEUED, Phase, State
from kubesvm_operator.workers import Worker

SETTLING = timedelta(seconds=GRACE_SECONDS + 5)
"""How long to wait for the pod that caused a failure to show it, when its peers already have."""

STARTING, EVICTED, INVALID = "Starting", "Evicted", "InvalidSpec"
BAD_INPUT, TIMED_OUT = "BadInput", "StartTimedOut"
_LOST = "WorkerLost"
_LOG_TAIL = 1000
_PROMPT = timedelta(seconds=10)
_REASONS: dict[int, str] = {
    Exit.BAD_INPUT: BAD_INPUT,
    Exit.START_TIMED_OUT: TIMED_OUT,
    Exit.PEER_FAILED: _LOST,
    Exit.STOPPED: EVICTED,
    Exit.CONTACT_LOST: _LOST,
}
_IN_QUEUE = State(Phase.PENDING, QUEUED, "waiting for its queue to admit it")


def success(spec: ClusterSpec, seen: Observation) -> State | None:
    """Rank 0 succeeds only when every rank has and the model is published, in whichever attempt.

    Its workload remembers that, should the pod have been collected while no operator was running.
    """
    trained = State(Phase.SUCCEEDED, "Trained", f"the model is in {redacted(spec.output)}")
    for worker in seen.workers:
        if worker.rank == 0 and worker.phase == "Succeeded":
            result = {name: value for name, value in worker.summary.items() if name != FIGURES}
            return replace(trained, result=result or None)
    remembered = any(0 in workload.succeeded for workload in seen.workloads)
    return trained if remembered and not seen.leader else None


def assess(seen: Observation, ranks: int, started: bool) -> State:
    """Judge an attempt that has not succeeded. `started` tells whether it was found running."""
    held = [workload.held for workload in seen.workloads]
    if held and all(held):
        return _IN_QUEUE
    if any(held) and started:
        return State(Phase.FAILED, EVICTED, "its queue took one of its pools back")
    causes = [
        *filter(None, map(_disruption, seen.workers)),
        *_vanished(seen, ranks, started),
        *_failures(seen, ranks),
    ]
    if causes:
        return causes[0]
    running = sum(worker.phase != "Pending" for worker in seen.workers)
    if started or running == ranks:
        return State(Phase.RUNNING, "Training", "every worker has started")
    return next(_delays(seen), State(Phase.PENDING, STARTING, f"{running} of {ranks} workers have started"))


def _deleted(rank: int) -> State:
    return State(Phase.FAILED, EVICTED, f"the pod of rank {rank} was deleted")


def _disruption(worker: Worker) -> State | None:
    """What the cluster did to this worker, if anything."""
    if worker.phase == "Succeeded":
        return None
    if worker.container("terminated").get("reason") == "OOMKilled":
        advice = "raise its pool's memory, or lower spec.solver.cacheMB"
        return State(Phase.FAILED, "OutOfMemory", f"rank {worker.rank} ran out of memory; {advice}")
    refusal = worker.status.get("message") if worker.phase == "Failed" else None
    disrupted = worker.condition("DisruptionTarget")
    if cause := refusal or disrupted.get("message"):
        # The kubelet also stops a pod for a fault of its own, such as filling its disk, which would recur.
        blameless = disrupted or worker.status.get("reason", "").startswith("OutOf")
        return State(
            Phase.FAILED,
            EVICTED if blameless else _LOST,
            f"the pod of rank {worker.rank} was stopped: {cause}",
        )
    return _deleted(worker.rank) if worker.deleted else None


def _vanished(seen: Observation, ranks: int, started: bool) -> Iterator[State]:
    """Pods and workloads that something removed between two passes."""
    absent = set(range(ranks)) - {worker.rank for worker in seen.workers}
    for workload in seen.workloads:
        yield from map(_deleted, sorted(absent & workload.failed))
        absent -= workload.succeeded
        if workload.is_mpi and (leader := seen.leader):
            # Kubeflow makes the workers before the launcher, and a new one for each that is deleted.
            yield from (_deleted(worker.rank) for worker in seen.workers if worker.created > leader.created)
        elif (failed := workload.condition("Failed")) and failed.get("reason") != "FailedIndexes":
            yield State(Phase.FAILED, _LOST, f"{workload.name} failed: {failed.get('message')}")
    if started:
        yield from map(_deleted, sorted(absent))


def _failure(worker: Worker) -> State:
    """The cause in the pod's own words: its summary, or else the end of its log."""
    silent = f"rank {worker.rank} failed: {worker.last_words.strip()[-_LOG_TAIL:] or 'it left no message'}"
    reason = _REASONS.get(worker.exit_code or Exit.FAILED, "TrainerFailed")
    return State(Phase.FAILED, reason, str(worker.summary.get("error", silent)))


def _failures(seen: Observation, ranks: int) -> Iterator[State]:
    """A pod that names its own cause counts at once. The others count when no better cause will come."""
    failed = [worker for worker in seen.workers if worker.phase == "Failed"]
    for worker in failed:
        if worker.exit_code == Exit.START_TIMED_OUT:
            yield _with_delay(_failure(worker), seen)
        elif worker.summary and worker.exit_code not in (Exit.PEER_FAILED, Exit.STOPPED):
            yield _failure(worker)
    # It takes the pods' own phases, since a kubelet withholds its reason until it sets one.
    all_ended = len(seen.workers) >= ranks and not seen.live
    if all_ended or any(worker.ended_before(seen.now - SETTLING) for worker in failed):
        yield from map(_failure, sorted(failed, key=lambda worker: worker.exit_code == Exit.PEER_FAILED))


def _with_delay(state: State, seen: Observation) -> State:
    delay = next(_delays(seen), None)
    return replace(state, message=f"{state.message}; {delay.message}") if delay else state


def _delays(seen: Observation) -> Iterator[State]:
    """Why workers have not started, in the words of the scheduler, the kubelet or a controller."""
    for worker in (worker for worker in seen.workers if worker.phase == "Pending"):
        cause = worker.condition("PodScheduled", "False") or worker.container("waiting")
        if cause.get("reason") == "SchedulingGated":
            yield _IN_QUEUE
        elif cause.get("message") or worker.name in seen.warnings:
            stated = (cause.get("reason", STARTING), cause.get("message"))
            reason, message = stated if stated[1] else seen.warnings[worker.name]
            yield State(Phase.PENDING, reason, f"rank {worker.rank} cannot start: {message}")
    present = {worker.rank for worker in seen.workers}
    for workload in (workload for workload in seen.workloads if not present.issuperset(workload.ranks)):
        for name in (f"{workload.name}-launcher", workload.name):
            if name in seen.warnings:
                reason, message = seen.warnings[name]
                hopeless = reason == "ValidationError" or " is invalid: " in message
                phase, reason = (Phase.FAILED, INVALID) if hopeless else (Phase.PENDING, reason)
                yield State(phase, reason, f"a pod cannot be made: {message}")
        if workload.held:
            yield _IN_QUEUE
        elif workload.is_mpi and not workload.status and seen.now - workload.created >= _PROMPT:
            causes = "it is not running, or a quota on Services, ConfigMaps or Secrets stops it"
            yield State(
                Phase.PENDING,
                "LauncherSilent",
                f"Kubeflow's controller has not taken up {workload.name}: {causes}",
            )
