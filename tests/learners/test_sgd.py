"""The stochastic learner, against the optimum of its objective and on real MPI ranks."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn.metrics.pairwise import rbf_kernel

from kubesvm.backends.blas import blas_threads
from kubesvm.errors import InputError
from kubesvm.learners.prediction import Predictor, unchanged, widened
from kubesvm.learners.sgd.epochs import MAX_EPOCHS, finished
from kubesvm.learners.sgd.learner import Learner
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import Task
from kubesvm.solver.settings import Settings, Sgd
from kubesvm.telemetry.record import Telemetry
from tests.solver.ranks import on_ranks

LINEAR, RBF = Kernel("linear"), Kernel("rbf", 0.2)
PENALTY, EPSILON = 1e-2, 0.1
GOALS = [(loss, 3) for loss in ("hinge", "squared-hinge", "logistic", "squared")]
GOALS += [("hinge", 2), ("hinge", 0), ("squared-hinge", 0), ("squared", 0)]


@pytest.fixture(autouse=True)
def _small_products():
    with blas_threads(1):
        yield


def data(classes, rows=400, width=6, density=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, width)) * (rng.random((rows, width)) < density)
    y = X @ rng.normal(size=width) + rng.normal(size=rows)
    y = (y.argsort().argsort() * classes // rows).astype(float) if classes else 3 * y + 50
    return X if density == 1 else sparse.csr_array(X), y, rng.uniform(10, 90, rows)


def learner_of(X, y, classes, loss="hinge", kernel=LINEAR, penalty=PENALTY, comm=None, threads=1, **sgd):
    task = Task("c-svc" if classes else "epsilon-svr", epsilon=EPSILON, loss=loss)
    chosen = Settings(sgd=Sgd(**sgd), threads=threads)
    return Learner(task, kernel, penalty, classes, chosen, Telemetry(), X, y, comm)


def model_of(learner):
    return learner.model(np.arange(float(learner.classes)))


def values(learner, X):
    return Predictor(model_of(learner)).apply(unchanged, X)


def costs(loss, classes, f, y, smooth=0.0):
    """Return each row's cost under each function, and its slope."""
    side = np.where(y[:, None] == np.arange(f.shape[1]), 1, -1) if classes else np.sign(y[:, None] - f)
    short = 1 - side * f if classes else np.abs(y[:, None] - f) - (loss != "squared") * EPSILON
    if loss == "logistic":
        return np.logaddexp(0, short - 1), -side * np.exp(-np.logaddexp(0, 1 - short))
    if loss == "squared":
        return short**2 / 2, -side * short
    if loss == "squared-hinge":
        return np.maximum(short, 0) ** 2, -2 * side * np.maximum(short, 0)
    slope = np.clip(short / smooth, 0, 1) if smooth else short > 0
    return slope * (short - slope * smooth / 2), -side * slope


def optimum(loss, classes, Z, y, weights):
    """Return the least objective over linear functions of Z, by L-BFGS."""
    Z, shares = Z - Z.mean(axis=0), weights[:, None] / weights.sum()
    scales = np.sqrt(Z.var(axis=0) + PENALTY)[:, None]

    def objective(flat):
        table = flat.reshape(Z.shape[1] + 1, -1)
        w = table[1:] / scales
        cost, slope = costs(loss, classes, Z @ w + table[0], y, smooth=3e-3)
        gradient = np.vstack([(shares * slope).sum(axis=0), (Z.T @ (shares * slope) + PENALTY * w) / scales])
        return (shares * cost).sum() + PENALTY / 2 * (w**2).sum(), gradient.ravel()

    start = np.zeros((Z.shape[1] + 1) * (classes if classes > 2 else 1))
    return optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 200}).fun


def reached(learner, X, y, weights, epochs):
    for _ in range(epochs):
        learner.learn(X, y, weights)
    model = model_of(learner)
    inner = (
        model.vectors @ model.vectors.T if learner.kernel == LINEAR else rbf_kernel(model.vectors, gamma=0.2)
    )
    cost = costs(learner.task.loss, learner.classes, values(learner, X), y)[0].sum(axis=1)
    norms = (model.coefficients @ inner * model.coefficients).sum()
    return np.average(cost, weights=weights) + PENALTY / 2 * norms


def raw(classes):
    X, y, weights = data(classes)
    X[:, 1] += X[:, 0]
    return X * [1e4, 1e-1, 1, 300, 1, 1] + [1e7, 0, -2000, 0, 0, 0], y, weights


def with_a_year(classes):
    X, y, weights = data(classes, width=80, density=0.1)
    year = 2000 + y / y.std() + np.random.default_rng(1).normal(size=len(y))
    return sparse.hstack([X[:, :40], year[:, None], X[:, 40:]], "csr"), y, weights


