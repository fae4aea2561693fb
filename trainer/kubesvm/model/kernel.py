"""The kernel function, as data. Back ends evaluate it."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

KernelType: TypeAlias = Literal["linear", "polynomial", "rbf", "sigmoid"]


@dataclass(frozen=True)
class Kernel:
    """One of LIBSVM's kernels.

    linear: x·z; polynomial: (γ x·z + coef0)^degree; rbf: exp(−γ ‖x − z‖²); sigmoid: tanh(γ x·z + coef0).
    """

    type: KernelType
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0
