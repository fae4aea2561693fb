"""One run, as `kubesvm run` and `kubesvm train` both describe it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from kubesvm.data.storage import is_stream
from kubesvm.data.uri import local_path, locate
from kubesvm.errors import InputError
from kubesvm.job.manifest import ModelSpec, Scale, SolverSpec, SVMTrainingJob
from kubesvm.model.device import DeviceName
from kubesvm.solver.settings import Settings


@dataclass(frozen=True)
class Plan:
    """No location in it names a claim."""

    train: str
    test: str | None
    scale: Scale
    model: ModelSpec
    solver: SolverSpec
    model_path: Path
    report_path: Path | None
    """Set if the model's folder is a job's output, which is made, locked and published as a whole."""
    ranks: int
    started: float
    """When the command started, in seconds of `time.time`."""
    class_weights: dict[float, float] = field(default_factory=dict)
    """The factor on C for each label that has one."""
    devices: tuple[DeviceName, ...] = ("cpu",)
    """One for each rank, or one for all."""

    def settings(self, rank: int, ranks: int) -> Settings:
        """Return the solver's settings on one of so many ranks."""
        if len(self.devices) != ranks and "cuda" in self.devices and len(self.devices) > 1:
            raise InputError(
                f"spec.workers: the pools' devices differ, so the job needs its {len(self.devices)} ranks, "
                f"not {ranks}; or choose one device with --device"
            )
        return replace(self.solver.settings(), device=self.devices[rank % len(self.devices)])

    @property
    def checkpoint_folder(self) -> Path | None:
        """It is beside the model. A model that goes to a stream has no such place."""
        if self.report_path:
            return self.model_path.with_name("checkpoints")
        if is_stream(self.model_path):
            return None
        return self.model_path.with_name(f"{self.model_path.name}.checkpoints")


def plan_job(
    job: SVMTrainingJob,
    volumes: Mapping[str, Path],
    output: str | None,
    ranks: int | None,
    device: DeviceName | None,
    started: float,
) -> Plan:
    """`output`, `ranks` and `device` override the manifest's."""
    spec = job.spec
    folder = local_path(locate(output or spec.output or f"out/{job.metadata.name or 'job'}", volumes))
    ranks, devices = (
        ranks or spec.ranks,
        tuple(pool.device for pool in spec.workers for _ in range(pool.replicas)),
    )
    if device or len(set(devices)) == 1:
        devices = (device or devices[0],)
    return Plan(
        train=locate(spec.data.train, volumes),
        test=spec.data.test and locate(spec.data.test, volumes),
        scale=spec.data.scale,
        model=spec.model,
        solver=spec.solver,
        model_path=folder / "model.npz",
        report_path=folder / "report.json",
        ranks=ranks,
        started=started,
        devices=devices,
    )
