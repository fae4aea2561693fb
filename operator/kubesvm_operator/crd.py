"""Generate the CustomResourceDefinition from the manifest's schema.

`python -m kubesvm_operator.crd`, in the repository's root, rewrites its two copies.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from kubesvm.data.uri import EXAMPLES
from kubesvm.job.manifest import SVMTrainingJob
from kubesvm.job.pools import MAX_RANKS
from kubesvm_operator.resource import GROUP, OUTPUT_RULE, TRAINING_JOB, VERSION, ClusterSpec, Manifest
from kubesvm_operator.status import Status

# In a chart's crds/ folder it would never be upgraded, so it is a template.
COPIES = (Path("crds/svmtrainingjobs.yaml"), Path("charts/kubesvm/templates/crd.yaml"))

_CLAIM = (
    r"!self.startsWith('pvc://') || "
    r"(self.matches('^pvc://[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?(/|$)') && !self.matches('/[.][.](/|$)'))",
    "should be pvc://CLAIM/path, with no '..'",
)
_EXAMPLE = (
    f"!self.startsWith('example://') || self in {list(EXAMPLES)}",
    f"the examples are {' and '.join(EXAMPLES)}",
)
# The schema's validators are Python, so the API server is given each again in CEL.
_RULES = {
    "spec": [("self == oldSelf", "cannot be changed; delete the job and create it again")],
    "spec.data.train": [_CLAIM, _EXAMPLE],
    "spec.data.test": [_CLAIM, _EXAMPLE],
    "spec.output": [("self.startsWith('pvc://')", OUTPUT_RULE), _CLAIM],
    "spec.solver": [
        (
            "!has(self.entering) || !has(self.workingSet) || self.entering <= self.workingSet",
            "entering should be at most workingSet",
        )
    ],
    "spec.workers": [
        ("self.all(a, self.exists_one(b, a.name == b.name))", "each pool needs a name of its own"),
        (
            f"self.map(pool, pool.replicas).sum() <= {MAX_RANKS}",
            f"the pools may have at most {MAX_RANKS} replicas in all",
        ),
    ],
}

_COLUMNS = (
    ("Phase", "string", ".status.phase"),
    ("Reason", "string", ".status.reason"),
    ("Workers", "integer", ".status.workers"),
    ("Vectors", "integer", ".status.result.supportVectors"),
    ("Score", "string", ".status.score"),
    ("Age", "date", ".metadata.creationTimestamp"),
)


def _structural(schema: Manifest, definitions: Mapping[str, Manifest], path: str) -> Manifest:
    """Rewrite JSON Schema in the dialect of CRDs, which has no references, unions with null or `const`."""
    node: dict[str, Any] = dict(schema)
    if "anyOf" in node:
        (option,) = (option for option in node.pop("anyOf") if option != {"type": "null"})
        node = option | node
    if "$ref" in node:
        node = definitions[node.pop("$ref").rpartition("/")[2]] | node
    node = {key: value for key, value in node.items() if key != "title" and value is not None}

    if "const" in node:
        node["enum"] = [node.pop("const")]
    for bound in ("Minimum", "Maximum"):
        if f"exclusive{bound}" in node:
            node |= {bound.lower(): node[f"exclusive{bound}"], f"exclusive{bound}": True}
    values = node.pop("additionalProperties", False)  # kubectl refuses unknown fields without being told
    if values is True:
        node["x-kubernetes-preserve-unknown-fields"] = True
    elif values:
        node["additionalProperties"] = _structural(values, definitions, f"{path}.*")
    if "items" in node:
        node["items"] = _structural(node["items"], definitions, f"{path}[]")
    if "properties" in node:
        fields = node["properties"].items()
        node["properties"] = {
            name: _structural(field, definitions, f"{path}.{name}") for name, field in fields
        }
    if path in _RULES:
        node["x-kubernetes-validations"] = [{"rule": rule, "message": text} for rule, text in _RULES[path]]
    return node


def _section(model: type[BaseModel], name: str) -> Manifest:
    schema = model.model_json_schema()
    definitions = schema.pop("$defs")
    return _structural(schema, definitions, name) | {
        "description": SVMTrainingJob.model_fields[name].description
    }


def definition() -> Manifest:
    schema = {
        "type": "object",
        "description": SVMTrainingJob.__doc__,
        "required": ["spec"],
        "properties": {"spec": _section(ClusterSpec, "spec"), "status": _section(Status, "status")},
    }
    columns: list[Manifest] = [
        {"name": name, "type": kind, "jsonPath": path} for name, kind, path in _COLUMNS
    ]
    columns.append({"name": "Message", "type": "string", "jsonPath": ".status.message", "priority": 1})
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": columns,
        "schema": {"openAPIV3Schema": schema},
    }
    names = {"kind": TRAINING_JOB.name, "plural": TRAINING_JOB.plural, "shortNames": ["svmjob"]}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{TRAINING_JOB.plural}.{GROUP}",
            "annotations": {"helm.sh/resource-policy": "keep"},  # deleting it would delete every job
        },
        "spec": {"group": GROUP, "scope": "Namespaced", "names": names, "versions": [version]},
    }


def text() -> str:
    body = yaml.safe_dump(definition(), sort_keys=False, allow_unicode=True, width=110)
    return f"# Generated by `python -m kubesvm_operator.crd`. Do not edit.\n{body}"


if __name__ == "__main__":
    for copy in COPIES:
        copy.write_text(text(), encoding="utf-8")
