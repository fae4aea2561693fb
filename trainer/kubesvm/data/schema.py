"""How a file's rows become samples and labels. Nothing numeric is imported, so the manifest can share it."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

Format: TypeAlias = Literal["auto", "libsvm", "csv", "tsv", "parquet", "numpy"]
Impute: TypeAlias = Literal["none", "mean", "median"]
Scale: TypeAlias = Literal["none", "minmax", "standard"]
Labels: TypeAlias = Literal["classes", "numbers", "optional"]
"""Classes may be words. Optional labels are numbers, and are all 1 in a table that names no label column."""
QID = "qid"


@dataclass(frozen=True)
class Reading:
    """What a user says about training data. All but the format is for tables."""

    format: Format = "auto"
    labels: Labels = "classes"
    label: str | None = None
    weight: str | None = None
    group: str | None = None
    ignore: tuple[str, ...] = ()
    impute: Impute = "none"
    grouped: bool = False
    """Whether the task needs groups. If none are named they are the qid, where the data has one."""
    partly_labelled: bool = False
    """Whether the task has a label that marks a row as unlabelled."""


@dataclass(frozen=True)
class Column:
    name: str
    categories: tuple[str, ...] | None = None
    """The words of a text column, each of which is a feature of its own."""
    fill: float | str | None = None
    """What stands in for a missing value. Without it, a missing value is an error."""


@dataclass(frozen=True)
class Schema:
    """What reading the training data settled. A model keeps it, and all later data is read by it."""

    first_index: int = 1
    """The index, in LIBSVM text, of the first feature: 0 or 1."""
    columns: tuple[Column, ...] | None = None
    """Those that the features come from, in order, if they had names."""
    label: str | None = None
    words: tuple[str, ...] | None = None
    """Where labels are words, each label is its word's place among these."""
    width: int | None = None
    """The number of features, if it is known. Data whose columns have no names is checked against it."""
    group: str | None = field(default=None, repr=False)  # the repr is part of a stream's fingerprint
    """The table's column that a task with groups took them from."""
