"""Support vector machine training on a laptop, MPI ranks or Kubernetes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kubesvm.estimators.linear import LinearSVC, LinearSVR
    from kubesvm.estimators.one_class import OneClassSVM
    from kubesvm.estimators.ranking import RankSVM
    from kubesvm.estimators.search import SVMSearchCV
    from kubesvm.estimators.sgd import SGDClassifier, SGDRegressor
    from kubesvm.estimators.structured import StructuredSVM
    from kubesvm.estimators.svc import SVC, NuSVC
    from kubesvm.estimators.svr import SVR, NuSVR
    from kubesvm.estimators.transductive import TransductiveSVC
    from kubesvm.estimators.trees import TreeCommittee

__all__ = ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM", "SVMSearchCV"]
__all__ += ["LinearSVC", "LinearSVR", "SGDClassifier", "SGDRegressor", "TreeCommittee"]
__all__ += ["RankSVM", "StructuredSVM", "TransductiveSVC"]

_FILES = ["svc", "svr", "svc", "svr", "one_class", "search", "linear", "linear", "sgd", "sgd", "trees"]
_FILES += ["ranking", "structured", "transductive"]
_MODULES = dict(zip(__all__, _FILES, strict=True))


def __getattr__(name: str) -> Any:
    """Import estimators on first use, so that the command line and the operator do not pay for them."""
    if name in _MODULES:
        return getattr(import_module(f"kubesvm.estimators.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
