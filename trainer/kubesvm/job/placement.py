"""Affinity and tolerations, with the fields and meanings that they have in a pod."""

from typing import Annotated, Literal

from pydantic import Field

from kubesvm.job.section import LabelKey, Labels, LabelValue, ObjectName, Rule, Section

_MOST = 16

Weight = Annotated[int, Field(ge=1, le=100, description="How much a match counts, from 1 to 100.")]


class LabelRequirement(Section):
    key: LabelKey = Field(description="The label's key.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = Field(description="How the label is tested.")
    values: list[str] = Field(default_factory=list, description="What it is compared with.")


class NodeRequirement(Section):
    key: LabelKey = Field(description="The key of the node's label or field.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"] = Field(
        description="How its value is tested."
    )
    values: list[str] = Field(default_factory=list, description="What it is compared with.")


class NodeTerm(Section):
    match_expressions: list[NodeRequirement] = Field(
        default_factory=list, description="Tests of the node's labels, which must all hold."
    )
    match_fields: list[NodeRequirement] = Field(
        default_factory=list, description="Tests of the node's fields, which must all hold."
    )


class NodeTerms(Section):
    node_selector_terms: list[NodeTerm] = Field(min_length=1, description="A node must match one of these.")


class NodePreference(Section):
    weight: Weight
    preference: NodeTerm = Field(description="The nodes that are preferred.")


class NodeAffinity(Section):
    required_during_scheduling_ignored_during_execution: NodeTerms | None = Field(
        default=None, description="Where a worker may run."
    )
    preferred_during_scheduling_ignored_during_execution: list[NodePreference] = Field(
        default_factory=list, description="Where it should run if it can."
    )


class LabelSelector(Section):
    match_labels: Labels = Field(default_factory=dict, description="Labels that must all be present.")
    match_expressions: list[LabelRequirement] = Field(
        default_factory=list, description="Tests of labels, which must all hold."
    )


class PodTerm(Section):
    topology_key: LabelKey = Field(description="The label that nodes share if they count as one place.")
    label_selector: LabelSelector | None = Field(default=None, description="The pods that are meant.")
    namespaces: list[ObjectName] = Field(
        default_factory=list, description="Their namespaces. By default, the job's."
    )
    namespace_selector: LabelSelector | None = Field(default=None, description="More namespaces, by label.")
    match_label_keys: list[LabelKey] = Field(
        default_factory=list, description="Labels whose values they share with the worker."
    )
    mismatch_label_keys: list[LabelKey] = Field(
        default_factory=list, description="Labels whose values they do not share with the worker."
    )


class PodPreference(Section):
    weight: Weight
    pod_affinity_term: PodTerm = Field(description="The pods and the kind of place.")


class PodAffinity(Section):
    required_during_scheduling_ignored_during_execution: list[PodTerm] = Field(
        default_factory=list, max_length=_MOST, description="Terms that must all hold."
    )
    preferred_during_scheduling_ignored_during_execution: list[PodPreference] = Field(
        default_factory=list, max_length=_MOST, description="Terms that should hold."
    )


class Affinity(Section):
    node_affinity: NodeAffinity | None = Field(default=None, description="The nodes for a worker.")
    pod_affinity: PodAffinity | None = Field(default=None, description="Pods that a worker runs beside.")
    pod_anti_affinity: PodAffinity | None = Field(default=None, description="Pods that it keeps away from.")


class _Toleration(Section):
    key: LabelKey | None = Field(default=None, description="The taint's key. By default, any.")
    operator: Literal["Equal", "Exists"] = Field(
        default="Equal", description="Whether the taint's value must be equal, or may be anything."
    )
    value: LabelValue = Field(default="", description="The taint's value.")
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = Field(
        default="", description="The taint's effect. By default, any."
    )
    toleration_seconds: int | None = Field(
        default=None, description="How long a worker stays on a node that gets a NoExecute taint."
    )


Toleration = Annotated[
    _Toleration,
    Rule(
        "Equal needs a key, and Exists takes no value",
        "self.operator == 'Exists' ? self.value == '' : has(self.key)",
        lambda given: not given.value if given.operator == "Exists" else given.key,
    ),
]
