"""What the parts of the manifest's schema share."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema, core_schema

RULES = "x-kubernetes-validations"
MAX_INT32 = 2**31 - 1


class Section(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        strict=True,
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,  # a command that needs only the solver's part starts sooner
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, fields: Any) -> Any:
        """A known field that is left empty takes its default, as it does in the API server."""
        if not isinstance(fields, dict):
            return fields
        known = {field.alias for field in cls.model_fields.values()}
        return {name: value for name, value in fields.items() if value is not None or name not in known}

    def stated(self) -> dict[str, Any]:
        """The fields that differ from their defaults, as a manifest would give them."""
        return self.model_dump(by_alias=True, exclude_defaults=True)


@dataclass(frozen=True)
class Rule:
    """An annotation that states a check for both of its judges: the API server, in CEL, and Python."""

    message: str
    cel: str
    holds: Callable[[Any], object]

    def _check(self, value: object) -> object:
        if not self.holds(value):
            raise ValueError(self.message)
        return value

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(self._check, handler(source))

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> Any:
        node = handler(schema)
        return node | {RULES: [*node.get(RULES, []), {"rule": self.cel, "message": self.message}]}


def matching(message: str, pattern: str) -> Rule:
    return Rule(message, f"self.matches(r'^({pattern})$')", re.compile(pattern).fullmatch)


_QUANTITY = r"\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?"


def _quantity(value: object) -> str:
    if not re.fullmatch(_QUANTITY, str(value)):
        raise ValueError("should be a Kubernetes quantity, such as 2, 500m or 4Gi")
    return str(value)


# A CRD has no type that admits `2`, `0.5` and `500m` alike. So this has none, and a check for each kind of
# value instead: a pattern for text, a bound for a number, and for the others, demands that none can meet.
_ANY_QUANTITY: dict[str, Any] = {
    "x-kubernetes-preserve-unknown-fields": True,
    "pattern": f"^{_QUANTITY}$",
    "minimum": 0,
    "not": {"enum": [True, False, [], {}]},
    "maxItems": 0,
    "maxProperties": 0,
}
Quantity = Annotated[str, PlainValidator(_quantity), WithJsonSchema(_ANY_QUANTITY)]

DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
DNS_NAME = rf"{DNS_LABEL}(\.{DNS_LABEL})*"
ObjectName = Annotated[str, Field(max_length=253, pattern=f"^{DNS_NAME}$")]
DataKey = Annotated[str, Field(max_length=253, pattern=r"^[-._a-zA-Z0-9]+$")]
"""A key in a Secret or a ConfigMap."""

_WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY = f"({DNS_NAME}/)?{_WORD}"
LabelKey = Annotated[str, Field(max_length=317, pattern=f"^{_KEY}$")]
LabelValue = Annotated[str, Field(max_length=63, pattern=f"^({_WORD})?$")]
QUALIFIED_KEYS = Rule(
    "each key should be a Kubernetes name, such as team or example.com/team",
    f"self.all(key, key.matches(r'^{_KEY}$'))",
    lambda mapping: all(re.fullmatch(_KEY, key) for key in mapping),
)
Labels = Annotated[dict[str, LabelValue], Field(max_length=64), QUALIFIED_KEYS]
