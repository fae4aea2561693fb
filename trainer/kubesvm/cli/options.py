"""Options that several commands have."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import typer

from kubesvm.data.storage import DECOMPRESSORS, check_not_input, suffix, writing_to
from kubesvm.data.stores import Endpoints
from kubesvm.data.uri import BUCKETS, local_path, locate, redacted, scheme
from kubesvm.errors import InputError
from kubesvm.model.device import DeviceName

Quiet = Annotated[bool, typer.Option("-q", "--quiet", help="Print only warnings and errors.")]
Ranks = Annotated[
    int | None, typer.Option("--ranks", metavar="N", help="MPI ranks to start on this machine.")
]
Threads = Annotated[
    int | None,
    typer.Option("--threads", metavar="N", help="Threads in each rank. [default: its share of the cores]"),
]
_DEVICE_HELP = (
    "Where to compute: cuda is a GPU or an error, and auto is a GPU for large work if there is one."
)
Device = Annotated[DeviceName, typer.Option("--device", help=_DEVICE_HELP)]
PoolDevice = Annotated[
    DeviceName | None, typer.Option("--device", help=f"{_DEVICE_HELP} [default: each pool's]")
]
Volumes = Annotated[
    list[str] | None,
    typer.Option(
        "--volume",
        metavar="CLAIM=DIR",
        help="The folder that stands for pvc://CLAIM. Give one for each claim.",
    ),
]
ModelType = Annotated[
    Literal["c-svc", "transductive", "epsilon-svr", "ranking"] | None,
    typer.Option("--type", help="The task of a model whose file does not name it, such as SVMlight's."),
]
ModelFile = Annotated[
    str,
    typer.Argument(metavar="MODEL", help="An .npz model, LIBSVM's or SVMlight's, or a job's output folder."),
]
S3Endpoint = Annotated[
    str | None, typer.Option("--s3-endpoint", metavar="URL", help="The server for s3://, if not Amazon's.")
]
S3Region = Annotated[str | None, typer.Option("--s3-region", metavar="NAME", help="The bucket's region.")]
GcsEndpoint = Annotated[
    str | None, typer.Option("--gcs-endpoint", metavar="URL", help="The server for gs://, if not Google's.")
]


def output_file(name: str, *inputs: str) -> Path:
    """Return the path to write, unless it is remote or is one of the command's `inputs`."""
    if scheme(name):
        raise InputError(f"cannot write {redacted(name)}: the output should be a local file")
    if name.endswith("/"):
        raise InputError(f"cannot write {name}: the output should be a file, not a folder")
    if suffix(name) in DECOMPRESSORS:
        raise InputError(f"cannot write {name}: output is not compressed, so leave out {suffix(name)}")
    check_not_input(name, inputs)
    return local_path(name)


def output_place(output: str, folders: Mapping[str, Path]) -> Path | str:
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


def checked_endpoints(s3_endpoint: str | None, s3_region: str | None, gcs_endpoint: str | None) -> Endpoints:
    from kubesvm.job.access import GcsSpec, S3Spec
    from kubesvm.job.checks import checked_options

    s3_flags = {"endpoint": "--s3-endpoint", "region": "--s3-region"}
    checked_options(S3Spec, {"endpoint": s3_endpoint, "region": s3_region}, s3_flags)
    checked_options(GcsSpec, {"endpoint": gcs_endpoint}, {"endpoint": "--gcs-endpoint"})
    return Endpoints(s3_endpoint, s3_region, gcs_endpoint)


def volume_folder(option: str) -> tuple[str, Path]:
    claim, _, folder = option.partition("=")
    if not claim or not folder:
        raise InputError(f"--volume: should be CLAIM=DIR, not {option!r}")
    path = local_path(folder)
    if not path.is_dir():
        raise InputError(f"--volume {claim}: {folder} is not a folder")
    return claim, path
