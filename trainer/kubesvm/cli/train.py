"""`kubesvm train`, with the flags of svm-train."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option

from kubesvm.cli import STARTED
from kubesvm.cli.options import Device, Probability, Quiet, Ranks, Threads, output_file, refuse_probabilities
from kubesvm.data.uri import redacted
from kubesvm.errors import InputError
from kubesvm.solver.settings import Algorithm, Projection, Settings, Shares

_TASK_CODES = {"0": "c-svc", "1": "nu-svc", "2": "one-class", "3": "epsilon-svr", "4": "nu-svr"}
_KERNEL_CODES = {"0": "linear", "1": "polynomial", "2": "rbf", "3": "sigmoid", "4": "precomputed"}


def train(
    context: Context,
    data: Annotated[str, Argument(metavar="DATA", help="Training data in LIBSVM text: a path or URL.")],
    model: Annotated[
        str | None,
        Argument(
            metavar="MODEL",
            help="A name ending in .npz gets our format, and any other LIBSVM's. [default: DATA.model, here]",
        ),
    ] = None,
    task: Annotated[str, Option("-s", "--type", metavar="TYPE", help="0 or c-svc.")] = "c-svc",
    kernel: Annotated[
        str,
        Option(
            "-t", "--kernel", metavar="TYPE", help="0 or linear, 1 or polynomial, 2 or rbf, 3 or sigmoid."
        ),
    ] = "rbf",
    degree: Annotated[int, Option("-d", "--degree", help="The polynomial kernel's degree.")] = 3,
    gamma: Annotated[
        float | None, Option("-g", "--gamma", help="The kernel's scale. [default: 1/features]")
    ] = None,
    coef0: Annotated[
        float, Option("-r", "--coef0", help="The polynomial or sigmoid kernel's constant.")
    ] = 0.0,
    c: Annotated[float, Option("-c", "--cost", help="C, the cost of a margin violation.")] = 1.0,
    weights: Annotated[
        list[str] | None,
        Option("--weight", metavar="LABEL=W", help="Multiply C by W for one class. Also written -wLABEL W."),
    ] = None,
    scale: Annotated[
        Literal["none", "minmax", "standard"],
        Option("--scale", help="Scale each feature. Needs an .npz model."),
    ] = "none",
    tolerance: Annotated[
        float, Option("-e", "--tolerance", help="The stopping tolerance.")
    ] = Settings.tolerance,
    cache_mb: Annotated[
        float | None,
        Option("-m", "--cache-mb", help="Kernel cache of each rank, in MiB. [default: automatic]"),
    ] = None,
    shrinking: Annotated[
        int, Option("-h", "--shrinking", min=0, max=1, metavar="0|1", help="Set settled variables aside.")
    ] = 1,
    algorithm: Annotated[Algorithm, Option(help="How a working set is solved.")] = Settings.algorithm,
    projection: Annotated[Projection, Option(help="The step rule of pgpdt.")] = Settings.projection,
    working_set: Annotated[
        int | None, Option(help="Variables optimised in a round. [default: automatic]")
    ] = None,
    entering: Annotated[int | None, Option(help="New variables in a round. [default: automatic]")] = None,
    max_rounds: Annotated[int | None, Option(help="Stop after this many rounds.")] = None,
    time_limit: Annotated[float | None, Option(help="Stop after this many seconds of training.")] = None,
    checkpoint_seconds: Annotated[
        float | None, Option(help="Seconds between checkpoints, or 0 for none. [default: 30]")
    ] = None,
    seed: Annotated[int, Option(help="The seed of every random choice.")] = Settings.seed,
    shares: Annotated[Shares, Option(help="How rows are divided among ranks.")] = Settings.shares,
    threads: Threads = None,
    device: Device = "cpu",
    ranks: Ranks = None,
    quiet: Quiet = False,
    probability: Probability = 0,
    nu: Annotated[float | None, Option("-n", "--nu", hidden=True)] = None,
    epsilon: Annotated[float | None, Option("-p", "--epsilon", hidden=True)] = None,
    folds: Annotated[int | None, Option("-v", "--folds", hidden=True)] = None,
) -> None:
    """Train a two-class C-SVC, as svm-train does."""
    from kubesvm.cli.session import train_as_planned
    from kubesvm.job.checks import checked_options
    from kubesvm.job.manifest import DataSpec, SolverSpec
    from kubesvm.job.model_spec import KernelSpec, ModelSpec
    from kubesvm.job.plan import Plan

    flags = {str(option.name): "/".join(option.opts) for option in context.command.params}

    def make_plan() -> Plan:
        refuse_probabilities(probability)
        for name, feature in {"nu": "nu-SVM", "epsilon": "regression", "folds": "cross-validation"}.items():
            if context.params[name] is not None:
                raise InputError(f"{flags[name]}: this version has no {feature}")
        kernel_fields = {
            "type": _KERNEL_CODES.get(kernel, kernel),
            "gamma": gamma or None,  # svm-train takes 0 for the default
            "degree": degree,
            "coef0": coef0,
        }
        model_fields = {
            "type": _TASK_CODES.get(task, task),
            "c": c,
            "class_weights": dict(map(_weight, weights or [])),
            "kernel": checked_options(KernelSpec, kernel_fields, flags | {"type": flags["kernel"]}),
        }
        solver_fields = {name: context.params[name] for name in SolverSpec.model_fields}
        return Plan(
            data=DataSpec.model_construct(train=data, scale=scale),
            model=checked_options(ModelSpec, model_fields, flags | {"type": flags["task"]}),
            solver=checked_options(SolverSpec, solver_fields | {"shrinking": bool(shrinking)}, flags),
            model_path=output_file(model or f"{Path(redacted(data)).name}.model", data),
            output=None,
            ranks=ranks or 1,
            started=STARTED,
            devices=(device,),
        )

    train_as_planned(make_plan, ranks, quiet)


def spell_out_weights(arguments: list[str]) -> list[str]:
    """Rewrite svm-train's `-w1 5`, whose label is part of the flag, as `--weight=1=5`."""
    words = iter(arguments)
    return [f"--weight={word[2:]}={next(words, '')}" if word.startswith("-w") else word for word in words]


def _weight(option: str) -> tuple[str, float]:
    with suppress(ValueError):
        label, weight = option.rsplit("=", 1)
        if label and 0 < float(weight) < math.inf:
            return label, float(weight)
    raise InputError(f"-w/--weight: should be a label and a positive number, as in -w1 5, not {option!r}")
