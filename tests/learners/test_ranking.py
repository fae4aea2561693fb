"""Ranking, against pairs that are written out."""

import copy
import pickle
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn import config_context
from sklearn.metrics import ndcg_score
from sklearn.pipeline import make_pipeline

from kubesvm import RankSVM
from kubesvm.backends.precomputed import Precomputed
from kubesvm.data.folder import LocalFolder
from kubesvm.errors import InputError
from kubesvm.job.checkpoints import Checkpoints
from kubesvm.learners.questions import Truth
from kubesvm.learners.ranking import curvature, fitting
from kubesvm.learners.ranking.measures import measures
from kubesvm.learners.ranking.queries import Queries
from kubesvm.learners.ranking.standing import Standing
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import Task
from kubesvm.solver.checkpointing import Paused
from kubesvm.solver.ledger import Keeping
from kubesvm.telemetry.display import Display
from tests.data.reading import dense
from tests.learners.training import RBF, values, workshop_of
from tests.solver.ranks import on_ranks
from tests.solver.reference import gram

LINEAR = Kernel("linear")
METHODS = {
    "hinge": ("newton", LINEAR, "hinge", 5),
    "squared": ("newton", LINEAR, "squared-hinge", 5),
    "wide hinge": ("coordinates", LINEAR, "hinge", 1200),
    "wide squared": ("newton", LINEAR, "squared-hinge", 3500),
    "rbf": ("decomposition", RBF, "hinge", 5),
}


def data(features, queries=4, rows=48):
    """Queries are interleaved, and rows have weights, some of them 0."""
    rng = np.random.default_rng(features)
    X = rng.normal(size=(rows, features)) * (rng.random((rows, features)) < 200 / features)
    X /= min(features, 200) ** 0.5
    y = np.round(X.sum(axis=1) + rng.normal(size=rows))
    truth = Truth(y, rng.choice([0, 0.3, 1, 1, 2], rows), groups=7 * rng.integers(queries, size=rows))
    return sparse.csr_array(X) if features > 200 else X, truth


def differences(y, groups, weights):
    """Return a matrix with a row for each pair, and the pairs' weights."""
    upper, lower = np.nonzero((y[:, None] > y) & (groups[:, None] == groups))
    return np.eye(len(y))[upper] - np.eye(len(y))[lower], weights[upper] * weights[lower]


def optimum(K, truth, loss, cost):
    """Return the scores and the dual objective that SciPy finds."""
    D, weights = differences(truth.targets, truth.groups, truth.weights)
    D, bounds = D[weights > 0], cost * weights[weights > 0]
    Q = D @ K @ D.T + np.diag((loss != "hinge") / (2 * bounds))
    found = optimize.minimize(
        lambda a: (a @ Q @ a / 2 - a.sum(), Q @ a - 1),
        0 * bounds,
        jac=True,
        bounds=[(0, bound if loss == "hinge" else None) for bound in bounds],
        options={"ftol": 1e-15, "gtol": 1e-9},
    )
    return K @ D.T @ found.x, found.fun


def train(name, comm=None, queries=4, **options):
    _, kernel, loss, features = METHODS[name]
    X, truth = data(features, queries)
    workshop = workshop_of(X, comm, **{"device": "cpu", "tolerance": 1e-5} | options)
    return fitting.fit(Task("ranking", c=2, loss=loss), kernel, truth, workshop)


def scores_of(name, comm=None, **options):
    return values(train(name, comm, **options).model, data(METHODS[name][3])[0])[:, 0]


def stopped(name, comm=None):
    """Return the ledger that is saved after a round."""
    saved = [None]
    keeping = Keeping(lambda ledger: saved.append(copy.deepcopy(ledger)), stop_wanted=lambda: True)
    with pytest.raises(Paused):
        train(name, comm, keeping=keeping)
    return saved[-1]


