"""Random choices as hashes, so that it does not matter who makes them, or when."""

import math
from itertools import accumulate

import numpy as np

from kubesvm.arrays import Array, Indices
from kubesvm.jit import inlined, uncounted
from kubesvm.learners.trees.loops.state import CLASS_BITS, CLASS_MASK, Node

_POISSON = tuple(int(2**31 / math.e * x) for x in accumulate(1 / math.factorial(k) for k in range(8)))
ONCE = 2**20
"""The weight of a row that a bootstrap takes once, on average."""
FIRST_CHILD, SECOND_CHILD, ROWS = -1, -2, -3
"""What is hashed with a node's key. The numbers from 0 up draw its features."""


@inlined
def mixed(key: int, number: int) -> int:
    """Return that number of SplitMix64's sequence from `key`, less its sign."""
    x = np.uint64(key) + np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((x ^ (x >> np.uint64(31))) >> np.uint64(1))  # type: ignore[return-value]


@uncounted
def hashed(key: int, number: int) -> int:
    return mixed(key, number)


@uncounted
def hash_each(key: int, numbers: Indices, out: Indices) -> None:
    for i in range(len(numbers)):
        out[i] = mixed(key, numbers[i])


@inlined
def _events(key: int) -> int:
    """Return a Poisson number whose mean is 1."""
    count = 0
    for edge in _POISSON:
        count += key >> 32 >= edge
    return count


@inlined
def _times(key: int, rate: int) -> int:
    """Return a Poisson number whose mean is `rate`, in units of `ONCE`."""
    if rate == ONCE:
        return _events(key)
    count = 0
    for whole in range(rate // ONCE):
        count += _events(mixed(key, whole))
    for event in range(_events(key)):
        count += mixed(key, -1 - event) % ONCE < rate % ONCE
    return count


@uncounted
def draw_rows(key: int, bootstrap: bool, rows: Indices, masses: Indices, root: Node) -> int:
    """Return how many rows a tree takes. A bootstrap draws by each one's place in the whole data."""
    count, key = 0, mixed(key, ROWS)
    for i in range(len(rows)):
        weight = masses[i] >> CLASS_BITS
        weight = _times(mixed(key, rows[i]), weight) if bootstrap else weight
        root.rows[count], root.masses[count] = i, weight << CLASS_BITS | masses[i] & CLASS_MASK
        count += weight > 0
    return count


@inlined
def deal(deck: Array, key: int, first: int, last: int) -> None:
    """Go on with a node's shuffle of the features."""
    for i in range(first, last):
        other = i + ((mixed(key, i) >> 32) * (len(deck) - i) >> 31)
        deck[i], deck[other] = deck[other], deck[i]


@inlined
def put_back(deck: Array, dealt: int) -> None:
    for i in range(dealt):
        if deck[i] >= dealt:
            deck[deck[i]] = deck[i]
        deck[i] = i
