"""Jobs that cannot succeed must say why, and leave nothing running."""

import pytest

from tests.cluster.client import eventually
from tests.cluster.tenant import manifest, pool


def test_a_malformed_line_is_named_in_the_status_and_an_event(tenant):
    lines = [f"{1 if row % 2 else -1} 1:{row} 2:1" for row in range(100)]
    lines[89] = "1 1:oops"  # in the part that rank 1 reads
    (tenant.datasets / "bad.txt").write_text("\n".join(lines))

    status = tenant.run(data={"train": "pvc://datasets/bad.txt"}, workers=[pool("a", replicas=2)])

    assert (status["phase"], status["reason"]) == ("Failed", "BadInput")
    assert "bad.txt:90" in status["message"]
    tenant.client.kubectl("wait", "--for=condition=Failed", "svmjob/job")
    (event,) = eventually(lambda: tenant.client.get("events", "--field-selector=reason=BadInput"))
    assert event["message"] == status["message"]
    tenant.wait_until_no_pod_is_live()
    assert "bad.txt:90" in tenant.logs()
    assert not list(tenant.models.rglob("model.npz"))


@pytest.mark.parametrize(("name", "rank"), [("a", 0), ("b", 1)])
def test_a_deleted_worker_fails_the_job(tenant, name, rank):
    tenant.start_held()
    tenant.client.kubectl("delete", "pod", f"--selector=kubesvm.io/pool={name}")

    status = tenant.status(phase="Failed", reason="WorkerLost")
    assert status["message"] == f"the pod of rank {rank} was deleted"
    tenant.wait_until_no_pod_is_live()


def test_a_missing_claim_is_named_while_the_job_waits(tenant):
    tenant.client.apply(manifest(output="pvc://absent/model"))

    assert '"absent" not found' in tenant.status(phase="Pending", reason="Unschedulable")["message"]


def test_a_quota_on_jobs_is_named_while_the_job_waits(tenant):
    tenant.client.kubectl("create", "quota", "thrift", "--hard=count/jobs.batch=0")
    tenant.client.eventually("get", "quota/thrift", "--output=jsonpath={.status.used}")
    tenant.client.apply(manifest())

    assert "thrift" in tenant.status(phase="Pending", reason="Forbidden")["message"]


def test_a_pool_that_kubernetes_refuses_fails_the_job_and_stops_the_others(tenant):
    impossible = pool("b") | {"resources": {"requests": {"cpu": 2}, "limits": {"cpu": 1}}}

    status = tenant.run(workers=[pool("a"), impossible])

    assert (status["phase"], status["reason"]) == ("Failed", "InvalidSpec")
    assert "less than or equal to cpu limit" in status["message"]
    tenant.client.kubectl("wait", "--for=condition=Failed", "--timeout=180s", "jobs", "--all")
    tenant.wait_until_no_pod_is_live()
