"""Predictions as a table with a header: CSV, TSV or Parquet."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from kubesvm.arrays import Indices, Vector
from kubesvm.data.buffers import of_numbers, of_words
from kubesvm.errors import InputError
from kubesvm.job.answers import SIDES, Answers, Classes
from kubesvm.model.task import CLASSIFIERS, NUMERIC
from kubesvm.model.trained import Model, class_pairs

MAX_DECISIONS = 50_000
_GROUP_BYTES = 2**24
_FORMULA = r"(?s)^(\s*(=|[-+@].*[^\pL\pN_.-]))"
"""What a spreadsheet would compute. Signed numbers, and names such as @ann or -x_1, are not matched."""


class Columns:
    """Names and fills the columns. Their order does not depend on that of the model's classes."""

    def __init__(self, model: Model, probability: bool, decisions: bool, id_column: str | None) -> None:
        self._model, self._classes = model, Classes(model)
        classes, self.names = self._classes, ["prediction"]
        self._chances = np.arange(2) if model.task == "one-class" else classes.order
        if probability:
            names = SIDES if model.task == "one-class" else classes.names
            self.names += [f"probability_{names[place]}" for place in self._chances]
        self._functions, self._signs = np.empty(0, np.int64), np.empty(0)
        if decisions:
            names, self._functions, self._signs = _decisions(model, classes)
            self.names += [f"decision_{name}" for name in names]
        if id_column:
            self.names.insert(0, "id" if id_column.isdecimal() or id_column in self.names else id_column)

    def table(self, answers: Answers) -> Any:
        columns = [] if answers.ids is None else [answers.ids]
        columns.append(self._predictions(answers.predicted))
        if answers.chances is not None:
            columns.extend(map(of_numbers, answers.chances.T[self._chances]))
        columns.extend(map(of_numbers, answers.values.T[self._functions] * self._signs[:, None]))
        return pa.Table.from_arrays(columns, self.names)

    def _predictions(self, predicted: Vector) -> Any:
        labels = self._classes.labels
        if self._model.schema.words:
            return of_words(self._classes.names).take(of_numbers(self._classes.places(predicted)))
        whole = self._model.task not in NUMERIC and ((labels % 1 == 0) & (np.abs(labels) < 2**63)).all()
        return of_numbers(predicted.astype(np.int64 if whole else np.float64))


def _decisions(model: Model, classes: Classes) -> tuple[list[str], Indices, Vector]:
    """Return each column's name, function and sign. They are those of scikit-learn's decision_function."""
    names, order, count = classes.names, classes.order, len(model.labels)
    if model.task not in CLASSIFIERS:
        return ["value"], np.zeros(1, np.int64), np.ones(1)
    if not model.by_pairs:
        return [names[place] for place in order], order, np.ones(count)
    if len(model.intercepts) > MAX_DECISIONS:
        raise InputError(
            f"--decision-values: {count:,} classes make {len(model.intercepts):,} columns, and the limit is "
            f"{MAX_DECISIONS:,}; train one class against the rest, or ask for probabilities"
        )
    functions = np.zeros((count, count), np.int64)
    functions[class_pairs(count)] = np.arange(len(model.intercepts))
    first, second = ((order[::-1] if count == 2 else order)[side] for side in class_pairs(count))
    titles = [f"{names[a]}_vs_{names[b]}" for a, b in zip(first, second, strict=True)]
    return titles, (functions + functions.T)[first, second], np.where(first < second, 1.0, -1.0)


@contextmanager
def _carrying_ids() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"--id: the column cannot be written: {error}") from None


class Delimited:
    """Text is quoted only in a batch that needs it, so that tools such as `cut` can read most tables."""

    def __init__(
        self, columns: Columns, delimiter: str, put: Callable[[bytes], object], warn: Callable[[str], None]
    ) -> None:
        self._columns, self._delimiter, self._put, self._warnings = columns, delimiter, put, [warn]
        self._write(pa.Table.from_arrays([of_words([name]) for name in columns.names], columns.names))

    def write(self, answers: Answers) -> None:
        with _carrying_ids():
            self._write(self._columns.table(answers))

    def _write(self, table: Any) -> None:
        for at, field in enumerate(table.select(range(min(2, table.num_columns))).schema):  # ids and words
            if not (pa.types.is_floating(field.type) or pa.types.is_integer(field.type)):
                table = table.set_column(at, field.name, self._as_text(table[at].cast(pa.string())))
        try:
            self._put(self._rows(table, "none"))
        except pa.ArrowInvalid:
            self._put(self._rows(table, "needed"))

    def _as_text(self, cells: Any) -> Any:
        if not pc.any(pc.match_substring_regex(cells, _FORMULA)).as_py():
            return cells
        while self._warnings:
            self._warnings.pop()(
                "text that a spreadsheet would compute has ' put before it; .parquet keeps it as it is"
            )
        return pc.replace_substring_regex(cells, _FORMULA, r"'\1")

    def _rows(self, table: Any, quoting: str) -> bytes:
        sink = pa.BufferOutputStream()
        options = csv.WriteOptions(include_header=False, delimiter=self._delimiter, quoting_style=quoting)
        csv.write_csv(table, sink, options)
        return bytes(sink.getvalue())

    def close(self) -> None:
        pass


class Parquet:
    """Small batches are gathered into row groups, each of which takes memory until the file ends."""

    def __init__(self, columns: Columns, stream: BinaryIO) -> None:
        self._columns, self._stream = columns, stream
        self._writer: Any = None
        self._held: list[Any] = []
        self._bytes = 0

    def write(self, answers: Answers) -> None:
        table = self._columns.table(answers)
        with _carrying_ids():
            self._writer = self._writer or parquet.ParquetWriter(self._stream, table.schema)
            self._held.append(
                table if table.schema == self._writer.schema else table.cast(self._writer.schema)
            )
        self._bytes += table.nbytes
        if self._bytes >= _GROUP_BYTES:
            self._flush()

    def _flush(self) -> None:
        held, self._held, self._bytes = self._held, [], 0
        if held:
            self._writer.write_table(pa.concat_tables(held))

    def close(self) -> None:
        if self._writer:
            self._flush()
            self._writer.close()
