"""A number as text, in the fewest digits that read back exactly."""


def format_number(value: float) -> str:
    """Return the shortest text that reads back as `value`, with no point in a whole number."""
    return repr(float(value)).removesuffix(".0")
