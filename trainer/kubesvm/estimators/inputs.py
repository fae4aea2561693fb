"""Samples and weights, as scikit-learn's users pass them."""

import math
import sys
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array, column_or_1d

from kubesvm.arrays import Array, Indices, Matrix, Vector
from kubesvm.backends.cpu.moments import variance_of
from kubesvm.errors import InputError

ACCEPTED = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}
"""Arguments of `validate_data` under which it copies only what the solver could not read."""

_FRAME_ROWS = 256  # few enough that turning them into objects, in vain, costs little


def is_ready(samples: Any) -> bool:
    """Say whether `check_array` would pass it unchanged, if finite. It takes longer than a prediction."""
    return (
        type(samples) in (np.ndarray, sparse.csr_array, sparse.csr_matrix)
        and samples.ndim == 2
        and samples.dtype in (np.float64, np.float32)
        and 0 not in samples.shape
    )


def unframed(samples: Any, names: Array) -> Any:
    """Return the values of a small pandas frame that has these column names, or else None."""
    frame: Any = getattr(sys.modules.get("pandas"), "DataFrame", None)
    if type(samples) is frame and len(samples) <= _FRAME_ROWS and samples.columns.tolist() == names.tolist():
        return samples.to_numpy()
    return None


def canonical(samples: Matrix) -> Matrix:
    """Return dense samples as they are, and sparse ones as a sorted CSR array, copied if need be."""
    if isinstance(samples, np.ndarray):
        return samples
    samples = sparse.csr_array(samples)
    if _in_order(samples):
        samples.has_canonical_format = True
        return samples
    samples.check_format()
    if not samples.has_canonical_format:
        samples = samples.copy()
        samples.sum_duplicates()
    return samples


def _in_order(samples: Matrix) -> bool:
    """Whether each row's features ascend and are in range. SciPy takes five times as long to tell."""
    starts, features = samples.indptr, samples.indices
    if not len(features) or (starts[1:] < starts[:-1]).any():
        return False
    falls = np.empty(len(features) + 1, bool)
    np.less_equal(features[1:], features[:-1], out=falls[1:-1])
    falls[starts.astype(np.intp)] = False
    return not falls.any() and bool(features.view(f"u{features.itemsize}").max() < samples.shape[1])


def variance(samples: Matrix, threads: int | None = 1) -> float:
    """Return the variance of all entries, in float64. It is not finite if one of them is not."""
    values = samples if isinstance(samples, np.ndarray) else samples.data
    return variance_of(values, samples.shape[0] * samples.shape[1], threads)


def kernel_values(given: Any, rows: int, columns: int, source: str, checked: bool = False) -> Array:
    """Return a matrix of kernel values that has a column for each training sample, as a dense array."""
    values: Array = given
    if not (
        checked
        or (isinstance(given, np.ndarray) and is_ready(given) and math.isfinite(variance(given, None)))
    ):
        values = check_array(given, accept_sparse="csr", dtype=np.float64, input_name="the kernel")
    if values.shape != (rows, columns):
        raise InputError(
            f"{source} should be {rows} by {columns}, with a column for each training sample, "
            f"not {values.shape[0]} by {values.shape[1]}"
        )
    return values.toarray() if sparse.issparse(values) else values  # type: ignore[attr-defined]


def sample_weights(given: Any, rows: int) -> Vector:
    """As in scikit-learn, a negative weight leaves the sample out."""
    if given is None:
        return np.ones(rows)
    given = np.full(rows, given) if np.isscalar(given) else given
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise InputError(f"sample_weight: should have the shape ({rows},), not {weights.shape}")
    if weights.max() <= 0:
        raise InputError("Invalid input - all samples have zero or negative weights.")
    kept: Vector = np.maximum(weights, 0)
    return kept


def group_codes(given: Any, rows: int) -> Indices | None:
    try:
        return None if given is None else np.unique(targets(given, rows, "qid"), return_inverse=True)[1]
    except TypeError:
        raise InputError("qid: should be all numbers or all words, with none missing") from None


def targets(given: Any, rows: int, name: str = "y") -> Array:
    """Return labels or amounts as a vector of their own type."""
    y: Array = given
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuU"):
        y = column_or_1d(given, warn=True)
        assert_all_finite(y, input_name=name)
    if len(y) != rows:
        raise InputError(f"X and {name} have inconsistent numbers of samples: {rows} and {len(y)}")
    return y
