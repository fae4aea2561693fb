"""Whatever interrupts a job, it goes on from a checkpoint, uses no retry, and ends in the same optimum."""

import json
import re

from tests.cluster.client import eventually
from tests.cluster.tenant import SLOW, manifest, slow_pool

QUEUE = "kueue.x-k8s.io/queue-name"


def test_a_job_on_two_nodes_survives_one_interruption_after_another(tenant, operator, optimum):
    client, workers = tenant.client, [slow_pool("a", "node1"), slow_pool("b", "node2")]
    client.kubectl("create", "quota", "full", "--hard=services=1")  # its own Service must not block a restart
    client.apply(manifest(**SLOW, workers=workers, runPolicy={"backoffLimit": 0}))

    def delete_a_worker():
        client.kubectl("delete", "pod", "--selector=kubesvm.io/pool=b", "--wait=false")

    def evict_the_leader():
        [name] = (pod["metadata"]["name"] for pod in client.get("pods", "--selector=kubesvm.io/pool=a"))
        eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}})
        place = f"/api/v1/namespaces/{client.namespace}/pods/{name}/eviction"
        client.kubectl("create", f"--raw={place}", "--filename=-", stdin=eviction)

    def suspend_and_resume():
        client.patch("svmjob/job", {"spec": {"runPolicy": {"suspend": True}}})
        client.kubectl("wait", "--for=condition=Suspended", "--timeout=180s", "svmjob/job")
        tenant.wait_until_no_pod_is_live()
        client.patch("svmjob/job", {"spec": {"runPolicy": {"suspend": False}}})

    def resize_as_the_operator_dies():
        client.patch("svmjob/job", {"spec": {"workers": [workers[0], workers[1] | {"replicas": 2}]}})
        operator.kubectl("delete", "pods", "--all", "--force", "--grace-period=0")

    rounds = tenant.rounds_after(0, attempt=1)
    steps = [delete_a_worker, evict_the_leader, suspend_and_resume, resize_as_the_operator_dies]
    for attempt, interrupt in enumerate(steps, 2):
        interrupt()
        tenant.status(phase="Running", attempt=attempt)
        resumed = eventually(lambda at=attempt: re.search(r"Resuming at round (\d+)", tenant.logs(at)))
        assert int(resumed[1]) >= rounds, interrupt.__name__
        rounds = tenant.rounds_after(int(resumed[1]), attempt)
    tenant.speed_up()

    status = tenant.status(phase="Succeeded", attempt=5, retries=0, workers=3)
    assert status["result"]["objective"] == optimum
    assert "Eviction API" in status["lastFailure"]["message"]
    tenant.wait_until_no_pod_is_live()
    assert [pod["metadata"]["labels"]["kubesvm.io/attempt"] for pod in client.get("pods")] == ["5"] * 3
    assert sorted(path.name for path in (tenant.models / "out").iterdir()) == ["model.npz", "report.json"]


def test_a_queue_may_take_a_job_back_and_admit_it_again(tenant, optimum):
    """The test plays Kueue's part, which is to set `suspend` on the Job that has its label."""
    job = manifest(**SLOW, workers=[slow_pool("a", replicas=2)], runPolicy={"backoffLimit": 0})
    job["metadata"]["labels"] = {QUEUE: "research"}
    tenant.client.apply(job)
    rounds = tenant.rounds_after(0, attempt=1)
    [name] = tenant.client.kubectl("get", "jobs", f"--selector={QUEUE}=research", "--output=name").split()

    tenant.client.patch(name, {"spec": {"suspend": True}})
    tenant.status(phase="Pending", reason="Queued")
    eventually(lambda: not tenant.client.get("pods"))
    assert tenant.client.get(name)["spec"]["suspend"]
    tenant.speed_up()
    tenant.client.patch(name, {"spec": {"suspend": False}})

    result = tenant.status(phase="Succeeded", attempt=1)["result"]
    assert result["resumedAtRound"] >= rounds
    assert result["objective"] == optimum
