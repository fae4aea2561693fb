"""Labelled data that several readers divide between them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from kubesvm.arrays import Indices, Matrix, Vector
from kubesvm.data.labels import adopt_numbers
from kubesvm.data.peers import Peers
from kubesvm.data.schema import Schema
from kubesvm.data.svmlight import Dataset

SURVEY_BYTES = 2**18


@dataclass(frozen=True)
class Survey:
    """A first look at the data, which is the same for every reader."""

    samples: Matrix
    """Those in about the first `SURVEY_BYTES`. There are none if only comments stand there."""
    rows: int | None
    """An estimate of the whole data's rows, if there is one."""


@dataclass(frozen=True)
class Part:
    """One reader's rows, and what it knows of the whole data."""

    data: Dataset
    """As wide as the whole data."""
    rows: Indices
    """Where each sample stands in the whole data, ascending."""
    total_rows: int
    schema: Schema
    """For test data, the one that it was read by, with any new words of its labels added at the end."""


def numbered_part(
    data: Dataset, rows: Indices, total_rows: int, all_labels: Vector, schema: Schema | None
) -> Part:
    """Return a part of data whose features have no names, and whose labels are numbers.

    If the schema has words, `all_labels` must hold each label of the whole data, so that readers agree.
    """
    schema = schema or Schema(data.first_index, width=data.samples.shape[1])
    schema, labels = adopt_numbers(schema, np.append(all_labels, data.labels))
    return Part(replace(data, labels=labels[len(all_labels) :]), rows, total_rows, schema)


class Source(ABC):
    """Every reader must make the same calls. Faults in the data are raised by all of them."""

    @abstractmethod
    def survey(self, peers: Peers) -> Survey:
        """Look at the start of the data. This cannot follow `read`."""

    @abstractmethod
    def read(self, shares: Vector, peers: Peers) -> Part:
        """Read this reader's part. `shares` holds each reader's fraction, which may be 0."""

    def close(self) -> None:  # noqa: B027 (not every source holds something open)
        pass
