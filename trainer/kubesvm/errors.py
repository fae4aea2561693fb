"""Errors that are the user's to fix, and so are shown without a traceback."""


class InputError(ValueError):
    """Data, a manifest or a setting is wrong. The message names the place and the cause."""
