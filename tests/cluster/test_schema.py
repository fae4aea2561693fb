"""The API server refuses what the trainer would."""

import pytest
import yaml
from pydantic import ValidationError

from kubesvm_operator.resource import Resource
from tests.cluster.images import REPOSITORY
from tests.cluster.sandbox import CommandError
from tests.cluster.tenant import manifest, pool

BAD = {
    "an unknown field": ({"model": {"cost": 1}}, 'unknown field "spec.model.cost"'),
    "C of zero": ({"model": {"c": 0}}, "spec.model.c"),
    "an unknown kernel": ({"model": {"kernel": {"type": "wavelet"}}}, "spec.model.kernel.type"),
    "nu above 1": ({"model": {"type": "nu-svc", "nu": 2}}, "spec.model.nu"),
    "weights in a regression": ({"model": {"type": "nu-svr", "classWeights": {"1": 2}}}, "are for c-svc"),
    "a scaled precomputed kernel": ({"model": {"kernel": {"type": "precomputed"}}}, "cannot be scaled"),
    "sgd on a GPU": ({"solver": {"algorithm": "sgd"}, "workers": [{"device": "cuda"}]}, "runs on CPUs"),
    "linear with rbf": (
        {"model": {"c": 2}, "solver": {"algorithm": "linear"}},
        "needs the kernel type linear",
    ),
    "a loss of sgd's": ({"model": {"loss": "logistic"}}, "logistic and squared need sgd"),
    "two targets of a reduction": ({"reduce": {"count": 9, "share": 0.5}}, "spec.reduce"),
    "a tuned ranking": (
        {"model": {"type": "ranking"}, "tune": {"folds": 3}},
        "can be tuned or cross-validated",
    ),
    "a structure with a kernel": ({"model": {"type": "structured", "kernel": {"type": "rbf"}}}, "is linear"),
    "trees in an SVM": ({"model": {"trees": {"members": 5}}}, "are for the type tree-committee"),
    "a regression's metric": ({"tune": {"metric": "mse"}}, "are for regression"),
    "a classifier's metric": ({"model": {"type": "nu-svr"}, "tune": {"metric": "f1"}}, "are for regression"),
    "an axis that the task lacks": ({"tune": {"nu": [0.5]}}, "nu can be tuned only"),
    "an axis that the kernel lacks": (
        {"model": {"c": 2}, "tune": {"degree": [2]}},
        "degree can be tuned only",
    ),
    "an empty axis": ({"tune": {"c": []}}, "spec.tune.c"),
    "a huge grid": ({"tune": {"c": [*range(1, 102)], "gamma": [*range(1, 102)]}}, "at most 10,000 cells"),
    "one fold": ({"tune": {"folds": 1}}, "spec.tune.folds"),
    "no training data": ({"data": {}}, "spec.data.train: Required"),
    "no output": ({"output": None}, "spec.output: Required"),
    "an output inside the pod": ({"output": "/tmp/model"}, "spec.output.*pvc://CLAIM/path"),
    "an output on the web": ({"output": "https://example.com/model"}, "spec.output.*s3://BUCKET"),
    "a key in an output": ({"output": "s3://key:secret@bucket/model"}, "spec.output.*s3://BUCKET"),
    "a password in an endpoint": (
        {"storage": {"s3": {"endpoint": "https://a:b@c"}}},
        "endpoint.*no password",
    ),
    "a bad claim": ({"data": {"train": "pvc://My_Claim/a"}}, "spec.data.train.*pvc://CLAIM/path"),
    "a path out of the claim": ({"output": "pvc://models/../etc"}, "spec.output.*pvc://CLAIM/path"),
    "an unknown example": ({"data": {"train": "example://iris"}}, "spec.data.train.*the examples are"),
    "too many entering": ({"solver": {"workingSet": 4, "entering": 6}}, "spec.solver.*at most workingSet"),
    "no pools": ({"workers": []}, "spec.workers"),
    "no replicas": ({"workers": [{"replicas": 0}]}, r"spec.workers\[0\].replicas"),
    "two pools of one name": ({"workers": [{}, {}]}, "spec.workers.*a name of its own"),
    "too many ranks": ({"workers": [pool(name, replicas=600) for name in "ab"]}, "replicas in all"),
    "an unknown device": ({"workers": [{"device": "gpu"}]}, r"spec.workers\[0\].device.*cuda"),
    "an MPIJob of two pools": ({"launcher": "mpijob", "workers": [pool("a"), pool("b")]}, "takes one pool"),
    "a pod for two": ({"launcher": "pod", "workers": [{"replicas": 2}]}, "takes one worker"),
    "fewer than no retries": ({"runPolicy": {"backoffLimit": -1}}, "spec.runPolicy.backoffLimit"),
    "root": ({"securityContext": {"runAsUser": 0}}, "spec.securityContext.runAsUser"),
    "privilege": ({"securityContext": {"privileged": True}}, "unknown field"),
    **{
        name: ({"workers": [fields]}, complaint)
        for name, (fields, complaint) in {
            "a host path": ({"volumes": [{"hostPath": {"path": "/"}}]}, "unknown field"),
            "no AppArmor": (
                {"annotations": {"container.apparmor.security.beta.kubernetes.io/trainer": "unconfined"}},
                "AppArmor",
            ),
            "the system's priority": ({"priorityClassName": "system-node-critical"}, "cluster's own pods"),
            "another job's label": ({"labels": {"kubesvm.io/job-uid": "a"}}, "belong to the operator"),
            "a label's key": ({"labels": {"a b": "c"}}, "Kubernetes name"),
            "a label's value": ({"nodeSelector": {"a": "b c"}}, "nodeSelector.a"),
            "two values": (
                {
                    "env": [
                        {"name": "A", "value": "", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}
                    ]
                },
                "not both",
            ),
            "no source": ({"env": [{"name": "A", "valueFrom": {}}]}, "either secretKeyRef"),
            "a toleration with no key": ({"tolerations": [{"value": "a"}]}, "Equal needs a key"),
            "a slip in affinity": ({"affinity": {"nodeAffinity": {"required": {}}}}, "unknown field"),
            **{
                f"a quantity of {amount!r}": ({"resources": {"limits": {"memory": amount}}}, "limits.memory")
                for amount in ("4GB", -1, True, [1], {"a": 1}, {})
            },
        }.items()
    },
}


