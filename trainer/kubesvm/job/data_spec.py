"""The parts of the manifest that say where things are, and how data is read. They import nothing numeric."""

import re
from typing import Annotated, Any

from pydantic import Field, field_validator

from kubesvm.data import uri
from kubesvm.data.schema import Format, Impute, Labels, Reading, Scale
from kubesvm.job.section import Rule, Section
from kubesvm.model.task import CLASSIFIERS, KINDS, TaskType

_CLAIM = f"pvc://{uri.CLAIM_NAME}(/|$)"
_BUCKET = "(s3|gs)://[a-zA-Z0-9][-._a-zA-Z0-9]*(/[^?]*)?$"
_UP = "/[.][.](/|$)"

_Uri = Annotated[
    str,
    Field(min_length=1, max_length=4096, pattern=r"^[^\x00-\x1f]*$"),
    Rule(
        "should be pvc://CLAIM/path, with the name of a claim and no '..'",
        f"!self.startsWith('pvc://') || (self.matches('^{_CLAIM}') && !self.matches('{_UP}'))",
        lambda text: uri.scheme(text) != "pvc" or (re.match(_CLAIM, text) and not re.search(_UP, text)),
    ),
]
Source = Annotated[
    _Uri,
    Rule(
        f"the examples are {' and '.join(uri.EXAMPLES)}",
        f"!self.startsWith('example://') || self in {list(uri.EXAMPLES)}",
        lambda text: uri.scheme(text) != "example" or text in uri.EXAMPLES,
    ),
]
Destination = Annotated[
    _Uri,
    Rule(
        "should be a folder, pvc://CLAIM/path, s3://BUCKET/path or gs://BUCKET/path",
        f"!self.contains('://') || self.startsWith('pvc://') || self.matches('^{_BUCKET}')",
        lambda text: uri.scheme(text) in (None, "pvc") or re.match(_BUCKET, text),
    ),
]
_ColumnName = Annotated[str, Field(min_length=1, max_length=1024)]


class DataSpec(Section):
    train: Source = Field(
        description="Training data: a file, a folder or a glob of parts, as a path, pvc://CLAIM/path or "
        "a URL; or example://digits or example://breast-cancer."
    )
    test: Source | None = Field(
        default=None,
        description="Labelled data on which the model is scored. An example gives its held-out part.",
    )
    format: Format = Field(
        default=Reading.format,
        description="The data's format. auto goes by the suffix, and takes an unknown one for LIBSVM text.",
    )
    label: _ColumnName | None = Field(
        default=None,
        description="A table's label column. By default, the one called label, target, class or y.",
    )
    weight: _ColumnName | None = Field(default=None, description="A table's column of sample weights.")
    group: _ColumnName | None = Field(
        default=None,
        description="The column, or qid in LIBSVM text, whose equal rows tune keeps in one fold. "
        "They are also a query or a sequence, and then qid is the default.",
    )
    ignore: list[_ColumnName] = Field(
        default_factory=list, max_length=4096, description="A table's columns that are not features."
    )
    impute: Impute = Field(
        default=Reading.impute,
        description="What fills a table's missing values: the column's mean or median, or for text its "
        "commonest word. With none, a missing value is an error.",
    )
    scale: Scale = Field(
        default="none",
        description="Scaling of each feature, fitted on the training data and kept in the model: "
        "minmax gives it a range of 1, and standard a variance of 1.",
    )

    @field_validator("label", "weight", "group", "ignore", mode="before")
    @classmethod
    def _names_are_text(cls, names: Any) -> Any:
        if isinstance(names, int) or (isinstance(names, list) and any(isinstance(x, int) for x in names)):
            raise ValueError("should be text; put quotes round a number, or a name such as y or no")
        return names

    def reading(self, task: TaskType) -> Reading:
        labels: Labels = (
            "classes" if task in CLASSIFIERS else "optional" if task == "one-class" else "numbers"
        )
        columns = self.label, self.weight, self.group, tuple(self.ignore)
        return Reading(
            self.format, labels, *columns, self.impute, KINDS[task].grouped, task == "transductive"
        )
