"""The objects that run a job, as pure functions of the job."""

from dataclasses import dataclass

import yaml

from kubesvm.data import uri
from kubesvm.job.pools import Resources, WorkerPool
from kubesvm.pod.contract import GRACE_SECONDS, TERMINATION_LOG
from kubesvm_operator.resource import (
    CONTAINER,
    GROUP,
    JOB,
    NAME_ANNOTATION,
    NAME_LABEL,
    NETWORK_POLICY,
    POOL_LABEL,
    SERVICE,
    TRAINING_JOB,
    UID_LABEL,
    ClusterSpec,
    Kind,
    Manifest,
    TrainingJob,
)

DEFAULT_REQUESTS = {"cpu": "1", "memory": "1Gi"}
_USER = 65532
_SHARED_MEMORY = "256Mi"
_MANIFEST_ANNOTATION = f"{GROUP}/manifest"
_MANIFEST_FOLDER, _MANIFEST_FILE = "/etc/kubesvm", "job.yaml"


@dataclass(frozen=True)
class Settings:
    """What the operator's installation decides for every job."""

    image: str
    pull_policy: str
    start_timeout: int


def children(job: TrainingJob, spec: ClusterSpec, settings: Settings) -> list[Manifest]:
    """In the order of creation: no pod listens before the policy that guards it exists."""
    service = [_service(job)] if spec.ranks > 1 else []
    pools = [_pool(job, spec, pool, settings) for pool in spec.workers]
    return [_network_policy(job), *service, *pools]


def _marks(job: TrainingJob, pool: str = "") -> Manifest:
    labels = {"app.kubernetes.io/managed-by": "kubesvm", NAME_LABEL: job.name_label, UID_LABEL: job.uid}
    return {
        "labels": labels | ({POOL_LABEL: pool} if pool else {}),
        "annotations": {NAME_ANNOTATION: job.name},
    }


def _child(kind: Kind, job: TrainingJob, spec: Manifest, pool: str = "") -> Manifest:
    owner = {"apiVersion": TRAINING_JOB.api_version, "kind": TRAINING_JOB.name, "name": job.name}
    metadata = {
        "name": job.child_name(pool),
        "namespace": job.namespace,
        "ownerReferences": [owner | {"uid": job.uid, "controller": True}],
        **_marks(job, pool),
    }
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": spec}


def _network_policy(job: TrainingJob) -> Manifest:
    """MPI's ports have no authentication, so only the job's own pods may connect."""
    own = {"podSelector": {"matchLabels": {UID_LABEL: job.uid}}}
    return _child(NETWORK_POLICY, job, own | {"policyTypes": ["Ingress"], "ingress": [{"from": [own]}]})


def _service(job: TrainingJob) -> Manifest:
    """Gives the pods names in the DNS."""
    spec = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": {UID_LABEL: job.uid}}
    return _child(SERVICE, job, spec)


def _pool(job: TrainingJob, spec: ClusterSpec, pool: WorkerPool, settings: Settings) -> Manifest:
    marks = _marks(job, pool.name)
    # A sidecar would keep the pod from completing.
    marks["labels"]["sidecar.istio.io/inject"] = "false"
    marks["annotations"]["linkerd.io/inject"] = "disabled"
    # The manifest reaches the trainer as a file. In an argument or a variable, $(NAME) would be expanded.
    manifest = {"apiVersion": TRAINING_JOB.api_version, "kind": TRAINING_JOB.name, "spec": job.spec}
    manifest["metadata"] = {"name": job.name}
    # Every string is quoted, since PyYAML leaves 1e3 bare and the trainer reads that as a number.
    marks["annotations"][_MANIFEST_ANNOTATION] = yaml.safe_dump(manifest, default_style='"')
    indexed = {
        "completionMode": "Indexed",
        "completions": pool.replicas,
        "parallelism": pool.replicas,
        # No rank can rejoin a world. With a plain backoffLimit of 0, the first failure would also delete
        # the other pods, and with them rank 0's account of the cause.
        "backoffLimitPerIndex": 0,
        "template": {"metadata": marks, "spec": _pod(job, spec, pool, settings)},
    }
    return _child(JOB, job, indexed, pool.name)


