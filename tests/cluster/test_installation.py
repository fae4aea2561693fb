"""The operator's own installation."""

import json
import re
from contextlib import contextmanager

import pytest

from tests.cluster.client import PATIENCE, eventually, install_chart
from tests.cluster.images import IMAGE
from tests.cluster.sandbox import CommandError
from tests.cluster.tenant import Tenant, manifest, pool

CHILDREN = "jobs,pods,services,networkpolicies"
CRD = "crd/svmtrainingjobs.kubesvm.io"


def test_jobs_outlive_the_operator_and_can_be_deleted_without_it(tenant, operator, chart):
    doomed = Tenant(operator.new_namespace("doomed"))
    doomed.start_held()
    kinds = sorted(child["kind"] for child in doomed.client.get(CHILDREN))
    assert kinds == ["Job", "Job", "NetworkPolicy", "Pod", "Pod", "Service"]

    operator.helm("uninstall", "kubesvm", "--wait")
    try:
        eventually(lambda: not operator.get("pods"))
        assert doomed.status(phase="Running")
        doomed.client.kubectl("delete", "svmjob/job")
        eventually(lambda: not doomed.client.get(CHILDREN))
        doomed.client.apply(manifest())
        operator.kubectl("delete", "namespace/doomed", f"--timeout={PATIENCE}s")
        tenant.client.apply(manifest("unseen"))
    finally:
        install_chart(operator, chart)

    assert tenant.status("unseen")["phase"] == "Succeeded"


def test_an_operator_for_one_namespace(tenant, operator, chart):
    """One installation serves all of these checks, since each takes a while."""
    tenant.client.apply(manifest("earlier", runPolicy={"suspend": True}))
    tenant.status("earlier", reason="Suspended")
    values = f"namespaces={{{tenant.client.namespace}}},startTimeoutSeconds=3,watchSeconds=2,cuda.tag=absent"
    install_chart(operator, chart, f"--set={values}")
    try:
        assert not operator.get("clusterrolebindings", "--selector=app.kubernetes.io/name=kubesvm")
        with silenced_connections(operator):
            tenant.client.apply(manifest(workers=[pool("a"), pool("b", "nowhere")]))
            late = tenant.status()
        tenant.client.patch("svmjob/earlier", {"spec": {"runPolicy": {"suspend": False}}})
        earlier = tenant.status("earlier")
        tenant.wait_until_no_pod_is_live()
        log = operator.kubectl("logs", "deployment/kubesvm-operator")
    finally:
        install_chart(operator, chart)

    assert (late["phase"], late["reason"], late["retries"]) == ("Failed", "StartTimedOut", 0)
    assert "rank 1 did not start within 3 s" in late["message"]
    assert "didn't match Pod's node affinity/selector" in late["message"]
    assert earlier["phase"] == "Succeeded"
    assert (earlier["images"]["cuda"], late["images"]["cuda"]) == (IMAGE, IMAGE.replace(":test", ":absent"))
    assert "forbidden" not in log.lower()


@contextmanager
def silenced_connections(operator):
    """Keep the operator's present connections to the API server open, but let nothing reach it by them."""
    control, [pod] = operator.machine, operator.get("pods")
    address = pod["status"]["podIP"]

    def ports():
        found = control.run("ss", "--no-header", "--tcp", "--numeric", "state", "established", "dst", address)
        return re.findall(rf"{re.escape(address)}:(\d+)", found)

    eventually(lambda: len(ports()) >= 4)  # it has four watches
    rule = f"ip daddr {address} tcp dport {{ {','.join(ports())} }} drop"
    control.run("nft", f"table ip hush {{ chain out {{ type filter hook output priority 0; {rule}; }}; }}")
    try:
        yield
    finally:
        control.run("nft", "delete table ip hush")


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
        *("events", "jobs.batch", "mpijobs.kubeflow.org", "networkpolicies.networking.k8s.io", "services"),
        *("persistentvolumeclaims", "pods", "pods/log", "runtimeclasses.node.k8s.io"),
        *("svmtrainingjobs.kubesvm.io", "svmtrainingjobs.kubesvm.io/status"),
    }


@pytest.mark.parametrize(("role", "verbs"), [("view", "[get list watch]"), ("edit", "create")])
def test_the_built_in_roles_cover_jobs_but_not_their_status(operator, role, verbs):
    operator.kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user={role}")

    def rights():
        lines = operator.kubectl("auth", "can-i", "--list", f"--as={role}").splitlines()
        return [line for line in lines if line.startswith("svmtrainingjobs")]

    [line] = eventually(rights)
    assert verbs in line
