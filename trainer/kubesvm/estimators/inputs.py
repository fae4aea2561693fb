"""Samples, as scikit-learn's users pass them."""

import numpy as np
from scipy import sparse

from kubesvm.arrays import Matrix

ACCEPTED = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}
"""Arguments of `validate_data` under which it copies only what the solver could not read."""

_BLOCK = 2**15


def canonical(samples: Matrix) -> Matrix:
    """Return dense samples as they are, and sparse ones as a sorted CSR array, copied if need be."""
    if not sparse.issparse(samples):
        return samples
    samples = sparse.csr_array(samples)
    samples.check_format()
    if not samples.has_canonical_format:
        samples = samples.copy()
        samples.sum_duplicates()
    return samples


def variance(samples: Matrix) -> float:
    """Return the variance of all entries, in float64 and in one pass over blocks that stay in the cache."""
    count = samples.shape[0] * samples.shape[1]
    values = samples.data if sparse.issparse(samples) else samples
    # Deviations from one of the entries keep their digits when the mean is far from zero.
    origin = float(values.flat[0]) if values.size == count else 0.0
    total = squares = 0.0
    for block in np.nditer(
        values, ("external_loop", "buffered", "zerosize_ok"), op_dtypes=[np.float64], buffersize=_BLOCK
    ):
        deviations = np.subtract(block, origin) if origin else block
        total += np.einsum("i->", deviations)
        squares += np.einsum("i,i->", deviations, deviations)
    return float(max(squares / count - (total / count) ** 2, 0.0))
