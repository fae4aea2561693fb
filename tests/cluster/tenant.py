"""A user of the cluster, who has a namespace and two claims."""

import os

from tests.cluster.client import eventually
from tests.cluster.sandbox import make_folder

DIGITS = {"train": "example://digits", "test": "example://digits", "scale": "minmax"}


def manifest(name="job", **spec):
    return {
        "apiVersion": "kubesvm.io/v1alpha1",
        "kind": "SVMTrainingJob",
        "metadata": {"name": name},
        "spec": {"data": DIGITS, "output": "pvc://models/out"} | spec,
    }


def pool(name, node=None, **fields):
    """A pool that asks for little, so that the two cores of a test machine can hold several."""
    place = {"nodeSelector": {"kubernetes.io/hostname": node}} if node else {}
    return {"name": name, "resources": {"requests": {"cpu": "100m"}}, **place, **fields}


class Tenant:
    def __init__(self, client):
        self.client = client
        self.datasets, self.models = self._claim("datasets"), self._claim("models")

    def _claim(self, name):
        """The nodes share the machine's disk, so one folder serves as a volume for both."""
        volume = f"{self.client.namespace}-{name}"
        folder = make_folder(self.client.machine.folder / volume)
        folder.chmod(0o777)  # Kubernetes does not apply fsGroup to a host path
        common = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
        size = {"storage": "1Gi"}
        source = common | {"capacity": size, "hostPath": {"path": str(folder)}}
        claim = common | {"volumeName": volume, "resources": {"requests": size}}
        for kind, title, spec in (
            ("PersistentVolume", volume, source),
            ("PersistentVolumeClaim", name, claim),
        ):
            self.client.apply({"apiVersion": "v1", "kind": kind, "metadata": {"name": title}, "spec": spec})
        self.client.eventually("wait", "--for=jsonpath={.status.phase}=Bound", f"pvc/{name}")
        return folder

    def status(self, name="job", **wanted):
        """Wait until the job has ended, or until its status has the `wanted` values, and return that."""

        def reached():
            status = self.client.get("svmjob", name).get("status", {})
            found = wanted and wanted.items() <= status.items()
            return status if found or status.get("phase") in ("Succeeded", "Failed") else None

        status = eventually(reached)
        assert wanted.items() <= status.items()
        return status

    def run(self, **spec):
        self.client.apply(manifest(**spec))
        return self.status(spec.get("name", "job"))

    def start_held(self):
        """Start a job with a worker on each node, whose ranks then wait for data that never comes."""
        os.mkfifo(self.datasets / "held")
        workers = [pool("a", "node1"), pool("b", "node2")]
        self.client.apply(manifest(data={"train": "pvc://datasets/held"}, workers=workers))
        self.status(phase="Running")
        eventually((self.models / "out").is_dir)  # rank 0 makes it once MPI has started

    def logs(self):
        """The log of rank 0, which holds every rank's output, in a job of one pool."""
        return self.client.kubectl(
            "logs", "--selector=batch.kubernetes.io/job-completion-index=0", "--tail=-1"
        )

    def wait_until_no_pod_is_live(self):
        live = "--field-selector=status.phase!=Succeeded,status.phase!=Failed"
        eventually(lambda: not self.client.get("pods", live))
