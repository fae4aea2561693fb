"""`kubesvm report`."""

from typing import Annotated

from typer import Argument, Option

from kubesvm.cli.options import Quiet, output_file
from kubesvm.data.storage import suffix
from kubesvm.data.uri import redacted
from kubesvm.errors import InputError


def report(
    source: Annotated[
        str, Argument(metavar="DIR_OR_REPORT", help="A run's output folder or report.json: a path or URL.")
    ],
    output: Annotated[str, Option("--output", "-o", metavar="FILE.png", help="The picture.")] = "report.png",
    quiet: Quiet = False,
) -> None:
    """Draw a finished run's convergence and each rank's time."""
    from kubesvm.cli.session import print_failure, print_result
    from kubesvm.job.life import live
    from kubesvm.parallel.communicator import Communicator
    from kubesvm.telemetry.display import printable

    def work(comm: Communicator) -> None:
        from kubesvm.job.canvas import save
        from kubesvm.studies.reports import closing_lines, read_report, report_file
        from kubesvm.studies.run_plot import draw_run

        if comm.size > 1:
            raise InputError("report runs on one rank; start it without mpiexec")
        file = report_file(source)
        path = output_file(output, file)
        if suffix(output) != ".png":
            raise InputError(f"--output: should be a name that ends in .png, not {output!r}")
        run = read_report(file)
        save(lambda: draw_run(run, redacted(source)), path)
        if not quiet:
            print_result(*map(printable, [*closing_lines(run), "", f"Wrote {path}"]))

    live(work, print_failure)
