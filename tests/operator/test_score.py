import json
from pathlib import Path
from subprocess import check_output

import pytest

from kubesvm.telemetry.display import Display
from kubesvm_operator import fetch
from kubesvm_operator.score import score_of, tuned_settings
from tests.operator.objects import training_job

SEARCH = {"tune": {"metric": "f1", "best": {"score": 0.91234, "settings": {"c": 2.0, "degree": 3}}}}
SCORES = {
    "84.97%": {"type": "c-svc", "test": {"accuracy": 0.84971}} | SEARCH,
    "R² 0.84": {"type": "nu-svr", "test": {"mse": 3.0, "r2": 0.84}},
    "MSE 3": {"type": "nu-svr", "test": {"mse": 3.0}},
    "inliers 90.00%": {"type": "one-class", "test": {"accuracy": 0.9, "recall": 0.9}},
    "accuracy 90.00%": {"type": "one-class", "test": {"accuracy": 0.9, "recall": 0.9, "auc": 0.7}},
    "NDCG@10 0.7125": {"type": "ranking", "test": {"ndcg": 0.8, "ndcgAt": {"10": 0.7125}}},
    "CV F1 0.9123": SEARCH,
    None: {"test": {"accuracy": "odd"}},
}


@pytest.mark.parametrize(("score", "result"), SCORES.items(), ids=map(ascii, SCORES))
def test_the_score_says_what_it_is(score, result):
    assert score_of(result) == score
    assert tuned_settings(result) == ({"c": 2, "degree": 3} if "tune" in result else None)


def test_fetch_takes_what_a_search_left_on_a_claim(tmp_path, monkeypatch):
    """kubectl is stood in for, and its tar runs here."""
    job, held = training_job(tune={}, output="pvc://models/out"), tmp_path / "claim/out"
    status = {"phase": "Succeeded", "reason": "", "message": "", "conditions": [], "startTime": 0}
    status["images"] = {"cpu": "a", "cuda": "b", "pullPolicy": "Never"}
    body = job.manifest | {"spec": job.spec, "status": status}
    held.mkdir(parents=True)
    for name in "model.npz", "report.json", "tune.csv":
        (held / name).write_text(name)
    monkeypatch.setattr(fetch, "_FOLDER", str(held.parent))

    def kubectl(verb, *words, stdin=b""):
        return check_output(words[2:]) if verb == "exec" else json.dumps(body).encode()

    written = fetch.fetch("job", kubectl, str(tmp_path / "here"), Display())
    assert [Path(file).read_text() for file in written] == ["model.npz", "report.json", "tune.csv"]
