"""One run, as `kubesvm run`, `train` and `tune` all describe it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from kubesvm.data.folder import Folder, LocalFolder, open_folder
from kubesvm.data.storage import is_stream
from kubesvm.data.stores import Endpoints
from kubesvm.data.uri import locate, redacted, scheme
from kubesvm.errors import InputError
from kubesvm.job.access import StorageSpec
from kubesvm.job.data_spec import DataSpec
from kubesvm.job.lease import Lease
from kubesvm.job.model_spec import ModelSpec, TuneSpec
from kubesvm.job.reduce_spec import ReduceSpec
from kubesvm.job.solver_spec import SolverSpec
from kubesvm.model.device import DeviceName
from kubesvm.model.task import Task
from kubesvm.solver.settings import Settings

if TYPE_CHECKING:
    from kubesvm.job.manifest import SVMTrainingJob

MODEL, REPORT = "model.npz", "report.json"
TABLE, PICTURE = SEARCH_FILES = "tune.csv", "tune.png"


@dataclass(frozen=True)
class Plan:
    """No location in it names a claim."""

    data: DataSpec
    model: ModelSpec
    solver: SolverSpec
    model_path: Path | None
    """Its suffix decides the format. With an `output`, it is only the file's name there.

    With none, the run only cross-validates the model's settings, on the folds of `tune`.
    """
    output: Folder | None
    """A job's folder, which is made, leased and published as a whole."""
    ranks: int
    started: float
    """When the command started, in seconds of `time.time`."""
    tune: TuneSpec | None = None
    reduce: ReduceSpec | None = None
    devices: tuple[DeviceName, ...] = ("cpu",)
    """One for each rank, or one for all."""
    endpoints: Endpoints = field(default_factory=Endpoints)
    lease: Lease | None = None
    """Set on rank 0 while it holds `output`."""

    def task(self) -> Task:
        task = replace(self.model.task(), bias=1.0 if self.solver.algorithm == "linear" else None)
        return replace(task, trees=self.model.trees.trees()) if self.model.trees else task

    def settings(self, rank: int, ranks: int) -> Settings:
        """Return the solver's settings on one of so many ranks."""
        if len(self.devices) != ranks and "cuda" in self.devices and len(self.devices) > 1:
            raise InputError(
                f"spec.workers: the pools' devices differ, so the job needs its {len(self.devices)} ranks, "
                f"not {ranks}; or choose one device with --device"
            )
        return replace(self.solver.settings(), device=self.devices[rank % len(self.devices)])

    @property
    def results(self) -> dict[str, str]:
        """The location of each file that the run writes, by its name in a job's folder."""
        extras = SEARCH_FILES if self.tune else ()
        if self.output:
            return {name: str(self.output / name) for name in (MODEL, REPORT, *extras)}
        if (path := self.model_path) is None:
            return {}
        return {MODEL: str(path)} | {name: f"{path}.{name}" for name in extras if not is_stream(path)}

    @property
    def checkpoint_folder(self) -> Folder | None:
        """It is beside the model. A model that goes to a stream has no such place."""
        if self.output:
            return (self.lease.guarded() if self.lease else self.output) / "checkpoints"
        if self.model_path is None or is_stream(self.model_path):
            return None
        return LocalFolder(self.model_path.with_name(f"{self.model_path.name}.checkpoints"))


def endpoints_of(storage: StorageSpec) -> Endpoints:
    return Endpoints(storage.s3.endpoint, storage.s3.region, storage.gcs.endpoint)


def output_folder(location: str, endpoints: Endpoints) -> Folder:
    if scheme(location) not in (None, "s3", "gs"):
        raise InputError(f"{redacted(location)}: should be a folder, s3://BUCKET/path or gs://BUCKET/path")
    return open_folder(location, endpoints)


def plan_job(
    job: "SVMTrainingJob",
    volumes: Mapping[str, Path],
    output: str | None,
    ranks: int | None,
    device: DeviceName | None,
    started: float,
) -> Plan:
    """`output`, `ranks` and `device` override the manifest's."""
    spec = job.spec
    location = locate(output or spec.output or f"out/{job.metadata.name or 'job'}", volumes)
    endpoints = endpoints_of(spec.storage)
    ranks, devices = ranks or spec.ranks, spec.devices
    if device or len(set(devices)) == 1:
        devices = (device or devices[0],)
    test = spec.data.test and locate(spec.data.test, volumes)
    return Plan(
        data=spec.data.model_copy(update={"train": locate(spec.data.train, volumes), "test": test}),
        model=spec.model,
        solver=spec.solver,
        model_path=Path(MODEL),
        output=output_folder(location, endpoints),
        ranks=ranks,
        started=started,
        tune=spec.tune,
        reduce=spec.reduce,
        devices=devices,
        endpoints=endpoints,
    )
