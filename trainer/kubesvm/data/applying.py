"""Coding a table by the schema that training settled."""

import numpy as np

from kubesvm.arrays import Array, Vector
from kubesvm.data import cells
from kubesvm.data.coding import Rows, code_features, code_words, group_codes, label_words, required
from kubesvm.data.features import UNSEEN, width_of
from kubesvm.data.frame import Frame
from kubesvm.data.labels import adopt_numbers, with_words
from kubesvm.data.roles import Names, Roles
from kubesvm.data.schema import QID, Column, Reading, Schema
from kubesvm.errors import InputError


class Applier:
    def __init__(self, schema: Schema, reading: Reading, id_column: str | None, needs_label: bool) -> None:
        self.schema, self._id = schema, id_column
        self._needs_label = needs_label and reading.labels != "optional"
        self._group_names = [*filter(None, [schema.group]), QID] if reading.grouped else []
        self._groups: dict[str, int] = {}
        self.columns = schema.columns or ()
        """Those of the latest frame's cells."""
        given = [name for name in (schema.label, *(column.name for column in self.columns)) if name]
        self._by_name = bool(self.columns) and not all(name.isdecimal() for name in given)
        self.names = {*(given if self._by_name else ()), *filter(None, [id_column])}
        """Those that a header may hold."""
        self.names |= {name for name in self._group_names if not name.isdecimal()}
        self._places = {
            column.name: {word: place for place, word in enumerate(column.categories)}
            for column in self.columns
            if column.categories
        }

    def code(self, frame: Frame) -> Rows:
        roles = self._roles(frame)
        block = code_features(
            frame,
            roles.features,
            [column.categories is None for column in self.columns],
            lambda at: self._feature(frame, roles.features[at], self.columns[at]),
            np.array([column.fill is not None for column in self.columns]),
            "fill it in, or train the model with impute set to mean or median",
        )
        labels = self._labels(frame, roles.label) if roles.label else None
        groups = group_codes(frame, roles.group, self._groups) if roles.group else None
        return Rows(block, labels, None, groups, cells.as_arrow(frame[roles.id]) if roles.id else None)

    def _feature(self, frame: Frame, name: str, column: Column) -> Array:
        if column.categories is None:
            return cells.numbers(frame, name, "the model was trained on numbers there")
        places = self._places[column.name]
        return code_words(*cells.words(frame, name), lambda word: places.get(word, UNSEEN))

    def _labels(self, frame: Frame, name: str) -> Vector:
        if self.schema.words is None or not cells.is_text(frame[name]):
            values = cells.numbers(frame, name, "the model's labels are numbers")
            self.schema, labels = adopt_numbers(self.schema, required(frame, name, values, "label"))
            return labels
        found, which = label_words(frame, name)
        required(frame, name, code_words(found, which, lambda _: 0), "label")
        self.schema, labels = with_words(self.schema, found)
        return labels[which]

    def _roles(self, frame: Frame) -> Roles:
        names = Names(frame)
        identity = names.find(self._id, "for the ids") if self._id else None
        group = self._group(frame, names)
        if self._by_name and frame.named:
            self.columns = self.schema.columns or ()
            features = [names.get(column.name) or "" for column in self.columns]
            if not all(features):
                raise names.fault(f"has no column {self.columns[features.index('')].name!r} for the model")
            label = self._label_by_name(frame, names, {*features, identity or "", group or ""})
        else:
            features, label = self._by_position(frame, names, {identity or "", group or ""})
        if self._needs_label and not label:
            raise names.fault(f"has no label column{f' {self.schema.label!r}' * self._by_name}")
        if label and self._group_names and self.schema.group and not group:
            raise names.fault(f"has no column {self.schema.group!r} for the groups")
        return Roles(features, label, group=group, id=identity)

    def _group(self, frame: Frame, names: Names) -> str | None:
        if not self._group_names:
            return None
        if frame.apart is not None:
            return "groups" if "groups" in frame.apart else None
        features = {column.name for column in self.schema.columns or ()}
        return next((x for x in map(names.get, self._group_names) if x and x not in features), None)

    def _label_by_name(self, frame: Frame, names: Names, taken: set[str]) -> str | None:
        """A model that had no labels takes a column with a usual name, if that holds numbers."""
        if self.schema.label:
            return names.get(self.schema.label)
        label = names.usual_label(taken)
        return label if label and cells.plain_numbers(frame[label]) is not None else None

    def _by_position(self, frame: Frame, names: Names, aside: set[str]) -> tuple[list[str], str | None]:
        schema = self.schema
        width = width_of(schema.columns) if schema.columns else schema.width
        if width is None:
            raise InputError(
                f"{frame.file} cannot be matched with a model that records neither its columns nor their "
                "number; give the data as LIBSVM text, or train an .npz model"
            )
        label = names.usual_label(aside)
        rest = [name for name in frame.columns if name not in aside and name != label]
        coded = frame.label_last or frame.apart is not None  # NumPy data has its words coded already
        if schema.columns and (width == len(schema.columns) or not (coded and self._by_name)):
            self.columns = schema.columns
        elif len(self.columns) != width:
            self.columns = tuple(Column(f"[{at}]") for at in range(width))
        count = len(self.columns)
        if len(rest) == count:
            return rest, label
        if not frame.named and frame.apart is None:
            own_label = None if self._by_name else schema.label
            numbers = [column.name for column in self.columns]
            if not self._by_name and {*numbers, own_label or numbers[0]} <= set(rest):
                return numbers, own_label
            label = own_label if own_label in rest else rest[-1] if rest and frame.label_last else None
            if label and len(rest) == count + 1:
                return [name for name in rest if name != label], label
        raise names.fault(
            f"has {len(rest):,} columns for the model's {count:,}, and they can be matched only by position; "
            "leave out the others, and give any label the header 'label'"
        )
