"""Reading a manifest from a YAML or JSON file."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from kubesvm.data.storage import read_small, suffix
from kubesvm.data.uri import redacted
from kubesvm.errors import InputError
from kubesvm.job.checks import FieldPath, checked, dotted
from kubesvm.job.manifest import SVMTrainingJob

_MAX_MIB = 1
_MAX_FIELDS = 100_000


class _Loader(yaml.SafeLoader):
    """Reads values as kubectl does: `1e-3` is a number, and a date is text."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"[-+]?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][-+]?\d+)?$"),
    "-+.0123456789",
)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def load_manifest(location: str) -> SVMTrainingJob:
    """Return the one SVMTrainingJob in a file, which may hold other Kubernetes objects too."""
    name, source = redacted(location), read_small(location, "manifest", _MAX_MIB)
    if suffix(location) == ".json":
        source = source.expandtabs()  # JSON may be indented with tabs, and YAML may not
    try:
        node = _job_among(list(yaml.compose_all(source, _Loader)), name)
        lines = _lines_of_fields(node, name)
        fields = _construct(node, name)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{name}:{line}: not valid YAML: {error.problem}") from None
    except yaml.reader.ReaderError as error:
        if error.encoding == "unicode":  # PyYAML's mark of a character that it could decode
            raise InputError(f"{name}: character {error.position + 1} is a control character") from None
        raise InputError(f"{name} is not UTF-8 text") from None
    except RecursionError:
        raise InputError(f"{name} is nested too deeply") from None

    def place(path: FieldPath) -> str:
        line = next(lines[path[:length]] for length in range(len(path), -1, -1) if path[:length] in lines)
        return f"{name}:{line}: {dotted(path) or 'the manifest'}"

    return checked(SVMTrainingJob, fields, place)


def _job_among(documents: list[yaml.Node], name: str) -> yaml.Node:
    objects = [node for node in documents if node.value != ""]
    jobs = [
        node
        for node in objects
        if any(key == "kind" and value.value == "SVMTrainingJob" for key, _, value in _children(node))
    ]
    if len(jobs) == 1 or len(objects) == 1:  # the schema says best what is wrong with a lone object
        return (jobs or objects)[0]
    raise InputError(f"{name} should hold one SVMTrainingJob, but holds {len(jobs) or 'none'}")


def _children(node: yaml.Node) -> Iterator[tuple[int | str, yaml.Node, yaml.Node]]:
    """Yield each child's key, the node at which it starts, and its value."""
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(problem="a key should be plain text", problem_mark=key.start_mark)
            yield key.value, key, value
    elif isinstance(node, yaml.SequenceNode):
        yield from ((index, item, item) for index, item in enumerate(node.value))


def _lines_of_fields(root: yaml.Node, name: str) -> dict[FieldPath, int]:
    """Find each field's line. This refuses repeated keys, and aliases that expand without end."""
    lines: dict[FieldPath, int] = {(): root.start_mark.line + 1}

    def visit(node: yaml.Node, parent: FieldPath) -> None:
        for key, start, child in _children(node):
            path, line = (*parent, key), start.start_mark.line + 1
            if path in lines:
                raise InputError(f"{name}:{line}: {dotted(path)}: already set on line {lines[path]}")
            if len(lines) > _MAX_FIELDS:
                raise InputError(f"{name} has more than a manifest's limit of {_MAX_FIELDS:,} fields")
            lines[path] = line
            visit(child, path)

    visit(root, ())
    return lines


def _construct(node: yaml.Node, name: str) -> Any:
    try:
        return _Loader("").construct_document(node)
    except (ValueError, LookupError) as error:  # PyYAML's answer to `!!int x` and `!!bool x`
        raise InputError(f"{name}: not valid YAML: {error}") from None
