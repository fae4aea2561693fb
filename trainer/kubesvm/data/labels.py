"""Labels as users write them. Inside, a label is a number: itself, or its word's place in the schema."""

import math
from dataclasses import replace

import numpy as np

from kubesvm.arrays import Vector
from kubesvm.data.schema import Schema
from kubesvm.data.writing import format_number

TRUTHS = {"false": 0.0, "true": 1.0}


def label_text(schema: Schema, label: float) -> str:
    """Return the label's word, or else the shortest text of its number."""
    return format_number(label + 0) if schema.words is None else schema.words[int(label)]


def label_of(schema: Schema, text: str) -> float | None:
    """Return the label that a user means by `text`, such as `yes` or `+1`, if there can be one."""
    text = text.strip()
    if schema.words is not None:
        alike = [word for word in schema.words if word.lower() == text.lower()]
        word = alike[0] if len(alike) == 1 else text
        return float(schema.words.index(word)) if word in schema.words else None
    try:
        number = float(text)
    except ValueError:
        return TRUTHS.get(text.lower())
    return number if math.isfinite(number) else None


def with_words(schema: Schema, texts: list[str]) -> tuple[Schema, Vector]:
    """Return a schema whose words include `texts`, any new ones at the end, and the label of each text."""
    places = {word: place for place, word in enumerate(schema.words or ())}
    labels = np.array([places.setdefault(text, len(places)) for text in texts], np.float64)
    return replace(schema, words=tuple(places)), labels


def adopt_numbers(schema: Schema, labels: Vector) -> tuple[Schema, Vector]:
    """Where a schema has words, a number is one more word, lest it pass for the word in that place."""
    if schema.words is None or (schema.words[:2] == tuple(TRUTHS) and np.isin(labels, (0, 1)).all()):
        return schema, labels
    numbers, which = np.unique(labels, return_inverse=True)
    schema, codes = with_words(schema, [format_number(number + 0) for number in numbers])
    return schema, codes[which]
