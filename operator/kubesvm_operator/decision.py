"""What to do about a job, as pure functions of what exists now.

A job runs as a series of attempts, each with children of its own. A restart only raises the number in the
status. Children of other attempts are then removed, and once their pods have gone, the new one's are made.
"""

from dataclasses import replace
from datetime import timedelta

from kubesvm.errors import InputError
from kubesvm_operator import manifests
from kubesvm_operator.assessment import BAD_INPUT, EVICTED, INVALID, STARTING, TIMED_OUT, assess, success
from kubesvm_operator.ending import wind_up
from kubesvm_operator.layout import Obstacle, Site, lay_out
from kubesvm_operator.observation import Observation
from kubesvm_operator.plan import Plan
from kubesvm_operator.pods import Attempt
from kubesvm_operator.resource import ClusterSpec, TrainingJob
from kubesvm_operator.settings import Settings
from kubesvm_operator.status import QUEUED, SUSPENDING, Failure, Phase, State, Status, record

RESTARTING, RESIZING, RESUMING = "Restarting", "Resizing", "Resuming"
_OVERDUE = "DeadlineExceeded"
_LONGEST_BACKOFF = 60
_PERIOD = {Phase.RUNNING: 2, Phase.PENDING: 5, Phase.SUSPENDED: 5}
"""The least seconds between passes that nothing has asked for. They thin out as a state grows old."""
_LONGEST_PERIOD = 30


def decide(job: TrainingJob, seen: Observation, settings: Settings) -> Plan:
    status = job.status or Status(
        phase=Phase.PENDING, reason="", message="", conditions=[], start_time=seen.now
    )
    status = _with_origin(status, seen, settings).but(observed_generation=job.generation)
    if status.phase.finished:
        return wind_up(job, status, seen)
    try:
        spec = job.checked_spec()
    except InputError as error:  # it was stored under a CRD with fewer rules
        return settle(job, status, seen, State(Phase.FAILED, INVALID, str(error)))

    status = status.but(
        workers=spec.ranks,
        workers_digest=status.workers_digest or spec.workers_digest,
        problem=job.problem(spec),
        progress=seen.progress or status.progress,
    )
    plan = _advance(spec, status, seen)
    if plan.status.phase.finished:
        return wind_up(job, plan.status, seen)
    # Children are made only for an attempt that is on record, with its pools and images.
    recorded = job.status is not None and _identity(job.status) == _identity(plan.status)
    return replace(
        plan,
        launch=plan.launch and recorded,
        remove=seen.before(plan.status.attempt),
        again=min(plan.again, _period(spec, plan.status, seen)) if recorded else 0,
    )


def launch(job: TrainingJob, plan: Plan, seen: Observation, site: Site, settings: Settings) -> Plan:
    """Add the children that the plan's attempt lacks."""
    spec, status = job.checked_spec(), plan.status
    present = seen.of(status.attempt).workloads
    try:
        layout = lay_out(spec, site, on_jobs=status.launcher in ("job", "pod"))
    except Obstacle as obstacle:
        return divert(job, plan, seen, obstacle.state)
    assert status.images
    wanted = manifests.children(Attempt(job, spec, status.attempt, layout, status.images, settings))
    names = {workload.name for workload in present}
    if not names <= {child["metadata"]["name"] for child in wanted}:  # a claim or the operator has changed
        state = State(Phase.PENDING, RESTARTING, "its first pools were made for another layout")
        return divert(job, replace(plan, status=status.but(attempt=status.attempt + 1), again=0), seen, state)
    create = [child for child in wanted if child["metadata"]["name"] not in names]
    return replace(plan, status=status.but(launcher=layout.launcher), create=create)


def divert(job: TrainingJob, plan: Plan, seen: Observation, state: State) -> Plan:
    """Replace a plan whose children cannot be made."""
    assert job.status
    status = plan.status.but(conditions=job.status.conditions)
    if state.phase.finished:
        return settle(job, status, seen, state)
    return replace(plan, status=record(status, state, seen.now), create=[])


def settle(job: TrainingJob, status: Status, seen: Observation, state: State) -> Plan:
    return wind_up(job, record(status, state, seen.now), seen)


def _identity(status: Status) -> object:
    return status.attempt, status.workers_digest, status.images, status.phase is Phase.SUSPENDED


