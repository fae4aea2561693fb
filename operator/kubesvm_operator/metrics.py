"""The operator's metrics. All that is about jobs is read off their statuses, so a restart loses nothing."""

from collections import Counter as Tally
from collections.abc import Iterator
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from kubesvm.telemetry.metrics import rank_families, solver_families
from kubesvm_operator.status import Phase, Status

_JOB = ["job_namespace", "svmjob"]


class Ledger:
    def __init__(self) -> None:
        self._jobs: dict[tuple[str, str], Status] = {}
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self.seconds = Histogram(
            "kubesvm_reconcile_duration_seconds", "Time of a pass over a job.", registry=self.registry
        )
        self.errors = Counter("kubesvm_reconcile_errors", "Passes that failed.", registry=self.registry)

    def note(self, namespace: str, name: str, status: Status) -> None:
        self._jobs[namespace, name] = status

    def forget(self, namespace: str, name: str) -> None:
        self._jobs.pop((namespace, name), None)

    def collect(self) -> Iterator[Metric]:
        """This runs in the server's thread."""
        jobs = self._jobs.copy()
        yield _counts(jobs)
        yield from _job_families(jobs)
        done = [(dict(zip(_JOB, key, strict=True)), status) for key, status in jobs.items() if status.result]
        yield from solver_families((labels, status.result or {}) for labels, status in done)
        yield from rank_families((labels, rank) for labels, status in done for rank in status.ranks or [])


def _counts(jobs: dict[tuple[str, str], Status]) -> Metric:
    family = GaugeMetricFamily("kubesvm_jobs", "Jobs in each phase.", labels=["job_namespace", "phase"])
    tally = Tally((namespace, status.phase) for (namespace, _), status in jobs.items())
    for namespace in sorted({namespace for namespace, _ in jobs}):
        for phase in Phase:
            family.add_metric([namespace, phase.value], tally[namespace, phase])
    return family


def _job_families(jobs: dict[tuple[str, str], Status]) -> list[Metric]:
    info = GaugeMetricFamily("kubesvm_job_info", "Always 1.", labels=[*_JOB, "phase", "problem"])
    workers = GaugeMetricFamily("kubesvm_job_workers", "Workers in all pools.", labels=_JOB)
    retries = CounterMetricFamily("kubesvm_job_retries", "Failures that used a retry.", labels=_JOB)
    seconds = GaugeMetricFamily(
        "kubesvm_job_train_seconds",
        "Training time of a job that converged without resuming.",
        labels=[*_JOB, "problem", "workers"],
    )
    for key, status in jobs.items():
        info.add_metric([*key, status.phase.value, status.problem or ""], 1)
        workers.add_metric(key, status.workers or 0)
        retries.add_metric(key, status.retries)
        result = status.result or {}
        if status.problem and result.get("converged") and "resumedAtRound" not in result:
            with suppress(KeyError, TypeError, ValueError):  # one job's odd result must not fail the scrape
                seconds.add_metric(
                    [*key, status.problem, str(status.workers)], float(result["seconds"]["train"])
                )
    return [info, workers, retries, seconds]
