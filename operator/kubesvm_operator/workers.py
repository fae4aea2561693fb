"""Read the state of a job from its Jobs and pods."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from kubesvm.pod.contract import GRACE_SECONDS, Exit
from kubesvm_operator.resource import CONTAINER, JOB, POD, POOL_LABEL, ClusterSpec, Manifest
from kubesvm_operator.status import Phase, State

SETTLING = timedelta(seconds=GRACE_SECONDS + 5)
"""How long to wait for the pod that caused a failure to show it, when its peers already have."""

_INDEX = "batch.kubernetes.io/job-completion-index"
_LOG_TAIL = 1000
_LOST = "WorkerLost"
_REASONS: dict[int, str] = {
    Exit.BAD_INPUT: "BadInput",
    Exit.START_TIMED_OUT: "StartTimedOut",
    Exit.PEER_FAILED: _LOST,
    Exit.STOPPED: _LOST,
    Exit.CONTACT_LOST: _LOST,
}


def condition(item: Manifest, name: str, status: str = "True") -> Manifest:
    """Return an object's condition if it has that status, and otherwise nothing."""
    found = item.get("status", {}).get("conditions", [])
    return next((each for each in found if (each["type"], each["status"]) == (name, status)), {})


@dataclass(frozen=True)
class _Worker:
    rank: int
    pod: Manifest

    @property
    def phase(self) -> str:
        """The pod's phase, or the trainer's own where an injected sidecar keeps the pod running."""
        phase = str(self.pod["status"]["phase"])
        if phase == "Running" and self.exit_code is not None:
            return "Failed" if self.exit_code else "Succeeded"
        return phase

    def container(self, state: str) -> Manifest:
        """The details of the trainer's container if it is `waiting` or `terminated`."""
        statuses = self.pod["status"].get("containerStatuses", [])
        return next((each["state"].get(state, {}) for each in statuses if each["name"] == CONTAINER), {})

    @property
    def exit_code(self) -> int | None:
        return self.container("terminated").get("exitCode")

    @property
    def last_words(self) -> str:
        return str(self.container("terminated").get("message", ""))

    @property
    def summary(self) -> dict[str, Any] | None:
        try:
            summary = json.loads(self.last_words, parse_constant=lambda _: None)  # the API refuses NaN
        except ValueError:
            return None
        return summary if isinstance(summary, dict) else None

    def ended_before(self, moment: datetime) -> bool:
        ended = self.container("terminated").get("finishedAt")
        return not ended or datetime.fromisoformat(ended) <= moment

    def disruption(self) -> State | None:
        """What the cluster did to this worker, if anything."""
        if self.phase == "Succeeded":
            return None
        if self.container("terminated").get("reason") == "OOMKilled":
            advice = "raise its pool's memory, or lower spec.solver.cacheMB"
            return State(Phase.FAILED, "OutOfMemory", f"rank {self.rank} ran out of memory; {advice}")
        refusal = self.pod["status"].get("message") if self.phase == "Failed" else None
        if cause := refusal or condition(self.pod, "DisruptionTarget").get("message"):
            return State(Phase.FAILED, _LOST, f"the pod of rank {self.rank} was stopped: {cause}")
        return _deleted(self.rank) if "deletionTimestamp" in self.pod["metadata"] else None

    def failure(self) -> State:
        """The cause in the pod's own words: its summary, or else the end of its log."""
        silent = f"rank {self.rank} failed: {self.last_words.strip()[-_LOG_TAIL:] or 'it left no message'}"
        reason = _REASONS.get(self.exit_code or Exit.FAILED, "TrainerFailed")
        return State(Phase.FAILED, reason, str((self.summary or {}).get("error", silent)))

    def delay(self) -> tuple[str, str] | None:
        """The scheduler's or the kubelet's reason for not starting this worker, if either gives one."""
        cause = condition(self.pod, "PodScheduled", "False") or self.container("waiting")
        if self.phase != "Pending" or not cause.get("message"):
            return None
        return cause.get("reason", "Starting"), f"rank {self.rank} cannot start: {cause['message']}"


