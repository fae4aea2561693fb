"""The numbers and lists of numbers on a command line, and the grid that they make."""

import math
from contextlib import suppress

from kubesvm.cli.flags import Names, TrainFlags, TuneFlags
from kubesvm.errors import InputError
from kubesvm.job.checks import number_list
from kubesvm.job.model_spec import AXES, MAX_VALUES, ModelSpec
from kubesvm.learners.grid import OF_TASK, guide_grid

_POWERS = {"c": "log2c", "gamma": "log2g"}
_MOST_POWER = 1000


def values_of(flags: TrainFlags, names: Names) -> dict[str, list[float]]:
    """Return the values of each setting that has some. Only `tune` takes more than one."""
    values: dict[str, list[float]] = {}
    for name in AXES:
        if (text := getattr(flags, name)) is not None:
            values[name] = _numbers(text, names[name], name == "degree", isinstance(flags, TuneFlags))
    if values.get("gamma") == [0]:  # svm-train takes 0 for the default
        del values["gamma"]
    for name, option in _POWERS.items():
        if (text := getattr(flags, option, None)) not in (None, "null"):
            if name in values:
                raise InputError(f"--{option}: {names[name]} is given too; leave one of them out")
            values[name] = _powers(str(text), f"--{option}")
    return values


def grid_of(flags: TuneFlags, values: dict[str, list[float]], model: ModelSpec) -> dict[str, list[float]]:
    """With no list, or with grid.py's options, the guide's grid stands in for what is not given."""
    grid = {name: own for name, own in values.items() if len(own) > 1}
    if not grid or flags.log2c or flags.log2g:
        settled = {*values, *(name for name, option in _POWERS.items() if getattr(flags, option) == "null")}
        guide = guide_grid(model.type, model.kernel.type)
        grid |= {name: own for name, own in guide.items() if name not in settled}
    main = OF_TASK[model.type][0]
    return grid or {main: [getattr(model, main)]}


def _numbers(text: str, flag: str, whole: bool, several: bool) -> list[float]:
    if several:
        return [*(number_list(flag, text, int) if whole else number_list(flag, text, float))]
    with suppress(ValueError):
        return [int(text) if whole else float(text)]
    hint = "; a list is for kubesvm tune" if "," in text else ""
    raise InputError(f"{flag}: should be a {'whole ' * whole}number, not {text!r}{hint}")


def _powers(text: str, flag: str) -> list[float]:
    with suppress(ValueError, ArithmeticError):
        first, last, step = map(float, text.split(","))
        steps = math.floor((last - first) / step + 1e-9)
        if 0 <= steps < MAX_VALUES and max(abs(first), abs(last)) <= _MOST_POWER and math.isfinite(step):
            return [2.0 ** (first + number * step) for number in range(steps + 1)]
    raise InputError(
        f"{flag}: should be FIRST,LAST,STEP, as in -5,15,2 or 3,-15,-2, for at most {MAX_VALUES:,} powers "
        f"of 2, not {text!r}"
    )
