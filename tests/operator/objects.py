"""Jobs and pods as the API server would return them."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from kubesvm_operator import manifests
from kubesvm_operator.decision import decide, launch
from kubesvm_operator.layout import Site, lay_out
from kubesvm_operator.observation import Observation
from kubesvm_operator.pods import Attempt
from kubesvm_operator.resource import TrainingJob
from kubesvm_operator.settings import Settings
from kubesvm_operator.status import Images, Status
from kubesvm_operator.workers import Worker, Workload

NOW = datetime(2030, 1, 1, tzinfo=UTC)
SETTINGS = Settings(
    images=Images(cpu="kubesvm:test", cuda="kubesvm:test-cuda", pull_policy="Never"), start_timeout_seconds=60
)
SITE = Site(dict.fromkeys(("datasets", "models"), ("ReadWriteMany",)), runtime_class="nvidia")
KUBEFLOW = replace(SITE, kubeflow=True)
SPEC = {
    "data": {"train": "pvc://datasets/train"},
    "workers": [{"name": "a"}, {"name": "b", "replicas": 2}],
    "output": "pvc://models/out",
}


def stamp(seconds=0):
    return (NOW + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


def training_job(name="job", uid="uid-1", status=None, labels=None, **spec):
    return TrainingJob("team", name, uid, SPEC | spec, status, labels or {})


def built(job, site=SITE, settings=SETTINGS, attempt=1):
    spec = job.checked_spec()
    return manifests.children(Attempt(job, spec, attempt, lay_out(spec, site), settings.images, settings))


def pods_of(workload):
    """As its controller would make them, in order of rank."""
    name, spec = workload["metadata"]["name"], workload["spec"]
    if workload["kind"] == "Job":
        hosts = {f"{name}-{index}": spec["template"] for index in range(spec["completions"])}
    else:
        launcher, workers = spec["mpiReplicaSpecs"].values()
        hosts = {f"{name}-launcher": launcher["template"]}
        hosts |= {f"{name}-worker-{index}": workers["template"] for index in range(workers["replicas"])}
    return [
        {
            "kind": "Pod",
            "metadata": template["metadata"] | {"name": host, "creationTimestamp": stamp()},
            "spec": template["spec"] | {"hostname": host, "nodeName": "node"},
            "status": {"phase": "Pending"},
        }
        for host, template in hosts.items()
    ]


def with_status(pod, status):
    status = dict(status)
    return pod | {"metadata": pod["metadata"] | status.pop("metadata", {}), "status": status}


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
        "finishedAt": stamp(-ago),
    }
    return _container("Failed" if code else "Succeeded", terminated=state)


def children(pods, job=None, site=SITE, attempt=1, **job_statuses):
    """A job's workloads and pods, given each rank's pod status (or None) and each pool's."""
    made = built(job or training_job(), site, attempt=attempt)
    workloads = [child for child in made if child["kind"] in ("Job", "MPIJob")]
    for workload in workloads:
        workload["metadata"]["creationTimestamp"] = stamp()
        workload["status"] = job_statuses.get(workload["metadata"]["labels"]["kubesvm.io/pool"], {})
    blank = [pod for workload in workloads for pod in pods_of(workload)]
    return workloads + [with_status(pod, status) for pod, status in zip(blank, pods, strict=False) if status]


def plan_for(found, status=None, after=0, site=SITE, settings=SETTINGS, warnings=None, **spec):
    """The plan of one pass, `after` seconds. With no `status`, the job has just been taken up."""
    status = status or decide(training_job(**spec), Observation(NOW), settings).status
    job = training_job(status=Status.model_validate(status.stored()), **spec)
    seen = Observation(
        NOW + timedelta(seconds=after),
        [Workload(each) for each in found if each["kind"] != "Pod"],
        [Worker(each) for each in found if each["kind"] == "Pod"],
        warnings or {},
    )
    plan = decide(job, seen, settings)
    return launch(job, plan, seen, site, settings) if plan.launch else plan


def names(objects):
    return [each["metadata"]["name"] for each in objects]
