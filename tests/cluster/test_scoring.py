"""The example that predicts in a plain Job."""

import csv

import yaml

from tests.cluster.client import eventually
from tests.cluster.images import IMAGE, REPOSITORY


def test_the_predict_example_scores_with_a_job_s_model(tenant):
    (tenant.datasets / "a9a.t").write_text("+1 1:1\n-1 2:1\n" * 20)
    tenant.run(data={"train": "pvc://datasets/a9a.t"}, output="pvc://models/adult")
    job = yaml.safe_load((REPOSITORY / "examples/predict.yaml").read_text())
    job["spec"]["template"]["spec"]["containers"][0]["image"] = IMAGE

    tenant.client.apply(job)
    conditions = eventually(lambda: tenant.client.get("job", "adult-predict")["status"].get("conditions"))
    log = tenant.client.kubectl("logs", "job/adult-predict")
    assert conditions[0]["type"] in ("SuccessCriteriaMet", "Complete"), log
    assert "Accuracy = 100% (40/40)" in log
    assert "compil" not in log.lower()
    with (tenant.models / "scores/adult.csv").open() as file:
        rows = [(row["prediction"], float(row["decision_1_vs_-1"]) > 0) for row in csv.DictReader(file)]
    assert rows == [("1", True), ("-1", False)] * 20
