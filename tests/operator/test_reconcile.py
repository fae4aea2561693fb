"""The pass over a job, against an imitation of the API that can fail at any call."""

import asyncio
import itertools

import pytest

from kubesvm_operator.cluster import ApiError
from kubesvm_operator.reconcile import Reconciler
from tests.operator.objects import RUNNING, SETTINGS, SPEC, built, exited, pod, training_job


class FakeCluster:
    def __init__(self, fail_at=None):
        self.body = {"metadata": {"namespace": "team", "name": "job", "uid": "uid-1"}, "spec": SPEC}
        self.objects, self.announced = [], []
        self._writes, self._fail_at = itertools.count(), fail_at

    def _write(self):
        if next(self._writes) == self._fail_at:
            raise ApiError(503, "unavailable")

    async def job(self, namespace, name):
        return self.body

    async def children(self, job):
        return list(self.objects)

    async def create(self, child):
        self._write()
        self.objects.append(child)

    async def write_status(self, body, status):
        self._write()
        self.body = body | {"status": status.stored()}

    async def stop(self, job):
        self._write()
        job["spec"]["activeDeadlineSeconds"] = 1
        self.objects = [each for each in self.objects if each["kind"] != "Pod"]

    def reconcile(self):
        """Run a pass, and another if it is cut off."""
        reconciler = Reconciler(self, SETTINGS, lambda _, status: self.announced.append(status.phase))
        try:
            return asyncio.run(reconciler("team", "job"))
        except ApiError:
            return asyncio.run(reconciler("team", "job"))


@pytest.mark.parametrize("fail_at", range(9))
def test_a_pass_cut_off_at_any_write_loses_nothing_and_repeats_nothing(fail_at):
    cluster = FakeCluster(fail_at)
    assert cluster.reconcile()
    assert cluster.objects == built(training_job())

    cluster.objects += [pod(rank, RUNNING) for rank in range(3)]
    assert cluster.reconcile()
    cluster.objects[-1] = pod(2, exited(137, reason="OOMKilled"))
    assert not cluster.reconcile()

    assert cluster.body["status"]["reason"] == "OutOfMemory"
    assert cluster.announced == ["Pending", "Running", "Failed"]
    assert [each["spec"].get("activeDeadlineSeconds") for each in cluster.objects] == [None, None, 1, 1]


def test_a_job_that_is_being_deleted_gets_no_children():
    cluster = FakeCluster()
    cluster.body["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"

    assert not cluster.reconcile()
    assert not cluster.objects
