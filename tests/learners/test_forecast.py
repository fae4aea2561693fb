import re

import numpy as np
import pytest

from kubesvm import SVC
from kubesvm.learners import forecast
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import Task
from tests.learners.training import RBF, truth_of, workshop_of
from tests.solver.reference import blobs


def warning(X, y, kernel=RBF, **settings):
    return forecast.long_run_warning(Task(), kernel, truth_of(Task(), y), workshop_of(X, **settings))


@pytest.fixture(autouse=True)
def _small_samples(monkeypatch):
    monkeypatch.setattr(forecast, "_SAMPLE_ROWS", 2000)


@pytest.fixture(scope="module")
def millions():
    """Labels that are noise make every row a support vector, and those of a wide margin very few."""
    X = np.random.default_rng(0).random((3_000_000, 2), np.float32)
    side = np.arange(len(X)) % 2
    return X, side, X + np.float32(5) * side[:, None]


def test_it_follows_the_support_vectors_and_the_cores(millions):
    noise, side, apart = millions
    hours = float(
        re.search(r"3,000,000 rows looks like taking ([\d.]+) hours", warning(noise, side, threads=1))[1]
    )
    assert hours == pytest.approx(1.5 * 3e6**2 * 1.125 / 3e9 / 3600, rel=0.15)
    assert warning(apart, side, threads=1) is None
    assert warning(noise, side, threads=64) is None


def test_a_class_may_be_too_rare_for_the_samples(millions):
    noise, side, _ = millions
    assert "hours" in warning(noise, np.where(np.arange(len(side)) < 9, 2, side), threads=1)


@pytest.mark.parametrize("asked", [{"kernel": Kernel("linear")}, {"algorithm": "smo"}, {"time_limit": 60}])
def test_there_is_none_for_a_choice_that_was_made(millions, asked):
    assert warning(*millions[:2], threads=1, **asked) is None


def test_an_estimator_warns_and_is_still_exact(monkeypatch):
    X, y = blobs(3000, 3)
    expected = SVC().fit(X, y).objective_
    monkeypatch.setattr(forecast, "LONG_SECONDS", 1e-6)
    with pytest.warns(UserWarning, match="sgd gives an approximate model"):
        assert SVC().fit(X, y).objective_ == expected
