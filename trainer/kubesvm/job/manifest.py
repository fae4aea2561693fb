"""The SVMTrainingJob schema. The CRD is generated from it, so it imports nothing numeric.

It is also the one statement of each setting's range: the command line and the estimators check their
options by building a `ModelSpec` and a `SolverSpec`.
"""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    WithJsonSchema,
    field_validator,
    model_validator,
)
from pydantic import ValidationInfo as Info
from pydantic.alias_generators import to_camel

from kubesvm.data import uri
from kubesvm.model.device import DeviceName
from kubesvm.model.kernel import Kernel, KernelType
from kubesvm.solver.settings import MAX_WORKING_SET, Algorithm, Projection, Settings, Shares

MAX_RANKS = 1024
MAX_POOLS = 32
MAX_THREADS = 1024
MAX_DEGREE = 1000

_OBJECT_META = (
    *("annotations", "creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "finalizers"),
    *("generateName", "generation", "labels", "managedFields", "namespace", "ownerReferences"),
    *("resourceVersion", "selfLink", "uid"),
)
_QUANTITY = re.compile(r"\+?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?")


def _quantity(value: object) -> str:
    if not _QUANTITY.fullmatch(str(value)):
        raise ValueError("should be a Kubernetes quantity, such as 2, 500m or 4Gi")
    return str(value)


def _source(value: str) -> str:
    uri.claim_path(value)
    if uri.scheme(value) == "example" and value not in uri.EXAMPLES:
        raise ValueError(f"the examples are {' and '.join(uri.EXAMPLES)}")
    return value


def _destination(value: str) -> str:
    if uri.scheme(value) and not uri.claim_path(value):
        raise ValueError("should be a folder or pvc://CLAIM/path")
    return value


# A CRD has no type that admits `2`, `0.5` and `500m` alike, so the API server is told to keep any value.
Quantity = Annotated[
    str, PlainValidator(_quantity), WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True})
]
_Uri = Annotated[str, Field(min_length=1, max_length=4096, pattern=r"^[^\x00-\x1f]*$")]
Source = Annotated[_Uri, AfterValidator(_source)]
Destination = Annotated[_Uri, AfterValidator(_destination)]
Scale = Literal["none", "minmax", "standard"]


