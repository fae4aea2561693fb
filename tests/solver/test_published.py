"""The three results of the published PGPDT study: C = 10 and γ = 1.54e-7 on unscaled features."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse

from benchmarks.datasets import MNIST, idx_set, libsvm_set
from kubesvm.model.kernel import Kernel
from tests.solver.ranks import on_ranks
from tests.solver.reference import METHODS, train

OBJECTIVES = {"mnist": -2083.5755, "a6a": -53828.6427, "w6a": -10499.7781}


@pytest.fixture(scope="module", params=OBJECTIVES)
def study(request, missing):
    if request.param == "mnist":
        if not MNIST.is_dir():
            missing(f"no MNIST files in {MNIST}; set KUBESVM_MNIST")
        pixels, digits = idx_set(MNIST, suffix="")
        rows = np.concatenate([np.flatnonzero(digits == 8)[:5000], np.flatnonzero(digits != 8)[:5000]])
        return "mnist", pixels[rows].astype(np.float32), np.where(digits[rows] == 8, 1.0, -1.0)
    request.getfixturevalue("shared")
    X, y = libsvm_set(request.param)
    return request.param, scipy.sparse.csr_array(X), y


@pytest.mark.parametrize("ranks", [1, 2])
def test_every_method_reaches_the_published_optimum(study, ranks, tmp_path):
    name, X, y = study
    problem = X, y, 10, Kernel("rbf", 1.54e-7)
    if ranks == 1:
        solutions = [train(*problem, **method) for method in METHODS.values()]
    else:
        calls = [partial(train, *problem, shares="equal", **method) for method in METHODS.values()]
        solutions = [solution for solution, _ in on_ranks(2, calls, tmp_path)]
    for solution in solutions:
        assert solution.converged
        assert solution.objective == pytest.approx(OBJECTIVES[name], rel=5e-5)
        published = {"mnist": 1591, "a6a": 5384, "w6a": 1050}[name]
        assert len(solution.support) == pytest.approx(published, rel=0.01)
        if name == "mnist":
            assert np.count_nonzero(np.abs(solution.coefficients) == 10) == 39
