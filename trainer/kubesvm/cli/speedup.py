"""`kubesvm speedup`."""

from typing import Annotated

from typer import Argument, Option

from kubesvm.cli.options import PoolDevice, Quiet, volume_folder
from kubesvm.errors import InputError


def speedup(
    sources: Annotated[
        list[str],
        Argument(
            metavar="JOB.yaml | DIR_OR_REPORT...",
            help="A manifest to run here, or finished runs: folders or report.json files, as paths or URLs.",
        ),
    ],
    ranks: Annotated[
        str | None, Option("--ranks", metavar="N,N,...", help="The numbers of ranks to compare.")
    ] = None,
    cache_mb: Annotated[
        str | None, Option("--cache-mb", metavar="N,N,...", help="Kernel caches of each rank to try, in MiB.")
    ] = None,
    working_set: Annotated[
        str | None, Option("--working-set", metavar="N,N,...", help="Sizes of the working set to try.")
    ] = None,
    repeats: Annotated[
        int | None, Option("--repeats", metavar="N", help="Take the median of this many runs. [default: 1]")
    ] = None,
    threads: Annotated[
        int | None,
        Option("--threads", metavar="N", help="Threads in each rank. [default: the manifest's, or 1]"),
    ] = None,
    device: PoolDevice = None,
    volumes: Annotated[
        list[str] | None,
        Option("--volume", metavar="CLAIM=DIR", help="The folder that stands for a pvc://CLAIM with data."),
    ] = None,
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="DIR",
            help="The folder for speedup.csv and speedup.png. [default: out/NAME-speedup, or out/speedup]",
        ),
    ] = None,
    quiet: Quiet = False,
) -> None:
    """Measure how a job's time falls with more ranks.

    It runs a manifest on this machine, or compares the reports of finished runs.
    """
    from kubesvm.cli.session import print_failure, print_result
    from kubesvm.job.life import live, mpiexec_size
    from kubesvm.parallel.communicator import Communicator
    from kubesvm.telemetry import display

    def show(lines: list[str]) -> None:
        if not quiet:
            print_result(*map(display.printable, lines))

    def work(_: Communicator) -> None:
        from kubesvm.studies.command import study_speedup
        from kubesvm.studies.design import Options

        if mpiexec_size():
            raise InputError("speedup starts its own ranks; start it without mpiexec")
        study_speedup(
            sources,
            Options(ranks, cache_mb, working_set, repeats, threads, device),
            dict(map(volume_folder, volumes or [])),
            output,
            display.Quiet() if quiet else display.Lines(),
            show,
        )

    live(work, print_failure)