class Section(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", strict=True, frozen=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, fields: Any) -> Any:
        """A known field that is left empty takes its default, as it does in the API server."""
        if not isinstance(fields, dict):
            return fields
        known = {field.alias for field in cls.model_fields.values()}
        return {name: value for name, value in fields.items() if value is not None or name not in known}


class DataSpec(Section):
    train: Source = Field(
        description="Training data in LIBSVM or SVMlight text: a path, pvc://CLAIM/path, a URL, "
        "example://digits or example://breast-cancer."
    )
    test: Source | None = Field(
        default=None,
        description="Labelled data on which the model is scored. An example gives its held-out part.",
    )
    scale: Scale = Field(
        default="none",
        description="Scaling of each feature, fitted on the training data and kept in the model: "
        "minmax gives it a range of 1, and standard a variance of 1.",
    )


class KernelSpec(Section):
    type: KernelType = Field(
        default="rbf",
        description="linear: x·z. polynomial: (gamma x·z + coef0)^degree. rbf: exp(-gamma |x - z|²). "
        "sigmoid: tanh(gamma x·z + coef0).",
    )
    gamma: float | None = Field(
        default=None, gt=0, description="The kernel's scale. By default, 1 over the number of features."
    )
    degree: int = Field(default=3, ge=0, le=MAX_DEGREE, description="The degree of the polynomial kernel.")
    coef0: float = Field(default=0.0, description="The constant in the polynomial and sigmoid kernels.")

    def kernel(self, features: int) -> Kernel:
        return Kernel(self.type, self.gamma or 1 / features, self.degree, self.coef0)


class ModelSpec(Section):
    type: Literal["c-svc"] = Field(default="c-svc", description="The task. c-svc separates two classes.")
    c: float = Field(default=1.0, gt=0, description="The cost of a margin violation.")
    kernel: KernelSpec = Field(default_factory=KernelSpec, description="The kernel function.")


class SolverSpec(Section):
    algorithm: Algorithm = Field(
        default=Settings.algorithm,
        description="How a working set is solved: pgpdt by gradient projection, smo by second-order SMO.",
    )
    projection: Projection = Field(default=Settings.projection, description="The step rule of pgpdt.")
    tolerance: float = Field(
        default=Settings.tolerance,
        gt=0,
        description="Training ends when no pair of variables violates optimality by this much.",
    )
    working_set: int | None = Field(
        default=None,
        ge=2,
        le=MAX_WORKING_SET,
        description="Variables optimised in a round. Automatic by default.",
    )
    entering: int | None = Field(
        default=None,
        ge=2,
        le=MAX_WORKING_SET,
        description="New variables in a round, at most the working set. Automatic by default.",
    )
    shrinking: bool = Field(
        default=Settings.shrinking,
        description="Set settled variables aside, and check them again before stopping.",
    )
    shares: Shares = Field(
        default=Settings.shares,
        description="How rows are divided among ranks: by their measured speed, or equally.",
    )
    cache_mb: float | None = Field(
        default=None,
        alias="cacheMB",
        ge=0,
        le=2**30,
        description="Most memory for cached kernel rows in each rank, in MiB; 0 turns the cache off. "
        "By default it follows the memory limit.",
    )
    threads: int | None = Field(
        default=None,
        ge=1,
        le=MAX_THREADS,
        description="Threads in each rank. By default, its share of the cores.",
    )
    max_rounds: int | None = Field(
        default=None,
        ge=1,
        description="Stop after this many rounds, with a model that is marked as not converged.",
    )
    time_limit: float | None = Field(
        default=None,
        alias="timeLimitSeconds",
        gt=0,
        description="Stop after this many seconds of training, with a model that is marked as not converged.",
    )
    checkpoint_seconds: float = Field(
        default=30.0,
        ge=0,
        description="Seconds between checkpoints. With 0, one is written only when the job is told to stop.",
    )
    seed: int = Field(
        default=Settings.seed, ge=0, le=2**32 - 1, description="The seed of every random choice."
    )

    @field_validator("entering")
    @classmethod
    def _fits_working_set(cls, entering: int | None, info: Info) -> int | None:
        working_set = info.data.get("working_set")
        if entering and working_set and entering > working_set:
            raise ValueError(f"should be at most the working set, {working_set}")
        return entering

    def settings(self) -> Settings:
        return Settings(**self.model_dump(exclude={"checkpoint_seconds"}))


class Resources(Section):
    requests: dict[str, Quantity] = Field(
        default_factory=dict, description="What each pod is guaranteed, as in a container's resources."
    )
    limits: dict[str, Quantity] = Field(
        default_factory=dict, description="The most that each pod may use, as in a container's resources."
    )


class WorkerPool(Section):
    name: str = Field(
        default="worker",
        max_length=63,
        pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$",
        description="The pool's name, unique in the job: lower-case letters, digits and hyphens.",
    )
    replicas: int = Field(default=1, ge=1, le=MAX_RANKS, description="Workers in the pool. Each is one rank.")
    resources: Resources = Field(
        default_factory=Resources, description="Each worker's CPU and memory. Ignored outside a cluster."
    )
    node_selector: dict[str, str] = Field(
        default_factory=dict, description="Labels that a worker's node must have. Ignored outside a cluster."
    )
    device: DeviceName = Field(
        default="auto",
        description="Where the pool computes. cuda is an NVIDIA GPU, or an error. "
        "auto is a GPU where there is one, and the job is large and fits.",
    )


class JobSpec(Section):
    data: DataSpec = Field(description="What to train on.")
    model: ModelSpec = Field(default_factory=ModelSpec, description="What to train.")
    solver: SolverSpec = Field(default_factory=SolverSpec, description="How to train it.")
    workers: list[WorkerPool] = Field(
        default_factory=lambda: [WorkerPool()],
        min_length=1,
        max_length=MAX_POOLS,
        description="Pools of workers, which may differ. By default, one worker.",
    )
    output: Destination | None = Field(
        default=None,
        description="The folder that receives model.npz and report.json: a path or pvc://CLAIM/path. "
        "A job on a cluster must name one.",
    )

    @field_validator("workers")
    @classmethod
    def _pools_fit_together(cls, pools: list[WorkerPool]) -> list[WorkerPool]:
        if len({pool.name for pool in pools}) < len(pools):
            raise ValueError("each pool needs a name of its own")
        if sum(pool.replicas for pool in pools) > MAX_RANKS:
            raise ValueError(f"the pools may have at most {MAX_RANKS} replicas in all")
        return pools

    @property
    def ranks(self) -> int:
        return sum(pool.replicas for pool in self.workers)

    @property
    def claims(self) -> list[str]:
        """The names of the claims that the job reads or writes, sorted."""
        places = (uri.claim_path(text) for text in (self.data.train, self.data.test, self.output) if text)
        return sorted({place.claim for place in places if place})


class Metadata(Section):
    name: str | None = Field(
        default=None, max_length=253, pattern=r"^\w[\w .-]*$", description="The job's name."
    )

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
    spec: JobSpec = Field(description="The training to be done.")
    status: dict[str, Any] | None = Field(
        default=None, description="Written by the operator, and ignored in a file."
    )
