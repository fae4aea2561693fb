"""`kubesvm reduce`."""

from typing import Annotated

from typer import Argument, Option

from kubesvm.cli.options import (
    GcsEndpoint,
    ModelFile,
    ModelType,
    Quiet,
    S3Endpoint,
    S3Region,
    Threads,
    Volumes,
    checked_endpoints,
    output_place,
    volume_folder,
)
from kubesvm.data.schema import Format
from kubesvm.data.uri import locate, redacted
from kubesvm.errors import InputError

_FLAGS = {"count": "--count", "share": "--share", "max_loss": "--max-loss"}


def reduce(
    model: ModelFile,
    output: Annotated[
        str, Argument(metavar="OUTPUT", help="The reduced model: .npz, or else in LIBSVM's format.")
    ],
    count: Annotated[
        int | None, Option("--count", metavar="N", help="Keep at most so many support vectors.")
    ] = None,
    share: Annotated[
        float | None, Option("--share", metavar="X", help="Keep this share of them, such as 0.1.")
    ] = None,
    max_loss: Annotated[
        float | None,
        Option(
            "--max-loss",
            metavar="POINTS",
            help="Keep the fewest that lose at most so many points of accuracy, or hundredths of R².",
        ),
    ] = None,
    data: Annotated[
        str | None, Option("--data", metavar="DATA", help="Samples on which the loss chooses the size.")
    ] = None,
    test: Annotated[
        str | None, Option("--test", metavar="DATA", help="Samples that only score both models.")
    ] = None,
    format: Annotated[
        Format, Option("--format", help="The format of the data, if its name does not tell.")
    ] = "auto",
    seed: Annotated[int, Option("--seed", metavar="N", help="Seeds the choice of vectors.")] = 0,
    task: ModelType = None,
    volumes: Volumes = None,
    s3_endpoint: S3Endpoint = None,
    s3_region: S3Region = None,
    gcs_endpoint: GcsEndpoint = None,
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Write a model with fewer support vectors, and print its size, speed and accuracy before and after."""
    from kubesvm.cli.session import print_failure, print_result
    from kubesvm.job.checks import checked_options
    from kubesvm.job.closing import reduction_lines
    from kubesvm.job.life import live
    from kubesvm.job.reduce_spec import target_of
    from kubesvm.job.solver_spec import SolverSpec
    from kubesvm.parallel.communicator import Communicator
    from kubesvm.telemetry import display

    def work(comm: Communicator) -> None:
        from kubesvm.job.file_reduction import Order, reduce_file

        target = target_of({"count": count, "share": share, "max_loss": max_loss}, _FLAGS)
        checked_options(
            SolverSpec, {"threads": threads, "seed": seed}, {"threads": "--threads", "seed": "--seed"}
        )
        endpoints = checked_endpoints(s3_endpoint, s3_region, gcs_endpoint)
        if comm.size > 1:
            raise InputError("reduce runs on one rank; start it without mpiexec")
        folders = dict(map(volume_folder, volumes or []))
        chooses, scores = (location and locate(location, folders) for location in (data, test))
        place, shown = output_place(output, folders), display.Quiet() if quiet else display.Lines()
        order = Order(
            locate(model, folders), place, target, chooses, scores, format, threads, seed, endpoints, task
        )
        report = reduce_file(order, shown)
        if report.shortfall:
            shown.warn(report.shortfall)
        if not quiet:
            lines = reduction_lines(report, flattered=test in (None, data))
            print_result(*map(display.printable, [*lines, "", f"Wrote {redacted(output)}"]))

    live(work, print_failure)
