"""What one pass has seen of a job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from kubesvm_operator.resource import Manifest
from kubesvm_operator.status import Progress
from kubesvm_operator.workers import Worker, Workload


@dataclass(frozen=True)
class Observation:
    now: datetime
    """In whole seconds, as the API server keeps times."""
    workloads: Sequence[Workload] = ()
    workers: Sequence[Worker] = ()
    warnings: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """The reason and message of the latest warning event, by the name of the object that it is about."""
    progress: Progress | None = None

    def of(self, attempt: int) -> "Observation":
        """Keep one attempt's children, with the workers in order of rank."""
        workers = (worker for worker in self.workers if worker.attempt == attempt)
        return replace(
            self,
            workloads=[workload for workload in self.workloads if workload.attempt == attempt],
            workers=sorted(workers, key=lambda worker: (worker.rank, worker.created)),
        )

    def before(self, attempt: int) -> list[Manifest]:
        """The workloads that `attempt` has replaced. A later one would be another operator's, and is left."""
        return [each.body for each in self.workloads if each.attempt < attempt and not each.deleted]

    @property
    def leader(self) -> Worker | None:
        return next((worker for worker in self.workers if worker.rank == 0), None)

    @property
    def live(self) -> list[Worker]:
        return [worker for worker in self.workers if worker.is_live(self.now)]
