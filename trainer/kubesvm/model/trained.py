"""The trained model, as data."""

from dataclasses import dataclass

from kubesvm.arrays import Matrix, Vector
from kubesvm.data.scaling import Scaling
from kubesvm.model.kernel import Kernel


@dataclass(frozen=True)
class Model:
    """The function f(x) = Σ coefficients[i] K(vectors[i], x) + intercept, of x after `scaling`."""

    kernel: Kernel
    vectors: Matrix
    """The support vectors, scaled: those of `labels[0]` first, as in LIBSVM."""
    coefficients: Vector
    intercept: float
    labels: Vector
    """The first is predicted where f(x) > 0, and the last elsewhere. LIBSVM's files may have only one."""
    first_index: int = 1
    """The index, in a data file, of the first feature."""
    scaling: Scaling | None = None
    converged: bool = True
