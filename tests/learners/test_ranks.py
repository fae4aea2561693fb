"""Many problems on real MPI ranks. One world runs every scenario."""

import copy
import itertools
import time
from contextlib import nullcontext, suppress
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
from numpy.testing import assert_allclose

from kubesvm.backends.precomputed import Precomputed
from kubesvm.job.checkpoints import resumed_fields
from kubesvm.learners import fitting
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import Task
from kubesvm.parallel.communicator import Communicator
from kubesvm.solver.checkpointing import Paused
from kubesvm.solver.ledger import Keeping, Ledger
from kubesvm.solver.settings import Chunks
from kubesvm.telemetry.record import Telemetry
from tests.learners.test_linear import LINEAR
from tests.learners.test_transduction import transduce
from tests.learners.training import RBF, TASKS, data, search, train, values, with_probability
from tests.solver.ranks import on_ranks
from tests.solver.reference import gram


def cramped(is_so):
    """No rank then has room for all rows."""
    return patch("kubesvm.solver.workshop.usable_bytes", return_value=1) if is_so else nullcontext()


def fitted(task, short_of_memory, comm, **options):
    X, y = data(task, 330)
    with cramped(short_of_memory):
        model = train(with_probability(task), X, y, comm=comm, tolerance=1e-6, **options).model
    return np.append(values(model, X), [] if task.type == "one-class" else model.calibration)


def one_function(task, short_of_memory, comm, **options):
    X, y = data(task, 700, classes=2)
    with cramped(short_of_memory):
        return values(train(task, X, y, comm=comm, tolerance=1e-6, **options).model, X)


def looked_up(comm):
    X, y = data(Task(), 240, classes=2)
    kernel = Precomputed.of(gram(RBF, X, X))
    return values(train(Task(), kernel.samples(), y, kernel, comm=comm, tolerance=1e-6).model, kernel.matrix)


def searched(classes, short_of_memory, comm):
    with cramped(short_of_memory):
        found = search(
            Task(),
            *data(Task(), 240, classes),
            {"c": [1, 9]},
            RBF,
            "auc",
            "minmax",
            comm=comm,
            tolerance=1e-6,
        )
    return found[2].by_fold


def guessed(kernel, comm):
    return transduce(kernel, comm=comm).guesses


def estimated(comm):
    return train(
        Task(), *data(Task(), 200, classes=2), Kernel("polynomial", 0.2), comm=comm, tolerance=1e-7
    ).suspects


SCENARIOS = {
    "transduction": partial(guessed, RBF),
    "linear transduction": partial(guessed, LINEAR),
    "xi-alpha": estimated,
    **{name: partial(fitted, task, False) for name, task in TASKS.items()},
    "pairs in turn": partial(fitted, TASKS["nu-svc"], True),
    "the rest": partial(fitted, Task(multiclass="rest"), False),
    "precomputed": looked_up,
    "chunking": partial(one_function, TASKS["nu-svr"], False, algorithm="chunking", chunks=Chunks(200)),
    "cascade": partial(one_function, Task(), False, algorithm="cascade", chunks=Chunks(100, reduce_to=40)),
    "cascade in turn": partial(one_function, Task(), True, algorithm="cascade", chunks=Chunks(200)),
    "cascades of pairs": partial(fitted, Task(), False, algorithm="cascade", chunks=Chunks(100)),
    "linear": partial(fitted, Task(bias=1), False, kernel=LINEAR, algorithm="linear"),
    "linear kernel": partial(one_function, Task(), False, kernel=LINEAR),
    "linear kernel in shards": partial(one_function, Task(), True, kernel=LINEAR),
    **{f"search {x}": partial(searched, *x) for x in itertools.product([2, 3], [False, True])},
}
MANY = data(Task(), 2520, classes=6, features=65)  # too wide and too many for its pairs to be bundled


def slowed(comm, seconds):
    """Count the problems that this rank solves, and take so long over each."""
    solved, functions_of = [], fitting.functions_of

    def counting(*arguments):
        solved.append(time.sleep(seconds))
        return functions_of(*arguments)

    comm.has_core = True  # the test's machine may have fewer cores than ranks
    return solved, patch.object(fitting, "functions_of", counting)


