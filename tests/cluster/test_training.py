"""Jobs that succeed."""

import json
import lzma
import os
import sys
from pathlib import Path

import pytest
from sklearn.datasets import load_iris

from tests.cluster.client import eventually
from tests.cluster.images import REPOSITORY
from tests.cluster.sandbox import FIRST_ID, CommandError, run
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
    vectors = str(status["result"]["supportVectors"])
    assert row[:7] == ["adult", "Succeeded", "Trained", "2", "100%", vectors, "84.97%"]
    report = tenant.report("adult")
    del report["history"], report["functions"], report["test"]["labels"], report["test"]["confusion"]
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


def test_one_worker_runs_alone_as_any_user_and_its_model_can_be_fetched(tenant, kubesvm, tmp_path):
    folder = "$(HOSTNAME); `id` 'é' #1"
    os.chown(tenant.models, FIRST_ID, FIRST_ID + 4321)  # as the kubelet would for most kinds of volume
    tenant.models.chmod(0o2775)
    status = tenant.run(
        output=f"pvc://models/{folder}",
        solver={"maxRounds": 1, "workingSet": 2, "tolerance": 1e-05},
        securityContext={"runAsUser": 1234, "fsGroup": 4321},
    )

    assert (status["phase"], status["workers"], status["launcher"]) == ("Succeeded", 1, "pod")
    tenant.client.kubectl("wait", "--for=condition=Converged=False", "svmjob/job")
    assert not tenant.client.get("services")
    assert "compil" not in tenant.logs().lower()
    assert (tenant.models / folder / "model.npz").stat().st_uid == FIRST_ID + 1234

    kubesvm("fetch", "job", f"--namespace={tenant.client.namespace}", f"--output={tmp_path}")
    for name in ("model.npz", "report.json"):
        assert (tmp_path / name).read_bytes() == (tenant.models / folder / name).read_bytes()
    eventually(lambda: len(tenant.client.get("pods")) == 1)

    again = tenant.run(name="again", output=f"pvc://models/{folder}", securityContext={"fsGroup": 4321})
    assert again["result"]["converged"]
    with pytest.raises(CommandError, match="a later job has replaced"):
        kubesvm("fetch", "job", f"--namespace={tenant.client.namespace}", f"--output={tmp_path}")
    assert (tenant.models / folder / "previous" / "model.npz").read_bytes() == (
        tmp_path / "model.npz"
    ).read_bytes()


def test_two_workers_tune_a_model_of_many_classes_on_a_table_in_parts(tenant, kubesvm, tmp_path):
    iris = load_iris()
    lines = [
        ",".join([*map(str, x), iris.target_names[y]]) for x, y in zip(iris.data, iris.target, strict=True)
    ]
    for part in range(2):
        (tenant.datasets / f"iris-{part}.csv").write_text("\n".join(["a,b,c,d,kind", *lines[part::2], ""]))
    status = tenant.run(
        data={"train": "pvc://datasets/iris-*.csv", "label": "kind", "scale": "minmax"},
        tune={"folds": 3, "c": [0.01, 10], "gamma": [0.5, 2]},
        workers=[pool("a", replicas=2)],
    )

    assert status["phase"] == "Succeeded", status
    assert status["score"].startswith("CV accuracy 9")
    assert status["tuned"] == tenant.report()["tune"]["best"]["settings"]
    assert (status["tuned"]["c"], status["result"]["classes"]) == (10, 3)
    assert "compil" not in tenant.logs().lower()
    kubesvm("fetch", "job", f"--namespace={tenant.client.namespace}", f"--output={tmp_path}")
    for name in ("model.npz", "report.json", "tune.csv", "tune.png"):
        assert (tmp_path / name).read_bytes() == (tenant.models / "out" / name).read_bytes()


def test_pools_on_two_nodes_form_one_world_with_their_own_resources(tenant):
    big = pool("big", "node1") | {"resources": {"requests": {"cpu": 0.1}, "limits": {"cpu": 2}}}
    status = tenant.run(workers=[big, pool("small", "node2", replicas=2)])

    assert status["phase"] == "Succeeded"
    assert sorted(pod["spec"]["nodeName"] for pod in tenant.client.get("pods")) == ["node1", "node2", "node2"]
    report = tenant.report()
    assert [rank["threads"] for rank in report["ranks"]] == [2, 1, 1]
    eventually(lambda: all(pod["status"]["phase"] == "Succeeded" for pod in tenant.client.get("pods")))
    nodes = ("node1", "node2", "node2")
    figures = [rank | {"node": node} for rank, node in zip(report["ranks"], nodes, strict=True)]
    eventually(lambda: tenant.status().get("ranks") == figures)


def test_jobs_with_awkward_names_run(tenant):
    names = ["n" * 55, "n" * 63, "2024.v1-" + "long." * 38 + "xy"]
    tenant.client.apply_all(
        manifest(name, workers=[pool("9" * 63, replicas=2)], output=f"pvc://models/{name}") for name in names
    )

    assert [tenant.status(name)["phase"] for name in names] == ["Succeeded"] * 3


def test_a_deleted_job_can_be_created_again_at_once(tenant):
    tenant.client.apply(manifest(workers=[pool("a", "nowhere")]))
    tenant.status(reason="Unschedulable")
    tenant.client.kubectl("delete", "svmjob/job")

    assert tenant.run(workers=[pool("a")])["phase"] == "Succeeded"
