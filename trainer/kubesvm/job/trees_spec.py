"""The part of the manifest that describes a committee of trees. Like the rest, it imports nothing numeric."""

from pydantic import Field

from kubesvm.job.section import MAX_INT32, Section
from kubesvm.model.task import Trees

MAX_MEMBERS = 100_000


class TreesSpec(Section):
    members: int = Field(default=Trees.members, ge=1, le=MAX_MEMBERS, description="The trees that vote.")
    max_depth: int | None = Field(
        default=None,
        ge=1,
        le=MAX_INT32,
        description="The most splits from a root to a leaf. By default, any.",
    )
    leaf_size: int = Field(
        default=Trees.leaf_size, ge=1, le=MAX_INT32, description="The fewest rows in a leaf."
    )
    split_features: int | None = Field(
        default=None,
        ge=1,
        le=MAX_INT32,
        description="The features tried for a split. By default, the square root of those that vary.",
    )
    bootstrap: bool = Field(
        default=Trees.bootstrap, description="Grow each tree on its own random sample of the rows."
    )

    def trees(self) -> Trees:
        return Trees(**self.model_dump())
