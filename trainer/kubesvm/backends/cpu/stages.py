"""The passes over variables that a stage of Newton's method makes. None reads a sample."""

from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.cpu.coordinates import GROUPS
from kubesvm.backends.cpu.simd import fma, if_less, largest, load, maximum, minimum, pointer, total, zeros
from kubesvm.jit import uncounted

TERMS = 5
LINEAR, DIAGONAL, LOWER, UPPER, CAPS = range(TERMS)
"""The rows of the terms of all variables."""
FACTS = 8
WANTED, CHANGE, LOWEST, HIGHEST, REACH, HELD, BEFORE, FACTOR = range(FACTS)
"""The rows of the facts about those in play. Each is padded to a multiple of 8."""
LISTS = 4
LIVE, ROW, LISTED, PLACE = range(LISTS)
"""Which variables are in play, and their samples. `LISTED`, `FACTOR` and `PLACE` are work for a product."""


class Variables(NamedTuple):
    rows: Indices
    groups: Indices
    terms: Array
    beta: Vector
    free: Array
    """Those that the Hessian counts."""
    wishes: Vector
    """How much each wishes to move."""
    z: Vector
    facts: Array
    lists: Indices


def variables_of(rows: Indices, groups: Indices, terms: tuple[Vector, ...], beta: Vector) -> Variables:
    count = len(rows)
    room = (
        np.empty(count),
        np.empty(count),
        np.empty((FACTS, count + 8)),
        np.empty((LISTS, count + 1), np.int64),
    )
    return Variables(rows, groups, np.array(terms), beta, np.zeros(count, bool), *room)


@uncounted
def survey(own: Variables, products: Vector, weights: Vector) -> float:
    """Set `z` and `wishes` from each variable's x·w, and return the gap."""
    terms, beta, offsets = own.terms, own.beta, pointer(weights) + (len(weights) - GROUPS)
    up = down = every = 0.0
    for v in range(len(beta)):
        own.z[v] = z = products[v] + offsets[own.groups[v]] + terms[LINEAR, v]
        gradient = z + terms[DIAGONAL, v] * beta[v]
        rising = -gradient if beta[v] < terms[UPPER, v] else -np.inf
        falling = gradient if beta[v] > terms[LOWER, v] else -np.inf
        up, down, every, own.wishes[v] = max(up, rising), max(down, falling), every + z, max(rising, falling)
    return up + down + 0 * every  # which is not a number if some gradient is not


@uncounted
def enlist(own: Variables, band: float, fewest: int, reach: float, proximal: bool) -> int:
    """Put in play all that are within `band` of moving, and at least the `fewest`. Return how many."""
    terms, facts, lists, wishes = own.terms, own.facts, pointer(own.lists), pointer(own.wishes)
    while band < np.inf:
        count = 0
        for v in range(len(own.beta)):
            count += wishes[v] > -band
        if count >= fewest:
            break
        band *= 1.5
    count = 0
    for v in range(len(own.beta)):
        lists[count] = v
        count += (wishes[v] > -band) | own.free[v]
    for k in range(count):
        v = lists[k]
        own.lists[ROW, k], facts[REACH, k] = own.rows[v], reach * terms[CAPS, v]
        facts[LOWEST, k], facts[HIGHEST, k] = terms[LOWER, v], terms[UPPER, v]
        facts[HELD, k] = facts[BEFORE, k] = own.beta[v]
        facts[WANTED, k], facts[CHANGE, k] = proximal * own.beta[v] - facts[REACH, k] * own.z[v], 0.0
    for k in range(count, count + 8):
        for fact in range(FACTS):
            facts[fact, k] = 0.0
    return count