SHAPES = {
    "raw": raw,
    "wide": lambda classes: data(classes, width=70),
    "sparse": lambda classes: data(classes, width=80, density=0.1),
    "sparse with a year": with_a_year,
}


@pytest.mark.parametrize("batch_size", [1, 48])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("loss", "classes"), GOALS)
def test_it_nears_the_optimum(loss, classes, shape, batch_size):
    X, y, weights = SHAPES[shape](classes)
    best = optimum(loss, classes, X.toarray() if sparse.issparse(X) else X, y, weights)
    found = reached(learner_of(X, y, classes, loss, batch_size=batch_size), X, y, weights, 200)
    assert 0.995 * best < found < 1.03 * best


@pytest.mark.parametrize(("loss", "classes"), [*GOALS, ("hinge", 6)])
def test_landmarks_near_the_optimum_of_the_whitened_map(loss, classes):
    X, y, weights = data(classes)
    learner = learner_of(X, y, classes, loss, RBF, landmarks=30, batch_size=64)
    landmarks = model_of(learner).vectors
    root = np.linalg.cholesky(rbf_kernel(landmarks, gamma=0.2))
    best = optimum(loss, classes, np.linalg.solve(root, rbf_kernel(landmarks, X, gamma=0.2)).T, y, weights)
    assert 0.995 * best < reached(learner, X, y, weights, 60) < 1.01 * best


@pytest.mark.parametrize("kernel", [LINEAR, RBF], ids=["linear", "rbf"])
@pytest.mark.parametrize(("loss", "classes"), GOALS)
def test_the_cost_is_that_of_the_rows_before_their_step(loss, classes, kernel):
    X, y, weights = data(classes, rows=60)
    learner = learner_of(X, y, classes, loss, kernel, 0.0, batch_size=60, average=False)
    learner.learn(X, y, weights)
    expected = weights @ costs(loss, classes, values(learner, X), y)[0].sum(axis=1)
    assert learner.learn(X, y, weights) == pytest.approx(expected, rel=1e-3)


def test_step_t_has_the_rate_that_was_set():
    X, y, one = np.array([[-1.0], [1.0]]), np.array([0.0, 1.0]), np.ones(1)
    learner = learner_of(X, y, 2, penalty=0.0, rate=0.02, offset=3.0, average=False)
    seen = [0.0]
    for _ in range(4):
        learner.learn(X[:1], y[:1], one)
        seen.append(values(learner, X[:1]).item())
    assert_allclose(np.diff(seen), 0.02 / (np.arange(1, 5) + 3), rtol=1e-5)


@settings(max_examples=100)
@given(
    goal=st.sampled_from(GOALS),
    kernel=st.sampled_from(
        [LINEAR, LINEAR, RBF, Kernel("polynomial", 0.5), Kernel("sigmoid", 0.5, coef0=-1)]
    ),
    shape=st.tuples(st.integers(1, 40), st.sampled_from([1, 3, 17, 70]), st.sampled_from([0, 0.1, 1])),
    size=st.sampled_from([1e-3, 1, 1e3]),
    penalty=st.sampled_from([0, 1e-9, 1e-3, 1e3]),
    rate=st.sampled_from([None, 1e-9, 1e12]),
    batch_size=st.sampled_from([None, 1, 7, 1000]),
)
def test_no_setting_makes_it_diverge(goal, kernel, shape, size, penalty, rate, batch_size):
    (loss, classes), (X, y, weights) = goal, data(goal[1], *shape)
    learner = learner_of(size * X, y, classes, loss, kernel, penalty, rate=rate, batch_size=batch_size)
    curve = [learner.learn(size * X, y, weights) / weights.sum() for _ in range(6)]
    assert np.isfinite(values(learner, size * X)).all()
    assert curve[-1] <= 1e4 * (curve[0] + 1)


def test_a_row_that_overflows_is_refused():
    X, y, weights = data(2)
    with pytest.raises(InputError, match="overflows"):
        learner_of(X, y, 2).learn(1e30 * X, y, weights)


