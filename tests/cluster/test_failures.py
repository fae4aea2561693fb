"""Jobs that cannot succeed must say why, and leave nothing running."""

from tests.cluster.client import eventually
from tests.cluster.tenant import SLOW, manifest, pool, slow_pool


def test_a_malformed_line_is_named_in_the_status_and_an_event(tenant):
    lines = [f"{1 if row % 2 else -1} 1:{row} 2:1" for row in range(100)]
    lines[89] = "1 1:oops"  # in the part that rank 1 reads
    (tenant.datasets / "bad.txt").write_text("\n".join(lines))

    status = tenant.run(data={"train": "pvc://datasets/bad.txt"}, workers=[pool("a", replicas=2)])

    assert (status["phase"], status["reason"]) == ("Failed", "BadInput")
    assert "bad.txt:90" in status["message"]
    assert (status["attempt"], status["retries"]) == (1, 0)
    tenant.client.kubectl("wait", "--for=condition=Failed", "svmjob/job")
    (event,) = eventually(lambda: tenant.client.get("events", "--field-selector=reason=BadInput"))
    assert event["message"] == status["message"]
    tenant.wait_until_no_pod_is_live()
    assert "bad.txt:90" in status["lastFailure"]["log"]
    assert not list(tenant.models.rglob("model.npz"))


def test_a_crash_is_retried_from_its_checkpoint_until_the_limit_and_its_log_is_kept(tenant):
    tenant.slow_down()
    (tenant.datasets / "crash").touch()
    solver = SLOW["solver"] | {"checkpointSeconds": 0.01}
    spec = SLOW | {"solver": solver, "workers": [slow_pool("a")], "runPolicy": {"backoffLimit": 1}}

    status = tenant.run(**spec)

    assert (status["phase"], status["reason"]) == ("Failed", "TrainerFailed")
    assert (status["retries"], status["attempt"]) == (1, 2)
    assert "killed by signal 9" in status["message"]
    assert "Resuming at round" in status["lastFailure"]["log"]
    assert "Resuming at round" in tenant.logs(attempt=2)
    eventually(lambda: len(tenant.client.get("pods")) == 1)
    eventually(lambda: "TrainerFailed" in tenant.events())
    assert tenant.events().count("Restarting") == 1


def test_the_deadline_ends_a_running_job_and_one_that_cannot_start_and_the_ttl_deletes_them(tenant):
    tenant.slow_down()
    tenant.client.apply(
        manifest("stuck", workers=[pool("a", "nowhere")], runPolicy={"activeDeadlineSeconds": 15})
    )
    tenant.client.apply(manifest(**SLOW, workers=[slow_pool("a")], runPolicy={"activeDeadlineSeconds": 15}))
    brief = {"activeDeadlineSeconds": 1, "ttlSecondsAfterFinished": 2}
    tenant.client.apply(manifest("brief", workers=[pool("a", "nowhere")], runPolicy=brief))

    assert "nodes are available" in tenant.status("stuck", reason="DeadlineExceeded")["message"]
    assert tenant.status(phase="Failed", reason="DeadlineExceeded", retries=0)
    tenant.wait_until_no_pod_is_live()
    eventually(lambda: [job["metadata"]["name"] for job in tenant.client.get("svmjob")] == ["job", "stuck"])
    eventually(lambda: len(tenant.client.get("jobs")) == 2)


WAITS = {
    "claim": ({"output": "pvc://absent/model"}, "ClaimNotFound", '"absent"'),
    "s3-secret": (
        {"storage": {"s3": {"secretName": "absent"}}},
        "CreateContainerConfigError",
        '"absent" not found',
    ),
    "gcs-secret": ({"storage": {"gcs": {"secretName": "absent"}}}, "FailedMount", '"absent" not found'),
    "account": ({"serviceAccountName": "absent"}, "FailedCreate", '"absent" not found'),
    "priority": ({"workers": [pool("a", priorityClassName="absent")]}, "FailedCreate", "PriorityClass"),
    "kubeflow": ({"launcher": "mpijob"}, "LauncherNotInstalled", "MPI Operator"),
    "quota": (
        {"workers": [pool("a", resources={"limits": {"cpu": 64}})]},
        "FailedCreate",
        "exceeded quota: thrift",
    ),
}


def test_what_a_job_waits_for_is_in_its_status_and_an_event(tenant):
    tenant.client.kubectl("create", "quota", "thrift", "--hard=requests.cpu=32")
    tenant.client.eventually("get", "quota/thrift", "--output=jsonpath={.status.used}")
    small = {"workers": [pool("a")]}
    tenant.client.apply_all(manifest(name, **small | spec) for name, (spec, *_) in WAITS.items())

    for name, (_, reason, words) in WAITS.items():
        assert words in tenant.status(name, phase="Pending", reason=reason)["message"]
        eventually(lambda name=name, reason=reason: reason in tenant.events(name))

    tenant.claim("absent")
    assert tenant.status("claim")["phase"] == "Succeeded"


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
