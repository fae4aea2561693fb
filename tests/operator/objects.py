"""Jobs and pods as the API server would return them."""

import json
from datetime import UTC, datetime, timedelta

from kubesvm_operator import manifests
from kubesvm_operator.resource import POOL_LABEL, ClusterSpec, TrainingJob

NOW = datetime(2030, 1, 1, tzinfo=UTC)
SETTINGS = manifests.Settings(image="kubesvm:test", pull_policy="Never", start_timeout=60)
SPEC = {
    "data": {"train": "pvc://datasets/train"},
    "workers": [{"name": "a"}, {"name": "b", "replicas": 2}],
    "output": "pvc://models/out",
}


def training_job(name="job", uid="uid-1", status=None, **spec):
    return TrainingJob("team", name, uid, SPEC | spec, status)


def built(job):
    return manifests.children(job, ClusterSpec.model_validate(job.spec), SETTINGS)


def pod(rank, status):
    """The pod of a rank of `SPEC`."""
    status = dict(status)
    pool, index = ("a", 0) if rank == 0 else ("b", rank - 1)
    metadata = {
        "name": f"pod-{rank}",
        "labels": {POOL_LABEL: pool},
        "annotations": {"batch.kubernetes.io/job-completion-index": str(index)},
    }
    return {"kind": "Pod", "metadata": metadata | status.pop("metadata", {}), "status": status}


def _container(phase, **state):
    return {"phase": phase, "containerStatuses": [{"name": "trainer", "state": state}]}


RUNNING = _container("Running", running={})


def waiting(**cause):
    return _container("Pending", waiting=cause)


def exited(code, message="", ago=0, reason="Error"):
    state = {
        "exitCode": code,
        "reason": reason,
        "message": message if isinstance(message, str) else json.dumps(message),
        "finishedAt": (NOW - timedelta(seconds=ago)).strftime("%Y-%m-%dT%H:%M:%SZ"),
    }
    return _container("Failed" if code else "Succeeded", terminated=state)


def children(pods, **job_statuses):
    """All the children of `training_job()`, given each rank's pod status (or None) and each pool's."""
    made = built(training_job())
    for child in made:
        child["status"] = job_statuses.get(child["metadata"]["labels"].get(POOL_LABEL), {})
    return made + [pod(rank, status) for rank, status in enumerate(pods) if status]
