import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kubesvm.parallel.queue import Queue


def ticks_to_finish(costs, speeds):
    """Play out ranks of one worker each. Return the ticks taken, and the pieces that were finished."""
    queue, left, finished = Queue(costs, len(speeds)), [{} for _ in speeds], set()
    for tick in range(10**6):
        if not queue:
            return tick, finished
        free = np.array([not held for held in left])
        for rank, dealt in enumerate(queue.deal(1.0 * free, free)):
            left[rank] |= {piece: costs[piece] for piece in dealt}
        for rank, speed in enumerate(speeds):
            for piece in list(left[rank]):
                left[rank][piece] -= speed
                if left[rank][piece] <= 0:
                    queue.finish(piece, rank)
                    finished.add(piece)
                    left = [{x: y for x, y in held.items() if x != piece} for held in left]
    raise AssertionError("the queue never emptied")


@given(
    st.lists(st.integers(1, 30), min_size=1, max_size=30), st.lists(st.integers(1, 9), min_size=1, max_size=4)
)
def test_every_piece_is_finished(costs, speeds):
    assert ticks_to_finish(costs, speeds)[1] == set(range(len(costs)))


def test_a_very_slow_rank_does_not_hold_the_others_up():
    alone, _ = ticks_to_finish([100] * 12, [10])
    assert ticks_to_finish([100] * 12, [10, 0.01])[0] == alone
    assert ticks_to_finish([100] * 12, [10, 10])[0] == alone / 2