def far_apart(X):
    X = sparse.csr_array(X)
    return sparse.csr_array((X.data, X.indices * (10**8 // X.shape[1]), X.indptr), (X.shape[0], 10**8))


@pytest.mark.parametrize("kernel", [LINEAR, RBF], ids=["linear", "rbf"])
def test_memory_follows_the_non_zeros(kernel):
    X, y, weights = data(3, rows=100, width=3000, density=0.01)
    wide, near = far_apart(X), learner_of(X, y, 3, kernel=kernel)
    near.learn(X, y, weights)
    tracemalloc.start()
    learner = learner_of(wide, y, 3, kernel=kernel)
    learner.learn(wide, y, weights)
    learner.restore(learner.pack())
    model_of(learner)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    assert_allclose(values(learner, wide), values(near, X), atol=0.05)


@pytest.mark.parametrize("width", [90, 10**8])
@pytest.mark.parametrize("kernel", [LINEAR, RBF], ids=["linear", "rbf"])
def test_a_later_batch_may_be_wider_or_narrower(kernel, width):
    X, y, weights = data(2, width=3)
    learner = learner_of(X, y, 2, kernel=kernel, penalty=1e-4, landmarks=50)
    later = sparse.csr_array((np.ones(400), np.where(y, 5, width - 1), np.arange(401)), (400, width))
    learner.learn(X[:, :2], y, weights)
    before = np.mean((values(learner, later)[:, 0] < 0) == y)
    for _ in range(5):
        learner.learn(later, y, weights)
    after = np.mean((values(learner, later)[:, 0] < 0) == y)
    # No landmark has the new features, so only the linear model can tell them apart.
    assert (before, after) == (0.5, 1 if kernel == LINEAR else 0.5)
    assert model_of(learner).vectors.shape[1] == width


CASES = {
    "dense": (LINEAR, lambda X: X.toarray()),
    "sparse": (LINEAR, lambda X: X),
    "far apart": (LINEAR, far_apart),
    "landmarks": (Kernel("rbf", 0.02), lambda X: X),
}


@pytest.mark.parametrize(("kernel", "layout"), CASES.values(), ids=CASES)
def test_a_restored_learner_goes_on_to_the_same_bits(kernel, layout):
    X, y, weights = data(3, width=80, density=0.1)
    X = layout(X)
    first, second = (
        learner_of(X[some], y[some], 3, kernel=kernel, landmarks=40) for some in (slice(99), [7])
    )
    first.learn(X[:150], y[:150], weights[:150])
    second.restore(first.pack())
    model_of(first)
    assert first.learn(X, y, weights) == second.learn(X, y, weights)
    assert_array_equal(first.pack(), second.pack())


def test_threads_and_the_end_of_a_table_change_nothing():
    X, y, weights = data(2, rows=13_000)
    packs = []
    for threads in 1, 3:
        learner = learner_of(X, y, 2, kernel=RBF, threads=threads, landmarks=300, batch_size=1000)
        learner.learn(X, y, weights)
        packs.append(learner.pack())
    assert learner.steps == 13
    assert_array_equal(*packs)


def combined(comm):
    """Rank 1 has no sample, a wider batch and thrice the weight, and rank 2 sees nothing."""
    X, y, _ = data(3, width=80, density=0.1)
    outcomes = []
    for kernel, layout in CASES.values():
        own, whole = slice(200 * comm.rank, 200 * comm.rank + 200), layout(X)
        sample = whole[: 200 * (comm.rank == 0)]
        learner = learner_of(sample, y, 3, kernel=kernel, comm=comm, landmarks=40)
        batch = widened(whole[own], whole.shape[1] + 10**8) if comm.rank == 1 else whole[own]
        learner.learn(batch, y[own], np.full(batch.shape[0], 1.0 + 2 * comm.rank))
        expected = comm.total([0.25, 0.75, 0][comm.rank] * values(learner, whole))
        learner.combine(comm)
        learner.combine(comm)
        outcomes.append((learner.pack(), values(learner, whole), expected))
    return outcomes


def test_ranks_agree_on_the_mean_by_weight(tmp_path):
    for first, *others in zip(*on_ranks(3, [combined], tmp_path)[0], strict=True):
        assert_allclose(first[1], first[2], atol=1e-4)
        for other in others:
            assert_array_equal(other[0], first[0])


LEVEL, SMALL = [1, 0.5, 0.5001, 0.4999, 0.5], [0.005, 0.004, 0.003, 0.002, 0.0015]
ENDINGS = {
    "still falling": ([1, 0.9, 0.8, 0.7, 0.6], 10**6, 2, None, False),
    "level": (LEVEL, 10**6, 2, None, True),
    "one bad epoch": ([1, 0.5, 0.4, 0.3, 0.6], 10**6, 2, None, False),
    "few rows get more time": (LEVEL, 100, 2, None, False),
    "a small cost of classes": (SMALL, 10**6, 2, None, True),
    "a small cost of amounts": (SMALL, 10**6, 0, None, False),
    "nothing to learn": ([0, 0, 0, 0], 10**6, 0, None, True),
    "epochs left": (LEVEL, 10**6, 2, 6, False),
    "epochs done": ([1, 0.5], 10**6, 2, 2, True),
    "the cap": (list(range(MAX_EPOCHS, 0, -1)), 10**6, 2, None, True),
}


@pytest.mark.parametrize(("curve", "rows", "classes", "epochs", "ends"), ENDINGS.values(), ids=ENDINGS)
def test_when_epochs_end(curve, rows, classes, epochs, ends):
    assert finished(curve, rows, classes, Settings(sgd=Sgd(epochs=epochs))) is ends
