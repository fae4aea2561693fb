import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from kubesvm.parallel.shares import Division, Load, transfers


def load(work, delay=0.0, room=1.0, serial=0.0, hidden=0.0):
    work = np.array(work, float)
    return Load(work, serial, hidden, delay + 0 * work, room + 0 * work)


CASES = {
    "equal ranks": (load([1, 1, 1, 1]), [0.25] * 4, 0),
    "a slow rank": (load([1, 3]), [0.75, 0.25], 0),
    "a slow first rank does not lead": (load([3, 1]), [0.25, 0.75], 1),
    "a nearly equal leader stays": (load([1.1, 1]), [1 / 2.1, 1.1 / 2.1], 0),
    "a hopeless rank": (load([1, 1, 100]), [0.5, 0.5, 0], 0),
    "a far rank": (load([1, 1, 1], np.array([0.01, 0.5, 0.01])), [0.5, 0, 0.5], 0),
    "a far first rank": (load([1, 1, 1], np.array([0.5, 0.01, 0.01])), [0, 0.5, 0.5], 1),
    "all too far apart": (load([1, 1, 1], 0.7), [1, 0, 0], 0),
    "a small memory": (load([1, 1, 1], room=np.array([1, 0.1, 1])), [0.45, 0.1, 0.45], 0),
    "a far rank whose memory is needed": (load([1, 1], 5, np.array([0.6, 0.6])), [0.5, 0.5], 0),
    "too little memory in all": (load([1, 9], room=np.array([0.2, 0.6])), [0.25, 0.75], 0),
    "a leader with work of its own": (load([1, 1], serial=0.1, hidden=0.1), [0.45, 0.55], 0),
}


@pytest.mark.parametrize(("given_load", "shares", "leader"), CASES.values(), ids=CASES)
def test_the_best_division(given_load, shares, leader):
    best = given_load.best()
    assert_allclose(best.shares, shares, atol=1e-9)
    assert best.leader == leader


def test_a_margin_keeps_a_small_gain_from_being_taken():
    assert [load([1, 1], 0.45).best(margin=x).shares[1] for x in (0, 0.1)] == [0.5, 0]


RANKS = st.lists(st.tuples(st.floats(0.1, 50), st.floats(0, 2), st.floats(0.01, 2)), min_size=1, max_size=20)


@given(RANKS, st.floats(0, 0.3))
def test_a_division_fits_and_an_added_rank_never_slows_the_first(ranks, serial):
    work, delay, room = np.array(ranks).T
    room[0] = 1
    whole = load(work, delay, room, serial, serial / 2)
    best = whole.best()
    assert best.shares.sum() == pytest.approx(1)
    assert ((best.shares >= 0) & (best.shares <= room + 1e-9)).all()
    assert whole.seconds(best) <= whole.seconds(Division(np.eye(len(work))[0], 0)) + 1e-9


@given(st.lists(st.tuples(st.integers(0, 1000), st.integers(0, 9)), min_size=1, max_size=12))
def test_transfers_reach_the_shares_by_the_fewest_moves(ranks):
    held, weights = np.array(ranks).T
    weights[0] += 1
    moves = transfers(held, weights / weights.sum())
    after = held - moves.sum(axis=1) + moves.sum(axis=0)
    assert np.abs(after - held.sum() * weights / weights.sum()).max() <= 1
    assert_array_equal(after[weights == 0], 0)
    assert 2 * moves.sum() == np.abs(after - held).sum()
