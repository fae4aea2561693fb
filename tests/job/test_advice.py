import json
from dataclasses import replace

import pytest

from kubesvm.job.advice import Run, advise
from kubesvm.job.closing import advice_lines
from kubesvm.job.report import CellReport, Point, RankReport, Report, Score, Seconds, Tuning
from kubesvm.model.kernel import Kernel
from kubesvm.solver.settings import Settings
from kubesvm.telemetry.record import PHASES

MIB = 2**20
HEALTHY_RANK = {
    "host": "node",
    "device": "cpu",
    "rows": 30_000,
    "rebalances": 0,
    "threads": 2,
    "kernel_evaluations": 10**9,
    "cache_hits": 83_000,
    "cache_misses": 7000,
    "cache_bytes": 960 * MIB,
    "cache_limit_bytes": 5000 * MIB,
    "sent_bytes": 0,
    "peak_memory_bytes": 2000 * MIB,
}
THRASHING = {"cache_misses": 49_000, "cache_bytes": 99 * MIB, "cache_limit_bytes": 100 * MIB}
IDLE = {"rows": 0, "seconds": {"rows": 0, "waiting": 99}}
WAITING = {"seconds": {"rows": 30, "waiting": 65}}
CHATTY = {"seconds": {"rows": 30, "communication": 40, "waiting": 25}}


def run(*ranks, load=1, train=100, ending="converged", source="data", dear=True, compiled=False, **settings):
    """Each of `ranks` says how a rank differs from a healthy one, which computes rows most of the time."""
    usual = dict.fromkeys(PHASES, 0) | {"rows": 0.8 * train}
    report = Report(
        converged=ending == "converged",
        ending=ending,
        objective=-1234.56789,
        rho=0.123456789,
        gap=0.25,
        support_vectors=5900,
        bounded_support_vectors=750,
        rounds=150,
        algorithm="smo",
        precision="float32",
        type="c-svc",
        c=10,
        kernel=Kernel("rbf", 0.02),
        rows=30_000,
        features=784,
        seconds=Seconds(load=load, train=train, total=load + train + 1),
        ranks=[
            RankReport(rank=number, **HEALTHY_RANK | rank | {"seconds": usual | rank.get("seconds", {})})
            for number, rank in enumerate(ranks or [{}])
        ],
    )
    return Run(report, Settings(**settings), source, dear, compiled)


def but(case, **fields):
    return replace(case, report=case.report.model_copy(update=fields))


def searched(*scores, name="c", converged=True):
    """Return a short run, whose search scored so at the values 1, 2, 3 and so on."""
    places = sorted(range(len(scores)), key=lambda at: -scores[at])
    cells = [
        CellReport(settings={name: at + 1}, score=score, converged=converged, place=places.index(at) + 1)
        for at, score in enumerate(scores)
    ]
    tuning = Tuning(metric="f1", folds=5, best=cells[places[0]], pooled=Score(rows=9), cells=cells)
    return but(run(train=1), tune=tuning)


