"""The pod template of a group of ranks."""

from dataclasses import dataclass

from kubesvm.job.pools import Variable, WorkerPool
from kubesvm.pod.contract import GRACE_SECONDS, METRICS_PORT, TERMINATION_LOG
from kubesvm_operator import volumes
from kubesvm_operator.layout import GPU, Group, Layout, gpus
from kubesvm_operator.resource import (
    ATTEMPT_LABEL,
    CONTAINER,
    FIRST_RANK,
    NAME_ANNOTATION,
    NAME_LABEL,
    POOL_LABEL,
    PROBLEM_LABEL,
    TRAINING_JOB,
    UID_LABEL,
    ClusterSpec,
    Manifest,
    TrainingJob,
)
from kubesvm_operator.settings import Settings
from kubesvm_operator.status import Images
from kubesvm_operator.yaml_text import yaml_text

DEFAULT_REQUESTS = {"cpu": "1", "memory": "1Gi"}
SSH_KEYS = "/etc/kubesvm-ssh"
RESTRICTED_POD = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
RESTRICTED_CONTAINER = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "readOnlyRootFilesystem": True,
}
NO_SIDECAR = {
    "labels": {"sidecar.istio.io/inject": "false"},
    "annotations": {"linkerd.io/inject": "disabled"},
}

_FOR_THE_TRAINER: Manifest = {
    **dict.fromkeys(("data", "model", "tune", "solver", "reduce", "output"), True),
    "workers": {"__all__": {"name", "replicas", "device"}},
    "storage": {"s3": {"endpoint", "region"}, "gcs": {"endpoint"}},
}


@dataclass(frozen=True)
class Attempt:
    """All that decides the children of one attempt."""

    job: TrainingJob
    spec: ClusterSpec
    number: int
    layout: Layout
    images: Images
    settings: Settings

    @property
    def selector(self) -> dict[str, str]:
        return {UID_LABEL: self.job.uid, ATTEMPT_LABEL: str(self.number)}

    def marks(self, group: Group | None = None) -> Manifest:
        """The labels and annotations of a child. Those with no group serve every attempt."""
        labels = {
            "app.kubernetes.io/managed-by": "kubesvm",
            NAME_LABEL: self.job.name_label,
            UID_LABEL: self.job.uid,
            PROBLEM_LABEL: self.job.problem(self.spec),
        }
        own = self.selector | {POOL_LABEL: group.pool.name} if group else {}
        return {"labels": labels | own, "annotations": {NAME_ANNOTATION: self.job.name}}


def template(attempt: Attempt, group: Group, leader: str) -> Manifest:
    """`leader` is the host name of rank 0."""
    spec, pool = attempt.spec, group.pool
    resources, has_gpu = _resources(pool), bool(gpus(pool))
    mounted = list(volumes.volumes(spec, writes=group.first_rank == 0))
    container = {
        "name": CONTAINER,
        "image": attempt.images.cuda if has_gpu else attempt.images.cpu,
        "imagePullPolicy": attempt.images.pull_policy,
        "command": _command(attempt, group, leader),
        "env": _environment(attempt, pool, resources),
        "ports": [{"name": "metrics", "containerPort": METRICS_PORT}],
        "resources": resources,
        "volumeMounts": [{"name": volume.name, "mountPath": volume.path} for volume in mounted],
        "terminationMessagePath": TERMINATION_LOG,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": RESTRICTED_CONTAINER,
    }
    optional = {
        "imagePullSecrets": pull_secrets(attempt.images),
        "serviceAccountName": spec.service_account_name,
        **_placement(attempt, pool),
        "priorityClassName": pool.priority_class_name,
        "runtimeClassName": pool.runtime_class_name or (has_gpu and attempt.layout.runtime_class),
    }
    identity = attempt.settings.security_context | spec.security_context.stated()
    pod = {
        "containers": [container],
        "volumes": [{"name": volume.name, **volume.source} for volume in mounted],
        "terminationGracePeriodSeconds": 2 * GRACE_SECONDS + 10,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": identity | RESTRICTED_POD | {"fsGroupChangePolicy": "OnRootMismatch"},
        **{name: value for name, value in optional.items() if value},
    }
    return {"metadata": _metadata(attempt, group), "spec": pod}


def pull_secrets(images: Images) -> list[Manifest]:
    return [{"name": name} for name in images.pull_secrets or []]


