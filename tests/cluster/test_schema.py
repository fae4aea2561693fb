"""The API server refuses what the trainer would."""

import pytest
from pydantic import ValidationError

from kubesvm_operator.resource import ClusterSpec
from tests.cluster.sandbox import CommandError
from tests.cluster.tenant import manifest, pool

BAD = {
    "an unknown field": ({"model": {"cost": 1}}, 'unknown field "spec.model.cost"'),
    "C of zero": ({"model": {"c": 0}}, "spec.model.c"),
    "an unknown kernel": ({"model": {"kernel": {"type": "wavelet"}}}, "spec.model.kernel.type"),
    "no training data": ({"data": {}}, "spec.data.train: Required"),
    "no output": ({"output": None}, "spec.output: Required"),
    "an output inside the pod": ({"output": "/tmp/model"}, "spec.output.*pvc://CLAIM/path"),
    "a bad claim": ({"data": {"train": "pvc://My_Claim/a"}}, "spec.data.train.*pvc://CLAIM/path"),
    "a path out of the claim": ({"output": "pvc://models/../etc"}, "spec.output.*pvc://CLAIM/path"),
    "an unknown example": ({"data": {"train": "example://iris"}}, "spec.data.train.*the examples are"),
    "too many entering": ({"solver": {"workingSet": 4, "entering": 6}}, "spec.solver.*at most workingSet"),
    "no pools": ({"workers": []}, "spec.workers"),
    "no replicas": ({"workers": [{"replicas": 0}]}, r"spec.workers\[0\].replicas"),
    "two pools of one name": ({"workers": [{}, {}]}, "spec.workers.*a name of its own"),
    "too many ranks": ({"workers": [pool(name, replicas=600) for name in "ab"]}, "replicas in all"),
    "an unknown device": ({"workers": [{"device": "gpu"}]}, r"spec.workers\[0\].device.*cuda"),
}


@pytest.mark.parametrize(("spec", "complaint"), BAD.values(), ids=BAD)
def test_a_bad_manifest_is_refused_at_apply(operator, spec, complaint):
    job = manifest(**spec)

    with pytest.raises(CommandError, match=complaint):
        operator.apply(job, "--dry-run=server")
    with pytest.raises(ValidationError):
        ClusterSpec.model_validate(job["spec"])


def test_the_spec_cannot_change_but_can_be_applied_again(tenant):
    def job(cpu, c):
        return manifest(model={"c": c}, workers=[pool("a", "nowhere", resources={"limits": {"cpu": cpu}})])

    tenant.client.apply(job(0.5, 2.0))
    tenant.client.apply(job(0.5, 2.0))
    tenant.client.kubectl("label", "svmjob/job", "team=blue")

    for changed in (job(1, 2.0), job(0.5, 3)):
        with pytest.raises(CommandError, match="cannot be changed"):
            tenant.client.apply(changed)
