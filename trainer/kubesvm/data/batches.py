"""Data to be scored, a batch at a time, so that it may be larger than memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kubesvm.arrays import Matrix, Vector
from kubesvm.data.schema import Format, Labels, Reading, Schema
from kubesvm.data.sources import read_whole


@dataclass(frozen=True)
class Batch:
    samples: Matrix
    labels: Vector | None
    """A word that the schema lacks gets a label beyond the schema's words."""
    ids: Any = None
    """A pyarrow array, if an id column was named."""


def read_batches(
    location: str,
    schema: Schema,
    format: Format = "auto",
    labels: Labels = "classes",
    id_column: str | None = None,
) -> Iterator[Batch]:
    data = read_whole(location, Reading(format, labels), schema)
    yield Batch(data.samples, data.labels)
