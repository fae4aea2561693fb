"""The manifest's pools of workers. Off a cluster, only their replicas and devices count."""

from typing import Annotated

from pydantic import Field

from kubesvm.job.placement import Affinity, Toleration
from kubesvm.job.section import (
    DNS_LABEL,
    QUALIFIED_KEYS,
    DataKey,
    Labels,
    ObjectName,
    Quantity,
    Rule,
    Section,
)
from kubesvm.model.device import DeviceName

MAX_RANKS = 1024
MAX_POOLS = 32


def _keys_avoid(message: str, *prefixes: str) -> Rule:
    tests = " || ".join(f"key.startsWith('{prefix}')" for prefix in prefixes)
    return Rule(
        message,
        f"!self.exists(key, {tests})",
        lambda given: not any(key.startswith(prefixes) for key in given),
    )


_NOT_OURS = _keys_avoid("keys that start with kubesvm.io/ belong to the operator", "kubesvm.io/")
_NO_PRIVILEGE = _keys_avoid(
    "a worker's AppArmor and seccomp profiles cannot be chosen",
    "container.apparmor.security.beta.kubernetes.io/",
    "container.seccomp.security.alpha.kubernetes.io/",
    "seccomp.security.alpha.kubernetes.io/",
)
_NOT_SYSTEM = Rule(
    "the system- classes are for the cluster's own pods",
    "!self.startsWith('system-')",
    lambda name: not name.startswith("system-"),
)


class Resources(Section):
    requests: dict[str, Quantity] = Field(
        default_factory=dict, description="What each pod is guaranteed, as in a container's resources."
    )
    limits: dict[str, Quantity] = Field(
        default_factory=dict, description="The most that each pod may use, as in a container's resources."
    )


class KeyReference(Section):
    name: ObjectName = Field(description="The object's name, in the job's namespace.")
    key: DataKey = Field(description="The key in it.")
    optional: bool = Field(default=False, description="Whether the object or the key may be absent.")


class ValueSource(Section):
    secret_key_ref: KeyReference | None = Field(default=None, description="A key of a Secret.")
    config_map_key_ref: KeyReference | None = Field(default=None, description="A key of a ConfigMap.")


_ONE_SOURCE = Rule(
    "should have either secretKeyRef or configMapKeyRef",
    "has(self.secretKeyRef) != has(self.configMapKeyRef)",
    lambda source: bool(source.secret_key_ref) != bool(source.config_map_key_ref),
)


class Variable(Section):
    name: str = Field(max_length=253, pattern=r"^[-._a-zA-Z][-._a-zA-Z0-9]*$", description="Its name.")
    value: str | None = Field(default=None, description="Its value, as written: $(NAME) is not expanded.")
    value_from: Annotated[ValueSource, _ONE_SOURCE] | None = Field(
        default=None, description="Where its value is kept."
    )


_ONE_VALUE = Rule(
    "should have value or valueFrom, not both",
    "!has(self.value) || !has(self.valueFrom)",
    lambda variable: variable.value is None or variable.value_from is None,
)


class WorkerPool(Section):
    name: str = Field(
        default="worker",
        max_length=63,
        pattern=f"^{DNS_LABEL}$",
        description="The pool's name, unique in the job: lower-case letters, digits and hyphens.",
    )
    replicas: int = Field(default=1, ge=1, le=MAX_RANKS, description="Workers in the pool. Each is one rank.")
    device: DeviceName = Field(
        default="auto",
        description="Where the pool computes. cuda is an NVIDIA GPU, which a pod then asks for, or an error. "
        "auto is a GPU where there is one, and the job is large and fits.",
    )
    resources: Resources = Field(default_factory=Resources, description="Each worker's CPU and memory.")
    node_selector: Labels = Field(default_factory=dict, description="Labels that a worker's node must have.")
    affinity: Affinity = Field(default_factory=Affinity, description="Where workers run, as in a pod.")
    tolerations: list[Toleration] = Field(
        default_factory=list, max_length=64, description="Taints that workers accept, as in a pod."
    )
    priority_class_name: Annotated[ObjectName, _NOT_SYSTEM] | None = Field(
        default=None, description="The workers' PriorityClass."
    )
    runtime_class_name: ObjectName | None = Field(
        default=None, description="The workers' RuntimeClass. By default, the operator's choice for GPUs."
    )
    labels: Annotated[Labels, _NOT_OURS] = Field(default_factory=dict, description="Labels for the pods.")
    annotations: Annotated[dict[str, str], Field(max_length=64), QUALIFIED_KEYS, _NOT_OURS, _NO_PRIVILEGE] = (
        Field(default_factory=dict, description="Annotations for the pods.")
    )
    env: list[Annotated[Variable, _ONE_VALUE]] = Field(
        default_factory=list, max_length=128, description="Environment variables for the workers."
    )


Pools = Annotated[
    list[WorkerPool],
    Field(min_length=1, max_length=MAX_POOLS),
    Rule(
        "each pool needs a name of its own",
        "self.all(a, self.exists_one(b, a.name == b.name))",
        lambda pools: len({pool.name for pool in pools}) == len(pools),
    ),
    Rule(
        f"the pools may have at most {MAX_RANKS} replicas in all",
        f"self.map(pool, pool.replicas).sum() <= {MAX_RANKS}",
        lambda pools: sum(pool.replicas for pool in pools) <= MAX_RANKS,
    ),
]
