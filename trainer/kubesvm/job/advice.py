"""What a run's own figures say about how to do better next time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from kubesvm.data.storage import DECOMPRESSORS, suffix
from kubesvm.data.uri import BUCKETS, EXAMPLES, scheme
from kubesvm.job.report import RankReport, Report, Tuning, counted
from kubesvm.job.wording import listed
from kubesvm.learners.grid import OF_TASK
from kubesvm.model.task import NO_MARGIN
from kubesvm.solver.settings import Settings

_MOST_LINES = 3
_SHORT_SECONDS = 5.0  # of loading and training
_WORTH_SECONDS, _WORTH_PART = 2.0, 0.25  # what a change must promise, and the same as a part of training
_COMPILING_SECONDS = 60.0  # it is charged to whichever phase first needs the code
_FULL = 0.85
# With room for everything, the cache computes about 1.2 rows for each support vector, and holds 1.4.
# On several ranks, an eighth of the setting goes to other ranks' samples.
_NEEDED_MISSES, _NEEDED_ROWS = 1.2, 1.7
_MIB = 2**20
_BOUNDS = {"nu": 1, "epsilon": 0, "degree": 1}  # nothing useful lies beyond these


@dataclass(frozen=True)
class Run:
    report: Report
    settings: Settings
    source: str
    """Where the training data was read."""
    dear_kernel: bool
    """Whether kernel rows are worth caching."""
    compiled: bool
    """Whether some rank compiled code."""
    unscaled: str | None = None
    """What the data's spreads call for."""
    table: bool = False
    """Whether that data is a table."""


class _Tip(NamedTuple):
    seconds: float
    """Roughly what following it would save."""
    text: str


def advise(run: Run) -> list[str]:
    """Return up to three lines: first on a better model, and then, unless the run was short, on speed."""
    search = _search(run.report.tune) if run.report.tune else ()
    return [*filter(None, [run.unscaled]), *search, *_long_run(run)][:_MOST_LINES]


def _search(tuning: Tuning) -> Iterator[str]:
    best = tuning.best
    edges = [
        f"{name} {'below' if value == values[0] else 'above'} {value:.10g}"
        for name, values in tuning.axes.items()
        if len(values) > 2
        and (value := best.settings[name]) in (values[0], values[-1])
        and value != _BOUNDS.get(name)
        and not any(x.score == best.score and x.settings[name] != value for x in tuning.cells)
    ]
    if edges:
        yield f"the best setting lies on the edge of the grid; try {listed(edges)} too"
    if tuning.unconverged:
        yield (
            f"{tuning.unconverged:,} of {counted(len(tuning.cells), 'setting')} did not converge in every "
            "fold, so they rank last; raise solver.maxRounds or solver.timeLimitSeconds"
        )


def _long_run(run: Run) -> list[str]:
    """A model that is unfinished, then time to be saved, then idle hardware."""
    report, doubt = run.report, _COMPILING_SECONDS * run.compiled
    if report.seconds.load + report.seconds.train < _SHORT_SECONDS + doubt:
        return []
    least = max(_WORTH_SECONDS + doubt, _WORTH_PART * report.seconds.train)
    crew = [rank for rank in report.ranks if rank.rows]
    waits = [tip for tip in (*_straggler(run, crew), *_messages(run, crew)) if tip.seconds >= least]
    tips = [*_cache(run, crew), *waits[:1], *_loading(run)]  # a straggler accounts for the others' waiting
    savings = [tip.text for tip in sorted(tips, reverse=True) if tip.seconds >= least]
    return [*_ending(report, run.settings), *savings, *_idle(report)]


def _ending(report: Report, settings: Settings) -> Iterator[str]:
    if report.ending == "no-margin":
        yield NO_MARGIN.format(nu="model.nu (-n)", tolerance="solver.tolerance (-e)")
    elif not report.converged and report.ending != "single-pass":
        remedy = {
            "time-limit": "raise solver.timeLimitSeconds (--time-limit)",
            "epoch-limit": "set solver.sgd.epochs (--epochs)",
            "round-limit": "raise solver.maxRounds (--max-rounds)",
        }.get(report.ending, "raise solver.tolerance (-e)")
        if report.trees:
            yield f"the committee has only {counted(report.trees, 'tree')} ({report.ending}); {remedy}"
            return
        easier = [
            *(["data.scale (--scale)"] if report.kernel.type != "precomputed" else []),
            "a lower model.c (-c)" if "c" in OF_TASK[report.type] else "a higher model.nu (-n)",
        ]
        yield (
            f"training ended at a gap of {report.gap:.3g}, with a tolerance of {settings.tolerance:g} "
            f"({report.ending}); {remedy}, or ease the problem with {' or '.join(easier)}"
        )


