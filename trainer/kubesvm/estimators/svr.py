"""Drop-ins for scikit-learn's `SVR` and `NuSVR`."""

from dataclasses import dataclass

from kubesvm.estimators.amounts import Regressing
from kubesvm.estimators.kernel_svm import BaseSVM


@dataclass(kw_only=True, eq=False, repr=False)
class BaseSVR(Regressing, BaseSVM):
    C: float = 1.0


@dataclass(kw_only=True, eq=False, repr=False)
class SVR(BaseSVR):
    """ε-support vector regression, with the parameters and attributes of `sklearn.svm.SVR`.

    See `BaseSVM` for the new parameters.
    """

    _task = "epsilon-svr"

    epsilon: float = 0.1


@dataclass(kw_only=True, eq=False, repr=False)
class NuSVR(BaseSVR):
    """ν-support vector regression, with the parameters and attributes of `sklearn.svm.NuSVR`.

    See `BaseSVM` for the new parameters.
    """

    _task = "nu-svr"

    nu: float = 0.5
