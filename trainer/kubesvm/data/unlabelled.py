"""The label that marks a row as having none, which only transduction knows."""

import numpy as np

from kubesvm.arrays import Array, Vector
from kubesvm.data.schema import Schema

WORD = "unlabelled"
ADVICE = f"mark an unlabelled row with 0 if the classes are numbers, and with {WORD!r} if they are words"


def has_label(labels: Vector, schema: Schema) -> Array:
    """The mark is 0 or, where labels are words, `WORD` in either spelling. Without that, it is the word 0."""
    if schema.words is None:
        return np.not_equal(labels, 0)
    marks = [at for at, word in enumerate(schema.words) if word.lower() in (WORD, "unlabeled")]
    return ~np.isin(labels, marks or [at for at, word in enumerate(schema.words) if word == "0"])
