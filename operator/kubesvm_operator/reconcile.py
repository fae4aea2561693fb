"""One pass over one job: observe, decide, act. Running it again is always harmless."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from http import HTTPStatus

from kubesvm_operator.cluster import ApiError, Cluster
from kubesvm_operator.decision import decide, postpone, refuse
from kubesvm_operator.manifests import Settings
from kubesvm_operator.resource import Manifest, TrainingJob
from kubesvm_operator.status import Status


@dataclass(frozen=True)
class Reconciler:
    cluster: Cluster
    settings: Settings
    announce: Callable[[Manifest, Status], None]
    """Called once for each change of phase, after it has been stored."""

    async def __call__(self, namespace: str, name: str) -> bool:
        """Return whether the job needs another pass even if nothing is seen to change."""
        body = await self.cluster.job(namespace, name)
        if body is None or "deletionTimestamp" in body["metadata"]:
            return False  # the garbage collector removes the children
        job, now = TrainingJob.read(body), datetime.now(UTC)
        children = await self.cluster.children(job)
        plan = decide(job, children, self.settings, now)
        try:
            for child in plan.create:
                await self.cluster.create(child)
        except ApiError as error:
            if error.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY):
                plan = refuse(job, await self.cluster.children(job), str(error), now)
            elif error.status == HTTPStatus.FORBIDDEN:
                plan = postpone(job, plan, str(error), now)
            else:
                raise

        if plan.status != job.status:
            await self.cluster.write_status(body, plan.status)
            if job.status is None or job.status.phase is not plan.status.phase:
                self.announce(body, plan.status)
        for child in plan.stop:  # last, so that a crash cannot lose the cause with the pods
            await self.cluster.stop(child)
        return not plan.status.phase.finished
