"""The kernel function, as data. Back ends evaluate it."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

KernelType: TypeAlias = Literal["linear", "polynomial", "rbf", "sigmoid", "precomputed"]


@dataclass(frozen=True)
class Kernel:
    """One of LIBSVM's kernels.

    linear: x·z; polynomial: (γ x·z + coef0)^degree; rbf: exp(−γ ‖x − z‖²); sigmoid: tanh(γ x·z + coef0).
    With precomputed, a support vector is only the number of its training row, from 1.
    """

    type: KernelType
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    @property
    def minds_shift(self) -> bool:
        """Shifting samples leaves an RBF kernel as it is, and the intercept absorbs it in a linear one."""
        return self.type in ("polynomial", "sigmoid")

    def plain(self) -> "Kernel":
        """Return it without whatever a back end has added."""
        return Kernel(self.type, self.gamma, self.degree, self.coef0)