@uncounted
def follow(own: Variables, count: int, length: float, pull: Vector) -> int:
    """Move the variables along a step, or with a negative `length` back to the stage's start.

    List the samples that moved, and return how many. The groups' part of `pull` is kept here.
    """
    facts, lists, moved, sums = own.facts, own.lists, 0, pointer(pull) + (len(pull) - GROUPS)
    for k in range(count):
        wanted = facts[WANTED, k] - length * facts[REACH, k] * facts[CHANGE, k]
        facts[WANTED, k] = wanted = facts[BEFORE, k] if length < 0 else wanted
        beta = min(max(wanted, facts[LOWEST, k]), facts[HIGHEST, k])
        step, facts[HELD, k] = beta - facts[HELD, k], beta
        lists[PLACE, moved], facts[FACTOR, moved] = k, step
        moved += step != 0
    for j in range(moved):
        k = lists[PLACE, j]
        lists[LISTED, j], own.beta[lists[LIVE, k]] = lists[ROW, k], facts[HELD, k]
        sums[own.groups[lists[LIVE, k]]] += facts[FACTOR, j]
    return moved


@uncounted
def changes(own: Variables, count: int) -> tuple[int, int]:
    """Return how many variables are inside their bounds, and about how many the Hessian is wrong."""
    facts, inside, wrong = own.facts, 0, 0
    for k in range(count):
        free = facts[WANTED, k] == facts[HELD, k]
        inside, wrong = inside + free, wrong + (free != own.free[own.lists[LIVE, k]])
    return inside, wrong


@uncounted
def recount(own: Variables, count: int, anew: bool, width: int, members: Indices) -> int:
    """List what the Hessian must add and then take away, or all that it counts if `anew`. Return how many.

    `members` follows the number of free variables in each group.
    """
    facts, lists, listed = own.facts, own.lists, 0
    for sign in range(1, -2, -2):
        first = listed
        for k in range(count):
            lists[PLACE, listed] = v = lists[LIVE, k]
            free = facts[WANTED, k] == facts[HELD, k]
            listed += (free == (sign > 0)) & ((free != own.free[v]) | (anew & free))
        for j in range(first, listed):
            v = lists[PLACE, j]
            members[own.groups[v]] += (sign > 0) - own.free[v]
            own.free[v], facts[FACTOR, j] = sign > 0, sign * own.terms[CAPS, v]
            lists[LISTED, j], lists[PLACE, j] = own.rows[v], width + own.groups[v]
        if anew and sign < 0:
            listed = first
    return listed


@uncounted
def search(
    own: Variables, count: int, products: Vector, direction: Vector, slope: float, curve: float
) -> tuple[float, float]:
    """Return the length, up to 1, at which the objective stops falling, and a whole step's most in z."""
    facts, stride = pointer(own.facts), own.facts.shape[1]
    offsets, none = pointer(direction) + (len(direction) - GROUPS), zeros(facts, 64)
    for k in range(count):
        facts[CHANGE * stride + k] = products[k] + offsets[own.groups[own.lists[LIVE, k]]]
    short, long, length, most = 0.0, 1.0, 1.0, none
    for _ in range(60):
        firsts = seconds = none
        for k in range(0, count, 8):
            at = facts + k
            change = load(at + CHANGE * stride, 64)
            rate = change * load(at + REACH * stride, 64)
            wanted = load(at + WANTED * stride, 64) - length * rate
            lowest, highest = load(at + LOWEST * stride, 64), load(at + HIGHEST * stride, 64)
            step = minimum(maximum(wanted, lowest), highest) - load(at + HELD * stride, 64)
            rate = if_less(wanted, lowest, 0.0, if_less(highest, wanted, 0.0, rate))
            firsts, seconds = fma(step, change, firsts), fma(rate, change, seconds)
            most = maximum(most, maximum(change, 0.0 - change))
        first, second = slope + length * curve - total(firsts), curve + total(seconds)
        if abs(first) <= -0.01 * slope or (first < 0 and length == 1):
            break
        short, long = (length, long) if first < 0 else (short, length)
        length -= first / second
        if not short < length < long:
            length = (short + long) / 2 if short else long / 8
    return length, largest(most)
