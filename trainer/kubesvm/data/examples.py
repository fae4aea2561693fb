"""The small data sets that scikit-learn carries."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from kubesvm.arrays import Array, Vector
from kubesvm.data.base import SURVEY_BYTES, Part, Source, Survey, numbered_part
from kubesvm.data.blocks import deal
from kubesvm.data.peers import Peers
from kubesvm.data.schema import Schema
from kubesvm.data.svmlight import Dataset


def _carried(name: str, file: str, header_lines: int) -> tuple[Array, Vector]:
    """Importing scikit-learn takes longer than all the rest of such a job, so look for its file first."""
    spec = find_spec("sklearn")
    if spec and spec.origin and (path := Path(spec.origin).parent / "datasets/data" / file).is_file():
        table = np.loadtxt(path, delimiter=",", skiprows=header_lines)
        return table[:, :-1], table[:, -1]
    from sklearn import datasets

    samples, targets = getattr(datasets, f"load_{name}")(return_X_y=True)
    return samples, targets


class Example(Source):
    """Odd digits, and malignant tumours, are labelled 1 and the rest −1. Every fourth row is held out."""

    def __init__(self, location: str, schema: Schema | None) -> None:
        if location == "example://digits":
            samples, digits = _carried("digits", "digits.csv.gz", 0)
            positive = digits % 2 == 1
        else:
            samples, benign = _carried("breast_cancer", "breast_cancer.csv", 1)
            positive = benign == 0
        rows = (np.arange(len(samples)) % 4 == 3) == (schema is not None)
        self._schema = schema
        self._samples, self._labels = samples[rows], np.where(positive[rows], 1.0, -1.0)

    def survey(self, peers: Peers) -> Survey:
        return Survey(self._samples[: SURVEY_BYTES // self._samples[0].nbytes], len(self._labels))

    def read(self, shares: Vector, peers: Peers) -> Part:
        rows = deal(len(self._labels), shares, peers.rank)
        data = Dataset(self._samples[rows], self._labels[rows], first_index=1)
        return numbered_part(data, rows, len(self._labels), np.unique(self._labels), self._schema)
