from importlib.metadata import requires, version
from pathlib import Path

import yaml
from packaging.requirements import Requirement

from kubesvm_operator import crd

REPOSITORY = Path(__file__).parents[2]


def test_the_stored_crd_is_current():
    for path, text in crd.copies().items():
        assert (REPOSITORY / path).read_text(encoding="utf-8") == text, "run python -m kubesvm_operator.crd"


def fields(node, path=""):
    for name, field in node.get("items", node).get("properties", {}).items():
        yield f"{path}.{name}", field
        yield from fields(field, f"{path}.{name}")


def test_kubectl_explain_has_words_for_every_field():
    found = dict(fields(crd.definition()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]))

    assert ".spec.workers.resources.limits" in found
    assert [path for path, field in found.items() if not field.get("description")] == []


def test_the_chart_is_of_this_version():
    chart = yaml.safe_load((REPOSITORY / "charts" / "kubesvm" / "Chart.yaml").read_text())

    assert chart["appVersion"] == version("kubesvm")


def test_the_client_that_sent_no_token_cannot_be_installed():
    [client] = (each for each in map(Requirement, requires("kubesvm")) if each.name == "kubernetes")

    assert "36.0.0" not in client.specifier
