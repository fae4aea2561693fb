"""Coding a training table, from which a schema is settled once all of it has passed."""

from dataclasses import replace

import numpy as np

from kubesvm.arrays import Array, Vector
from kubesvm.data import cells
from kubesvm.data.coding import Rows, check_finite, code_features, group_codes, required
from kubesvm.data.features import width_of
from kubesvm.data.frame import Frame
from kubesvm.data.roles import Names, Roles, training_roles
from kubesvm.data.schema import Column, Reading, Schema
from kubesvm.data.unlabelled import ADVICE
from kubesvm.data.vocabulary import Vocabulary
from kubesvm.errors import InputError

_TILE, _FEWEST_ROWS = 2**16, 2**10


class Settler:
    """Words have codes in the order in which they came, until `recode` gives them their sorted places."""

    def __init__(self, reading: Reading, first: Frame) -> None:
        self._reading, self._file, self._named = reading, first.file, first.named
        self._first = training_roles(first, reading)
        self._header = Names(first).all
        self._vocabularies = [Vocabulary() for _ in self._first.features]
        self._label = Vocabulary(is_label=True, advice=ADVICE if reading.partly_labelled else "correct it")
        self._groups: dict[str, int] = {}
        self._sums, self._counts = np.zeros((2, len(self._vocabularies)))

    def code(self, frame: Frame) -> Rows:
        roles, imputing = self._roles_in(frame), self._reading.impute != "none"
        block = code_features(
            frame,
            roles.features,
            [vocabulary.has_words is False for vocabulary in self._vocabularies],
            lambda at: self._vocabularies[at].code(frame, roles.features[at]),
            imputing,
            "fill it in, or set impute to mean or median",
        )
        if imputing:
            with np.errstate(over="ignore", invalid="ignore"):
                self._sums += np.nansum(np.asfortranarray(block), axis=0)  # so it is summed in pairs
            self._counts += np.sum(~np.isnan(block), axis=0)
        return Rows(
            block,
            self._labels(frame, roles.label) if roles.label else None,
            _weights(frame, roles.weight) if roles.weight else None,
            group_codes(frame, roles.group, self._groups) if roles.group else None,
        )

    @property
    def columns(self) -> tuple[Column, ...]:
        """As they stand so far, with no fills."""
        pairs = zip(self._first.features, self._vocabularies, strict=True)
        return tuple(Column(name, each.sorted()[0] if each.has_words else None) for name, each in pairs)

    def finish(self, name: str, medians: Vector | None) -> tuple[Schema, tuple[Column, ...]]:
        """Return the schema, and the columns, which it leaves out if they say nothing."""
        roles, columns = self._first, self.columns
        for column, vocabulary in zip(columns, self._vocabularies, strict=True):
            vocabulary.check(name, column.name)
        self._label.check(name, roles.label or "")
        if self._reading.impute != "none":
            columns = tuple(self._filled(column, at, name, medians) for at, column in enumerate(columns))
        numbered = [each for each in self._header if each.isdecimal() and each != roles.label]
        telling = self._named or columns != tuple(map(Column, numbered))
        label = roles.label if self._named or (roles.label or "").isdecimal() else None
        words = self._label.sorted()[0] if self._label.has_words else None
        group = roles.group if self._reading.grouped else None
        return Schema(1, columns if telling else None, label, words, width_of(columns), group), columns

    def recode(self, block: Array) -> None:
        worded = [(at, each) for at, each in enumerate(self._vocabularies) if each.has_words]
        tables = [(at, np.append(each.sorted()[1], np.nan)) for at, each in worded]  # a gap takes the last
        step = max(_TILE // block.shape[1], _FEWEST_ROWS)
        for start in range(0, len(block), step):
            for at, table in tables:
                codes = block[start : start + step, at]
                codes[:] = table.take(np.fmin(codes, len(table) - 1).astype(np.intp))

    def recode_labels(self, labels: Vector) -> Vector:
        if not self._label.has_words:
            return labels
        return self._label.sorted()[1][labels.astype(np.int64)].astype(np.float64)

    def _filled(self, column: Column, at: int, name: str, medians: Vector | None) -> Column:
        if not self._counts[at]:
            raise InputError(f"{name}: column {column.name!r} has no value to impute from; ignore it")
        if column.categories:
            return replace(column, fill=self._vocabularies[at].commonest())
        fill = self._sums[at] / self._counts[at] if medians is None else medians[at]
        if not np.isfinite(fill):
            raise InputError(f"{name}: column {column.name!r} has values so large that imputing overflows")
        return replace(column, fill=float(fill))

    def _roles_in(self, frame: Frame) -> Roles:
        """A later part has the same columns, in any order."""
        if [*frame.columns, *(frame.apart or ())] == self._header:
            return self._first
        names, first = Names(frame), self._first
        own = {name: names.get(name) for name in self._header}
        for name in [name for name, found in own.items() if not found][:1]:
            raise names.fault(f"has no column {name!r}, which the start of {self._file} has")
        for name in sorted(set(names.all) - set(own.values()))[:1]:
            raise InputError(f"{frame.file} has a column {name!r}, which the start of {self._file} lacks")
        others = (own.get(name or "") for name in (first.label, first.weight, first.group))
        return Roles([own[name] or name for name in first.features], *others)

    def _labels(self, frame: Frame, name: str) -> Vector:
        if self._reading.partly_labelled:
            return check_finite(frame, name, self._label.code(frame, name), "label", ADVICE)
        if self._reading.labels == "classes":
            return required(frame, name, self._label.code(frame, name), "label")
        return required(
            frame, name, cells.numbers(frame, name, "this task's labels must be numbers"), "label"
        )


def _weights(frame: Frame, name: str) -> Vector:
    weights = required(frame, name, cells.numbers(frame, name, "correct it"), "weight")
    for row in np.flatnonzero(weights < 0)[:1]:
        raise frame.fault(row, name, f"the weight {weights[row]:g} is negative; weights are 0 or more")
    return weights
