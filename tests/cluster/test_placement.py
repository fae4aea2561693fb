"""Where pods may run."""

import pytest

from tests.cluster.tenant import manifest, pool

GPU = "nvidia.com/gpu"


@pytest.fixture
def advertise_gpu(operator):
    def advertise(count):
        operator.patch("node/node2", {"status": {"capacity": {GPU: count}}}, "--subresource=status")

    yield advertise
    advertise("0")


def test_a_gpu_job_waits_with_the_reason_until_a_node_has_one(tenant, nvidia_runtime, advertise_gpu):
    tenant.client.apply(manifest(workers=[pool("gpu", device="cuda")]))
    assert f"Insufficient {GPU}" in tenant.status(phase="Pending", reason="Unschedulable")["message"]

    advertise_gpu("1")

    status = tenant.status(phase="Failed", reason="BadInput")  # the node only claims to have one
    assert "CuPy" in status["message"]
    [pod] = tenant.client.get("pods")
    assert (pod["spec"]["nodeName"], pod["spec"]["runtimeClassName"]) == ("node2", "nvidia")


def test_claims_that_nodes_cannot_share(tenant):
    (tenant.claim("once", "ReadWriteOnce") / "data").write_text("1 1:1\n-1 1:-1\n" * 20)
    tenant.claim("results", "ReadWriteOnce")
    data = {"train": "pvc://once/data"}
    tenant.client.apply_all(
        [
            manifest("together", data=data, workers=[pool("a"), pool("b")]),
            manifest("apart", data=data, workers=[pool("a", "node1"), pool("b", "node2")]),
            manifest("writer", output="pvc://results/out", workers=[pool("a", replicas=2)]),
        ]
    )

    def pods(name):
        assert tenant.status(name)["phase"] == "Succeeded"
        return [pod["spec"] for pod in tenant.client.get("pods", f"--selector=kubesvm.io/job={name}")]

    assert '"once"' in tenant.status("apart", phase="Failed", reason="ClaimNotShared")["message"]
    assert len({pod["nodeName"] for pod in pods("together")}) == 1
    mounting = [any("persistentVolumeClaim" in volume for volume in pod["volumes"]) for pod in pods("writer")]
    assert sorted(mounting) == [False, True]