def _pod(job: TrainingJob, spec: ClusterSpec, pool: WorkerPool, settings: Settings) -> Manifest:
    volumes, mounts = _volumes(spec)
    resources = _resources(pool.resources)
    container = {
        "name": CONTAINER,
        "image": settings.image,
        "imagePullPolicy": settings.pull_policy,
        "command": _command(job, spec, pool, settings),
        "env": [
            _ceiling("KUBESVM_CPUS", "cpu", resources),
            _ceiling("KUBESVM_MEMORY_BYTES", "memory", resources),
        ],
        "resources": resources,
        "volumeMounts": mounts,
        "terminationMessagePath": TERMINATION_LOG,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        },
    }
    return {
        "containers": [container],
        "volumes": volumes,
        "nodeSelector": pool.node_selector,
        "subdomain": job.child_name(),
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 2 * GRACE_SECONDS + 10,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER,
            "runAsGroup": _USER,
            "fsGroup": _USER,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }


def _command(job: TrainingJob, spec: ClusterSpec, pool: WorkerPool, settings: Settings) -> list[str]:
    return [
        *("python", "-m", "kubesvm.pod"),
        f"--ranks={spec.ranks}",
        f"--first-rank={spec.first_ranks()[pool.name]}",
        f"--leader={job.child_name(spec.workers[0].name)}-0.{job.child_name()}",
        f"--start-timeout={settings.start_timeout}",
        *("--", "kubesvm", "run", f"{_MANIFEST_FOLDER}/{_MANIFEST_FILE}", f"--summary={TERMINATION_LOG}"),
        *(f"--volume={claim}={_mount_path(claim)}" for claim in spec.claims),
    ]


def _mount_path(claim: str) -> str:
    return f"/volumes/{claim}"


def _volumes(spec: ClusterSpec) -> tuple[list[Manifest], list[Manifest]]:
    """Return a pod's volumes and their mounts. Of the claims, only the output's can be written."""
    field = {"fieldPath": f"metadata.annotations['{_MANIFEST_ANNOTATION}']"}
    places: list[tuple[str, str, Manifest]] = [
        (
            "manifest",
            _MANIFEST_FOLDER,
            {"downwardAPI": {"items": [{"path": _MANIFEST_FILE, "fieldRef": field}]}},
        ),
        ("scratch", "/tmp", {"emptyDir": {}}),
        ("shared-memory", "/dev/shm", {"emptyDir": {"medium": "Memory", "sizeLimit": _SHARED_MEMORY}}),
    ]
    output = uri.claim_path(spec.output)
    assert output
    for number, claim in enumerate(spec.claims):
        source = {"claimName": claim, "readOnly": claim != output.claim}
        places.append((f"claim-{number}", _mount_path(claim), {"persistentVolumeClaim": source}))
    return (
        [{"name": name, **volume} for name, _, volume in places],
        [{"name": name, "mountPath": path} for name, path, _ in places],
    )


def _resources(given: Resources) -> Manifest:
    """Kubernetes takes a limit for the request, so a default is needed only where there is neither."""
    defaults = {name: amount for name, amount in DEFAULT_REQUESTS.items() if name not in given.limits}
    return {"requests": defaults | given.requests, "limits": given.limits}


def _ceiling(variable: str, resource: str, resources: Manifest) -> Manifest:
    """Kubernetes fills in whole cores, rounded up, or bytes. An absent limit would give the whole node's."""
    bound = "limits" if resource in resources["limits"] else "requests"
    return {"name": variable, "valueFrom": {"resourceFieldRef": {"resource": f"{bound}.{resource}"}}}