def _deleted(rank: int) -> State:
    return State(Phase.FAILED, _LOST, f"the pod of rank {rank} was deleted")


def _by_pool(children: Sequence[Manifest], kind: str) -> Iterator[tuple[str, Manifest]]:
    return ((child["metadata"]["labels"][POOL_LABEL], child) for child in children if child["kind"] == kind)


def _ranks(jobs: Mapping[str, Manifest], first: Mapping[str, int], field: str) -> set[int]:
    """The ranks that Jobs list under a field of their status, in the form `1,3-5`."""
    return {
        first[pool] + index
        for pool, job in jobs.items()
        for span in filter(None, job.get("status", {}).get(field, "").split(","))
        for index in range(int(span.partition("-")[0]), int(span.rpartition("-")[2]) + 1)
    }


def assess(spec: ClusterSpec, children: Sequence[Manifest], started: bool, now: datetime) -> State:
    """Judge a job that has not yet been found finished. `started` tells whether it was found running."""
    first = spec.first_ranks()
    jobs = dict(_by_pool(children, JOB.name))
    pods = {
        first[pool] + int(pod["metadata"]["annotations"][_INDEX]): pod
        for pool, pod in _by_pool(children, POD.name)
    }
    workers = [_Worker(rank, pods[rank]) for rank in sorted(pods)]

    # Rank 0 succeeds only when every rank has and the model is published. Its Job remembers that, should
    # the pod have been collected while no operator was running.
    leader = workers[0] if 0 in pods else None
    trained = State(Phase.SUCCEEDED, "Trained", f"the model is in {spec.output}")
    if leader and leader.phase == "Succeeded":
        return replace(trained, result=leader.summary)
    if not leader and 0 in _ranks(jobs, first, "completedIndexes"):
        return trained

    vanished = [_deleted(rank) for rank in sorted(_ranks(jobs, first, "failedIndexes") - set(pods))]
    causes = [
        *filter(None, (worker.disruption() for worker in workers)),
        *vanished,
        *_ended_pools(spec, jobs, started),
        *_failures(workers, spec.ranks, now),
    ]
    if causes:
        return causes[0]
    running = sum(worker.phase != "Pending" for worker in workers)
    if started or running == spec.ranks:
        return State(Phase.RUNNING, "Training", "every worker has started")
    return State(
        Phase.PENDING, *(_delay(workers) or ("Starting", f"{running} of {spec.ranks} workers have started"))
    )


def _delay(workers: Sequence[_Worker]) -> tuple[str, str] | None:
    return next(filter(None, (worker.delay() for worker in workers)), None)


def _ended_pools(spec: ClusterSpec, jobs: Mapping[str, Manifest], started: bool) -> Iterator[State]:
    """Jobs that something other than their own pods has ended."""
    for pool in spec.workers:
        if started and pool.name not in jobs:
            yield State(Phase.FAILED, _LOST, f"the Job of pool {pool.name} was deleted")
        failed = condition(jobs.get(pool.name, {}), "Failed")
        if failed and failed.get("reason") != "FailedIndexes":
            yield State(Phase.FAILED, _LOST, f"the Job of pool {pool.name} failed: {failed.get('message')}")


def _failures(workers: Sequence[_Worker], ranks: int, now: datetime) -> Iterator[State]:
    """A pod that names its own cause counts at once. The others count when no better cause will come."""
    failed = [worker for worker in workers if worker.phase == "Failed"]
    for worker in failed:
        state = worker.failure()
        if worker.exit_code == Exit.START_TIMED_OUT and (delay := _delay(workers)):
            yield replace(state, message=f"{state.message}; {delay[1]}")
        elif worker.summary and worker.exit_code != Exit.PEER_FAILED:
            yield state
    all_ended = sum(worker.phase in ("Succeeded", "Failed") for worker in workers) == ranks
    if all_ended or any(worker.ended_before(now - SETTLING) for worker in failed):
        failed.sort(key=lambda worker: worker.exit_code == Exit.PEER_FAILED)
        yield from (worker.failure() for worker in failed)
