"""The SVMTrainingJob schema. The CRD is generated from it, so it imports nothing numeric.

It is also the one statement of each setting's range: the command line and the estimators check their
options by building a `ModelSpec` and a `SolverSpec`.
"""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from kubesvm.data import uri
from kubesvm.job.access import Identity, StorageSpec
from kubesvm.job.data_spec import DataSpec, Destination
from kubesvm.job.model_spec import MODEL_RULES, ModelSpec, TuneSpec
from kubesvm.job.pools import Pools, WorkerPool
from kubesvm.job.reduce_spec import ONE_TARGET, ReduceSpec
from kubesvm.job.rules import TRAINING_RULES
from kubesvm.job.section import MAX_INT32, RULES, ObjectName, Rule, Section
from kubesvm.job.solver_spec import ENTERING_FITS, SolverSpec
from kubesvm.model.device import DeviceName

_OBJECT_META = (
    *("annotations", "creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "finalizers"),
    *("generateName", "generation", "managedFields", "ownerReferences", "resourceVersion", "selfLink", "uid"),
)

Launcher = Literal["mpijob", "job", "pod"]


class RunPolicy(Section):
    suspend: bool = Field(
        default=False,
        description="While this is true the job has no pods. It stops at a checkpoint, and resumes there.",
    )
    backoff_limit: int = Field(
        default=3,
        ge=0,
        le=MAX_INT32,
        description="Retries after a failure, each from the last checkpoint. "
        "Evictions do not count, and bad input is not retried.",
    )
    active_deadline_seconds: int | None = Field(
        default=None,
        ge=1,
        le=MAX_INT32,
        description="The job fails this long after it started, or last left a queue or a suspension.",
    )
    ttl_seconds_after_finished: int | None = Field(
        default=None,
        ge=0,
        le=MAX_INT32,
        description="The job is deleted this long after it ends. Its output stays.",
    )


class JobSpec(Section):
    data: DataSpec = Field(description="What to train on.")
    model: Annotated[ModelSpec, *MODEL_RULES] = Field(default_factory=ModelSpec, description="What to train.")
    tune: TuneSpec | None = Field(
        default=None,
        description="Choose the model's settings by cross-validation over a grid, and train with the best. "
        "With no values given, the grid is the LIBSVM guide's.",
    )
    solver: SolverSpec = Field(
        default_factory=SolverSpec,
        description="How to train it.",
        json_schema_extra={RULES: [ENTERING_FITS]},
    )
    reduce: Annotated[ReduceSpec, ONE_TARGET] | None = Field(
        default=None,
        description="Publish the model with fewer support vectors, whose coefficients are refitted.",
    )
    workers: Pools = Field(
        default_factory=lambda: [WorkerPool()],
        description="Pools of workers, which may differ. By default, one worker. "
        "A change restarts a running job from its checkpoint.",
    )
    output: Destination | None = Field(
        default=None, description="The folder that receives model.npz and report.json."
    )
    storage: StorageSpec = Field(default_factory=StorageSpec, description="How to reach object stores.")
    launcher: Literal["auto", Launcher] = Field(
        default="auto",
        description="What runs the workers: Kubeflow's MPIJob, an Indexed Job for each pool, or one pod. "
        "auto takes pod for one worker, mpijob for one pool where Kubeflow is installed, and otherwise job.",
    )
    run_policy: RunPolicy = Field(
        default_factory=RunPolicy, description="Suspension, retries and time limits."
    )
    service_account_name: ObjectName | None = Field(
        default=None,
        description="The workers' ServiceAccount, for a cloud's identity. They get no API token.",
    )
    security_context: Identity = Field(
        default_factory=Identity,
        description="The workers' user and groups. By default, the operator's choice.",
    )

    @property
    def ranks(self) -> int:
        return sum(pool.replicas for pool in self.workers)

    @property
    def devices(self) -> tuple[DeviceName, ...]:
        """One for each rank."""
        return tuple(pool.device for pool in self.workers for _ in range(pool.replicas))

    @property
    def data_claims(self) -> set[str]:
        places = (uri.claim_path(text) for text in (self.data.train, self.data.test) if text)
        return {place.claim for place in places if place}

    @property
    def output_claim(self) -> str | None:
        place = uri.claim_path(self.output or "")
        return place.claim if place else None

    @property
    def claims(self) -> list[str]:
        """The names of the claims that the job reads or writes, sorted."""
        return sorted(filter(None, self.data_claims | {self.output_claim}))


SPEC_RULES = (
    *TRAINING_RULES,
    Rule(
        "the launcher mpijob takes one pool, since an MPIJob's workers are all alike",
        "self.launcher != 'mpijob' || !has(self.workers) || size(self.workers) == 1",
        lambda spec: spec.launcher != "mpijob" or len(spec.workers) == 1,
    ),
    Rule(
        "the launcher pod takes one worker",
        "self.launcher != 'pod' || !has(self.workers) || self.workers.map(pool, pool.replicas) == [1]",
        lambda spec: spec.launcher != "pod" or spec.ranks == 1,
    ),
)


class Metadata(Section):
    name: str | None = Field(
        default=None, max_length=253, pattern=r"^\w[\w .-]*$", description="The job's name."
    )
    namespace: str | None = Field(default=None, description="Its namespace on a cluster.")
    labels: dict[str, Any] = Field(default_factory=dict, description="Its labels, such as a queue's name.")

    @model_validator(mode="before")
    @classmethod
    def _drop_what_only_a_cluster_reads(cls, fields: Any) -> Any:
        return (
            {k: v for k, v in fields.items() if k not in _OBJECT_META} if isinstance(fields, dict) else fields
        )


class SVMTrainingJob(Section):
    """Trains a support vector machine on one or more MPI ranks."""

    api_version: Literal["kubesvm.io/v1alpha1"] = Field(description="The version of this schema.")
    kind: Literal["SVMTrainingJob"] = Field(description="The kind of this object.")
    metadata: Metadata = Field(default_factory=Metadata, description="Standard Kubernetes metadata.")
    spec: Annotated[JobSpec, *SPEC_RULES] = Field(description="The training to be done.")
    status: dict[str, Any] | None = Field(
        default=None, description="Written by the operator, and ignored in a file."
    )
