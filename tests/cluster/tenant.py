"""A user of the cluster, who has a namespace and two claims."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
from sklearn.datasets import dump_svmlight_file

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


SLOW = {
    "data": {"train": "pvc://datasets/rings"},
    "model": {"c": 10},
    "solver": {"workingSet": 4, "shares": "equal"},
}
"""Takes thousands of rounds, which are slow for as long as a test likes: see `Tenant.slow_down`."""


def slow_pool(name, node=None, **fields):
    return pool(name, node, env=[{"name": "PYTHONPATH", "value": "/volumes/datasets/faults"}], **fields)


def pool(name, node=None, **fields):
    """A pool that asks for little, so that the two cores of a test machine can hold several."""
    place = {"nodeSelector": {"kubernetes.io/hostname": node}} if node else {}
    return {"name": name, "resources": {"requests": {"cpu": "100m"}}, **place, **fields}


class Tenant:
    def __init__(self, client):
        self.client = client
        self.datasets, self.models = self.claim("datasets"), self.claim("models")
        self.client.eventually("wait", "--for=jsonpath={.status.phase}=Bound", "pvc", "--all")

    def claim(self, name, mode="ReadWriteMany"):
        """The nodes share the machine's disk, so one folder serves as a volume for both."""
        volume = f"{self.client.namespace}-{name}"
        folder = make_folder(self.client.machine.folder / volume)
        folder.chmod(0o777)  # Kubernetes does not apply fsGroup to a host path
        common = {"accessModes": [mode], "storageClassName": ""}
        size = {"storage": "1Gi"}
        source = common | {"capacity": size, "hostPath": {"path": str(folder)}}
        claim = common | {"volumeName": volume, "resources": {"requests": size}}
        parts = ("PersistentVolume", volume, source), ("PersistentVolumeClaim", name, claim)
        self.client.apply_all(
            {"apiVersion": "v1", "kind": kind, "metadata": {"name": title}, "spec": spec}
            for kind, title, spec in parts
        )
        return folder

    def status(self, name="job", **wanted):
        """Wait until the job has ended, or until its status has the `wanted` values, and return that."""

        def reached():
            status = self.client.get("svmjob", name).get("status", {})
            found = wanted and wanted.items() <= status.items()
            return status if found or status.get("phase") in ("Succeeded", "Failed") else None

        status = eventually(reached)
        assert wanted.items() <= status.items(), status
        return status

    def run(self, **spec):
        self.client.apply(manifest(**spec))
        return self.status(spec.get("name", "job"))

    def start_held(self, **spec):
        """Start a job with a worker on each node, whose ranks then wait for data that never comes."""
        os.mkfifo(self.datasets / "held")
        workers = [pool("a", "node1"), pool("b", "node2")]
        self.client.apply(manifest(data={"train": "pvc://datasets/held"}, workers=workers, **spec))
        self.status(phase="Running")
        eventually((self.models / "out").is_dir)  # rank 0 makes it once MPI has started

    def slow_down(self):
        """Prepare for a job of `SLOW` and `slow_pool`."""
        random = np.random.default_rng(0)
        points = random.normal(size=(2000, 2))
        outer = np.hypot(*points.T) + random.normal(0, 0.3, len(points)) > 1.2
        dump_svmlight_file(points, np.where(outer, 1, -1), str(self.datasets / "rings"), zero_based=False)
        shutil.copytree(Path(__file__).with_name("faults"), self.datasets / "faults")
        (self.datasets / "slow").touch()

    def speed_up(self):
        (self.datasets / "slow").unlink()

    def rounds_after(self, rounds, attempt, name="job"):
        """Wait until an attempt is seen to train beyond `rounds`, and return how far."""

        def passed():
            reached = self.status(name, phase="Running", attempt=attempt).get("progress", {}).get("rounds", 0)
            return reached > rounds and reached

        return eventually(passed)

    def report(self, folder="out"):
        return json.loads((self.models / folder / "report.json").read_text())

    def events(self, name="job"):
        """The reasons of a job's events, in no order."""
        return [
            each["reason"]
            for each in self.client.get("events", f"--field-selector=involvedObject.name={name}")
        ]

    def logs(self, attempt=1):
        """The log of each pool's first pod. Rank 0's holds every rank's output."""
        selector = f"batch.kubernetes.io/job-completion-index=0,kubesvm.io/attempt={attempt}"
        return self.client.kubectl("logs", f"--selector={selector}", "--tail=-1")

    def wait_until_no_pod_is_live(self):
        live = "--field-selector=status.phase!=Succeeded,status.phase!=Failed"
        eventually(lambda: not self.client.get("pods", live))