@pytest.mark.parametrize("queries", [1, 4])
@pytest.mark.parametrize("name", METHODS)
def test_each_method_reaches_the_optimum_of_explicit_pairs(name, queries):
    algorithm, kernel, loss, features = METHODS[name]
    (X, truth), fitted = data(features, queries), train(name, queries=queries)
    scores, objective = optimum(gram(kernel, dense(X), dense(X)), truth, loss, 2)
    assert (fitted.facts["algorithm"], fitted.ending) == (algorithm, "converged")
    assert fitted.objective == pytest.approx(objective, rel=1e-7)
    assert_allclose(values(fitted.model, X)[:, 0], scores, atol=0.02)  # SciPy's are no closer


def test_other_ways_to_the_same_model(monkeypatch):
    X, truth = data(5)
    given_ = Precomputed.of(gram(RBF, X, X))
    workshop = workshop_of(given_.samples(), device="cpu", tolerance=1e-5)
    fitted = fitting.fit(Task("ranking", c=2), given_, truth, workshop)
    expected = scores_of("rbf")
    assert_allclose(fitted.model.coefficients[0] @ given_.matrix[fitted.support], expected, atol=1e-3)
    assert_allclose(scores_of("rbf", working_set=16), expected, atol=1e-3)
    expected = scores_of("hinge")
    monkeypatch.setattr(curvature, "_MOST_FEATURES", 0)
    assert_allclose(scores_of("hinge"), expected, atol=1e-3)


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.integers(1, 160), st.integers(1, 3), st.sampled_from([0.5, 1.0, np.inf]))
def test_sweeps_and_measures_agree_with_their_definitions(seed, rows, queries, width):
    rng = np.random.default_rng(seed)
    y, groups = rng.integers(rng.integers(1, 12), size=rows) * 1.0, rng.integers(queries, size=rows)
    scores, weights = rng.integers(-6, 6, rows) / 4, rng.integers(1, 4, rows) / 2
    own = Queries.of(y, groups, weights)
    standing, (D, worth) = Standing(own, scores[own.rows], width), differences(y, groups, weights)
    short = 1 - D @ scores
    inside, beyond = worth * ((short > 0) & (short < width)), worth * (short >= width)
    expected = np.array([inside @ np.abs(D), inside * short @ D, beyond @ D])[:, own.rows]
    assert_allclose([standing.degrees, standing.pulls, standing.pushes], expected)
    assert (standing.shortfall, standing.beyond) == (inside @ short, beyond.sum())
    found = measures(y, scores, groups)
    assert (found["pairs"], found["swapped_pairs"]) == (len(D), (D @ scores <= 0).sum())
    lists = [(2 ** y[groups == q] - 1, scores[groups == q]) for q in range(queries) if y[groups == q].any()]
    for cut_off, value in [(None, found["ndcg"]), (3, found["ndcg_at"][3])] if lists else ():
        each = [ndcg_score([gains], [said], k=cut_off) if len(said) > 1 else 1 for gains, said in lists]
        assert value == pytest.approx(np.mean(each))


@pytest.mark.parametrize("labels", [[-1, 1], [0, 1], [3, 5e5], [-1e308, 1e308]])
def test_any_labels_have_gains(labels):
    assert measures(np.array(labels, float), np.array([1.0, 0]), None)["ndcg"] == pytest.approx(
        1 / np.log2(3)
    )


@pytest.mark.parametrize("name", METHODS)
def test_limits_and_stops(name):
    assert train(name, time_limit=1e-9).ending == "time-limit"
    once = train(name, max_rounds=1)
    assert (once.ending, once.model.converged) == ("round-limit", False)
    resumed = train(name, keeping=Keeping(ledger=stopped(name)), max_rounds=1)
    assert resumed.objective == pytest.approx(once.objective, rel=1e-9)


