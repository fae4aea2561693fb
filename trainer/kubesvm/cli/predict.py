"""`kubesvm predict`, with the flags of svm-predict."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kubesvm.cli.options import Device, Quiet, Threads, Volumes, output_file, volume_folder
from kubesvm.data.schema import Format
from kubesvm.data.storage import DECOMPRESSORS, suffix, writing_to
from kubesvm.data.uri import BUCKETS, locate, redacted, scheme
from kubesvm.errors import InputError


def predict(
    data: Annotated[
        str, Argument(metavar="DATA", help="Samples, with labels or without: a file, folder, pattern or URL.")
    ],
    model: Annotated[
        str,
        Argument(metavar="MODEL", help="An .npz model, one in LIBSVM's format, or a job's output folder."),
    ],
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
    volumes: Volumes = None,
    s3_endpoint: Annotated[
        str | None, Option("--s3-endpoint", metavar="URL", help="The server for s3://, if not Amazon's.")
    ] = None,
    s3_region: Annotated[
        str | None, Option("--s3-region", metavar="NAME", help="The bucket's region.")
    ] = None,
    gcs_endpoint: Annotated[
        str | None, Option("--gcs-endpoint", metavar="URL", help="The server for gs://, if not Google's.")
    ] = None,
    threads: Threads = None,
    device: Device = "cpu",
    quiet: Quiet = False,
) -> None:
    """Write predictions and, if the data has labels, print how good they are, as svm-predict does."""
    from kubesvm.cli.session import print_failure, print_result
    from kubesvm.data.stores import Endpoints
    from kubesvm.job.access import GcsSpec, S3Spec
    from kubesvm.job.checks import checked_options
    from kubesvm.job.life import live
    from kubesvm.job.scoring import Scoring, score
    from kubesvm.job.solver_spec import SolverSpec
    from kubesvm.parallel.communicator import Communicator
    from kubesvm.telemetry import display

    def work(comm: Communicator) -> None:
        if probability not in (0, 1):
            raise InputError("-b/--probability: should be 0 or 1")
        checked_options(SolverSpec, {"threads": threads}, {"threads": "--threads"})
        s3_flags = {"endpoint": "--s3-endpoint", "region": "--s3-region"}
        checked_options(S3Spec, {"endpoint": s3_endpoint, "region": s3_region}, s3_flags)
        checked_options(GcsSpec, {"endpoint": gcs_endpoint}, {"endpoint": "--gcs-endpoint"})
        if comm.size > 1:
            raise InputError("predict runs on one rank; start it without mpiexec")
        folders = dict(map(volume_folder, volumes or []))
        scoring = Scoring(
            locate(data, folders),
            locate(model, folders),
            _place(output, folders),
            bool(probability),
            decision_values,
            id_column,
            format,
            threads,
            device,
            Endpoints(s3_endpoint, s3_region, gcs_endpoint),
        )
        lines = score(scoring, display.Quiet() if quiet else display.Lines())
        if lines and not quiet:
            print_result(*lines)

    live(work, print_failure)


def _place(output: str, folders: Mapping[str, Path]) -> Path | str:
    """Folders are made on a claim, as a job makes them, since a pod has nobody to do it beforehand."""
    if scheme(output) in BUCKETS and suffix(output) not in DECOMPRESSORS:
        return output
    if scheme(output) not in (None, "pvc"):
        raise InputError(
            f"cannot write {redacted(output)}: the output should be an uncompressed file "
            "on a path, pvc://, s3:// or gs://"
        )
    path = output_file(locate(output, folders) + "/" * (scheme(output) == "pvc" and output.endswith("/")))
    if scheme(output):
        with writing_to(path):
            path.parent.mkdir(parents=True, exist_ok=True)
    return path
