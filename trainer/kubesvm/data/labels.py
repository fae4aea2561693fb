"""Labels as users write them. Inside, a label is a number: itself, or its word's place in the schema."""

import math

from kubesvm.data.schema import Schema
from kubesvm.data.svmlight import format_number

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
