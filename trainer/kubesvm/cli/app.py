"""The `kubesvm` program."""

import sys
from typing import Annotated

import typer

from kubesvm.cli.cluster import fetch, render
from kubesvm.cli.predict import predict
from kubesvm.cli.reduce import reduce
from kubesvm.cli.report import report
from kubesvm.cli.run import run
from kubesvm.cli.scale import scale
from kubesvm.cli.speedup import speedup
from kubesvm.cli.train import spell_out_weights, train, tune

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in run, train, tune, predict, reduce, scale, render, fetch, speedup, report:
    app.command(no_args_is_help=True)(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"kubesvm {version('kubesvm')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Train support vector machines on this machine, on MPI ranks or on Kubernetes."""


def start() -> None:
    arguments = sys.argv[1:]
    app(
        spell_out_weights(arguments) if arguments[:1] in (["train"], ["tune"]) else arguments,
        prog_name="kubesvm",
    )
