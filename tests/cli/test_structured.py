import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from kubesvm import StructuredSVM
from kubesvm.errors import InputError
from kubesvm.job import resumable
from kubesvm.job.failure import Failure
from kubesvm.job.scoring import Scoring, score
from kubesvm.model.files import load_model
from kubesvm.solver.ledger import Keeping
from kubesvm.telemetry.display import Display
from tests.learners.test_structured import sequences

TAG = "train", "-s", "structured", "--structure", "sequence"
JOB = """
apiVersion: kubesvm.io/v1alpha1
kind: SVMTrainingJob
metadata: {name: tags}
spec:
  data: {train: tags, test: tags}
  model: {type: structured, structure: sequence}
"""


@pytest.fixture
def tags():
    X, y, qid = sequences(3, 60)
    dump_svmlight_file(X, y, "tags", zero_based=False, query_id=qid)
    dump_svmlight_file(X, y, "bare", zero_based=False)
    dump_svmlight_file(X, y, "apart", zero_based=False, query_id=np.append(qid[:-1], qid[0]))
    return X, y, qid


def predicted(data, model):
    lines = score(Scoring(data, model, Path("said")), Display())
    return np.loadtxt("said"), lines[0]


def test_three_ranks_train_and_score_as_the_estimator_does(kubesvm, tags):
    (X, y, qid), _ = tags, Path("job.yaml").write_text(JOB)
    kubesvm("run", "job.yaml", "--ranks", 3)
    report = json.loads(Path("out/tags/report.json").read_text())
    peer = StructuredSVM("sequence").fit(X, y, qid=qid)
    assert report["lowerBound"] <= report["objective"] == pytest.approx(peer.objective_, rel=1e-3)
    assert (report["kernel"]["type"], report["examples"], report["converged"]) == ("linear", 60, True)
    assert all(rank["rows"] and rank["seconds"]["select"] for rank in report["ranks"])
    said, _ = predicted("tags", "out/tags")
    assert report["test"]["correct"] == np.count_nonzero(said == y)
    assert np.mean(said == peer.predict(X, qid)) > 0.9  # the optimum has ties on the training data


def test_example7_is_tagged_in_whole_sequences_however_it_is_cut(here, shared):
    train, test = map(str, sorted((shared / "data/sets/svmlight/example7").glob("*.dat")))
    printed = here(*TAG, "-e", 0.3, "--test", test, train, "tagger.npz").out
    whole, line = predicted(test, "tagger.npz")
    assert line in printed
    assert "of 36 sequences" in printed
    assert np.mean(whole == [float(x.split()[0]) for x in Path(test).read_text().splitlines()]) > 0.6
    lines = Path(test).read_text().splitlines(keepends=True)
    for part in range(0, len(lines), 7):
        Path(f"part{part:03}").write_text("".join(lines[part : part + 7]))
    assert (predicted("part*", "tagger.npz")[0] == whole).all()


def test_multiclass_is_the_default_and_an_ordinary_model(here, tags):
    assert "cutting planes" in here("train", "-s", "structured", "bare").out
    assert json.loads(str(np.load("bare.npz")["header"]))["version"] == 2
    assert (predicted("bare", "bare.npz")[0] == StructuredSVM().fit(*tags[:2]).predict(tags[0])).all()


def test_a_stopped_run_resumes_from_its_planes(here, tags, monkeypatch):
    asked = itertools.count()
    with monkeypatch.context() as patch:
        patch.setattr(
            resumable, "Keeping", lambda **x: Keeping(**x | {"stop_wanted": lambda: next(asked) > 2})
        )
        with pytest.raises(Failure, match="checkpoint of round 4"):
            here(*TAG, "-e", 1e-9, "tags", "resumed.npz")
    assert "Resuming at round 4" in here(*TAG, "-e", 1e-9, "tags", "resumed.npz").err
    here(*TAG, "-e", 1e-9, "tags")
    resumed, whole = (load_model(name).transitions.scores for name in ("resumed.npz", "tags.npz"))
    np.testing.assert_allclose(resumed, whole, atol=1e-3)


REFUSED = {
    "training data has no qid": ["bare"],
    "training data, the rows of a qid are not adjacent": ["apart"],
    "test data has no qid": ["tags", "--test", "bare"],
    "test data, the rows of a qid are not adjacent": ["tags", "--test", "apart"],
    "structured is linear": ["tags", "-t", "rbf"],
    "trains by cutting planes": ["tags", "-b", 1],
    "needs the type structured": ["tags", "-s", "c-svc"],
    "ending in .npz": ["tags", "tags.model"],
}


@pytest.mark.parametrize(("message", "words"), REFUSED.items())
def test_what_cannot_be_honoured_is_refused(here, tags, message, words):
    with pytest.raises((InputError, Failure), match=message):
        here(*TAG, *words)


def test_a_tagger_refuses_data_and_transitions_that_do_not_fit(here, tags):
    here(*TAG, "tags")
    for name, message in ("bare", "bare has no qid"), ("apart", "not adjacent"):
        with pytest.raises(InputError, match=message):
            predicted(name, "tags.npz")
    np.savez("bad.npz", **dict(np.load("tags.npz")) | {"transitions_scores": np.zeros((2, 2))})
    with pytest.raises(InputError, match="transitions_scores has the wrong shape"):
        load_model("bad.npz")
