"""One run, as `kubesvm run` and `kubesvm train` both describe it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kubesvm.data.storage import is_stream
from kubesvm.data.uri import local_path, locate
from kubesvm.job.manifest import ModelSpec, Scale, SolverSpec, SVMTrainingJob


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

    @property
    def checkpoint_folder(self) -> Path | None:
        """It is beside the model. A model that goes to a stream has no such place."""
        if self.report_path:
            return self.model_path.with_name("checkpoints")
        if is_stream(self.model_path):
            return None
        return self.model_path.with_name(f"{self.model_path.name}.checkpoints")


def plan_job(
    job: SVMTrainingJob, volumes: Mapping[str, Path], output: str | None, ranks: int | None, started: float
) -> Plan:
    """`output` and `ranks` override the manifest's."""
    spec = job.spec
    folder = local_path(locate(output or spec.output or f"out/{job.metadata.name or 'job'}", volumes))
    return Plan(
        train=locate(spec.data.train, volumes),
        test=spec.data.test and locate(spec.data.test, volumes),
        scale=spec.data.scale,
        model=spec.model,
        solver=spec.solver,
        model_path=folder / "model.npz",
        report_path=folder / "report.json",
        ranks=ranks or spec.ranks,
        started=started,
    )
