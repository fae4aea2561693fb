"""One pass over one job: observe, decide, act. Running it again is always harmless."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from http import HTTPStatus

from kubesvm_operator.assessment import INVALID
from kubesvm_operator.cluster import ApiError, Cluster
from kubesvm_operator.complaints import Complaints
from kubesvm_operator.decision import decide, divert, launch
from kubesvm_operator.layout import Site, gpus
from kubesvm_operator.metrics import Ledger
from kubesvm_operator.observation import Observation
from kubesvm_operator.plan import Plan
from kubesvm_operator.resource import POD, Manifest, TrainingJob
from kubesvm_operator.settings import NVIDIA, Settings
from kubesvm_operator.status import Phase, Progress, State, Status
from kubesvm_operator.workers import Worker, Workload

_REFUSALS = {
    HTTPStatus.BAD_REQUEST: (Phase.FAILED, INVALID),
    HTTPStatus.UNPROCESSABLE_ENTITY: (Phase.FAILED, INVALID),
    HTTPStatus.FORBIDDEN: (Phase.PENDING, "Forbidden"),  # as under a quota
}


def _whole_seconds() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


@dataclass(frozen=True)
class Reconciler:
    cluster: Cluster
    settings: Settings
    complaints: Complaints
    ledger: Ledger
    read_progress: Callable[[str], Awaitable[Progress | None]]
    announce: Callable[[Manifest, Status], None]
    """Called once for each change of phase, reason or attempt, after it has been stored."""
    clock: Callable[[], datetime] = _whole_seconds

    async def __call__(self, namespace: str, name: str) -> float | None:
        """Return the seconds after which the job needs another pass, or None if it has gone."""
        body = await self.cluster.job(namespace, name)
        if body is None or "deletionTimestamp" in body["metadata"]:
            self.ledger.forget(namespace, name)
            return None  # the garbage collector removes the children
        job = TrainingJob.read(body)
        seen = await self._observe(job, cached=True)
        seen = replace(seen, progress=await self._progress(job, seen))
        plan = decide(job, seen, self.settings)
        if job.status and plan.cannot_be_undone(job.status):
            seen = replace(await self._observe(job), progress=seen.progress)
            plan = decide(job, seen, self.settings)
        if plan.launch:
            plan = await self._launch(job, plan, seen)

        status = await self._with_log(job, plan.status, seen)
        if status != job.status:
            await self.cluster.write_status(body, status)
            if job.status is None or _headline(job.status) != _headline(status):
                self.announce(body, status)
        self.ledger.note(namespace, name, status)
        # These come last, so that a crash cannot lose the cause with the pods.
        for item, change in plan.patch:
            await self.cluster.patch(item, change)
        for item in plan.remove:
            await self.cluster.remove(item)
        return plan.again

    async def _observe(self, job: TrainingJob, cached: bool = False) -> Observation:
        children = await self.cluster.children(job, cached=cached) if job.status else []
        return Observation(
            self.clock(),
            workloads=[Workload(child) for child in children if child["kind"] != POD.name],
            workers=[Worker(child) for child in children if child["kind"] == POD.name],
            warnings=self.complaints.within(job.namespace),
        )

    async def _progress(self, job: TrainingJob, seen: Observation) -> Progress | None:
        if job.status and job.status.phase is Phase.RUNNING:
            leader = seen.of(job.status.attempt).leader
            if leader and leader.phase == "Running" and "podIP" in leader.status:
                return await self.read_progress(leader.status["podIP"])
        return None

    async def _launch(self, job: TrainingJob, plan: Plan, seen: Observation) -> Plan:
        plan = launch(job, plan, seen, await self._site(job), self.settings)
        try:
            for child in plan.create:
                await self.cluster.create(child)
        except ApiError as error:
            if error.status not in _REFUSALS:
                raise
            state = State(*_REFUSALS[HTTPStatus(error.status)], str(error))
            return divert(job, plan, await self._observe(job), state)
        return plan

    async def _site(self, job: TrainingJob) -> Site:
        spec, runtime_class = job.checked_spec(), self.settings.runtime_class_name
        modes = {claim: await self.cluster.access_modes(job.namespace, claim) for claim in spec.claims}
        may_look = not runtime_class and not self.settings.namespaces  # a Role cannot grant it
        if may_look and any(map(gpus, spec.workers)) and await self.cluster.has_runtime_class(NVIDIA):
            runtime_class = NVIDIA
        claims = {claim: found for claim, found in modes.items() if found}
        return Site(claims, await self.cluster.has_kubeflow(), runtime_class or None)

    async def _with_log(self, job: TrainingJob, status: Status, seen: Observation) -> Status:
        """Give a new failure the end of rank 0's log, while its pod is still there."""
        failure = status.last_failure
        if not failure or not job.status or failure == job.status.last_failure:
            return status
        leader = seen.of(failure.attempt).leader
        log = await self.cluster.log(job.namespace, leader.name) if leader else None
        return status.but(last_failure=failure.but(log=log))


def _headline(status: Status) -> object:
    return status.phase, status.reason, status.attempt
