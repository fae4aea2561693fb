"""Copy samples to the GPU, as a dense matrix or as lists."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from kubesvm.arrays import Indices
from kubesvm.backends.base import Stored
from kubesvm.backends.cuda import gpu
from kubesvm.backends.samples import Dense, Rows, Samples, Sparse


class Lists(NamedTuple):
    """CSR, with each row in order of feature."""

    starts: Stored
    features: Stored
    values: Stored

    def between(self, first: int, last: int) -> "Lists":
        return self._replace(starts=self.starts[first : last + 1])


def as_lists(samples: Samples, differences: bool) -> bool:
    """Sparse samples of few features are made dense, for cuBLAS."""
    return isinstance(samples, Sparse) and (samples.listed or differences)


def width_of(samples: Samples) -> int:
    return samples.frequent if isinstance(samples, Dense) else samples.width


def row_bytes(samples: Samples, differences: bool, itemsize: int) -> float:
    if as_lists(samples, differences):
        return 8 + samples.row_bytes / 12 * (4 + itemsize)
    return width_of(samples) * itemsize


def pack_lists(rows: Rows, dtype: Any) -> Lists:
    samples = rows.samples
    assert isinstance(samples, Sparse)
    matrix = scipy.sparse.csr_array(samples.lists(rows.index)[::-1], (len(rows), samples.width))
    matrix.sort_indices()
    arrays = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data.astype(dtype)
    return Lists(*map(gpu.upload, arrays))


def pack_dense(rows: Rows, dtype: Any, scratch: int, transposed: bool = False) -> Stored:
    """Return [sample, feature], or for sparse samples its transpose. Passing copies stay within `scratch`."""
    samples, shape = rows.samples, (len(rows), width_of(rows.samples))
    out = gpu.zeros(shape[::-1] if transposed else shape, dtype)
    step = max(1, int(scratch / (4 * samples.row_bytes + 1)))
    for first in range(0, len(rows), step):
        index = rows.index[first : first + step]
        if isinstance(samples, Dense):  # centred in float64, and only then rounded
            out[first : first + step] = gpu.upload(samples.matrix[_as_run(index)]) - gpu.upload(
                samples.centre
            )
        else:
            starts, features, values = samples.lists(index)
            owners = np.repeat(first + np.arange(len(index)), np.diff(starts))
            places = features * np.int64(len(rows)) + owners if transposed else owners * shape[1] + features
            out.reshape(-1)[gpu.upload(places)] = gpu.upload(values.astype(dtype))
    return out


def _as_run(index: Indices) -> Indices | slice:
    """Consecutive rows are uploaded with no copy on the host."""
    return slice(index[0], index[-1] + 1) if (np.diff(index) == 1).all() else index