def _with_origin(status: Status, seen: Observation, settings: Settings) -> Status:
    """Fix the job's images. One that has a Job already was started before images were recorded."""
    if status.images:
        return status
    if not seen.workloads:
        return status.but(images=settings.images)
    image = seen.workloads[0].body["spec"]["template"]["spec"]["containers"][0]["image"]
    return status.but(images=settings.images.but(cpu=image, cuda=image), launcher="job")


def _advance(spec: ClusterSpec, status: Status, seen: Observation) -> Plan:
    now, current = seen.now, seen.of(status.attempt)

    def enter(phase: Phase, reason: str, message: str, **changes: object) -> Plan:
        return Plan(record(status.but(**changes), State(phase, reason, message), now))

    if trained := success(spec, seen):
        return Plan(record(status, trained, now))
    if spec.run_policy.suspend:
        attempt = status.attempt + bool(current.workloads or current.workers or status.phase is Phase.RUNNING)
        if seen.live:
            return enter(
                Phase.SUSPENDED, SUSPENDING, "its pods are stopping at a checkpoint", attempt=attempt
            )
        return enter(
            Phase.SUSPENDED, "Suspended", "set spec.runPolicy.suspend to false to run it", attempt=attempt
        )
    if status.phase is Phase.SUSPENDED:
        fresh = {"start_time": now, "workers_digest": spec.workers_digest}
        return enter(Phase.PENDING, RESUMING, "it is no longer suspended", **fresh)
    if status.workers_digest != spec.workers_digest:
        fresh = {"attempt": status.attempt + 1, "workers_digest": spec.workers_digest}
        return enter(Phase.PENDING, RESIZING, "restarting from its checkpoint with the new workers", **fresh)

    state = assess(current, spec.ranks, status.phase is Phase.RUNNING)
    if status.reason == QUEUED and state.reason != QUEUED:
        status = status.but(start_time=now)
    deadline = spec.run_policy.active_deadline_seconds
    if deadline and state.reason != QUEUED and now >= status.start_time + timedelta(seconds=deadline):
        last = status.message if state.reason == STARTING and status.message else state.message
        cause = "" if state.phase is Phase.RUNNING else f"; {last}"
        state = State(Phase.FAILED, _OVERDUE, f"it did not end within {deadline} s{cause}")
    if state.phase is Phase.FAILED:
        return _after_failure(spec, status, state, seen)
    if not current.workloads and (wait := _wait_before_start(status, seen)):
        return Plan(status, again=wait)  # it keeps saying why it restarts
    made = sum(len(workload.ranks) for workload in current.workloads)
    return Plan(record(status, state, now), launch=state.phase is Phase.PENDING and made < spec.ranks)


def _after_failure(spec: ClusterSpec, status: Status, state: State, seen: Observation) -> Plan:
    failure = Failure(attempt=status.attempt, time=seen.now, reason=state.reason, message=state.message)
    status = status.but(last_failure=failure)
    counts, limit = state.reason != EVICTED, spec.run_policy.backoff_limit
    if state.reason in (BAD_INPUT, INVALID, TIMED_OUT, _OVERDUE) or (counts and status.retries >= limit):
        return Plan(record(status, state, seen.now))
    status = status.but(attempt=status.attempt + 1, retries=status.retries + counts)
    cost = f"retry {status.retries} of {limit}" if counts else "restarting, which uses no retry"
    return Plan(record(status, State(Phase.PENDING, RESTARTING, f"{state.message}; {cost}"), seen.now))


def _wait_before_start(status: Status, seen: Observation) -> float:
    """Earlier pods must first have written their checkpoint. Repeated failures wait longer each time."""
    if any(worker.attempt != status.attempt for worker in seen.live):
        return _LONGEST_PERIOD
    failure = status.last_failure
    if not failure or failure.attempt != status.attempt - 1:
        return 0
    backoff = min(2 ** min(failure.attempt - 1, 16), _LONGEST_BACKOFF)
    return float(max(0, backoff - (seen.now - failure.time).total_seconds()))


def _period(spec: ClusterSpec, status: Status, seen: Observation) -> float:
    changed = max(condition.last_transition_time for condition in status.conditions)
    period = min(max(_PERIOD[status.phase], (seen.now - changed).total_seconds() / 5), _LONGEST_PERIOD)
    if status.reason in ("Unschedulable", "Suspended"):  # what ends these is watched
        period = _LONGEST_PERIOD
    if deadline := spec.run_policy.active_deadline_seconds:
        left = deadline - (seen.now - status.start_time).total_seconds()
        return min(period, left) if left > 0 else period
    return period
