"""Studies of a manifest, with a scripted trainer in place of `kubesvm run`."""

import csv
import json
import sys
from pathlib import Path

import pytest

from kubesvm.errors import InputError
from kubesvm.job.failure import Failure
from kubesvm.studies import design, trial
from kubesvm.studies.command import study_speedup
from kubesvm.studies.design import Options
from tests.cli.jobs import manifest
from tests.studies import runs

WARM_UP = 500


@pytest.fixture
def speedup(monkeypatch, display):
    monkeypatch.setattr(trial, "PROGRAM", (sys.executable, "-P", runs.__file__))
    monkeypatch.setattr(design, "usable_threads", lambda _: 4)

    def run(script, solver=None, train="data", output="o", **options):
        Path("script.json").write_text(json.dumps(script))
        job = manifest(data={"train": train}, solver=solver, output="pvc://disk/own")
        study_speedup([job], Options(**options), {"disk": Path()}, output, display, lambda _: None)

    return run


def columns(*names):
    with Path("o/speedup.csv").open() as file:
        return [tuple(row[name] for name in names) for row in csv.DictReader(file)]


def calls():
    return list(map(json.loads, Path("calls").read_text().splitlines()))


def test_each_cell_is_a_fresh_run_with_its_own_settings(speedup):
    solver = {"threads": 3, "seed": 7, "workingSet": 64}
    speedup([WARM_UP, 8, 5, 4, 3], solver, ranks="2, 1", cache_mb="50,0")
    timed = calls()[1:]
    assert [(call["ranks"], call["spec"]["solver"]) for call in timed] == [
        (ranks, solver | {"cacheMB": cache}) for cache in (0, 50) for ranks in "12"
    ]
    assert all(call["volume"] == "disk=." and "output" not in call["spec"] for call in timed)
    assert len({call["output"] for call in timed}) == 4
    assert not any(Path(call["output"]).parent.exists() for call in timed)
    assert columns("seconds", "oversubscribed") == [
        ("8", "false"),
        ("5", "true"),
        ("4", "false"),
        ("3", "true"),
    ]


def test_repeats_take_turns_and_a_run_that_compiles_does_not_count(speedup):
    speedup([WARM_UP, "compiles", 9, 4, 8, 2, 1, 3], working_set="16,32", repeats=3)
    assert columns("working_set", "runs", "seconds", "max_seconds") == [
        ("16", "3", "8", "9"),
        ("32", "3", "3", "4"),
    ]


def test_failed_cells_lose_no_other(speedup):
    stalled = {"converged": False, "ending": "stalled"}
    with pytest.raises(Failure, match="3 of 5 cells failed") as raised:
        speedup([WARM_UP, "killed", 8, ["error", "disk full", 1], stalled, 4], ranks="1,2,3,4,8")
    assert raised.value.status == 1
    assert columns("speedup", "error") == [
        ("", "the run was killed by signal 9; it may have run out of memory"),
        ("1", ""),
        ("", "disk full"),
        ("", "it did not converge (stalled)"),
        ("2", ""),
    ]
    assert Path("o/speedup.png").exists()


def test_bad_data_ends_the_study_and_leaves_earlier_results(speedup):
    Path("o").mkdir()
    Path("o/speedup.csv").write_text("earlier")
    with pytest.raises(Failure, match="data:3: no label") as raised:
        speedup([["error", "data:3: no label", 2]], ranks="1,2")
    assert (raised.value.status, len(calls()), Path("o/speedup.csv").read_text()) == (2, 1, "earlier")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ranks": "1,two"}, "--ranks: should be whole numbers"),
        ({"ranks": ""}, "--ranks: should be whole numbers"),
        ({"ranks": "0,1"}, "--ranks: should be from 1"),
        ({"ranks": None, "repeats": 2}, "--ranks: say which"),
        ({"repeats": 0}, "--repeats"),
        ({"threads": 0}, "--threads"),
        ({"cache_mb": "1,nan"}, "--cache-mb"),
        ({"cache_mb": "1,000"}, "--cache-mb: .* not 1,000"),
        ({"working_set": "64,9999"}, "--working-set"),
        ({"working_set": "8,64", "solver": {"entering": 16}}, "--working-set: .*entering"),
        ({"output": "own"}, "--output: own is the job's own output"),
        ({"output": "script.json"}, "--output: script.json is not a folder"),
        ({"train": "pvc://other/data"}, "--volume other=DIR"),
        ({"train": "/dev/stdin"}, "is a stream"),
    ],
)
def test_bad_options_are_refused_before_any_run(speedup, options, message):
    with pytest.raises(InputError, match=message):
        speedup([], **{"ranks": "1,2"} | options)
    assert not Path("calls").exists()


@pytest.mark.parametrize("sources", [["."], ["a.json", "b.json"]])
def test_finished_runs_take_no_option_of_a_manifest(sources, display):
    with pytest.raises(InputError, match="--cache-mb: goes with one manifest"):
        study_speedup(sources, Options(cache_mb="1"), {}, None, display, print)
