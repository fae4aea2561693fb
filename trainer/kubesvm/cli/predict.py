"""`kubesvm predict`, with the flags of svm-predict."""

from typing import Annotated

from typer import Argument, Option

from kubesvm.cli.options import (
    Device,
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
from kubesvm.data.uri import locate
from kubesvm.errors import InputError


def predict(
    data: Annotated[
        str, Argument(metavar="DATA", help="Samples, with labels or without: a file, folder, pattern or URL.")
    ],
    model: ModelFile,
    output: Annotated[
        str, Argument(metavar="OUTPUT", help="One prediction a line, or a .csv, .tsv or .parquet table.")
    ],
    probability: Annotated[
        int, Option("-b", "--probability", metavar="0|1", help="1 adds each class's probability.")
    ] = 0,
    decision_values: Annotated[
        bool, Option("--decision-values", help="Add each function's decision value.")
    ] = False,
    id_column: Annotated[
        str | None, Option("--id", metavar="COLUMN", help="A column of DATA to copy to the output.")
    ] = None,
    format: Annotated[
        Format, Option("--format", help="The format of DATA, if its name does not tell.")
    ] = "auto",
    task: ModelType = None,
    volumes: Volumes = None,
    s3_endpoint: S3Endpoint = None,
    s3_region: S3Region = None,
    gcs_endpoint: GcsEndpoint = None,
    threads: Threads = None,
    device: Device = "cpu",
    quiet: Quiet = False,
) -> None:
    """Write predictions and, if the data has labels, print how good they are, as svm-predict does."""
    from kubesvm.cli.session import print_failure, print_result
    from kubesvm.job.checks import checked_options
    from kubesvm.job.life import live
    from kubesvm.job.solver_spec import SolverSpec
    from kubesvm.parallel.communicator import Communicator
    from kubesvm.telemetry import display

    def work(comm: Communicator) -> None:
        from kubesvm.job.scoring import Scoring, score

        if probability not in (0, 1):
            raise InputError("-b/--probability: should be 0 or 1")
        checked_options(SolverSpec, {"threads": threads}, {"threads": "--threads"})
        endpoints = checked_endpoints(s3_endpoint, s3_region, gcs_endpoint)
        if comm.size > 1:
            raise InputError("predict runs on one rank; start it without mpiexec")
        folders = dict(map(volume_folder, volumes or []))
        scoring = Scoring(
            locate(data, folders),
            locate(model, folders),
            output_place(output, folders),
            bool(probability),
            decision_values,
            id_column,
            format,
            threads,
            device,
            endpoints,
            task,
        )
        lines = score(scoring, display.Quiet() if quiet else display.Lines())
        if lines and not quiet:
            print_result(*lines)

    live(work, print_failure)
