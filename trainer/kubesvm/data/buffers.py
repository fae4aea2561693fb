"""Arrays to and from pyarrow, by their buffers. Its own conversions import pandas, which takes 0.2 s."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from kubesvm.arrays import Array, Vector


def of_numbers(numbers: Array) -> Any:
    buffers = [None, pa.py_buffer(np.ascontiguousarray(numbers))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def of_text(characters: Array | bytes, offsets: Array) -> Any:
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(characters))


def of_words(words: Iterable[str]) -> Any:
    encoded = [word.encode() for word in words]
    return of_text(b"".join(encoded), np.cumsum([0, *map(len, encoded)], dtype=np.int32))


def values_of(cells: Any, dtype: type) -> Array:
    return np.frombuffer(cells.buffers()[1], dtype, cells.offset + len(cells))[cells.offset :]


def floats(cells: Any) -> Vector:
    """A null is NaN."""
    values = values_of(cells.cast(pa.float64(), safe=False), np.float64)
    return np.where(flags(cells.is_null()), np.nan, values) if cells.null_count else values


def flags(cells: Any) -> Array:
    """A null is false."""
    found: Array = floats(cells) == 1
    return found