# For each line that is expected, in order: words that it must hold.
CASES = {
    "a healthy run": (run(), []),
    "a best cell inside the grid": (searched(1, 3, 2), []),
    "a best cell on the edge": (searched(1, 2, 3), [("edge", "c above 3")]),
    "a plateau that reaches the edge": (searched(3, 3, 2), []),
    "an edge with nothing beyond": (searched(3, 2, 1, name="degree"), []),
    "cells that did not converge": (searched(1, 3, 2, converged=False), [("3 of 3 settings",)]),
    "many problems miss the same rows": (but(run(THRASHING), problems=45), []),
    "a queue has no shares": (but(run(WAITING, {}, shares="equal"), problems=45), []),
    "a task with no C": (but(run(ending="stalled"), type="one-class"), [("model.nu",)]),
    "a slow table": (replace(run(load=200), table=True), [("Parquet",)]),
    "healthy ranks": (run({}, {"seconds": {"waiting": 12, "communication": 6}}), []),
    "a short run, whatever ails it": (run(THRASHING, IDLE, train=3, ending="time-limit", cache_mb=100), []),
    "a cache that was set too small": (
        run(THRASHING, cache_mb=100),
        [("full at 100 MiB", "49,000 kernel rows", "80.0 of 100.0 s", "cacheMB (-m) towards 1200")],
    ),
    "a cache that was turned off": (
        run(THRASHING | {"cache_bytes": 0, "cache_limit_bytes": 0}, cache_mb=0),
        [("was off", "towards 1200")],
    ),
    "a cache that memory kept small": (run({}, THRASHING), [("rank 1's cache", "memory limit")]),
    "a GPU with less memory than cacheMB": (
        run(THRASHING | {"device": "cuda"}, cache_mb=900),
        [("add GPUs",)],
    ),
    "a full cache that was just enough": (run(THRASHING | {"cache_misses": 8000}), []),
    "misses in a cache with room": (run({"cache_misses": 49_000}), []),
    "a cheap kernel needs no cache": (run(THRASHING, dear=False, cache_mb=100), []),
    "misses that cost little time": (run(THRASHING | {"seconds": {"rows": 20}}), []),
    "an idle rank": (run({}, IDLE), [("rank 1 on node ended with no rows", "99.0 of 100.0 s", "1 rank ")]),
    "several idle ranks": (run(IDLE, {}, {}, IDLE), [("rank 0 on node and 1 more", "2 ranks")]),
    "a rank that lost its rows late": (run({}, {"rows": 0, "seconds": {"waiting": 10}}), []),
    "a slow rank with equal shares": (
        run(WAITING, {"host": "old"}, shares="equal"),
        [("rank 1 on old", "65.0 of 100.0 s", "solver.shares")],
    ),
    "a slow rank is not blamed on messages too": (
        run(*[WAITING] * 7, {}),
        [("rank 7 on node held the others back", "workers[].resources")],
    ),
    "the leader's own work makes no straggler": (
        run({"seconds": {"rows": 60, "block": 15, "inner": 20}}, {"seconds": {"rows": 60, "waiting": 35}}),
        [],
    ),
    "ranks that mostly talk": (run(*[CHATTY] * 8), [("65.0 of 100.0 s", "try 2 ranks")]),
    "a slow download": (run(load=200, source="https://b/data"), [("200.0 s", "100.0 s", "on a claim")]),
    "slow decompression": (run(load=200, source="data.xz"), [("store it uncompressed",)]),
    "a slow bucket": (run(load=200, source="s3://b/data"), [("more workers",)]),
    "an example": (run(load=200, source="example://digits"), []),
    "a slow disk": (run(load=200), [("faster storage",)]),
    "loading that is long, but shorter than training": (run(load=90), []),
    "loading that was mostly compiling": (run(load=40, train=30, compiled=True), []),
    "compiling does not excuse a long run": (run(THRASHING, train=900, compiled=True), [("cache",)]),
    "out of time": (run(ending="time-limit"), [("gap of 0.25", "0.001", "timeLimitSeconds")]),
    "out of rounds": (run(ending="round-limit"), [("maxRounds",)]),
    "a stall": (run(ending="stalled"), [("solver.tolerance",)]),
    "the greater saving comes first, and idle hardware last": (
        run(THRASHING, IDLE, load=110),
        [("cache",), ("loading",), ("no rows",)],
    ),
    "an unfinished model comes first, and a fourth line is dropped": (
        run(THRASHING, IDLE, load=900, ending="stalled"),
        [("stalled",), ("loading",), ("cache",)],
    ),
}


@pytest.mark.parametrize(("case", "expected"), CASES.values(), ids=CASES)
def test_advice(case, expected):
    lines = advise(case)
    assert len(lines) == len(expected), lines
    for line, phrases in zip(lines, expected, strict=True):
        assert [phrase for phrase in phrases if phrase not in line] == [], line


def test_the_summary_of_a_huge_troubled_job_is_small_and_has_its_advice():
    huge = THRASHING | {"host": "h" * 64, "rows": 10**9, "cache_misses": 10**12}
    case = run(huge, *[{"seconds": {"waiting": 9e6}}] * 1023, train=1e7, ending="time-limit")
    report = case.report
    report.advice, report.history = advise(case), [Point(round=1, seconds=1, gap=1, objective=1)] * 200

    assert len(report.summary()) < 2500
    assert advice_lines(report) == [f"advice: {line}" for line in json.loads(report.summary())["advice"]]
    assert len(advice_lines(report)) == 3


def test_a_summary_is_small_whatever_the_labels_the_grid_and_the_names():
    test = Score(rows=9, labels=["語" * 500] * 200, confusion=[[1] * 200] * 200)
    report = but(searched(*range(300)), test=test, advice=["😀" * 100] * 3).report
    summary = report.summary()
    assert len(summary) < 3000
    assert summary.isascii()
    assert json.loads(summary)["tune"]["best"]["settings"] == {"c": 300}


def test_a_report_from_before_metrics_and_advice_is_read():
    old = json.loads(run().report.encode())
    del old["advice"], old["history"], old["ranks"][0]["sentBytes"], old["ranks"][0]["cacheLimitBytes"]
    report = Report.model_validate(old)
    assert (report.tolerance, report.history, advice_lines(report)) == (None, [], [])
