"""Deletion, and the operator's own installation."""

import json

import pytest

from tests.cluster.client import eventually, install_chart
from tests.cluster.sandbox import CommandError
from tests.cluster.tenant import manifest, pool

CHILDREN = "jobs,pods,services,networkpolicies"
CRD = "crd/svmtrainingjobs.kubesvm.io"


def test_jobs_outlive_the_operator_and_can_be_deleted_without_it(tenant, operator, chart):
    tenant.start_held()
    kinds = sorted(child["kind"] for child in tenant.client.get(CHILDREN))
    assert kinds == ["Job", "Job", "NetworkPolicy", "Pod", "Pod", "Service"]

    operator.helm("uninstall", "kubesvm", "--wait")
    try:
        eventually(lambda: not operator.get("pods"))
        assert tenant.status(phase="Running")
        tenant.client.kubectl("delete", "svmjob/job")
        eventually(lambda: not tenant.client.get(CHILDREN))
        tenant.client.apply(manifest("unseen"))
    finally:
        install_chart(operator, chart)

    assert tenant.status("unseen")["phase"] == "Succeeded"


def test_a_start_that_times_out_frees_every_pod(tenant, operator, chart):
    install_chart(operator, chart, "--set=startTimeoutSeconds=3")
    try:
        status = tenant.run(workers=[pool("a"), pool("b", "nowhere")])
        tenant.wait_until_no_pod_is_live()
    finally:
        install_chart(operator, chart)

    assert (status["phase"], status["reason"]) == ("Failed", "StartTimedOut")
    assert "rank 1 did not start within 3 s" in status["message"]
    assert "didn't match Pod's node affinity/selector" in status["message"]


def test_an_upgrade_brings_the_crd_up_to_date(operator, chart):
    field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/model/properties/c"
    patch = json.dumps([{"op": "remove", "path": field}])
    operator.kubectl("patch", CRD, "--type=json", f"--patch={patch}", "--field-manager=helm")

    install_chart(operator, chart, "--force-conflicts")

    schema = operator.get(CRD)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    assert "c" in schema["properties"]["spec"]["properties"]["model"]["properties"]


def test_the_chart_refuses_an_unknown_value(operator, chart):
    with pytest.raises(CommandError, match="'tags' not allowed"):
        operator.helm("template", chart, "--set=image.tags=1")


def test_the_operator_can_neither_read_secrets_nor_enter_pods(operator):
    account = f"--as=system:serviceaccount:{operator.namespace}:kubesvm-operator"
    rights = operator.kubectl("auth", "can-i", "--list", account, "--no-headers")

    granted = {
        line.split()[0] for line in rights.splitlines() if line[0] != " " and "selfsubject" not in line
    }
    assert granted == {
        *("events", "jobs.batch", "networkpolicies.networking.k8s.io", "pods", "services"),
        *("svmtrainingjobs.kubesvm.io", "svmtrainingjobs.kubesvm.io/status"),
    }
