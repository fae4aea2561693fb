"""A snapshot is a whole point of the solve, whoever took it and whoever goes on from it."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kubesvm.solver.checkpointing import Checkpointing, Paused
from kubesvm.telemetry.record import Telemetry
from tests.solver.problems import TASKS
from tests.solver.ranks import on_ranks, restless
from tests.solver.reference import gram, solve_dual

SETTINGS = {"working_set": 32, "tolerance": 1e-4}


def snapshots(task, comm=None):
    taken = []
    with restless(1):
        solution = solve_dual(
            *TASKS[task](), comm=comm, keeping=Checkpointing(taken.append, 0, bool), **SETTINGS
        )
    return solution, taken


def resumed(task, snapshot, comm=None):
    keeping = Checkpointing(print, np.inf, bool, snapshot)
    return solve_dual(*TASKS[task](), comm=comm, keeping=keeping, **SETTINGS)


def test_snapshots_do_not_change_the_path():
    solution, taken = snapshots("classes")
    assert len(taken) >= solution.rounds
    assert_array_equal(solution.coefficients, solve_dual(*TASKS["classes"](), **SETTINGS).coefficients)


def test_a_snapshot_resumes_on_any_number_of_ranks(tmp_path):
    results = on_ranks(3, [partial(snapshots, task) for task in TASKS], tmp_path)
    starts = []
    for task, ((solution, taken), *others) in zip(TASKS, results, strict=True):
        dual, X, kernel = TASKS[task]()
        K = gram(kernel, X, X)
        assert [other[1] for other in others] == [[], []]
        for snapshot in taken:
            assert_array_equal(snapshot.rows, np.sort(dual.rows))
            assert_allclose(snapshot.sums, K[:, snapshot.rows] @ snapshot.base, atol=1e-3)
            assert snapshot.beta.sum() == pytest.approx(dual.start.sum(), abs=1e-9)
        shrunken = [x for x in taken[1:] if (x.beta != x.base).any()]
        starts += [(task, x, solution) for x in (taken[0], shrunken[len(shrunken) // 2], taken[-1])]

    on_two = on_ranks(2, [partial(resumed, task, snapshot) for task, snapshot, _ in starts], tmp_path)
    for (task, snapshot, whole), (solution, _) in zip(starts, on_two, strict=True):
        for again in solution, resumed(task, snapshot):
            assert again.converged
            assert again.objective == pytest.approx(whole.objective, rel=1e-6)
            assert (
                snapshot.rounds <= again.rounds < snapshot.rounds + 20 + 2 * (whole.rounds - snapshot.rounds)
            )


def stopped_by(rank, comm):
    taken, steps = [], []
    keeping = Checkpointing(taken.append, np.inf, lambda: comm.rank == rank and len(steps) >= 30)
    with pytest.raises(Paused):
        solve_dual(
            *TASKS["classes"](), Telemetry(on_round=steps.append), comm, keeping, shares="equal", **SETTINGS
        )
    return [snapshot.rounds for snapshot in taken]


def test_any_rank_can_stop_all(tmp_path):
    assert on_ranks(2, [partial(stopped_by, rank) for rank in (0, 1)], tmp_path) == [([30], [])] * 2


def test_a_snapshot_of_another_shape_is_refused():
    snapshot = snapshots("classes")[1][5]
    short = {name: getattr(snapshot, name)[:-1] for name in ("rows", "beta", "base")}
    for task, start in ("regression", snapshot), ("classes", replace(snapshot, **short)):
        with pytest.raises(ValueError, match="another problem"):
            resumed(task, start)
