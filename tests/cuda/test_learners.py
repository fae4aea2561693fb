"""Every task, many classes, precomputed kernels and searches, with all arithmetic on the GPU."""

from unittest.mock import patch

import pytest
from numpy.testing import assert_allclose

from kubesvm.backends.precomputed import Precomputed
from kubesvm.model.task import Task
from tests.learners.training import RBF, TASKS, data, peer_values, search, train, values
from tests.solver import reference


@pytest.fixture(scope="module", autouse=True)
def _on_the_gpu(gpu):
    with patch.object(reference, "DEVICE", "cuda"):
        yield
    assert gpu is None or gpu.launches


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_every_task(task):
    X, y = data(task, 150)
    assert_allclose(values(train(task, X, y, tolerance=1e-5).model, X), peer_values(task, X, y), atol=3e-3)


def test_many_classes_in_float32():
    X, y = data(Task(), 900)
    assert_allclose(values(train(Task(), X, y).model, X), peer_values(Task(), X, y), atol=5e-3)


@pytest.mark.parametrize("working_set", [None, 64])
def test_a_precomputed_kernel(working_set):
    X, y = data(Task(), 150)
    kernel = Precomputed.of(reference.gram(RBF, X, X))
    model = train(Task(), kernel.samples(), y, kernel, working_set=working_set).model
    assert_allclose(values(model, kernel.matrix), peer_values(Task(), X, y), atol=5e-3)


@pytest.mark.parametrize("working_set", [None, 64])
def test_a_search(working_set):
    arguments = Task(), *data(Task(), 120), {"c": [1, 10]}
    found, expected = (search(*arguments, working_set=working_set, device=x)[2] for x in ("cuda", "cpu"))
    assert_allclose(found.by_fold, expected.by_fold)
