"""A name for labelled data that does not depend on how its rows are divided between readers.

Each row is hashed with its number, and the hashes are added. This tells accidents apart, not forgeries.
"""

import hashlib

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices
from kubesvm.data.base import Part
from kubesvm.data.peers import Peers
from kubesvm.data.svmlight import Dataset
from kubesvm.jit import compiled, inlined

_A, _B, _C = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_HALF, _MAGNITUDE = np.uint64(32), np.uint64(2**63 - 1)


def fingerprint(part: Part, peers: Peers) -> str:
    """Return 128 bits, in hex, that follow the whole data's rows, their order and its shape.

    A row is its values, label, weight and group. Dense and sparse layouts give the same result.
    """
    [sums] = peers.gather(row_sums(part.data, part.rows))
    width = int(part.data.samples.shape[1])
    return digest((np.sum(sums, axis=0).tolist(), part.total_rows, width, part.data.first_index))


def digest(facts: object) -> str:
    return hashlib.blake2b(repr(facts).encode(), digest_size=16).hexdigest()


def row_sums(data: Dataset, rows: Indices) -> Array:
    """Return two sums of the hashes of the rows that have these numbers."""
    samples, tags = data.samples, _bits(data.labels)
    if data.weights is not None:
        tags = _blend(tags, _bits(data.weights), _B)
    if data.groups is not None:
        tags = _blend(tags, np.ascontiguousarray(data.groups).view(np.uint64), _C)
    if sparse.issparse(samples):
        bounds, columns = samples.indptr.astype(np.int64), samples.indices.astype(np.int32, copy=False)
        own = _hash_sparse(bounds, columns, _bits(samples.data), tags, rows)
    else:
        own = _hash_dense(_bits(samples), tags, rows)
    return np.array(own, np.uint64)


def _bits(numbers: Array) -> Array:
    return np.ascontiguousarray(numbers, np.float64).view(np.uint64)


def _blend(tags: Array, more: Array, factor: np.uint64) -> Array:
    mixed = (more ^ (more >> _HALF) ^ _A) * factor
    blended: Array = tags + (mixed ^ (mixed >> _HALF))
    return blended


@inlined
def _fold(x: np.uint64) -> np.uint64:
    return x ^ (x >> _HALF)


@inlined
def _mix(x: np.uint64) -> np.uint64:
    """A bijection in which every bit of the result depends on every bit of x."""
    return _fold(_fold(_fold(x) * _B) * _C)


@inlined
def _entry(value: np.uint64, column: int) -> np.uint64:
    return _fold((_fold(value) + np.uint64(column) * _A) * _B)


@inlined
def _row(number: int, tag: np.uint64, plain: np.uint64, squared: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Every step is a bijection of a value or tag, so a change to one of them always changes the first."""
    key = _mix(_mix(np.uint64(number) + _A) ^ tag)
    return _mix(plain + key), _mix(squared ^ key)


@compiled
def _hash_sparse(bounds: Array, columns: Array, values: Array, tags: Array, rows: Indices) -> tuple[int, int]:
    """Return two sums, modulo 2⁶⁴, over the rows of a CSR matrix. `values` are floats' bits."""
    first = second = np.uint64(0)
    for row in range(len(rows)):
        plain = squared = np.uint64(0)
        for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            entry = _entry(values[at], columns[at])
            plain += entry
            squared += entry * entry
        one, other = _row(rows[row], tags[row], plain, squared)
        first, second = first + one, second + other
    return first, second  # type: ignore[return-value]


@compiled
def _hash_dense(values: Array, tags: Array, rows: Indices) -> tuple[int, int]:
    first = second = np.uint64(0)
    for row in range(len(rows)):
        plain = squared = np.uint64(0)
        for column in range(values.shape[1]):
            value = values[row, column]
            entry = _entry(value, column) if value & _MAGNITUDE else np.uint64(0)
            plain += entry
            squared += entry * entry
        one, other = _row(rows[row], tags[row], plain, squared)
        first, second = first + one, second + other
    return first, second  # type: ignore[return-value]
