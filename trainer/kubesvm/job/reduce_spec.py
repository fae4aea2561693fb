"""The part of the manifest that asks for a smaller model. Like the rest, it imports nothing numeric."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from kubesvm.errors import InputError
from kubesvm.job.checks import checked_options
from kubesvm.job.section import MAX_INT32, Rule, Section
from kubesvm.job.wording import listed
from kubesvm.model.task import Target


class ReduceSpec(Section):
    count: int | None = Field(
        default=None, ge=1, le=MAX_INT32, description="The most support vectors to keep."
    )
    share: float | None = Field(
        default=None, gt=0, le=1, description="The share of the support vectors to keep."
    )
    max_loss: float | None = Field(
        default=None,
        ge=0,
        le=100,
        description="Keep the fewest that lose at most so many points of accuracy, or hundredths of R², "
        "on the training data.",
    )

    def target(self) -> Target:
        return Target(self.count, self.share, self.max_loss)


ONE_TARGET = Rule(
    "give exactly one of count, share and maxLoss",
    "(has(self.count) ? 1 : 0) + (has(self.share) ? 1 : 0) + (has(self.maxLoss) ? 1 : 0) == 1",
    lambda spec: len(spec.stated()) == 1,
)


def target_of(values: Mapping[str, Any], names: Mapping[str, str]) -> Target:
    """Check options, by attribute name. `names` holds the user's word where that differs."""
    spec = checked_options(ReduceSpec, values, names)
    if not ONE_TARGET.holds(spec):
        raise InputError(f"give exactly one of {listed([names.get(name, name) for name in values])}")
    return spec.target()
