"""Whole passes, against an imitation of the API on which operators race and are killed between calls."""

import asyncio
import copy
import random
import re
from contextlib import suppress
from datetime import timedelta

import pytest

from kubesvm.pod.contract import Exit
from kubesvm_operator.cluster import ApiError
from kubesvm_operator.complaints import Complaints
from kubesvm_operator.metrics import Ledger
from kubesvm_operator.reconcile import Reconciler
from tests.operator.objects import NOW, RUNNING, SETTINGS, SPEC, exited, pods_of, with_status


class FakeCluster:
    """Each pod of attempt 1 crashes and each of a later one succeeds, once a status has said Running."""

    def __init__(self, seed=0, mortality=0.0):
        metadata = {"namespace": "team", "name": "job", "uid": "uid-1", "resourceVersion": 0}
        self.body, self._views = {"metadata": metadata, "spec": SPEC}, []
        self.jobs, self.pods, self.announced, self.now = {}, [], [], NOW
        self.ledger, self._chance, self._mortality = Ledger(), random.Random(seed), mortality

    async def _call(self):
        for _ in range(self._chance.randrange(4)):
            await asyncio.sleep(0)
        if self._chance.random() < self._mortality:
            raise ApiError(503, "the operator was killed")

    async def job(self, namespace, name):
        await self._call()
        return copy.deepcopy(self.body)

    async def children(self, job, cached):
        """The cache gives any view that was ever true."""
        await self._call()
        self._views.append(copy.deepcopy([*self.jobs.values(), *self.pods]))
        return self._chance.choice(self._views) if cached and self._chance.random() < 0.3 else self._views[-1]

    async def has_kubeflow(self):
        return False

    async def access_modes(self, namespace, claim):
        await self._call()
        return ["ReadWriteMany"]

    async def log(self, namespace, pod):
        await self._call()
        return f"the log of {pod}"

    async def create(self, child):
        await self._call()
        name = child["metadata"]["name"]
        if child["kind"] == "Job" and name not in self.jobs:
            self.jobs[name] = child
            self.pods += [with_status(pod, RUNNING) for pod in pods_of(child)]
            live = [pod for pod in self.pods if pod["status"]["phase"] == "Running"]
            assert len(live) <= 3

    async def write_status(self, body, status):
        await self._call()
        if body["metadata"]["resourceVersion"] != self.body["metadata"]["resourceVersion"]:
            raise ApiError(409, "the job has changed")
        self.body["metadata"]["resourceVersion"] += 1
        self.body["status"] = status.stored()

    async def remove(self, job):
        await self._call()
        self.jobs.pop(job["metadata"]["name"], None)
        self.pods = [
            pod for pod in self.pods if not pod["metadata"]["name"].startswith(job["metadata"]["name"])
        ]

    def _let_time_pass(self):
        self.now += timedelta(seconds=1)
        status = self.body.get("status", {})
        if status.get("phase") == "Running":
            end = (
                exited(Exit.FAILED, {"error": "crash"})
                if status["attempt"] == 1
                else exited(Exit.OK, {"rounds": 3})
            )
            self.pods = [with_status(pod, end) for pod in self.pods]

    async def reconcile(self):
        def announce(_, status):
            self.announced.append(status.reason)

        reconciler = Reconciler(self, SETTINGS, Complaints(), self.ledger, None, announce, lambda: self.now)
        return await reconciler("team", "job")

    async def operate(self, passes):
        for _ in range(passes):
            with suppress(ApiError):
                await self.reconcile()
            self._let_time_pass()


@pytest.mark.parametrize("seed", range(25))
def test_two_mortal_operators_lose_nothing_and_repeat_nothing(seed):
    cluster = FakeCluster(seed, mortality=0.15)

    async def both():
        await asyncio.gather(cluster.operate(40), cluster.operate(40))

    asyncio.run(both())

    status = cluster.body["status"]
    assert re.fullmatch(
        "Starting Training Restarting (Starting )?Training Trained", " ".join(cluster.announced)
    )
    assert (status["attempt"], status["retries"], status["result"]) == (2, 1, {"rounds": 3})
    assert status["lastFailure"]["log"].endswith("-0")
    assert [pod["metadata"]["labels"]["kubesvm.io/attempt"] for pod in cluster.pods] == ["2"] * 3


def test_a_job_that_is_being_deleted_gets_no_children_and_leaves_the_metrics():
    cluster, labels = FakeCluster(), {"job_namespace": "team", "svmjob": "job"}
    asyncio.run(cluster.reconcile())
    assert cluster.ledger.registry.get_sample_value("kubesvm_job_workers", labels) == 3
    cluster.body["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"

    assert asyncio.run(cluster.reconcile()) is None
    assert not cluster.jobs
    assert cluster.ledger.registry.get_sample_value("kubesvm_job_workers", labels) is None
