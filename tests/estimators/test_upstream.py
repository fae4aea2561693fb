"""scikit-learn's own tests of its SVMs, run from the installed package against our classes."""

import inspect
import re
import warnings
from importlib.util import find_spec, module_from_spec
from types import SimpleNamespace
from unittest import mock

import pytest
from sklearn import svm

import kubesvm
from tests.estimators.problems import MANUAL, NAMES

OURS = {name: getattr(kubesvm, name) for name in NAMES}
OTHER_SUBJECTS = re.compile("linear_?sv|lsvc|liblinear|crammer_singer|dual_auto|libsvm_iris")

DIFFERENT = {
    "test_bad_input": "",
    "test_libsvm_convergence_warnings": "",
    "test_negative_weight_equal_coeffs": "2-NuSVR",
    "test_negative_weights_svc_leave_just_one_label": "",
    "test_probability_raises_futurewarning": "",
    "test_svc_nonfinite_params": "",
    "test_svc_nusvc_probA_probB_deprecated": "",
    "test_svc_raises_error_internal_representation": "",
    "test_svr_errors": "",
    "test_timeout": "",
    "test_tweak_params": "",
}
"""Each test that fails, with a pattern for the cases of it that do."""


def upstream(name):
    """Return a module's tests. They come from a private copy of it, so the patch reaches no other test."""
    spec = find_spec(f"sklearn.svm.tests.{name}")
    module = module_from_spec(spec)
    with mock.patch.multiple(svm, **OURS), warnings.catch_warnings():
        warnings.simplefilter("ignore", pytest.PytestUnknownMarkWarning)
        spec.loader.exec_module(module)
        module.svm = SimpleNamespace(**vars(svm))
    tests = inspect.getmembers(module, inspect.isfunction)
    return {
        x: staticmethod(test) for x, test in tests if x.startswith("test_") and not OTHER_SUBJECTS.search(x)
    }


TestDense = type("TestDense", (), upstream("test_svm"))
TestSparse = type("TestSparse", (), upstream("test_sparse"))


@pytest.fixture
def global_random_seed():
    return 42


@pytest.fixture(autouse=True)
def _expect_differences(request):
    pattern = DIFFERENT.get(request.node.originalname)
    if pattern is not None and re.search(pattern, request.node.name):
        request.applymarker(pytest.mark.xfail(reason="see docs/python.md", strict=True))


def test_the_classes_under_test_are_ours():
    assert TestSparse.test_svc.__globals__["svm"].SVC is kubesvm.SVC is not svm.SVC
    assert TestDense.test_n_support.__globals__["SVR"] is kubesvm.SVR


def test_the_manual_lists_each_difference():
    assert set(re.findall(r"`(test_\w+)`", MANUAL)) == set(DIFFERENT) <= {*vars(TestDense), *vars(TestSparse)}
