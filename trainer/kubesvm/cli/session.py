"""The life of a command: its ranks, its display, its closing lines and its exit status."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from kubesvm.data.storage import writing_to
from kubesvm.data.uri import local_path
from kubesvm.errors import InputError
from kubesvm.job.checks import check_count
from kubesvm.job.closing import advice_lines, result_lines, validation_lines
from kubesvm.job.execution import execute
from kubesvm.job.failure import Failure
from kubesvm.job.launch import launch
from kubesvm.job.life import live, mpiexec_size
from kubesvm.job.plan import PICTURE, Plan
from kubesvm.job.report import Report, Validation, failure_summary
from kubesvm.job.tables import rank_tables
from kubesvm.job.wording import listed
from kubesvm.job.world import together
from kubesvm.parallel.communicator import Communicator
from kubesvm.telemetry.display import Display, Quiet, open_display, printable


def print_failure(failure: Failure) -> None:
    print(f"error: {printable(str(failure))}", file=sys.stderr, flush=True)


def print_result(*lines: str) -> None:
    """The output is in place by now, so a reader that has gone does not make the command fail."""
    try:
        print(*lines, sep="\n", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would try again as it exits


def train_as_planned(
    make_plan: Callable[[Callable[[str], None]], Plan],
    ranks: int | None,
    quiet: bool,
    summary: Path | None = None,
    manifest: str = "",
    as_libsvm: bool = False,
) -> None:
    """`make_plan` is given a way to warn, and `ranks` is the option's value.

    `summary` is written in place, since it may be a mounted file.
    """

    def spare(*files: str | Path | None) -> None:
        nonlocal summary
        for file in filter(None, files):
            if summary and summary.resolve() == local_path(str(file)).resolve():
                summary = None
                raise InputError(f"--summary: {file} belongs to the job; choose another file")

    def work(comm: Communicator) -> None:
        with together(comm):
            spare(manifest)
            _check_ranks(ranks, comm)
            plan = make_plan((Display() if comm.rank else Quiet()).warn)
            spare(plan.data.train, plan.data.test, *plan.results.values())
            if summary and comm.rank == 0:
                with writing_to(summary):
                    summary.write_bytes(b"")
        with open_display(plan.solver.tolerance, quiet or comm.rank > 0) as display:
            needs_ranks = plan.ranks > 1 and not mpiexec_size()
            report = launch(plan, display) if needs_ranks else execute(plan, comm, display)
            if report is None:
                return
            if isinstance(report, Validation):
                if not report.converged:
                    display.warn("the model of some fold has not converged")
            elif report.ending == "single-pass":
                display.note("The model is approximate, since a single pass feeds no violators back")
            elif not report.converged:
                display.warn(
                    f"the model has not converged ({report.ending}): its gap is {report.gap:.3g}, "
                    f"and the tolerance is {plan.solver.tolerance:g}"
                )
            if isinstance(report, Report) and report.reduction and report.reduction.shortfall:
                display.warn(report.reduction.shortfall)
        if isinstance(report, Validation):
            print_result(*validation_lines(report.score))
            return
        if summary:
            summary.write_bytes(report.summary())
        if not quiet:
            drawn = report.tune and report.tune.drawn
            written = listed([place for name, place in plan.results.items() if name != PICTURE or drawn])
            last = map(printable, [f"Wrote {written}", *advice_lines(report)])
            print_result(*result_lines(report, as_libsvm), "", *rank_tables(report.ranks), "", *last)

    def tell(failure: Failure) -> None:
        if summary:
            with suppress(OSError):
                summary.write_bytes(failure_summary(str(failure)))
        print_failure(failure)

    live(work, tell)


def _check_ranks(ranks: int | None, comm: Communicator) -> None:
    if ranks is None:
        return
    from kubesvm.job.pools import MAX_RANKS

    check_count("--ranks", ranks, MAX_RANKS)
    if mpiexec_size() and ranks != comm.size:
        raise InputError(f"--ranks is {ranks}, but mpiexec started {comm.size}; leave the option out")