@pytest.mark.parametrize(("spec", "complaint"), BAD.values(), ids=BAD)
def test_a_bad_manifest_is_refused_at_apply(operator, spec, complaint):
    job = manifest(**spec)

    with pytest.raises(CommandError, match=complaint):
        operator.apply(job, "--dry-run=server")
    with pytest.raises(ValidationError):
        Resource.model_validate({"spec": job["spec"]})


def test_each_method_and_task_is_accepted(tenant):
    linear = {"kernel": {"type": "linear"}, "loss": "squared-hinge"}
    specs = [
        {"solver": {"algorithm": "cascade", "chunks": {"singlePass": True}}, "reduce": {"share": 0.1}},
        {"model": linear, "solver": {"algorithm": "linear"}},
        {"model": {"loss": "logistic", "probability": True}, "solver": {"algorithm": "sgd"}},
        {"model": {"type": "ranking", **linear}},
        {"model": {"type": "transductive", "positiveShare": 0.3}},
        {"model": {"type": "structured", "structure": "sequence"}},
        {"model": {"type": "tree-committee", "trees": {"members": 5}, "balanced": True}},
    ]
    for spec in specs:
        stored = yaml.safe_load(
            tenant.client.apply(job := manifest(**spec), "--dry-run=server", "--output=yaml")
        )
        read, given = (Resource.model_validate({"spec": x["spec"]}).spec for x in (stored, job))
        assert (read.model, read.solver, read.reduce) == (given.model, given.solver, given.reduce)


def test_only_workers_and_suspend_can_change(tenant):
    def job(cpu=0.5, **spec):
        workers = [pool("a", "nowhere", resources={"limits": {"cpu": cpu}})]
        return manifest(**{"model": {"c": 2.0}, "workers": workers} | spec)

    for allowed in (job(), job(), job(1), job(runPolicy={"suspend": True}), job()):
        tenant.client.apply(allowed)
    tenant.client.kubectl("label", "svmjob/job", "team=blue")

    for field, value in {
        "model": {"c": 3},
        "tune": {"c": [1, 2]},
        "launcher": "job",
        "output": "pvc://models/other",
        "serviceAccountName": "other",
        "runPolicy": {"backoffLimit": 0},
    }.items():
        with pytest.raises(CommandError, match=f"spec.{field}.*cannot be changed"):
            tenant.client.apply(job(**{field: value}))


def test_the_examples_are_accepted_and_so_are_their_pods(tenant, kubesvm, kubeflow_crd, nvidia_runtime):
    examples = [
        path for path in (REPOSITORY / "examples").glob("*.yaml") if path.stem not in ("digits", "predict")
    ]  # one is for a laptop, and the other a plain Job
    tenant.client.apply_all((yaml.safe_load(path.read_text()) for path in examples), "--dry-run=server")

    rendered = "---\n".join(
        kubesvm("render", path, f"--namespace={tenant.client.namespace}") for path in examples
    )
    tenant.client.apply(rendered, "--dry-run=server")
    templates = [
        part["template"]
        for child in yaml.safe_load_all(rendered)
        for part in (child["spec"], *child["spec"].get("mpiReplicaSpecs", {}).values())
        if "template" in part
    ]
    assert len(templates) > len(examples) >= 5
    for number, template in enumerate(templates):
        template["metadata"]["name"] = f"trial-{number}"
    pods = ({"apiVersion": "v1", "kind": "Pod", **template} for template in templates)
    tenant.client.apply_all(pods, "--dry-run=server")  # the namespace enforces Pod Security restricted
