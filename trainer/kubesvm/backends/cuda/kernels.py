"""Kernels whose threads never meet. Each strides over its items, so any grid gives the same result.

They are compiled with NumPy's typing: a literal has 64 bits, and so stays out of float32 arithmetic.
"""

import warnings
from typing import Any

import cupy
from cupyx import jit

from kubesvm.backends.formula import EXPONENTIAL, TANH

RUN = 32
"""Rows whose terms one thread sums before they are widened to float64."""

with warnings.catch_warnings(action="ignore", category=FutureWarning):  # CuPy calls them experimental
    rawkernel = jit.rawkernel(mode="numpy")
    device_rawkernel = jit.rawkernel(mode="numpy", device=True)  # CuPy looks for this word in the name


@device_rawkernel
def _evaluate(x: Any, kind: Any, degree: Any, less_one: Any, one: Any) -> Any:
    value = one
    if kind == TANH:
        value = cupy.tanh(x)
    elif kind == EXPONENTIAL:
        value = cupy.expm1(x) if less_one else cupy.exp(x)
    else:
        while degree > 0:
            if degree & 1:
                value = value * x
            x, degree = x * x, degree >> 1
    return value


@rawkernel
def finish(
    products: Any,
    row_terms: Any,
    column_terms: Any,
    weights: Any,
    slots: Any,
    table: Any,
    parts: Any,
    kind: Any,
    degree: Any,
    less_one: Any,
    scale: Any,
    one: Any,
) -> None:
    """Turn products into kernel values, store the rows that have a slot, and sum each weighted run."""
    x, y = jit.grid(2)
    across, down = jit.gridsize(2)
    for run in range(cupy.int64(y), len(parts), cupy.int64(down)):
        for c in range(cupy.int64(x), parts.shape[1], cupy.int64(across)):
            total = one - one
            for r in range(run * RUN, min(len(products), run * RUN + RUN)):
                argument = products[r, c] * scale + column_terms[c] + row_terms[r]
                value = _evaluate(argument, kind, degree, less_one, one)
                total += weights[r] * value
                if slots[r] >= 0:
                    table[slots[r], c] = value
            parts[run, c] = total


@rawkernel
def sum_stored(table: Any, slots: Any, weights: Any, parts: Any) -> None:
    """Sum each weighted run of stored rows."""
    x, y = jit.grid(2)
    across, down = jit.gridsize(2)
    for run in range(cupy.int64(y), len(parts), cupy.int64(down)):
        for c in range(cupy.int64(x), parts.shape[1], cupy.int64(across)):
            total = weights[run * RUN] * table[slots[run * RUN], c]
            for r in range(run * RUN + 1, min(len(slots), run * RUN + RUN)):
                total += weights[r] * table[slots[r], c]
            parts[run, c] = total


@rawkernel
def collect(parts: Any, offset: Any, sums: Any) -> None:
    """Add the runs and an offset to the float64 `sums`, in a fixed order."""
    for c in range(cupy.int64(jit.grid(1)), parts.shape[1], cupy.int64(jit.gridsize(1))):
        total = offset
        for run in range(len(parts)):
            total += cupy.float64(parts[run, c])
        sums[c] += total


@rawkernel
def cut(wide: Any, sources: Any, places: Any, table: Any, slots: Any) -> None:
    """`table[slots] = wide[sources][:, places]`, padded with zeros."""
    x, y = jit.grid(2)
    across, down = jit.gridsize(2)
    for r in range(cupy.int64(y), len(slots), cupy.int64(down)):
        for c in range(cupy.int64(x), table.shape[1], cupy.int64(across)):
            if c < len(places):
                table[slots[r], c] = wide[sources[r], places[c]]
            else:
                table[slots[r], c] = False


@rawkernel
def mirror(block: Any, fresh: Any, known: Any) -> None:
    x, y = jit.grid(2)
    across, down = jit.gridsize(2)
    for r in range(cupy.int64(y), len(fresh), cupy.int64(down)):
        for c in range(cupy.int64(x), len(known), cupy.int64(across)):
            block[fresh[r], known[c]] = block[known[c], fresh[r]]


@rawkernel
def dense_distances(rows: Any, columns: Any, out: Any, zero: Any) -> None:
    x, y = jit.grid(2)
    across, down = jit.gridsize(2)
    for r in range(cupy.int64(y), len(rows), cupy.int64(down)):
        for c in range(cupy.int64(x), len(columns), cupy.int64(across)):
            total = zero
            for k in range(rows.shape[1]):
                difference = rows[r, k] - columns[c, k]
                total += difference * difference
            out[r, c] = total


@rawkernel
def sparse_products(rows: Any, starts: Any, features: Any, values: Any, out: Any, zero: Any) -> None:
    """`rows` is dense, as [feature, row]. A warp shares a column, and reads neighbouring rows."""
    x, y = jit.grid(2)
    across, down = jit.gridsize(2)
    for c in range(cupy.int64(y), out.shape[1], cupy.int64(down)):
        for r in range(cupy.int64(x), len(out), cupy.int64(across)):
            total = zero
            for k in range(starts[c], starts[c + 1]):
                total += values[k] * rows[features[k], r]
            out[r, c] = total


@rawkernel
def sparse_distances(
    row_starts: Any,
    row_features: Any,
    row_values: Any,
    starts: Any,
    features: Any,
    values: Any,
    out: Any,
    zero: Any,
) -> None:
    """Merge two lists that are in order of feature, which never cancels."""
    x, y = jit.grid(2)
    across, down = jit.gridsize(2)
    for r in range(cupy.int64(y), len(out), cupy.int64(down)):
        for c in range(cupy.int64(x), out.shape[1], cupy.int64(across)):
            total, i, k = zero, row_starts[r], starts[c]
            while i < row_starts[r + 1] or k < starts[c + 1]:
                in_row, in_column = i < row_starts[r + 1], k < starts[c + 1]
                if in_row and in_column:
                    in_row, in_column = row_features[i] <= features[k], features[k] <= row_features[i]
                difference = zero
                if in_row:
                    difference += row_values[i]
                    i += 1
                if in_column:
                    difference -= values[k]
                    k += 1
                total += difference * difference
            out[r, c] = total


@rawkernel
def scan(sums: Any, column: Any, linear: Any, freedom: Any, out: Any) -> None:
    """Deal the variables into lanes, and put each lane's best of each queue in `out`.

    `out` is [score or variable, queue, lane]. Bit k of `freedom` puts a variable in queue k.
    """
    x, y = jit.grid(2)
    across, down = jit.gridsize(2)
    lanes = out.shape[2]
    for queue in range(cupy.int64(y), out.shape[1], cupy.int64(down)):
        for lane in range(cupy.int64(x), lanes, cupy.int64(across)):
            best, found = -cupy.inf, 0
            for v in range(lane, len(linear), lanes):
                gradient = sums[column[v]] + linear[v]
                score = gradient if queue & 1 else -gradient
                if (cupy.int64(freedom[v]) >> queue) & 1 and score > best:
                    best, found = score, v
            out[0, queue, lane] = best
            out[1, queue, lane] = found