def _metadata(attempt: Attempt, group: Group) -> Manifest:
    """A pool's own labels and annotations come after our defaults, and before what we depend on."""
    scrape = {"prometheus.io/scrape": "true", "prometheus.io/port": str(METRICS_PORT)}
    defaults = NO_SIDECAR["annotations"] | (scrape if attempt.settings.scrape_annotations else {})
    marks = attempt.marks(group)
    ours = marks["annotations"] | {volumes.MANIFEST_ANNOTATION: _manifest(attempt)}
    return {
        "labels": NO_SIDECAR["labels"] | group.pool.labels | marks["labels"],
        "annotations": defaults | group.pool.annotations | ours,
    }


def _manifest(attempt: Attempt) -> str:
    """It reaches the trainer as a file. In an argument or a variable, $(NAME) would be expanded.

    Defaults are left out, since the job's image may be older than the fields that the CRD has filled in.
    """
    spec = attempt.spec.model_dump(by_alias=True, exclude_defaults=True, include=_FOR_THE_TRAINER)
    head = {"apiVersion": TRAINING_JOB.api_version, "kind": TRAINING_JOB.name}
    return yaml_text(head | {"metadata": {"name": attempt.job.name}, "spec": spec})


def _command(attempt: Attempt, group: Group, leader: str) -> list[str]:
    return [
        *("python", "-m", "kubesvm.pod"),
        f"--ranks={attempt.spec.ranks}",
        f"{FIRST_RANK}{group.first_rank}",
        f"--leader={leader}",
        f"--start-timeout={attempt.settings.start_timeout_seconds}",
        *([f"--ssh-keys={SSH_KEYS}"] if attempt.layout.launcher == "mpijob" else []),
        *("--", "kubesvm", "run", volumes.MANIFEST_FILE, f"--summary={TERMINATION_LOG}"),
        *(f"--volume={claim}={volumes.claim_folder(claim)}" for claim in attempt.spec.claims),
    ]


def _environment(attempt: Attempt, pool: WorkerPool, resources: Manifest) -> list[Manifest]:
    def own(path: str) -> Manifest:
        return {"valueFrom": {"fieldRef": {"fieldPath": path}}}

    def ceiling(resource: str) -> Manifest:
        """Whole cores, rounded up, or bytes. An absent limit would give the whole node's."""
        bound = "limits" if resource in resources["limits"] else "requests"
        return {"valueFrom": {"resourceFieldRef": {"resource": f"{bound}.{resource}"}}}

    defaults = {"KUBESVM_CPUS": ceiling("cpu"), "KUBESVM_MEMORY_BYTES": ceiling("memory")}
    defaults |= volumes.credentials(attempt.spec)
    ours = {
        "KUBESVM_JOB": {"value": attempt.job.name},
        "KUBESVM_ATTEMPT": {"value": f"{attempt.job.uid}/{attempt.number}"},
        "KUBESVM_NAMESPACE": own("metadata.namespace"),
        "KUBESVM_NODE": own("spec.nodeName"),
        "KUBESVM_METRICS_ADDRESS": own("status.podIP"),
        "KUBESVM_METRICS_PORT": {"value": str(METRICS_PORT)},
    }
    variables = defaults | {variable.name: _literal(variable) for variable in pool.env} | ours
    return [{"name": name, **source} for name, source in variables.items()]


def _literal(variable: Variable) -> Manifest:
    """Kubernetes reads $$ as $."""
    return variable.stated() | ({"value": variable.value.replace("$", "$$")} if variable.value else {})


def _resources(pool: WorkerPool) -> Manifest:
    """Kubernetes takes a limit for the request, and wants a limit for any device that is requested."""
    requests, limits = pool.resources.requests, pool.resources.limits
    defaults = {name: amount for name, amount in DEFAULT_REQUESTS.items() if name not in limits}
    return {"requests": defaults | requests, "limits": limits | gpus(pool)}


def tolerations(pool: WorkerPool, anchor: WorkerPool | None = None) -> list[Manifest]:
    gpu_taint = [{"key": GPU, "operator": "Exists", "effect": "NoSchedule"}] if gpus(anchor or pool) else []
    return [*(toleration.stated() for toleration in pool.tolerations), *gpu_taint]


def _placement(attempt: Attempt, pool: WorkerPool) -> Manifest:
    selector, affinity, anchor = pool.node_selector, pool.affinity.stated(), attempt.layout.anchor
    if anchor:  # its first pod may go anywhere, since it matches its own term, and all others follow
        selector = {key: value for each in attempt.spec.workers for key, value in each.node_selector.items()}
        beside = {"matchLabels": attempt.selector | {POOL_LABEL: anchor.name}}
        terms = affinity.setdefault("podAffinity", {}).setdefault(
            "requiredDuringSchedulingIgnoredDuringExecution", []
        )
        terms.append({"topologyKey": "kubernetes.io/hostname", "labelSelector": beside})
    return {"nodeSelector": selector, "affinity": affinity, "tolerations": tolerations(pool, anchor)}
