"""Who gets rows. Times are made up, or are sleeps that dwarf all else."""

import time
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from numpy.testing import assert_allclose

from kubesvm.backends.backend import Backend
from kubesvm.backends.profile import Profile
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.links import Links
from kubesvm.solver import probe
from kubesvm.solver.balance import Balancer
from kubesvm.solver.policy import choose_policy
from kubesvm.solver.probe import first_shares
from kubesvm.solver.roll import Roll
from kubesvm.solver.settings import Settings
from tests.solver.ranks import on_ranks, trained
from tests.solver.reference import assert_optimal, blobs

pytestmark = pytest.mark.alone

POLICY = choose_policy(Settings(), Profile(1, 1, False, False, 50, 6000), 30_000, 1)


def roll(sweeping, columns=(15_000, 15_000), delay=0.0, stalled=0.0, spare=10**6, compiled=0):
    """A round of 1 ms on the leader, besides the sweeps and the delay."""
    sweeping = np.array(sweeping, float)
    zeros, elapsed = 0 * sweeping, sweeping.max() + 0.001 + delay
    inner = 0.001 * np.eye(len(sweeping))[0]
    times = zeros + elapsed, sweeping, zeros, inner, elapsed - sweeping - inner, zeros + stalled
    return Roll(zeros, zeros, zeros, np.array(columns, float), zeros + spare, *times, zeros + compiled)


def planned(rolls, per_byte=1e-10, cached=0):
    """Return the first plan, and how many rounds it took."""
    ranks = len(rolls[0].columns)
    balancer, links = Balancer(np.ones(ranks)), Links(np.full(ranks, 1e-5), np.full(ranks, per_byte))
    for count, each in enumerate(rolls, 1):
        if balancer.observe(each):
            balancer.look(True, links, POLICY, SimpleNamespace(cached_ids=lambda: range(cached)))
        if balancer.plan:
            return balancer.plan, count
    return None, None


EVEN = roll([0.05, 0.05])
STAYS = {
    "even ranks": ([EVEN] * 100, {}),
    "noise": ([roll(x) for x in np.random.default_rng(0).normal(0.05, 0.002, (100, 2))], {}),
    "a rank that compiles": ([*[roll([0.05, 3], compiled=1)] * 10, *[EVEN] * 40], {}),
    "one long pause": ([*[EVEN] * 10, roll([0.05, 3]), *[EVEN] * 40], {}),
    "a link too slow to repay a move": ([roll([0.05, 0.06])] * 40, {"per_byte": 1e-6}),
    "a cache too large to repay a move": ([roll([0.005, 0.006])] * 40, {"cached": 20_000}),
    "no memory to spare": ([roll([0.05, 0.2], spare=0)] * 40, {}),
}


@pytest.mark.parametrize(("rolls", "options"), STAYS.values(), ids=STAYS)
def test_rows_stay(rolls, options):
    assert planned(rolls, **options) == (None, None)


MOVES = {
    "a rank slows down": ([*[EVEN] * 10, *[roll([0.05, 0.2])] * 9], [0.8, 0.2], 0, 15),
    "the leader slows down": ([*[EVEN] * 10, *[roll([0.2, 0.05])] * 9], [0.2, 0.8], 1, 15),
    "a little slower": ([roll([0.05, 0.075])] * 40, [0.6, 0.4], 0, 16),
    "shrinking has emptied a shard": ([roll([0.1, 0], (30_000, 0))] * 9, [0.5, 0.5], 0, 5),
    "memory caps a share": ([roll([0.05, 0.2], spare=3000)] * 20, [0.6, 0.4], 0, 16),
    "a rank loses its core": ([roll([0.01, 0.04], stalled=np.array([0, 0.03]))] * 9, [1, 0], 0, 3),
    "a rank only adds waiting": (
        [roll([0.005, 0.005, 0.02], [10_000] * 3, 0.02, np.array([0, 0, 0.03]))] * 9,
        [0.5, 0.5, 0],
        0,
        5,
    ),
}


@pytest.mark.parametrize(("rolls", "shares", "leader", "within"), MOVES.values(), ids=MOVES)
def test_rows_move(rolls, shares, leader, within):
    plan, rounds = planned(rolls)
    assert_allclose(plan.shares, shares, atol=0.01)
    assert plan.leader == leader
    assert rounds <= within


@contextmanager
def slowed(comm, seconds):
    """Have each sweep take `seconds(rank)` a kernel value. Probes are short, and take sleep for work."""
    update = Backend.update

    def sleepy(backend, rows, *others):
        time.sleep(seconds(comm.rank) * len(rows) * len(backend.variables.rows))
        update(backend, rows, *others)

    with (
        patch.object(Backend, "update", sleepy),
        patch.multiple(probe, _CYCLES_A_SWEEP=1, _FEWEST_ROWS=192, _SHARED_CORE=0),
    ):
        yield


PROBLEM = (*blobs(2000, 6), 1, Kernel("rbf", 0.1))


def with_a_slow_rank(comm):
    with slowed(comm, lambda rank: 2e-6 if rank == 0 else 3e-7):
        return trained(*PROBLEM, comm, working_set=100, shrinking=False)


def with_a_rank_that_recovers(comm):
    """Rank 1 loses its rows, and is found to be as fast as rank 0 at the next review."""
    sweeps = iter(range(10**6))

    def seconds(rank):
        return 3e-5 if rank == 1 and next(sweeps) < 4 else 5e-7

    with slowed(comm, seconds), patch("kubesvm.solver.level._FIRST_REVIEW_SECONDS", 0.2):
        return trained(*PROBLEM, comm, working_set=100, shrinking=False)


def napping(comm):
    started = time.thread_time()
    time.sleep(comm.rank == 0)
    comm.broadcast(np.zeros(1))
    return time.thread_time() - started


def test_shares_follow_speed_and_a_waiting_rank_sleeps(tmp_path):
    slow, recovered, (_, cpu) = on_ranks(2, [with_a_slow_rank, with_a_rank_that_recovers, napping], tmp_path)
    for results in slow, recovered:
        assert_optimal(results[0][0], *PROBLEM)
    assert slow[0][1].rows < 600
    assert recovered[1][1].rebalances >= 2
    assert recovered[1][1].rows > 600
    assert cpu < 0.3


def shares_with_slow_sweeps(rows, shares, comm, cores=3):
    comm.has_core = comm.rank < cores
    with slowed(comm, lambda rank: (2e-6, 2e-6, 8e-6)[rank]):
        return first_shares(blobs(50, 100)[0], rows, Settings(shares=shares), comm)


def test_first_shares_follow_speed_and_memory(tmp_path):
    calls = [
        partial(shares_with_slow_sweeps, *x) for x in ((30_000, "speed"), (10**6, "speed"), (10**6, "equal"))
    ]
    calls.append(partial(shares_with_slow_sweeps, 30_000, "speed", cores=1))
    roomy = {"KUBESVM_MEMORY_BYTES": 2**40}
    fitting, capped, equal, crowded = on_ranks(
        [roomy, {"KUBESVM_MEMORY_BYTES": 3 * 500 * 2**20}, roomy], calls, tmp_path
    )
    assert_allclose(fitting, [fitting[0]] * 3, rtol=0)
    assert_allclose(fitting[0], [4 / 9, 4 / 9, 1 / 9], atol=0.1)
    assert capped[0][1] == pytest.approx(100 * 2**20 / (3 * 900) / 10**6)
    assert_allclose(equal[0], 1 / 3)
    assert_allclose(crowded[0], [1, 0, 0])