def shared_out(comm):
    solved, patched = slowed(comm, 0.05)
    with patched:
        return values(train(Task(), *MANY, comm=comm).model, MANY[0]), len(solved)


def stopped(comm):
    """The last rank asks to stop once it has solved two problems. Return rank 0's last saved ledger."""
    (solved, patched), saved = slowed(comm, 0.05), [None]
    keeping = Keeping(
        lambda ledger: saved.append(copy.deepcopy(ledger)),
        stop_wanted=lambda: comm.rank == comm.size - 1 and len(solved) >= 2,
    )
    with patched, pytest.raises(Paused):
        train(Task(), *MANY, comm=comm, keeping=keeping)
    return saved[-1]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    calls = {**SCENARIOS, "shared out": shared_out, "stopped": stopped}
    return dict(zip(calls, on_ranks(3, list(calls.values()), tmp_path_factory.mktemp("ranks")), strict=True))


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_rank_gets_what_one_alone_does(results, name):
    expected = SCENARIOS[name](Communicator())
    for found in results[name]:
        assert_allclose(found, expected, atol=2e-3)


def test_ranks_take_problems_from_a_queue(results):
    found, counts = zip(*results["shared out"], strict=True)
    assert min(counts) > 0
    assert 15 <= sum(counts) <= 18
    assert_allclose(found, [values(train(Task(), *MANY).model, MANY[0])] * 3, atol=5e-3)


def test_a_stopped_run_resumes_on_other_ranks_with_what_it_had_finished(results):
    ledger, *others = results["stopped"]
    finished, comm = resumed_fields(ledger)["resumed_problems"], Communicator()
    solved, patched = slowed(comm, 0)
    with patched:
        model = train(Task(), *MANY, keeping=Keeping(ledger=ledger)).model
    assert others == [None, None]
    assert 2 <= finished == 15 - len(solved) < 15
    assert_allclose(values(model, MANY[0]), values(train(Task(), *MANY).model, MANY[0]), atol=5e-3)


@pytest.mark.parametrize("threads", [1, 2])
def test_problems_that_were_under_way_resume_from_their_snapshots(threads):
    (X, y), saved, steps = data(Task(), 4500), [], []
    options = {"threads": threads, "working_set": 32}
    keeping = Keeping(saved.append, stop_wanted=lambda: len(steps) > 20)
    with pytest.raises(Paused):
        train(Task(), X, y, keeping=keeping, telemetry=Telemetry(on_round=steps.append), **options)
    begun = {int(name.removeprefix("fit/")): x.rounds for name, x in saved[-1].begun.items()}
    resumed = train(Task(), X, y, keeping=Keeping(ledger=saved[-1]), max_rounds=1, **options)
    assert max(begun.values()) > 1
    assert all(resumed.figures.rounds[key] == rounds + 1 for key, rounds in begun.items())
    assert not set(saved[-1].done) & {f"fit/{key}" for key in begun}  # a limit's result is not kept


def searching(keeping, telemetry):
    X, y = data(Task(), 5200, classes=2)
    X[100:400] = X[1000:1300]
    return search(Task(), X, y, {"c": [1, 4]}, keeping=keeping, telemetry=telemetry, threads=1)[2].by_fold


def calibrating(keeping, telemetry):
    return train(
        Task(probability=True), *data(Task(), 5200, classes=2), keeping=keeping, telemetry=telemetry
    ).model.calibration


@pytest.mark.parametrize("run", [searching, calibrating])
def test_a_run_that_is_stopped_again_and_again_still_ends(run):
    ledger, steps = Ledger(), []
    for _ in range(60):
        steps.clear()
        with suppress(Paused):
            found = run(
                Keeping(stop_wanted=lambda: len(steps) >= 4, ledger=ledger), Telemetry(on_round=steps.append)
            )
            break
    assert_allclose(found, run(None, None), atol=5e-3)
