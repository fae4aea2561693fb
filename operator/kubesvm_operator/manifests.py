"""The objects that run an attempt, as pure functions of it."""

from kubesvm.pod.contract import METRICS_PORT
from kubesvm_operator.layout import Group
from kubesvm_operator.pods import SSH_KEYS, Attempt, template
from kubesvm_operator.resource import (
    JOB,
    MPI_JOB,
    NETWORK_POLICY,
    SERVICE,
    UID_LABEL,
    Kind,
    Manifest,
)

_KUEUE = "kueue.x-k8s.io"
QUEUE_LABELS = (f"{_KUEUE}/queue-name", f"{_KUEUE}/priority-class")


def children(attempt: Attempt) -> list[Manifest]:
    """In the order of creation: no pod listens before the policy that guards it exists."""
    if attempt.layout.launcher == "mpijob":
        return [_network_policy(attempt), _queued(attempt, _mpi_job(attempt))]
    jobs = [_indexed_job(attempt, group) for group in attempt.layout.groups]
    queue = _queued if len(jobs) == 1 else _queued_as_pod_group
    service = [_service(attempt)] if attempt.spec.ranks > 1 else []
    return [_network_policy(attempt), *service, *(queue(attempt, job) for job in jobs)]


def _child(kind: Kind, attempt: Attempt, name: str, spec: Manifest, group: Group | None = None) -> Manifest:
    job = attempt.job
    metadata = {
        "name": name,
        "namespace": job.namespace,
        "ownerReferences": [job.reference | {"controller": True}],
    }
    return {
        "apiVersion": kind.api_version,
        "kind": kind.name,
        "metadata": metadata | attempt.marks(group),
        "spec": spec,
    }


def _network_policy(attempt: Attempt) -> Manifest:
    """MPI's ports have no authentication, so only the job's own pods may connect to them."""
    own = {"podSelector": {"matchLabels": {UID_LABEL: attempt.job.uid}}}
    ingress: list[Manifest] = [{"from": [own]}]
    if scrapers := attempt.settings.scrapers:  # a rule with no peers would admit all
        ingress.append({"from": scrapers, "ports": [{"protocol": "TCP", "port": METRICS_PORT}]})
    spec = own | {"policyTypes": ["Ingress"], "ingress": ingress}
    return _child(NETWORK_POLICY, attempt, attempt.job.child_name(), spec)


def _service(attempt: Attempt) -> Manifest:
    """Gives the pods names in the DNS."""
    spec = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": {UID_LABEL: attempt.job.uid}}
    return _child(SERVICE, attempt, attempt.job.child_name(), spec)


def _indexed_job(attempt: Attempt, group: Group) -> Manifest:
    def name(group: Group) -> str:
        lone_leader = group.first_rank == 0 and group.size < group.pool.replicas
        return attempt.job.child_name(group.pool.name + ".lead" * lone_leader, attempt.number)

    domain = attempt.job.child_name()
    pod = template(attempt, group, f"{name(attempt.layout.groups[0])}-0.{domain}")
    pod["spec"] |= {"subdomain": domain, "restartPolicy": "Never"}
    spec = {
        "completionMode": "Indexed",
        "completions": group.size,
        "parallelism": group.size,
        # No rank can rejoin a world. With a plain backoffLimit of 0, the first failure would also delete
        # the other pods, and with them rank 0's account of the cause.
        "backoffLimitPerIndex": 0,
        "template": pod,
    }
    return _child(JOB, attempt, name(group), spec, group)


def _mpi_job(attempt: Attempt) -> Manifest:
    """The launcher is rank 0. The controller makes the Service, the keys and the pods' host names."""
    name, groups = attempt.job.child_name("mpi", attempt.number), attempt.layout.groups
    roles = {
        role: {
            "replicas": group.size,
            "restartPolicy": "Never",
            "template": template(attempt, group, f"{name}-launcher.{name}"),
        }
        for role, group in zip(("Launcher", "Worker"), groups, strict=False)
    }
    spec = {
        "mpiImplementation": "MPICH",
        "slotsPerWorker": 1,
        "runLauncherAsWorker": True,
        "launcherCreationPolicy": "AtStartup",  # the supervisors wait for each other
        "sshAuthMountPath": SSH_KEYS,
        # Workers end by themselves. A clean-up could delete one before its figures have been read.
        "runPolicy": {"backoffLimit": 0, "cleanPodPolicy": "None"},
        "mpiReplicaSpecs": roles,
    }
    return _child(MPI_JOB, attempt, name, spec, groups[0])


def _queue_labels(attempt: Attempt) -> dict[str, str]:
    return {key: value for key, value in attempt.job.labels.items() if key in QUEUE_LABELS}


def _queued(attempt: Attempt, workload: Manifest) -> Manifest:
    """Kueue suspends and resumes a workload that has its label. The operator never sets that field."""
    workload["metadata"]["labels"] |= _queue_labels(attempt)
    return workload


def _queued_as_pod_group(attempt: Attempt, job: Manifest) -> Manifest:
    """Kueue would admit several Jobs one by one. It takes their pods as a group, if the Jobs are not its."""
    if QUEUE_LABELS[0] in (labels := _queue_labels(attempt)):
        pod = job["spec"]["template"]["metadata"]
        pod["labels"] |= labels | {f"{_KUEUE}/pod-group-name": attempt.job.child_name("", attempt.number)}
        pod["annotations"] |= {
            f"{_KUEUE}/pod-group-total-count": str(attempt.spec.ranks),
            f"{_KUEUE}/retriable-in-group": "false",
        }
    return job
