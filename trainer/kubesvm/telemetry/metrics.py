"""The Prometheus series of a job, from figures that are named as in report.json.

A running rank and the operator both export them, so nothing numeric is imported here.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from prometheus_client import Metric

from kubesvm.telemetry.record import PHASES

Labelled: TypeAlias = tuple[Mapping[str, str], Mapping[str, Any]]
"""Labels, and the figures that they belong to."""

_RANK = {
    "rows": ("kubesvm_rank_rows", "Training rows that the rank holds."),
    "threads": ("kubesvm_rank_threads", "Threads that the rank computes with."),
    "rebalances": ("kubesvm_rank_rebalances_total", "Moves of rows that the rank took part in."),
    "kernelEvaluations": ("kubesvm_rank_kernel_evaluations_total", "Kernel values that the rank computed."),
    "cacheHits": ("kubesvm_rank_cache_hits_total", "Kernel rows that the rank read from its cache."),
    "cacheMisses": ("kubesvm_rank_cache_misses_total", "Kernel rows that the rank had to compute."),
    "cacheBytes": ("kubesvm_rank_cache_bytes", "The most that the rank's cache has held."),
    "cacheLimitBytes": ("kubesvm_rank_cache_limit_bytes", "The most that the rank's cache may hold."),
    "sentBytes": ("kubesvm_rank_sent_bytes_total", "Data that the rank addressed to other ranks."),
    "peakMemoryBytes": ("kubesvm_rank_peak_memory_bytes", "The most resident memory that the rank has had."),
}
_SOLVER = {
    "rounds": ("kubesvm_solver_rounds_total", "Working sets that have been optimised."),
    "gap": ("kubesvm_solver_gap", "The largest violation of optimality."),
    "tolerance": ("kubesvm_solver_tolerance", "The gap below which training ends."),
    "objective": ("kubesvm_solver_objective", "The dual objective, which is minimised."),
    "supportVectors": ("kubesvm_solver_support_vectors", "Support vectors, over all ranks."),
    "cost": ("kubesvm_solver_running_cost", "With sgd, the mean loss of this epoch's rows so far."),
    "epochs": ("kubesvm_solver_epochs_total", "With sgd, the passes over the data that are finished."),
    "rowsSeen": ("kubesvm_solver_rows_seen_total", "With sgd, the rows that all ranks have learnt from."),
}


def rank_families(ranks: Iterable[Labelled]) -> Iterator[Metric]:
    """Each item has a job's labels, and an entry of `ranks[]` with `node` added."""
    items = [({**job, "rank": str(rank["rank"])}, rank) for job, rank in ranks if "rank" in rank]
    yield _family(
        "kubesvm_rank_info",
        "Where the rank runs.",
        (
            (labels | {"node": str(rank["node"]), "device": str(rank["device"])}, 1)
            for labels, rank in items
            if rank.get("node") is not None and rank.get("device") is not None
        ),
    )
    yield _family(
        "kubesvm_rank_phase_seconds_total",
        "Time that the rank has spent in each phase.",
        (
            (labels | {"phase": phase}, rank["seconds"].get(phase))
            for labels, rank in items
            if isinstance(rank.get("seconds"), Mapping)
            for phase in PHASES
        ),
    )
    yield from _families(_RANK, items)


def solver_families(jobs: Iterable[Labelled]) -> Iterator[Metric]:
    """Each item has a job's labels, and its report or a part of it."""
    return _families(_SOLVER, list(jobs))


def _families(table: Mapping[str, tuple[str, str]], items: Iterable[Labelled]) -> Iterator[Metric]:
    for key, (name, meaning) in table.items():
        yield _family(name, meaning, ((labels, figures.get(key)) for labels, figures in items))


def _family(name: str, meaning: str, samples: Iterable[tuple[Mapping[str, str], Any]]) -> Metric:
    """What is not a number is left out: one job's odd status must not spoil the scrape of all."""
    family = Metric(name.removesuffix("_total"), meaning, "counter" if name.endswith("_total") else "gauge")
    for labels, value in samples:
        if isinstance(value, int | float):
            family.add_sample(name, dict(labels), value)
    return family
