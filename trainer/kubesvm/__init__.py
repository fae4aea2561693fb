"""Support vector machine training on a laptop, MPI ranks or Kubernetes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kubesvm.estimators.svc import SVC

__all__ = ["SVC"]


def __getattr__(name: str) -> Any:
    """Import estimators on first use, so that the command line and the operator do not pay for them."""
    if name in __all__:
        return getattr(import_module("kubesvm.estimators.svc"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
