"""Labelled data, from wherever a job names it."""

from contextlib import closing

import numpy as np

from kubesvm.data.base import Source
from kubesvm.data.examples import Example
from kubesvm.data.peers import ALONE
from kubesvm.data.svmlight import Dataset
from kubesvm.data.text import Text
from kubesvm.data.uri import EXAMPLES, scheme
from kubesvm.errors import InputError


def open_source(location: str, first_index: int | None = None) -> closing[Source]:
    """Open training data, or else test data for a model whose features count from `first_index`.

    As test data, an example gives its held-out part.
    """
    if location in EXAMPLES:
        return closing(Example(location, held_out=first_index is not None))
    if scheme(location) == "example":
        raise InputError(f"{location}: the examples are {' and '.join(EXAMPLES)}")
    return closing(Text(location, first_index))


def read_whole(location: str, first_index: int | None = None) -> Dataset:
    """Read all that `open_source` opens."""
    with open_source(location, first_index) as source:
        return source.read(np.ones(1), ALONE).data