def _cache(run: Run, crew: list[RankReport]) -> Iterator[_Tip]:
    report, asked = run.report, run.settings.cache_mb
    entry_bytes, needed = 8 if report.precision == "float64" else 4, _NEEDED_MISSES * report.support_vectors
    full = [
        rank
        for rank in crew
        if rank.cache_limit_bytes is not None
        and rank.cache_bytes + rank.rows * entry_bytes >= _FULL * rank.cache_limit_bytes
        and rank.cache_misses > needed
    ]
    if not (full and run.dear_kernel and report.lone):  # many solves each miss the same rows
        return

    def wasted(rank: RankReport) -> float:
        return rank.seconds["rows"] * (1 - needed / rank.cache_misses)

    rank = max(full, key=wasted)
    limit = (rank.cache_limit_bytes or 0) / _MIB
    # A run that stopped early has yet to meet many of its support vectors.
    size = _rounded_up(max(_NEEDED_ROWS * report.support_vectors * rank.rows * entry_bytes / _MIB, 2 * limit))
    if asked is not None and limit >= _FULL * asked:
        remedy = f"raise solver.cacheMB (-m) towards {size}"
    elif rank.device == "cuda":
        remedy = f"about {size:,} MiB would do, so add GPUs with workers[].replicas"
    else:
        remedy = f"raise the workers' memory limit, or set solver.cacheMB (-m), towards {size:,} MiB of cache"
    state = f"was full at {limit:,.0f} MiB" if limit else "was off"
    yield _Tip(
        wasted(rank),
        f"rank {rank.rank}'s cache {state}, and computing {rank.cache_misses:,} kernel rows for "
        f"{report.support_vectors:,} support vectors "
        f"took {_of_training(rank.seconds['rows'], report)}; {remedy}",
    )


def _straggler(run: Run, crew: list[RankReport]) -> Iterator[_Tip]:
    """The others always wait while the leader makes and solves a block, which is not its fault."""

    def slack(rank: RankReport) -> float:
        return rank.seconds["waiting"] + rank.seconds["block"] + rank.seconds["inner"]

    if len(crew) < 2 or not run.report.lone:  # a queue of problems gives a slow rank fewer
        return
    slowest, *others = sorted(crew, key=slack)
    remedy = (
        "set solver.shares (--shares) to speed"
        if run.settings.shares == "equal"
        else "give it as much CPU and memory as they have in workers[].resources, or leave it out"
    )
    waited = fmean(rank.seconds["waiting"] for rank in others)
    yield _Tip(
        fmean(map(slack, others)) - slack(slowest),
        f"rank {slowest.rank} on {slowest.host} held the others back: they waited for "
        f"{_of_training(waited, run.report)}, and it for {slowest.seconds['waiting']:,.1f} s; {remedy}",
    )


def _messages(run: Run, crew: list[RankReport]) -> Iterator[_Tip]:
    if len(crew) < 2:
        return
    train = run.report.seconds.train
    spent = fmean(rank.seconds["communication"] + rank.seconds["waiting"] for rank in crew)
    if spent > train / 2:
        fewer = max(1, math.floor(len(crew) * (1 - spent / train)))
        yield _Tip(
            spent / 2,  # fewer ranks each have more to compute
            f"communication and waiting took {_of_training(spent, run.report)} on the average rank; "
            f"try {counted(fewer, 'rank')} in workers[].replicas (--ranks)",
        )


def _loading(run: Run) -> Iterator[_Tip]:
    seconds = run.report.seconds
    if seconds.load <= seconds.train or run.source in EXAMPLES:
        return
    if scheme(run.source) not in (None, *BUCKETS):
        remedy = "every rank fetches all of data.train, so keep an uncompressed copy on a claim or a disk"
    elif run.table:
        remedy = "every rank reads all of a table, so keep data.train as Parquet, on fast storage"
    elif suffix(run.source) in DECOMPRESSORS:
        remedy = "every rank decompresses all of data.train, so store it uncompressed"
    else:
        remedy = (
            "put data.train on faster storage, or divide the reading with more workers[].replicas (--ranks)"
        )
    yield _Tip(
        seconds.load / 2, f"loading took {seconds.load:,.1f} s and training {seconds.train:,.1f} s; {remedy}"
    )


def _idle(report: Report) -> Iterator[str]:
    idle = [x for x in report.ranks if not x.rows and x.seconds["waiting"] > report.seconds.train / 2]
    if idle:
        others = f" and {len(idle) - 1:,} more" if len(idle) > 1 else ""
        waited = min(rank.seconds["waiting"] for rank in idle)
        yield (
            f"rank {idle[0].rank} on {idle[0].host}{others} ended with no rows, and waited for "
            f"{_of_training(waited, report)}; {counted(len(report.ranks) - len(idle), 'rank')} "
            "would do in workers[].replicas (--ranks)"
        )


def _of_training(seconds: float, report: Report) -> str:
    return f"{min(seconds, report.seconds.train):,.1f} of {report.seconds.train:,.1f} s"


def _rounded_up(number: float) -> int:
    """Keep two digits."""
    whole = max(1, math.ceil(number))
    step: int = 10 ** max(0, len(str(whole)) - 2)
    return -(-whole // step) * step
