"""`render` and `fetch`, as far as they go with no cluster. tests/cluster has the rest."""

from pathlib import Path

import pytest
import yaml

from kubesvm.errors import InputError
from kubesvm.job.loading import load_manifest
from kubesvm_operator.render import render

EXAMPLES = Path(__file__).parents[2] / "examples"
KINDS = {
    "adult": ["Service", "Job"],
    "gpu": ["Job"],
    "mixed-pools": ["Service", "Job", "Job"],
    "mpijob": ["MPIJob"],
    "s3": ["Service", "Job"],
    "tune": ["Service", "Job"],
}


@pytest.mark.parametrize(("name", "kinds"), KINDS.items(), ids=list(KINDS))
def test_the_examples_render(name, kinds):
    text = render(load_manifest(str(EXAMPLES / f"{name}.yaml")), None, None, kubeflow=False)

    assert [child["kind"] for child in yaml.safe_load_all(text)] == ["NetworkPolicy", *kinds]


def test_render_takes_what_it_is_told_of_the_cluster(kubesvm):
    text = kubesvm("render", EXAMPLES / "adult.yaml", "--kubeflow", "-n", "1e3", "--image", "mine:1").stdout
    _, job = yaml.safe_load_all(text)

    assert (job["kind"], job["metadata"]["namespace"]) == ("MPIJob", "1e3")
    assert 'namespace: "1e3"' in text
    assert text.count("image: mine:1\n") == 2


def test_a_job_with_no_output_cannot_be_rendered():
    with pytest.raises(InputError, match=r"spec\.output: this field is required"):
        render(load_manifest(str(EXAMPLES / "digits.yaml")), None, None, kubeflow=False)


def test_fetch_says_that_it_needs_kubectl(kubesvm):
    assert "needs kubectl" in kubesvm("fetch", "job", status=2, env={"PATH": "."}).stderr
    assert not Path("out").exists()