@pytest.mark.parametrize("name", METHODS)
def test_a_checkpoint_file_gives_the_ledger_back(name, tmp_path):
    ledger, kept = stopped(name), Checkpoints(LocalFolder(tmp_path), {}, 10**6, Display())
    kept.save(ledger)
    assert_allclose(kept.recover().begun["fit/0"].pack(), ledger.begun["fit/0"].pack())


def cramped(comm):
    with patch("kubesvm.solver.workshop.usable_bytes", return_value=1):
        return scores_of("wide hinge", comm)


def test_a_pipeline_scores_by_query():
    X, qid = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) // 10
    with config_context(enable_metadata_routing=True):
        model = make_pipeline(RankSVM(kernel="linear").set_fit_request(qid=True).set_score_request(qid=True))
        assert model.fit(X, X[:, 0], qid=qid).score(X, X[:, 0], qid=qid) > 0.95


def test_ranks_reach_the_same_model_and_their_checkpoints_serve_one(tmp_path):
    calls = [partial(call, name) for name in METHODS for call in (scores_of, stopped)]
    calls += [partial(scores_of, name, queries=1) for name in METHODS]
    *results, divided = on_ranks(2, [*calls, cramped], tmp_path)
    assert_allclose(divided, [scores_of("wide hinge")] * 2, atol=1e-3)
    for at, name in enumerate(METHODS):
        resumed = scores_of(name, keeping=Keeping(ledger=results[2 * at + 1][0]))
        assert_allclose([*results[2 * at], resumed], [scores_of(name)] * 3, atol=1e-3)
        assert_allclose(results[2 * len(METHODS) + at], [scores_of(name, queries=1)] * 2, atol=1e-3)


@pytest.mark.parametrize(("shape", "cost"), [((2000, 20), 1e4), ((200, 100), 1)])
def test_the_hinge_converges_where_pairs_can_be_separated(shape, cost):
    X = np.random.default_rng(0).normal(size=shape)
    model = RankSVM(kernel="linear", C=cost).fit(X, X.sum(axis=1), qid=np.arange(len(X)) // 10)
    assert model.fit_status_ == 0


def test_only_a_kernel_limits_the_pairs():
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    y = X @ [1, 2, 0] + np.sin(99 * X[:, 2])
    assert RankSVM(kernel="linear").fit(X, y).score(X, y) > 0.88
    with pytest.raises(InputError, match="199,990,000 comparable pairs"):
        RankSVM().fit(X, y)


REFUSALS = {
    "one label": ({}, [1, 1, 1], None, "no comparable pair.*all rows have the same label"),
    "one label in each query": ({}, [1, 2, 2], ["a", "b", "b"], "no comparable pair.*each of its 2 queries"),
    "too few qids": ({}, [1, 2, 3], [1, 1], "X and qid"),
    "a loss for a kernel": ({"loss": "squared_hinge"}, [1, 2, 3], None, "needs the linear kernel"),
    "an algorithm": ({"algorithm": "cascade"}, [1, 2, 3], None, "its own algorithms"),
}


@pytest.mark.parametrize(("parameters", "y", "qid", "message"), REFUSALS.values(), ids=REFUSALS)
def test_the_estimator_refuses(parameters, y, qid, message):
    with pytest.raises(InputError, match=message):
        RankSVM(**parameters).fit(np.eye(3), y, qid=qid)


def test_the_estimator_takes_queries_and_weights():
    X, truth = data(5)
    names = [f"q{group}" for group in truth.groups]
    model = RankSVM(kernel="linear", C=2, tol=1e-5).fit(X, truth.targets, truth.weights, qid=names)
    model, scores = pickle.loads(pickle.dumps(model)), scores_of("hinge")
    assert_allclose([model.predict(X), X @ model.coef_[0]], [scores] * 2, atol=1e-3)
    D, _ = differences(truth.targets, truth.groups, truth.weights)
    assert model.score(X, truth.targets, qid=names) == pytest.approx((D @ model.predict(X) > 0).mean())
