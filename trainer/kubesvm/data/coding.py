"""A frame's rows as numbers, one a cell: a number is itself, a word has a code, and a gap is NaN."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.data import cells
from kubesvm.data.frame import Frame
from kubesvm.data.labels import TRUTHS

FEATURE_ADVICE = "correct it, or ignore the column"


@dataclass(frozen=True)
class Rows:
    cells: Array
    """Rows by the columns that features come from."""
    labels: Vector | None
    weights: Vector | None = None
    groups: Vector | None = None
    ids: Any = None


def code_features(
    frame: Frame,
    names: list[str],
    numeric: list[bool],
    code: Callable[[int], Array],
    may_lack: Array | bool,
    advice: str,
) -> Array:
    """`code` gives the column at a place in `names`. `advice` is for a gap in one that may not lack.

    Columns that are known to be `numeric` are taken together from the frame's numbers, where it has them.
    """
    table, places = frame.numbers.table, [frame.numbers.places.get(name, -1) for name in names]
    if max(places, default=-1) < 0:
        block = np.empty((len(names), len(frame))).T
    elif min(places) >= 0 and places == list(range(places[0], places[0] + len(places))):
        block = np.require(table[:, places[0] : places[-1] + 1], np.float64, "W")
    else:
        block = table.take(places, axis=1).astype(np.float64, copy=False)
    marks, known = frame.numbers.marks, "." if frame.marks.point else "," if frame.marks.comma else None
    for at, name in enumerate(names):
        if places[at] < 0 or not numeric[at] or marks.get(name, known) != known:
            block[:, at] = code(at)
    if not np.isfinite(block).all():
        wrong = np.isinf(block) | (np.isnan(block) & np.logical_not(may_lack))
        row, at = divmod(int(wrong.argmax()), len(names))
        if wrong[row, at]:
            check_finite(frame, names[at], block[: row + 1, at], "value", advice, row)
    return block


def check_finite(frame: Frame, name: str, values: Array, what: str, advice: str, start: int = 0) -> Vector:
    for row in start + np.flatnonzero(~np.isfinite(values[start:]))[:1]:
        found = cells.shown(frame, name, row)
        if np.isinf(values[row]):
            raise frame.fault(row, name, f"the {what} {found} is not finite; correct it, or remove the row")
        raise frame.fault(row, name, f"the {what} is missing ({found}); {advice}")
    return values.astype(np.float64)


def required(frame: Frame, name: str, values: Array, what: str) -> Vector:
    return check_finite(frame, name, values, what, "fill it in, or remove the row")


def label_words(frame: Frame, name: str) -> tuple[list[str], Indices]:
    """As `cells.words`. Formats spell booleans differently, so those are put in lower case."""
    found, which = cells.words(frame, name)
    return [word.lower() if word.lower() in TRUTHS else word for word in found], which


def group_codes(frame: Frame, name: str, known: dict[str, int]) -> Vector:
    """Number groups in the order in which they come. `known` gains the new ones."""
    codes = code_words(*cells.words(frame, name), lambda word: known.setdefault(word, len(known)))
    return required(frame, name, codes, "group")


def code_words(found: list[str], which: Indices, code: Callable[[str], float]) -> Vector:
    return np.array([np.nan if word in cells.MISSING else code(word) for word in found], np.float64)[which]
