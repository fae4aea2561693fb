"""Names for the array types that cross module boundaries."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Vector: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]
Matrix: TypeAlias = Any
"""Samples by features, all finite: a 2-D float32 or float64 NumPy array, or a SciPy CSR array."""
