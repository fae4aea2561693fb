"""Reduction of kernel expansions, against kernel matrices written out in NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels

from kubesvm.backends.devices import open_cpu
from kubesvm.backends.gram import gram_of
from kubesvm.backends.layout import arrange
from kubesvm.backends.precomputed import Precomputed
from kubesvm.backends.samples import every_row
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.communicator import Communicator
from kubesvm.solver import reduction
from kubesvm.solver.reduction import Reducer, reduce_to

KERNELS = {
    "rbf": Kernel("rbf", 0.5),
    "rbf near one": Kernel("rbf", 1e-3),
    "linear": Kernel("linear"),
    "polynomial": Kernel("polynomial", 0.5, 3, 1.0),
    "indefinite sigmoid": Kernel("sigmoid", 0.5, coef0=-1.0),
}


def matrix_of(kernel, X):
    numbers = {"gamma": kernel.gamma, "degree": kernel.degree, "coef0": kernel.coef0}
    return pairwise_kernels(X, metric=kernel.type, filter_params=True, **numbers)


def blocks(K):
    return lambda rows, columns: K[np.ix_(rows, columns)]


def error(K, weights, kept, refitted):
    """What is left of each function's spread."""
    return (weights @ K - refitted @ K[kept]).std(axis=1) / (weights @ K).std(axis=1)


@pytest.mark.parametrize("name", [*KERNELS, "precomputed"])
@pytest.mark.parametrize("density", [0.1, 1.0])
def test_blocks_follow_the_kernels_definition(name, density):
    X = sparse.random_array((70, 20), density=density, rng=np.random.default_rng(0)).tocsr()
    K = matrix_of(kernel := KERNELS.get(name, KERNELS["rbf"]), X)
    if name == "precomputed":
        X = (kernel := Precomputed.of(K)).samples()
    rows, down, across = np.arange(69, 9, -1), np.array([5, 0, 5, 59]), np.arange(3, 40)
    with open_cpu(1) as device:
        gram = gram_of(every_row(arrange(X, kernel, Communicator())[0])[rows], kernel, device)
        assert_allclose(gram(down, across), K[np.ix_(rows[down], rows[across])], atol=1e-12)
        assert gram(down[:0], across).shape == (0, 37)


@pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
def test_a_fifth_of_the_vectors_match_despite_twins_and_huge_weights(kernel):
    rng = np.random.default_rng(1)
    X = np.repeat(rng.normal(size=(250, 2)), 2, axis=0)
    K, weights = matrix_of(kernel, X), rng.normal(size=(2, 500)) + 1e6 * np.tile([1, -1], 250)
    kept, refitted = reduce_to(100, blocks(K), weights, 0)
    assert len(np.unique(X[kept], axis=0)) == len(kept) <= 100
    assert (error(K, weights, kept, refitted) < 2e-3).all()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.integers(1, 60), st.integers(1, 70), st.sampled_from(list(KERNELS.values())))
def test_any_count_is_respected_and_does_no_harm(seed, vectors, count, kernel):
    rng = np.random.default_rng(seed)
    K = matrix_of(kernel, rng.integers(-2, 3, size=(vectors, 3)).astype(float))
    weights = rng.normal(size=(2, vectors)) * (rng.random(vectors) < 0.8)
    kept, refitted = reduce_to(count, blocks(K), weights, seed)
    live = np.flatnonzero(weights.any(axis=0))
    assert len(kept) <= count
    assert (np.diff(kept) > 0).all()
    assert np.isin(kept, live).all()
    assert refitted.shape == (2, len(kept))
    assert np.isfinite(refitted).all()
    if count >= len(live):
        assert (refitted == weights[:, live]).all()
    assert (refitted == reduce_to(count, blocks(K), weights, seed)[1]).all()


def test_a_smaller_count_costs_no_kernel_values():
    rng, calls = np.random.default_rng(2), []
    K, weights = matrix_of(KERNELS["rbf"], rng.normal(size=(400, 3))), rng.normal(size=(1, 400))
    reducer = Reducer(lambda *at: calls.append(at) or blocks(K)(*at), sparse.csr_array(weights), 400, 0)
    reducer.at(150)
    made, errors = len(calls), []
    for count in 10, 50, 150:
        terms, constants = reducer.at(count)
        errors.append(np.abs((weights - terms.matrix(1, 400)) @ K - constants).mean())
    assert len(calls) == made
    assert errors[0] > 2 * errors[1] > 4 * errors[2]


def test_large_counts_are_reached_in_parts(monkeypatch):
    monkeypatch.setattr(reduction, "AT_ONCE", 100)
    rng = np.random.default_rng(3)
    K, weights = matrix_of(KERNELS["rbf"], 2 * rng.normal(size=(900, 2))), rng.normal(size=(2, 900))
    kept, refitted = reduce_to(290, blocks(K), weights, 0)
    assert 100 < len(kept) <= 290
    assert (error(K, weights, kept, refitted) < 0.03).all()


def test_a_count_just_past_one_refit_is_no_worse(monkeypatch):
    monkeypatch.setattr(reduction, "AT_ONCE", 100)
    rng = np.random.default_rng(4)
    K, weights = matrix_of(KERNELS["rbf"], 2 * rng.normal(size=(900, 2))), rng.normal(size=(1, 900))
    one, two = (error(K, weights, *reduce_to(count, blocks(K), weights, 0)) for count in (100, 104))
    assert two <= one


@pytest.mark.parametrize("seed", range(4))
def test_asking_for_more_than_the_kernel_s_rank_does_not_break_the_factor(seed):
    rng = np.random.default_rng(seed)
    K, weights = matrix_of(Kernel("rbf", 30), rng.normal(size=(1500, 1))), rng.normal(size=(1, 1500))
    kept, refitted = reduce_to(750, blocks(K), weights, seed)
    assert len(kept) < 400
    assert error(K, weights, kept, refitted) < 1e-4
