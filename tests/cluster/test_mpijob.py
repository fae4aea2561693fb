"""Kubeflow's real CRD, real pods and real ssh, under a stand-in for its controller."""

import re

from tests.cluster.client import eventually
from tests.cluster.kubeflow import controller
from tests.cluster.tenant import SLOW, manifest, slow_pool

WORKERS = "--selector=training.kubeflow.org/job-role=worker"


def test_an_mpijob_trains_over_ssh_as_any_user_and_survives_a_deleted_worker(tenant, kubeflow_crd, optimum):
    client, name = tenant.client, "7" + "n" * 62
    workers = [slow_pool("a", replicas=3, resources={"requests": {"cpu": "100m"}, "limits": {"cpu": 2}})]
    with controller(client):
        client.apply(manifest(name, **SLOW, workers=workers, securityContext={"runAsUser": 1234}))
        rounds = tenant.rounds_after(0, attempt=1, name=name)
        client.kubectl("delete", "pod", client.get("pods", WORKERS)[1]["metadata"]["name"], "--wait=false")
        tenant.status(name, phase="Running", attempt=2)
        tenant.speed_up()

        status = tenant.status(name, phase="Succeeded", launcher="mpijob", retries=0)
        tenant.wait_until_no_pod_is_live()

    assert status["lastFailure"]["message"] == "the pod of rank 2 was deleted"
    assert status["result"]["resumedAtRound"] >= rounds
    assert status["result"]["objective"] == optimum
    eventually(lambda: [rank["threads"] for rank in tenant.status(name)["ranks"]] == [2, 2, 2])
    assert len({rank["host"] for rank in tenant.report()["ranks"]}) == 3
    # The first attempt's pods go once the garbage collector has learnt of the new CRD, which takes it 30 s.
    eventually(lambda: (len(client.get("mpijobs")), len(client.get("pods"))) == (1, 3))
    assert len(re.findall("Accepted publickey", client.kubectl("logs", WORKERS, "--tail=-1"))) == 2
