"""Turns the schema's objections into one message, in the names of the interface that the user wrote in."""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any, TypeAlias, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from kubesvm.errors import InputError

M = TypeVar("M", bound=BaseModel)
N = TypeVar("N", int, float)
FieldPath: TypeAlias = tuple[int | str, ...]

_MAX_FAULTS = 10


def dotted(path: FieldPath) -> str:
    """Write a path as in `spec.workers[0].name`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def checked(schema: type[M], fields: object, place: Callable[[FieldPath], str] = dotted) -> M:
    """Build `schema`, or raise an InputError with a line for each fault, which starts with its `place`."""
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        faults = error.errors()[:_MAX_FAULTS]
        raise InputError(
            "\n".join(f"{place(fault['loc'])}: {_cause(schema, fault)}" for fault in faults)
        ) from None


def checked_options(schema: type[M], values: Mapping[str, Any], names: Mapping[str, str]) -> M:
    """Build `schema` from `values`, by attribute name. `names` holds the user's word where that differs."""
    aliases = {name: schema.model_fields[name].alias for name in values}
    places = {alias: names.get(name, name) for name, alias in aliases.items()}
    fields = {aliases[name]: value for name, value in values.items()}
    return checked(schema, fields, lambda path: places[str(path[0])])


def check_count(flag: str, count: int, most: int) -> None:
    if not 1 <= count <= most:
        raise InputError(f"{flag}: should be from 1 to {most}, not {count}")


def number_list(flag: str, text: str | None, kind: Callable[[str], N]) -> list[N]:
    """Return the distinct numbers of a list, in rising order."""
    if text is None:
        return []
    words = [word.strip() for word in text.split(",")]
    if grouped := [word for word in words if word.isdecimal() and len(word) == 3 and word[0] == "0"]:
        raise InputError(f"{flag}: commas part the values, so {grouped[0]} is one; write 1000, not 1,000")
    try:
        return sorted({kind(word) for word in words})
    except ValueError:
        numbers = "whole numbers" if kind is int else "numbers"
        raise InputError(f"{flag}: should be {numbers} with commas between them, not {text!r}") from None


def _cause(schema: type[BaseModel], fault: ErrorDetails) -> str:
    match fault["type"]:
        case "missing":
            return "this field is required"
        case "extra_forbidden":
            known = _field_names(schema, fault["loc"][:-1])
            close = get_close_matches(str(fault["loc"][-1]).lower(), known, n=1)
            hint = f"did you mean {close[0]}?" if close else f"the fields here are {', '.join(known)}"
            return f"unknown field; {hint}"
        case "value_error":
            return str(fault["ctx"]["error"])
        case "model_type" | "dict_type":
            cause = "should be a mapping of fields"
        case _:
            cause = fault["msg"].removeprefix("Input ")
    value = fault["input"]
    return (
        f"{cause}, not {value!r}" if isinstance(value, str | int | float) and len(str(value)) <= 40 else cause
    )


def _field_names(schema: type[BaseModel], path: FieldPath) -> list[str]:
    for step in path:
        if isinstance(step, str):
            [field] = (field for field in schema.model_fields.values() if field.alias == step)
            [schema] = _models_in(field.annotation)
    return [str(field.alias) for field in schema.model_fields.values()]


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    """Look through lists, unions and annotations."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for part in get_args(annotation) for model in _models_in(part)]
