"""Support vector machine training on a laptop, MPI ranks or Kubernetes."""

import gc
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

__all__ = [
    "SVC",
    "SVR",
    "LinearSVC",
    "LinearSVR",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "RankSVM",
    "SGDClassifier",
]
__all__ += ["SGDRegressor", "SVMSearchCV", "StructuredSVM", "TransductiveSVC", "TreeCommittee"]

_CLASSES = {
    "linear": ["LinearSVC", "LinearSVR"],
    "one_class": ["OneClassSVM"],
    "ranking": ["RankSVM"],
    "search": ["SVMSearchCV"],
    "sgd": ["SGDClassifier", "SGDRegressor"],
    "structured": ["StructuredSVM"],
    "svc": ["SVC", "NuSVC"],
    "svr": ["SVR", "NuSVR"],
    "transductive": ["TransductiveSVC"],
    "trees": ["TreeCommittee"],
}
_MODULES = {name: module for module, names in _CLASSES.items() for name in names}


def __getattr__(name: str) -> Any:
    """Import estimators on first use, so that the command line and the operator do not pay for them."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    collecting = gc.isenabled()
    gc.disable()  # imports make no garbage, and searching for it costs a fifth of their time
    try:
        globals()[name] = getattr(import_module(f"kubesvm.estimators.{_MODULES[name]}"), name)
    finally:
        if collecting:
            gc.enable()
    return globals()[name]
