"""`kubesvm run`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kubesvm.cli import STARTED
from kubesvm.cli.options import PoolDevice, Quiet, Ranks, Volumes, volume_folder
from kubesvm.data.uri import scheme
from kubesvm.errors import InputError


def run(
    manifest: Annotated[str, Argument(metavar="JOB.yaml", help="A file that holds an SVMTrainingJob.")],
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="DIR",
            help="The folder or bucket path for model.npz and report.json. "
            "[default: spec.output, or out/NAME]",
        ),
    ] = None,
    ranks: Ranks = None,
    device: PoolDevice = None,
    volumes: Volumes = None,
    summary: Annotated[
        Path | None,
        Option("--summary", metavar="FILE", help="Write the result, or the error, here as short JSON."),
    ] = None,
    quiet: Quiet = False,
) -> None:
    """Train the job in a manifest, with one rank for each replica.

    Started under mpiexec, it joins those ranks instead.
    """
    from kubesvm.cli.session import train_as_planned
    from kubesvm.job.loading import load_manifest
    from kubesvm.job.plan import Plan, plan_job

    def make_plan(_: object) -> Plan:
        if output and scheme(output) not in (None, "pvc", "s3", "gs"):
            raise InputError("--output: should be a folder, or a pvc://, s3:// or gs:// location")
        return plan_job(
            load_manifest(manifest), dict(map(volume_folder, volumes or [])), output, ranks, device, STARTED
        )

    train_as_planned(make_plan, ranks, quiet, summary, manifest)
