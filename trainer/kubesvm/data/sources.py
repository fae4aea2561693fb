"""Labelled data, from wherever a job names it."""

import numpy as np

from kubesvm.data.storage import open_text
from kubesvm.data.svmlight import Dataset, read_svmlight
from kubesvm.data.uri import EXAMPLES, redacted, scheme
from kubesvm.errors import InputError


def read_training_data(location: str) -> Dataset:
    return _example(location, held_out=False) if location in EXAMPLES else _file(location, None)


def read_test_data(location: str, first_index: int) -> Dataset:
    """Read data for a model whose features count from `first_index`. An example gives its held-out part."""
    return _example(location, held_out=True) if location in EXAMPLES else _file(location, first_index)


def _file(location: str, first_index: int | None) -> Dataset:
    if scheme(location) == "example":
        raise InputError(f"{location}: the examples are {' and '.join(EXAMPLES)}")
    with open_text(location) as stream:
        data = read_svmlight(stream, redacted(location), first_index)
    if not len(data.labels):
        raise InputError(f"{redacted(location)} holds no samples")
    return data


def _example(location: str, held_out: bool) -> Dataset:
    """Odd digits, and malignant tumours, are labelled 1 and the rest −1. Every fourth row is held out."""
    from sklearn import datasets

    if location == "example://digits":
        samples, digits = datasets.load_digits(return_X_y=True)
        positive = digits % 2 == 1
    else:
        samples, benign = datasets.load_breast_cancer(return_X_y=True)
        positive = benign == 0
    rows = (np.arange(len(samples)) % 4 == 3) == held_out
    return Dataset(samples[rows], np.where(positive[rows], 1.0, -1.0), first_index=1)
