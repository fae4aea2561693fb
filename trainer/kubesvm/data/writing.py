"""Numbers and features as LIBSVM text, each in the fewest digits that read back exactly."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Matrix

PIECE = 2**18
"""The values that are formatted at once. Data with fewer does not repay the import of pyarrow."""


def format_number(value: float) -> str:
    """Return the shortest text that reads back as `value`, with no point in a whole number."""
    return repr(float(value)).removesuffix(".0")


def format_features(samples: Matrix, first_index: int) -> Iterator[str]:
    """Yield each row's pairs, each with a space before it."""
    if sparse.issparse(samples):
        samples = sparse.csr_array(samples)
    rows, values = samples.shape[0], samples.size
    join = _join if values < PIECE else _join_in_arrow
    step = rows * PIECE // (values + 1) + 1
    for start in range(0, rows, step):
        piece = sparse.csr_array(samples[start : start + step], dtype=np.float64)
        yield from join(piece.indices + np.int64(first_index), piece.data, piece.indptr)


def _join(indices: Array, values: Array, bounds: Array) -> Iterator[str]:
    pairs = list(map(" {}:{}".format, indices.tolist(), map(format_number, values.tolist())))
    return ("".join(pairs[start:stop]) for start, stop in pairwise(bounds.tolist()))


def _join_in_arrow(indices: Array, values: Array, bounds: Array) -> Iterator[str]:
    import pyarrow as pa
    import pyarrow.compute as pc

    def text(numbers: Array) -> Any:
        buffers = [None, pa.py_buffer(np.ascontiguousarray(numbers))]
        return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers).cast("string")

    def constant(character: bytes) -> Any:
        """pyarrow imports pandas, which is slow, to convert any Python or NumPy object."""
        bounds = pa.py_buffer(np.array([0, len(character)], np.int32))
        return pa.StringArray.from_buffers(1, bounds, pa.py_buffer(character))[0]

    pairs = pc.binary_join_element_wise(
        constant(b" "), text(indices), constant(b":"), text(values), constant(b"")
    )
    _, starts, characters = pairs.buffers()
    joined = characters.to_pybytes().decode()
    ends = np.frombuffer(starts, np.int32, len(pairs) + 1)[bounds]
    return (joined[start:stop] for start, stop in pairwise(ends.tolist()))
