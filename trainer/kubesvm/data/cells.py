"""A column's cells as numbers, or as words, whatever type the file gave them."""

from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.data.buffers import flags, floats, of_numbers, of_words, values_of
from kubesvm.data.frame import Frame, quoted
from kubesvm.errors import InputError

MISSING = frozenset(["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "\\N"])
NO_NUMBER = frozenset([*map(str.lower, MISSING), "none", "-", "--", "."])
"""Among numbers, these are missing too, in any letter case."""
NUMBER_LIKE = (
    r"(?i)^([-+−(]?[$€£¥]? ?[-+−]?[.,]?\d[\d.,'’ \xa0]*(e[-+]?\d+)?[%$€£)]?|[-+]?inf(inity)?|true|false"
    r"|\d+[-/]\d+[-/]\d+([ T].*)?)$"
)
"""Numbers, and what must not pass for a category either: amounts, percentages and dates."""

_NUMBER = r"^[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf|infinity)$"
_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"
_NUMERIC = pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_null
_TEXTUAL = pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view


def as_arrow(cells: Any) -> Any:
    """Return them as a plain array of pyarrow."""
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind == "S":
            cells = np.char.decode(cells, errors="replace")
        cells = cells.astype(cells.dtype.newbyteorder("="))
        if cells.dtype.kind == "U":
            return of_words(cells.tolist())
        return of_numbers(cells) if cells.dtype.kind in "iuf" else pa.array(cells)
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def is_text(cells: Any) -> bool:
    if isinstance(cells, np.ndarray):
        return cells.dtype.kind in "US"
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    return any(test(kind) for test in _TEXTUAL)


def plain_numbers(cells: Any) -> Vector | None:
    """Return the numbers of a column that holds nothing else."""
    try:
        cells = as_arrow(cells)
        cells[:16].cast(pa.float64())  # a cast that fails is slow for every bad cell
        return floats(cells)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def numbers(frame: Frame, name: str, advice: str) -> Array:
    """A missing one is NaN. `advice` is for a cell that is no number."""
    marks, mark = frame.marks, frame.numbers.marks.get(name)
    if (plain := frame.numbers.get(name)) is not None and marks.accept(mark):
        return plain
    cells = frame[name]
    if isinstance(cells, np.ndarray) and not is_text(cells):
        return cells
    cells = as_arrow(cells)
    if pa.types.is_decimal(cells.type):
        return floats(cells.cast(pa.string()))  # the direct cast is not rounded correctly
    if not is_text(cells):
        if not any(test(cells.type) for test in _NUMERIC):
            raise _unusable(frame, name)
        return floats(cells)
    values = plain_numbers(cells)
    if values is None:
        values = _untidy_numbers(frame, name, cells.cast(pa.string()), advice)
    if marks.comma or not marks.point:
        points = flags(pc.match_substring(cells.cast(pa.string()), ".")) & ~np.isnan(values)
        marks.point |= bool(points.any())
        if marks.comma and points.any():
            raise _bad(
                frame, name, points, "has a point, but other numbers have a decimal comma; use one mark"
            )
    return values


def _untidy_numbers(frame: Frame, name: str, cells: Any, advice: str) -> Vector:
    cells = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
    cells = pc.if_else(pc.is_in(cells, of_words(NO_NUMBER)), pa.nulls(1, pa.string())[0], cells)
    if (values := plain_numbers(cells)) is not None:
        return values
    cells = pc.replace_substring(cells, "−", "-")
    for word, digit in map(of_words, [("false", "0"), ("true", "1")]):
        cells = pc.if_else(pc.equal(cells, word), digit, cells)
    if (wrong := flags(pc.invert(pc.match_substring_regex(cells, _NUMBER)))).any():
        raise _bad(frame, name, wrong, f"is not a number; {advice}")
    if (commas := flags(pc.match_substring(cells, ","))).any():
        marks, unclear = frame.marks, flags(pc.match_substring_regex(cells, _THOUSANDS))
        if marks.point:
            raise _bad(
                frame, name, commas, "has a comma, but other numbers have a decimal point; use one mark"
            )
        if not (marks.comma or marks.comma_likely or (commas & ~unclear).any()):
            raise _bad(frame, name, commas, "may have a decimal comma or thousands; write it with no comma")
        marks.comma = True
    return floats(pc.replace_substring(cells, ",", "."))


def words(frame: Frame, name: str) -> tuple[list[str], Indices]:
    """Return some words, with no blanks around them, and which one each cell is. They may repeat."""
    found, which = frame.words(name) if frame.words else _coded(frame, name)
    return [normalize("NFC", word or "").strip() for word in found], which


def _coded(frame: Frame, name: str) -> tuple[list[str], Indices]:
    try:
        coded = as_arrow(frame[name]).cast(pa.string()).dictionary_encode(null_encoding="encode")
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise _unusable(frame, name) from None
    return coded.dictionary.to_pylist(), values_of(coded.indices, np.int32).astype(np.int64)


def shown(frame: Frame, name: str, row: int) -> str:
    value = as_arrow(frame[name])[int(row)].as_py()
    return "null" if value is None else quoted(str(value))


def _bad(frame: Frame, name: str, wrong: Array, cause: str) -> InputError:
    row = int(wrong.argmax())
    return frame.fault(row, name, f"{shown(frame, name, row)} {cause}")


def _unusable(frame: Frame, name: str) -> InputError:
    return InputError(
        f"{frame.file}: column {name!r} has the type {frame[name].type}, and not numbers, words or "
        "lists of one length; convert it, or ignore it"
    )
