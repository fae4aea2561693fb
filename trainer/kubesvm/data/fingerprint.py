"""A name for labelled data that does not depend on how its rows are divided between readers.

Each row is hashed with its number, and the hashes are added. This tells accidents apart, not forgeries.
"""

import hashlib

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices
from kubesvm.data.base import Part
from kubesvm.data.peers import Peers
from kubesvm.jit import compiled, inlined

_A, _B, _C = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_HALF = np.uint64(32)


def fingerprint(part: Part, peers: Peers) -> str:
    """Return 128 bits, in hex, that follow the whole data's values, labels, order of rows and shape."""
    samples = sparse.csr_array(part.data.samples)
    own = _hash_rows(
        samples.indptr.astype(np.int64),
        samples.indices.astype(np.int32, copy=False),
        samples.data.view(np.uint64),
        part.data.labels.view(np.uint64),
        part.rows,
    )
    [sums] = peers.gather(np.array(own, np.uint64))
    facts = np.sum(sums, axis=0).tolist(), part.total_rows, int(samples.shape[1]), part.data.first_index
    return hashlib.blake2b(repr(facts).encode(), digest_size=16).hexdigest()


@inlined
def _fold(x: np.uint64) -> np.uint64:
    return x ^ (x >> _HALF)


@inlined
def _mix(x: np.uint64) -> np.uint64:
    """A bijection in which every bit of the result depends on every bit of x."""
    return _fold(_fold(_fold(x) * _B) * _C)


@compiled
def _hash_rows(bounds: Array, columns: Array, values: Array, labels: Array, rows: Indices) -> tuple[int, int]:
    """Return two sums, modulo 2⁶⁴, over the rows of a CSR matrix. `values` and `labels` are floats' bits.

    Every step is a bijection of a value or label, so a change to one of them always changes the first sum.
    """
    first = second = np.uint64(0)
    for row in range(len(rows)):
        plain = squared = np.uint64(0)
        for at in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            entry = _fold((_fold(values[at]) + np.uint64(columns[at]) * _A) * _B)
            plain += entry
            squared += entry * entry
        key = _mix(_mix(np.uint64(rows[row]) + _A) ^ labels[row])
        first += _mix(plain + key)
        second += _mix(squared ^ key)
    return first, second  # type: ignore[return-value]
