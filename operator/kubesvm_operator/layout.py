"""Where an attempt's ranks go: its launcher, and its groups of identical pods."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kubesvm.job.manifest import Launcher
from kubesvm.job.pools import WorkerPool
from kubesvm_operator.resource import ClusterSpec
from kubesvm_operator.status import Phase, State

GPU = "nvidia.com/gpu"


@dataclass(frozen=True)
class Site:
    """What the cluster offers a job."""

    claims: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The access modes of each of the job's claims that exists."""
    kubeflow: bool = False
    runtime_class: str | None = None
    """For pods with a GPU."""


@dataclass(frozen=True)
class Group:
    """Consecutive ranks of one pool, which are made from one pod template."""

    pool: WorkerPool
    first_rank: int
    size: int


@dataclass(frozen=True)
class Layout:
    launcher: Launcher
    groups: Sequence[Group]
    """The first holds rank 0, and is the only one that writes."""
    anchor: WorkerPool | None
    """If a claim that every worker reads can be on only one node, the pool that chooses the node."""
    runtime_class: str | None


class Obstacle(Exception):
    """The job cannot be laid out, for now or for good."""

    def __init__(self, phase: Phase, reason: str, message: str) -> None:
        self.state = State(phase, reason, message)


def lay_out(spec: ClusterSpec, site: Site, on_jobs: bool = False) -> Layout:
    """A job that is `on_jobs` stays on them, since its image may know no other launcher."""
    launcher = _launcher(spec, site, on_jobs)
    for name in spec.claims:
        if name not in site.claims:
            raise Obstacle(Phase.PENDING, "ClaimNotFound", f'the claim "{name}" is not in this namespace')
    output = spec.output_claim
    unshared = [
        name for name in spec.claims if spec.ranks > 1 and not _shared(site.claims[name], name == output)
    ]
    confining = [name for name in unshared if name in spec.data_claims]
    for name in confining:
        _check_one_node_will_do(spec, name, site.claims[name])

    first, *others = _pools(spec)
    groups = [first, *others]
    # Only rank 0 writes. With a template of its own, it alone mounts an output that nodes cannot share.
    if first.size > 1 and (launcher == "mpijob" or (unshared and unshared != confining)):
        groups = [replace(first, size=1), replace(first, first_rank=1, size=first.size - 1), *others]
    choosiest = max(spec.workers, key=lambda pool: (bool(gpus(pool)), bool(pool.affinity.stated())))
    return Layout(launcher, groups, choosiest if confining else None, site.runtime_class)


def gpus(pool: WorkerPool) -> dict[str, str]:
    """What each worker asks for. A slice of a GPU has a name of its own, such as nvidia.com/mig-1g.10gb."""
    amounts = pool.resources.requests | pool.resources.limits
    named = {name: amount for name, amount in amounts.items() if name.startswith("nvidia.com/")}
    return named or ({GPU: "1"} if pool.device == "cuda" else {})


def _launcher(spec: ClusterSpec, site: Site, on_jobs: bool) -> Launcher:
    if spec.launcher == "mpijob" and not site.kubeflow:
        remedy = "install Kubeflow's MPI Operator, or create the job with another launcher"
        raise Obstacle(Phase.PENDING, "LauncherNotInstalled", f"this cluster has no MPIJob v2beta1; {remedy}")
    if spec.launcher != "auto":
        return spec.launcher
    if spec.ranks == 1:
        return "pod"
    return "mpijob" if site.kubeflow and not on_jobs and len(spec.workers) == 1 else "job"


def _pools(spec: ClusterSpec) -> Iterator[Group]:
    rank = 0
    for pool in spec.workers:
        yield Group(pool, rank, pool.replicas)
        rank += pool.replicas


def _shared(modes: Sequence[str], written: bool) -> bool:
    return "ReadWriteMany" in modes or (not written and "ReadOnlyMany" in modes)


def _check_one_node_will_do(spec: ClusterSpec, claim: str, modes: Sequence[str]) -> None:
    def refuse(cause: str) -> Obstacle:
        remedy = "put the data on a ReadOnlyMany or ReadWriteMany claim, or in an object store"
        message = f'all {spec.ranks} workers read the claim "{claim}", which is {cause}; {remedy}'
        return Obstacle(Phase.FAILED, "ClaimNotShared", message)

    if "ReadWriteOncePod" in modes:
        raise refuse("ReadWriteOncePod")
    wanted: dict[str, str] = {}
    for pool in spec.workers:
        for key, value in pool.node_selector.items():
            if wanted.setdefault(key, value) != value:
                raise refuse(f"ReadWriteOnce, but the pools ask for nodes that differ in {key}")
