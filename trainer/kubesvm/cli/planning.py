"""The plan that the options of `train` or `tune` describe."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import get_args

from kubesvm.cli import STARTED
from kubesvm.cli.flags import Names, TrainFlags, TuneFlags
from kubesvm.cli.grids import grid_of, values_of
from kubesvm.cli.options import output_file
from kubesvm.data.formats import format_of
from kubesvm.data.parts import find_parts
from kubesvm.data.uri import redacted, scheme
from kubesvm.errors import InputError
from kubesvm.job.checks import M, checked_options
from kubesvm.job.data_spec import DataSpec
from kubesvm.job.model_spec import KernelSpec, ModelSpec, TuneSpec
from kubesvm.job.plan import Plan
from kubesvm.job.rules import TRAINING_RULES
from kubesvm.job.solver_spec import ChunksSpec, SgdSpec, SolverSpec
from kubesvm.job.trees_spec import TreesSpec
from kubesvm.learners.grid import OF_KERNEL, OF_TASK
from kubesvm.model.kernel import KernelType
from kubesvm.model.task import DUALS, KINDS, WEIGHTED


def plan_of(flags: TrainFlags, names: Names, warn: Callable[[str], None]) -> Plan:
    values = values_of(flags, names)
    model, tune = _model(flags, values, names, warn), None
    search: dict[str, object] = {"folds": flags.folds}
    if isinstance(flags, TuneFlags):
        search |= {"metric": flags.metric, **grid_of(flags, values, model)}
    if isinstance(flags, TuneFlags) or flags.folds is not None:
        tune = checked_options(TuneSpec, search, names)
    validates = tune and not isinstance(flags, TuneFlags)
    if validates and flags.test:
        raise InputError("--test: with -v there is no model to score; leave one of them out")
    plan = Plan(
        data=_data(flags),
        model=model,
        solver=_solver(flags, names),
        model_path=None if validates else _model_path(flags, KINDS[model.type].as_text),
        output=None,
        ranks=flags.ranks or 1,
        started=STARTED,
        tune=tune,
        devices=(flags.device,),
    )
    for rule in TRAINING_RULES:
        if not rule.holds(plan):
            raise InputError(rule.message)
    return plan


def _solver(flags: TrainFlags, names: Names) -> SolverSpec:
    fields = {name: getattr(flags, name, None) for name in SolverSpec.model_fields}
    fields |= {"shrinking": bool(flags.shrinking), "chunks": _section(ChunksSpec, "chunks", flags, names)}
    fields["sgd"] = _section(SgdSpec, "sgd", flags, names)
    return checked_options(SolverSpec, fields, names)


def _section(schema: type[M], prefix: str, flags: TrainFlags, names: Names) -> M | None:
    """Build a section from the flags that start with its name, if any of them was given."""
    values = {name: getattr(flags, f"{prefix}_{name}") for name in schema.model_fields}
    if all(value is None for value in values.values()):
        return None
    return checked_options(schema, values, {name: names[f"{prefix}_{name}"] for name in values})


def _data(flags: TrainFlags) -> DataSpec:
    """It is not checked, since a file here may have a name that a manifest could not hold."""
    fields = {name: getattr(flags, name) for name in DataSpec.model_fields if name != "train"}
    fields["ignore"] = flags.ignore or []
    return DataSpec.model_construct(train=flags.data, **fields)


def _model(
    flags: TrainFlags, values: dict[str, list[float]], names: Names, warn: Callable[[str], None]
) -> ModelSpec:
    """As in svm-train, a number that the task and the kernel do not use is not checked."""
    linear = flags.algorithm == "linear" or flags.task == "structured"
    word = ("linear" if linear else "rbf") if flags.kernel is None else flags.kernel
    task, kernel = _named(flags.task, DUALS), _named(word, get_args(KernelType))
    fixed = {name: own[0] for name, own in values.items() if len(own) == 1}
    of_kernel = {name: fixed.get(name) for name in OF_KERNEL.get(kernel, ())}
    fields: dict[str, object] = {
        "type": task,
        "kernel": checked_options(
            KernelSpec, of_kernel | {"type": kernel}, names | {"type": names["kernel"]}
        ),
        "trees": _section(TreesSpec, "trees", flags, names),
        "multiclass": flags.multiclass,
        "loss": flags.loss,
        "positive_share": flags.positive_share,
        "structure": flags.structure,
        "probability": bool(flags.probability),
        **{name: fixed.get(name) for name in OF_TASK.get(task, ())},
    }
    if task in WEIGHTED:
        fields |= {"class_weights": _weights(flags.weights or []), "balanced": flags.balanced}
    elif task in OF_TASK and (flags.weights or flags.balanced):
        warn(f"class weights have no effect on {task}, and are ignored")
    places = {"type": names["task"], "class_weights": "-w/--weight"}
    return checked_options(ModelSpec, fields, names | places)


def _named(word: str, names: tuple[str, ...]) -> str:
    return {str(code): name for code, name in enumerate(names)}.get(word, word)


def _weights(options: list[str]) -> dict[str, float]:
    """Those of one label multiply, as in svm-train."""
    weights: dict[str, float] = {}
    for label, weight in map(_weight, options):
        weights[label] = weights.get(label, 1.0) * weight
    return weights


def _weight(option: str) -> tuple[str, float]:
    with suppress(ValueError):
        label, weight = option.rsplit("=", 1)
        if label and 0 < float(weight) < math.inf:
            return label, float(weight)
    raise InputError(f"-w/--weight: should be a label and a positive number, as in -w1 5, not {option!r}")


def _model_path(flags: TrainFlags, as_text: bool) -> Path:
    local = [location for location in (flags.data, flags.test) if location and not scheme(location)]
    inputs = [part for location in local for part in find_parts(location)]
    return output_file(flags.model or _default_name(flags, as_text), *inputs)


def _default_name(flags: TrainFlags, as_text: bool) -> str:
    parts = find_parts(flags.data)
    pairs = flags.multiclass == "pairs" and flags.algorithm != "sgd"
    plain = as_text and flags.scale == "none" and pairs and format_of(parts, flags.format) == "libsvm"
    place = redacted(flags.data)
    if parts != [flags.data]:  # the model of a folder or a pattern is named after the folder
        place = str(Path(re.sub(r"[^/]*[*?[].*", "", place)).resolve())
    return f"{Path(place).name}{'.model' if plain else '.npz'}"
