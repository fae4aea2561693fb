"""Jobs that succeed."""

import json
import lzma
import sys
from pathlib import Path

import pytest

from tests.cluster.client import eventually
from tests.cluster.images import REPOSITORY
from tests.cluster.sandbox import run
from tests.cluster.tenant import manifest, pool

KUBESVM = Path(sys.executable).with_name("kubesvm")
ADULT = REPOSITORY / "examples" / "adult.yaml"


def test_the_adult_example_trains_on_the_cluster_and_off_it(tenant, shared, tmp_path):
    for name in ("a9a", "a9a.t"):
        packed = shared / "data" / "sets" / f"{name}.xz"
        (tenant.datasets / name).write_bytes(lzma.decompress(packed.read_bytes()))

    tenant.client.apply(ADULT.read_text())
    status = tenant.status("adult", phase="Succeeded")

    for condition in ("Succeeded", "Converged"):
        tenant.client.kubectl("wait", f"--for=condition={condition}", "svmjob/adult")
    row = tenant.client.kubectl("get", "svmjob", "adult", "--no-headers").split()
    assert row[:6] == [
        "adult",
        "Succeeded",
        "Trained",
        "2",
        str(status["result"]["supportVectors"]),
        "84.97%",
    ]
    report = json.loads((tenant.models / "adult" / "report.json").read_text())
    assert [rank["threads"] for rank in report.pop("ranks")] == [1, 1]
    assert status["result"] == report
    model = tenant.models / "adult" / "model.npz"
    assert "Accuracy = 84.97" in run(
        KUBESVM, "predict", tenant.datasets / "a9a.t", model, tmp_path / "labels"
    )
    assert "compil" not in tenant.logs().lower()

    run(KUBESVM, "run", ADULT, f"--volume=datasets={tenant.datasets}", f"--volume=models={tmp_path}")
    local = json.loads((tmp_path / "adult" / "report.json").read_text())
    assert len(local["ranks"]) == 2
    assert local["objective"] == pytest.approx(report["objective"], rel=1e-6)


def test_one_worker_needs_no_service_and_compiles_nothing(tenant):
    status = tenant.run()

    assert (status["phase"], status["workers"]) == ("Succeeded", 1)
    assert status["result"]["test"]["accuracy"] > 0.8
    assert not tenant.client.get("services")
    assert "compil" not in tenant.logs().lower()


def test_pools_on_two_nodes_form_one_world_with_their_own_resources(tenant):
    big = pool("big", "node1") | {"resources": {"requests": {"cpu": 0.1}, "limits": {"cpu": 2}}}
    status = tenant.run(workers=[big, pool("small", "node2", replicas=2)])

    assert status["phase"] == "Succeeded"
    assert sorted(pod["spec"]["nodeName"] for pod in tenant.client.get("pods")) == ["node1", "node2", "node2"]
    report = json.loads((tenant.models / "out" / "report.json").read_text())
    assert [rank["threads"] for rank in report["ranks"]] == [2, 1, 1]
    eventually(lambda: all(pod["status"]["phase"] == "Succeeded" for pod in tenant.client.get("pods")))


def test_a_model_that_has_not_converged_is_a_success_that_says_so(tenant):
    status = tenant.run(solver={"maxRounds": 1, "workingSet": 2})

    assert status["phase"] == "Succeeded"
    tenant.client.kubectl("wait", "--for=condition=Converged=False", "svmjob/job")


@pytest.mark.parametrize("name", ["n" * 63, "2024.v1-" + "long." * 38 + "xy"], ids=["63", "200, odd"])
def test_a_job_with_an_awkward_name_runs(tenant, name):
    assert tenant.run(name=name, workers=[pool("9" * 63, replicas=2)])["phase"] == "Succeeded"


def test_a_path_reaches_the_trainer_as_it_was_written(tenant):
    folder = "$(HOSTNAME); `id` 'é' #1"

    assert tenant.run(output=f"pvc://models/{folder}", solver={"tolerance": 1e-05})["phase"] == "Succeeded"
    assert (tenant.models / folder / "model.npz").is_file()


def test_a_deleted_job_can_be_created_again_at_once(tenant):
    tenant.client.apply(manifest(workers=[pool("a", "nowhere")]))
    tenant.status(reason="Unschedulable")
    tenant.client.kubectl("delete", "svmjob/job")

    assert tenant.run(workers=[pool("a")])["phase"] == "Succeeded"
