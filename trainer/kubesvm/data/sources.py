"""Labelled data, from wherever a job names it."""

from contextlib import closing

import numpy as np

from kubesvm.data.base import Source
from kubesvm.data.examples import Example
from kubesvm.data.peers import ALONE
from kubesvm.data.schema import Reading, Schema
from kubesvm.data.svmlight import Dataset
from kubesvm.data.text import Text
from kubesvm.data.uri import EXAMPLES, scheme
from kubesvm.errors import InputError

_PLAIN = Reading()


def open_source(location: str, reading: Reading = _PLAIN, schema: Schema | None = None) -> closing[Source]:
    """Open training data, which settles a schema, or else test data, which is read by `schema`.

    As test data, an example gives its held-out part.
    """
    if location in EXAMPLES:
        return closing(Example(location, schema))
    if scheme(location) == "example":
        raise InputError(f"{location}: the examples are {' and '.join(EXAMPLES)}")
    return closing(Text(location, schema))


def read_whole(location: str, reading: Reading = _PLAIN, schema: Schema | None = None) -> Dataset:
    """Read all that `open_source` opens."""
    with open_source(location, reading, schema) as source:
        return source.read(np.ones(1), ALONE).data
