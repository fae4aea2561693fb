"""The part of the manifest that says how to train. Like the rest, it imports nothing numeric."""

from typing import Annotated, Any

from pydantic import Field, field_validator
from pydantic import ValidationInfo as Info

from kubesvm.job.section import MAX_INT32, Section
from kubesvm.solver.settings import (
    MAX_LANDMARKS,
    MAX_WORKING_SET,
    Algorithm,
    Chunks,
    Projection,
    Settings,
    Sgd,
    Shares,
)

MAX_THREADS = 1024
LEAST_CHUNK = 10

_Share = Annotated[float, Field(ge=0, le=1)]


class ChunksSpec(Section):
    size: int | None = Field(
        default=None, ge=LEAST_CHUNK, le=MAX_INT32, description="The rows of a chunk. Automatic by default."
    )
    single_pass: bool = Field(
        default=Chunks.single_pass,
        description="Stop after one pass, with an approximate model. By default, violators are fed back "
        "until all rows meet the tolerance.",
    )
    free: _Share = Field(
        default=Chunks.free, description="The share of the support vectors on the margin that is passed on."
    )
    bounded: _Share = Field(
        default=Chunks.bounded,
        description="The share of the support vectors at their bound that is passed on.",
    )
    violators: _Share = Field(
        default=Chunks.violators,
        description="The share of the samples that still violate optimality that is passed on.",
    )
    correct: _Share = Field(
        default=Chunks.correct, description="The share of the samples beyond the margin that is passed on."
    )
    reduce_to: int | None = Field(
        default=None,
        ge=2,
        le=MAX_INT32,
        description="Reduce the support vectors that a chunk passes on to so many.",
    )


class SgdSpec(Section):
    epochs: int | None = Field(
        default=None,
        ge=1,
        le=MAX_INT32,
        description="Passes over the data. By default, until the running cost stops falling.",
    )
    batch_size: int | None = Field(
        default=None,
        ge=1,
        le=MAX_INT32,
        description="The rows of a step. By default 1 with the linear kernel, and automatic with others.",
    )
    rate: float | None = Field(
        default=None, gt=0, description="c1 in the rate of step t, c1 / (t + c2). Automatic by default."
    )
    offset: float | None = Field(default=None, ge=0, description="c2 in that rate. Automatic by default.")
    average: bool = Field(
        default=Sgd.average, description="Make the model from an average over the steps, not from the last."
    )
    landmarks: int | None = Field(
        default=None,
        ge=1,
        le=MAX_LANDMARKS,
        description="The rows that stand for a kernel other than the linear one. Automatic by default.",
    )


class SolverSpec(Section):
    algorithm: Algorithm = Field(
        default=Settings.algorithm,
        description="smo and pgpdt decompose the whole problem, with SMO or gradient projection inside. "
        "chunking and cascade reach the same optimum through chunks of rows. linear learns a weight for "
        "each feature, and sgd approximates the model by stochastic gradient descent.",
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
    chunks: ChunksSpec = Field(default_factory=ChunksSpec, description="For chunking and cascade.")
    sgd: SgdSpec = Field(default_factory=SgdSpec, description="For sgd.")

    @field_validator("entering")
    @classmethod
    def _fits_working_set(cls, entering: int | None, info: Info) -> int | None:
        working_set = info.data.get("working_set")
        if entering and working_set and entering > working_set:
            raise ValueError(f"should be at most the working set, {working_set}")
        return entering

    def settings(self) -> Settings:
        return Settings(
            **self.model_dump(exclude={"checkpoint_seconds", "chunks", "sgd"}),
            chunks=Chunks(**vars(self.chunks)),
            sgd=Sgd(**vars(self.sgd)),
        )


ENTERING_FITS: dict[str, Any] = {
    "rule": "!has(self.entering) || !has(self.workingSet) || self.entering <= self.workingSet",
    "message": "entering should be at most workingSet",
}
