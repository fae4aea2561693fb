import re

import pytest
import yaml

from kubesvm.job.loading import load_manifest
from kubesvm.job.manifest import SVMTrainingJob
from kubesvm_operator.resource import ClusterSpec
from tests.operator.objects import built, training_job


def templates(job):
    return [child["spec"]["template"] for child in built(job) if child["kind"] == "Job"]


def container(template):
    return template["spec"]["containers"][0]


def selects(labels, template):
    return labels.items() <= template["metadata"]["labels"].items()


def test_the_job_owns_its_children_and_the_policy_comes_first():
    made = built(training_job())

    assert [child["kind"] for child in made] == ["NetworkPolicy", "Service", "Job", "Job"]
    assert {child["metadata"]["ownerReferences"][0]["uid"] for child in made} == {"uid-1"}


def test_the_policy_admits_the_jobs_own_pods_and_no_others():
    policy = built(training_job())[0]["spec"]
    guarded = policy["podSelector"]["matchLabels"]

    assert policy["policyTypes"] == ["Ingress"]
    assert policy["ingress"] == [{"from": [{"podSelector": {"matchLabels": guarded}}]}]
    assert all(selects(guarded, template) for template in templates(training_job()))
    assert not any(selects(guarded, template) for template in templates(training_job(uid="uid-2")))


def test_ranks_run_through_the_pools_and_all_find_rank_0():
    job = training_job(workers=[{"name": "a", "replicas": 3}, {"name": "b", "replicas": 2}, {"name": "c"}])
    _, service, first, *_ = (child["metadata"]["name"] for child in built(job))

    for template, rank in zip(templates(job), (0, 3, 5), strict=True):
        expected = {"--ranks=6", f"--first-rank={rank}", f"--leader={first}-0.{service}"}
        assert expected <= set(container(template)["command"])
        assert template["spec"]["subdomain"] == service


@pytest.mark.parametrize(
    "name", ["a", "n" * 55, "n" * 63, "n" * 200, "1st", "a.b", "n" * 42 + "-.x" * 9, "n." * 99 + "n"]
)
def test_derived_names_are_valid_and_distinct(name):
    job = training_job(name, workers=[{"name": "p" * 62 + end} for end in "12"])
    _, service, *pools = (child["metadata"] for child in built(job))
    hosts = [f"{pool['name']}-1023" for pool in pools]

    assert len({service["name"], *hosts}) == 3
    assert all(re.fullmatch(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?", each) for each in (service["name"], *hosts))
    assert re.fullmatch(r"[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?", service["labels"]["kubesvm.io/job"])


def test_pods_have_no_token_and_can_write_only_the_outputs_claim():
    for template in templates(training_job()):
        pod = template["spec"]
        claims = [each["persistentVolumeClaim"] for each in pod["volumes"] if "persistentVolumeClaim" in each]

        assert pod["automountServiceAccountToken"] is False
        assert container(template)["securityContext"]["readOnlyRootFilesystem"] is True
        assert {each["claimName"]: each["readOnly"] for each in claims} == {"datasets": True, "models": False}


def test_the_trainer_gets_the_spec_as_a_file_and_no_path_in_its_command():
    job = training_job(data={"train": "pvc://models/$(HOME); rm 'x'"}, solver={"tolerance": 1e-5})
    template = templates(job)[0]
    given = SVMTrainingJob.model_validate(
        yaml.safe_load(template["metadata"]["annotations"]["kubesvm.io/manifest"])
    )

    assert given.spec.model_dump() == ClusterSpec.model_validate(job.spec).model_dump()
    assert "HOME" not in str(template["spec"])


RESOURCES = {
    "nothing": ({}, {"cpu": "1", "memory": "1Gi"}, ["requests.cpu", "requests.memory"]),
    "a request": (
        {"requests": {"cpu": 4}},
        {"cpu": "4", "memory": "1Gi"},
        ["requests.cpu", "requests.memory"],
    ),
    "a small limit": ({"limits": {"memory": "512Mi"}}, {"cpu": "1"}, ["requests.cpu", "limits.memory"]),
}


@pytest.mark.parametrize(("given", "requests", "ceilings"), RESOURCES.values(), ids=RESOURCES)
def test_the_trainer_is_held_to_its_limits_or_else_its_requests(given, requests, ceilings):
    trainer = container(templates(training_job(workers=[{"resources": given}]))[0])
    sources = {each["name"]: each["valueFrom"]["resourceFieldRef"]["resource"] for each in trainer["env"]}

    assert trainer["resources"]["requests"] == requests
    assert [sources["KUBESVM_CPUS"], sources["KUBESVM_MEMORY_BYTES"]] == ceilings


def test_text_that_looks_like_a_number_reaches_the_trainer_as_text(tmp_path):
    pool = {"name": "1e3", "replicas": 2, "nodeSelector": {"build": "1234e56"}}
    job = training_job("1e5", workers=[pool], solver={"tolerance": 1e-5, "shrinking": False})
    [text] = (x for x in templates(job)[0]["metadata"]["annotations"].values() if "SVMTrainingJob" in x)
    (tmp_path / "job.yaml").write_text(text)

    read = load_manifest(str(tmp_path / "job.yaml"))
    assert read.metadata.name == "1e5"
    assert read.spec.model_dump(by_alias=True, exclude_unset=True) == job.spec
