"""Which runs a study of a manifest makes. Every option is checked here, before any of them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from kubesvm.data.storage import is_stream
from kubesvm.data.uri import local_path, locate, scheme
from kubesvm.errors import InputError
from kubesvm.job.checks import check_count, checked_options, number_list
from kubesvm.job.manifest import SVMTrainingJob
from kubesvm.job.pools import MAX_RANKS
from kubesvm.job.solver_spec import SolverSpec
from kubesvm.model.device import DeviceName
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.host import usable_threads
from kubesvm.studies.study import Cell, Study, Tuning

MAX_REPEATS = 100
_FLAGS = {
    "cache_mb": "--cache-mb",
    "working_set": "--working-set",
    "threads": "--threads",
    "entering": "--working-set: the manifest's solver.entering",
}


@dataclass(frozen=True)
class Options:
    """As the user typed them."""

    ranks: str | None = None
    cache_mb: str | None = None
    working_set: str | None = None
    repeats: int | None = None
    threads: int | None = None
    device: DeviceName | None = None


@dataclass(frozen=True)
class Design:
    job: SVMTrainingJob
    volumes: Mapping[str, Path]
    device: DeviceName | None
    repeats: int
    study: Study
    """Its cells start empty."""

    def manifest(self, tuning: Tuning, **solver: object) -> str:
        """Return the job as JSON, with a cell's settings and without an output."""
        spec = self.job.spec
        settings = _solver(spec.solver, threads=self.study.threads, **tuning.swept(), **solver)
        job = self.job.model_copy(update={"spec": spec.model_copy(update={"solver": settings})})
        return job.model_dump_json(
            by_alias=True, exclude_defaults=True, exclude={"spec": {"output"}, "status": True}
        )

    @property
    def job_output(self) -> Path | None:
        """The folder that the manifest names for the job's own results, if it is on this machine."""
        try:
            location = locate(self.job.spec.output or "", self.volumes)
        except InputError:  # a study needs no folder for the output's claim
            return None
        return local_path(location) if location and not scheme(location) else None


def design_study(job: SVMTrainingJob, options: Options, volumes: Mapping[str, Path]) -> Design:
    spec = job.spec
    counts = number_list("--ranks", options.ranks, int) or [spec.ranks]
    caches = number_list("--cache-mb", options.cache_mb, float)
    sizes = number_list("--working-set", options.working_set, int)
    unswept = [None]
    tunings = [Tuning(*pair) for pair in product(caches or unswept, sizes or unswept)]
    repeats = 1 if options.repeats is None else options.repeats
    threads = (spec.solver.threads or 1) if options.threads is None else options.threads

    for count in counts:
        check_count("--ranks", count, MAX_RANKS)
    check_count("--repeats", repeats, MAX_REPEATS)
    for tuning in tunings:
        _solver(spec.solver, threads=threads, **tuning.swept())
    if (options.ranks, options.cache_mb, options.working_set) == (None, None, None):
        raise InputError("--ranks: say which numbers of ranks to compare, as in --ranks 1,2,4")
    for location in filter(None, (spec.data.train, spec.data.test)):
        place = locate(location, volumes)
        if not scheme(place) and is_stream(local_path(place)):
            raise InputError(f"{location} is a stream, which several runs cannot share; use a file")

    cores = _machine_cores()
    cells = [
        Cell(ranks, tuning, oversubscribed=ranks * threads > cores) for tuning in tunings for ranks in counts
    ]
    study = Study(job.metadata.name or "job", threads, cells, cores)
    return Design(job, volumes, options.device, repeats, study)


def _solver(solver: SolverSpec, **changes: object) -> SolverSpec:
    return checked_options(SolverSpec, dict(solver) | changes, _FLAGS)


def _machine_cores() -> int:
    """numba's variable is one process's share of the machine, and a study sets the threads itself."""
    share = os.environ.pop("NUMBA_NUM_THREADS", None)
    try:
        return usable_threads(Communicator())
    finally:
        if share is not None:
            os.environ["NUMBA_NUM_THREADS"] = share
