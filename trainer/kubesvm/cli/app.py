"""The `kubesvm` program."""

import sys
from collections.abc import Callable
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

_COMMANDS: dict[str, Callable[..., None]] = {
    command.__name__: command
    for command in (run, train, tune, predict, reduce, scale, render, fetch, speedup, report)
}


def _program(*commands: Callable[..., None]) -> typer.Typer:
    program = typer.Typer(
        add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    for command in commands:
        program.command(no_args_is_help=True)(command)
    return program


app = _program(*_COMMANDS.values())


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
    """A command is parsed alone, since reading the program's own options would make its help slow."""
    name, *rest = sys.argv[1:] or [""]
    if name in _COMMANDS:
        words = spell_out_weights(rest) if name in ("train", "tune") else rest
        _program(_COMMANDS[name])(words, prog_name=f"kubesvm {name}")
    else:
        app(prog_name="kubesvm")
