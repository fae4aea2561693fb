import re
from dataclasses import replace

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from kubesvm.job.loading import load_manifest
from kubesvm_operator.layout import Obstacle
from tests.operator.objects import KUBEFLOW, SETTINGS, SITE, built, names, pods_of, training_job

QUEUE = {"kueue.x-k8s.io/queue-name": "research"}


def templates(job, *where):
    return [child["spec"]["template"] for child in built(job, *where) if child["kind"] == "Job"]


def pod(*where, spec=None, **pool):
    return templates(training_job(workers=[pool], **spec or {}), *where)[0]


def variables(template):
    return {each["name"]: each.get("value") or each.get("valueFrom") for each in container(template)["env"]}


def claims(template):
    found = (each.get("persistentVolumeClaim") for each in template["spec"]["volumes"])
    return {each["claimName"]: "r" if each["readOnly"] else "rw" for each in found if each}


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


def test_scrapers_are_admitted_to_the_metrics_port_only():
    peers = [{"podSelector": {"matchLabels": {"app": "prometheus"}}}]
    policy, *_, job = built(training_job(), SITE, SETTINGS.but(scrapers=peers))
    [port] = container(job["spec"]["template"])["ports"]

    assert policy["spec"]["ingress"][1:] == [
        {"from": peers, "ports": [{"protocol": "TCP", "port": port["containerPort"]}]}
    ]


LAUNCHERS = {
    "one worker": ("auto", [1], KUBEFLOW, ["Job"]),
    "one pool": ("auto", [3], SITE, ["Service", "Job"]),
    "one pool and Kubeflow": ("auto", [3], KUBEFLOW, ["MPIJob"]),
    "two pools and Kubeflow": ("auto", [1, 2], KUBEFLOW, ["Service", "Job", "Job"]),
    "Jobs by name": ("job", [3], KUBEFLOW, ["Service", "Job"]),
    "an MPIJob of one": ("mpijob", [1], KUBEFLOW, ["MPIJob"]),
}


@pytest.mark.parametrize(("launcher", "sizes", "site", "kinds"), LAUNCHERS.values(), ids=LAUNCHERS)
def test_the_choice_of_launcher(launcher, sizes, site, kinds):
    workers = [{"name": f"p{number}", "replicas": size} for number, size in enumerate(sizes)]

    assert [
        child["kind"] for child in built(training_job(launcher=launcher, workers=workers), site)[1:]
    ] == kinds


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
    _, mpi = built(training_job(name, workers=[{"replicas": 1024}]), KUBEFLOW, attempt=12)
    hosts = [*(f"{pool['name']}-1023" for pool in pools), *names(pods_of(mpi)[::1023])]

    assert len({service["name"], *hosts, *names(built(job, attempt=2)[2:])}) == 7
    assert all(re.fullmatch(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?", each) for each in (service["name"], *hosts))
    assert re.fullmatch(r"[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?", service["labels"]["kubesvm.io/job"])


def test_pods_have_no_token_and_only_the_first_pool_can_write():
    first, second = templates(training_job(serviceAccountName="cloud"))

    assert (claims(first), claims(second)) == ({"datasets": "r", "models": "rw"}, {"datasets": "r"})
    assert (first["spec"]["serviceAccountName"], first["spec"]["automountServiceAccountToken"]) == (
        "cloud",
        False,
    )
    assert container(first)["securityContext"]["readOnlyRootFilesystem"] is True


ONCE, MANY, READERS = ["ReadWriteOnce"], ["ReadWriteMany"], ["ReadWriteOnce", "ReadOnlyMany"]
SHARING = {  # the modes of the data's claim and the output's; the sizes of the Jobs; whether on one node
    "both can be shared": (READERS, MANY, [3], False),
    "only rank 0 needs the output": (MANY, ["ReadWriteOncePod"], [1, 2], False),
    "nor can readers share an output": (MANY, READERS, [1, 2], False),
    "all need the data": (ONCE, MANY, [3], True),
}


@pytest.mark.parametrize(("data", "output", "sizes", "together"), SHARING.values(), ids=SHARING)
def test_claims_decide_the_layout(data, output, sizes, together):
    site = replace(SITE, claims={"datasets": data, "models": output})
    _, _, *jobs = built(training_job(workers=[{"replicas": 3}]), site)
    pods = [job["spec"]["template"] for job in jobs]

    assert [job["spec"]["completions"] for job in jobs] == sizes
    assert len(set(names(jobs))) == len(jobs)
    assert ["models" in claims(each) for each in pods] == [True, False][: len(jobs)]
    assert all(("affinity" in each["spec"]) == together for each in pods)


def test_pools_that_must_share_a_node_follow_the_one_with_a_gpu():
    workers = [{"name": "a", "nodeSelector": {"disk": "ssd"}}, {"name": "b", "device": "cuda"}]
    site = replace(SITE, claims={"datasets": ONCE, "models": MANY})
    plain, gpu = templates(training_job(workers=workers), site)
    [term] = plain["spec"]["affinity"]["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]

    assert [selects(term["labelSelector"]["matchLabels"], each) for each in (plain, gpu)] == [False, True]
    assert all(
        plain["spec"][field] == gpu["spec"][field] for field in ("nodeSelector", "affinity", "tolerations")
    )


def test_data_that_one_pod_can_read_is_refused_by_name_to_several():
    site = replace(SITE, claims={"datasets": ["ReadWriteOncePod"], "models": MANY})
    assert built(training_job(workers=[{}]), site)

    with pytest.raises(Obstacle) as refusal:
        built(training_job(), site)
    assert '"datasets", which is ReadWriteOncePod' in refusal.value.state.message


GPUS = {
    "cuda": ({"device": "cuda"}, {"nvidia.com/gpu": "1"}, "nvidia"),
    "a slice": (
        {
            "device": "cuda",
            "resources": {"requests": {"nvidia.com/mig-1g.10gb": 1}},
            "runtimeClassName": "own",
        },
        {"nvidia.com/mig-1g.10gb": "1"},
        "own",
    ),
    "auto, with a GPU": ({"resources": {"limits": {"nvidia.com/gpu": 2}}}, {"nvidia.com/gpu": "2"}, "nvidia"),
    "auto": ({}, {}, None),
}


@pytest.mark.parametrize(("pool", "limits", "runtime"), GPUS.values(), ids=GPUS)
def test_a_pool_with_a_gpu_gets_its_image_and_runtime(pool, limits, runtime):
    template = pod(**pool)

    assert container(template)["resources"]["limits"] == limits
    assert container(template)["image"] == ("kubesvm:test-cuda" if limits else "kubesvm:test")
    assert template["spec"].get("runtimeClassName") == runtime
    assert len(template["spec"].get("tolerations", [])) == len(limits)


def test_a_pools_own_fields_reach_its_pods():
    term = {"matchExpressions": [{"key": "cores", "operator": "Gt", "values": ["8"]}]}
    placing = {
        "nodeSelector": {"disk": "ssd"},
        "affinity": {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        },
        "tolerations": [{"key": "spot", "operator": "Exists", "tolerationSeconds": 0, "effect": "NoExecute"}],
        "priorityClassName": "low",
    }
    secret = {"secretKeyRef": {"name": "a", "key": "b"}}
    env = [{"name": "A", "value": "$(KUBESVM_JOB) $$"}, {"name": "B", "valueFrom": secret}]
    env += [{"name": name, "value": "7"} for name in ("KUBESVM_CPUS", "KUBESVM_ATTEMPT")]
    template = pod(**placing, labels={"team": "blue"}, annotations={"linkerd.io/inject": "enabled"}, env=env)

    assert placing.items() <= template["spec"].items()
    assert selects({"team": "blue", "sidecar.istio.io/inject": "false"}, template)
    assert template["metadata"]["annotations"]["linkerd.io/inject"] == "enabled"
    wanted = {"A": "$$(KUBESVM_JOB) $$$$", "B": secret, "KUBESVM_CPUS": "7", "KUBESVM_ATTEMPT": "uid-1/1"}
    assert wanted.items() <= variables(template).items()


def test_shared_memory_is_a_sized_volume_in_memory():
    template = pod()
    [name] = (each["name"] for each in container(template)["volumeMounts"] if each["mountPath"] == "/dev/shm")

    assert {"name": name, "emptyDir": {"medium": "Memory", "sizeLimit": "256Mi"}} in template["spec"][
        "volumes"
    ]


def test_only_a_service_account_opens_the_way_to_a_clouds_identity():
    closed = {"AWS_EC2_METADATA_DISABLED", "NO_GCE_CHECK"}

    assert closed <= set(variables(pod()))
    assert closed & set(variables(pod(spec={"serviceAccountName": "cloud"}))) == {"AWS_EC2_METADATA_DISABLED"}


def test_a_queue_gets_one_workload_or_else_one_group_of_pods():
    labels = QUEUE | {"team": "blue"}
    for site in (SITE, KUBEFLOW):
        workload = built(training_job(labels=labels, workers=[{"replicas": 2}]), site)[-1]
        assert selects(QUEUE, workload)
        assert "suspend" not in str(workload)
        assert "team" not in workload["metadata"]["labels"]

    jobs = built(training_job(labels=labels))[2:]
    pods = [job["spec"]["template"] for job in jobs]
    assert not any(selects(QUEUE, job) for job in jobs)
    assert all(selects(QUEUE, each) for each in pods)
    assert len({each["metadata"]["labels"]["kueue.x-k8s.io/pod-group-name"] for each in pods}) == 1
    assert {each["metadata"]["annotations"]["kueue.x-k8s.io/pod-group-total-count"] for each in pods} == {"3"}


def test_jobs_share_a_problem_whatever_their_workers():
    def problem(**spec):
        return pod(spec=spec)["metadata"]["labels"]["kubesvm.io/problem"]

    assert (
        problem()
        == templates(training_job("other", "uid-2", model={"c": 1}))[0]["metadata"]["labels"][
            "kubesvm.io/problem"
        ]
    )
    table = {"train": "https://host/a.csv"}
    others = [{}, {"model": {"c": 2}}, {"tune": {}}, {"tune": {"folds": 3}}]
    others += [{"data": table | reading} for reading in ({}, {"label": "a"}, {"ignore": ["a"]})]
    assert len({problem(**spec) for spec in others}) == len(others)
    assert re.fullmatch(
        "a-b-gz-[0-9a-f]{8}", problem(data={"train": "https://me:secret@host/A b.gz?token=c"})
    )


def test_an_older_image_is_given_no_field_that_the_job_does_not_use():
    spec = {
        "launcher": "pod",
        "runPolicy": {"backoffLimit": 9},
        "solver": {"shares": "speed"},
    }
    given = yaml.safe_load(
        pod(spec=spec, labels={"a": "b"})["metadata"]["annotations"]["kubesvm.io/manifest"]
    )

    assert given["spec"] == {
        "data": {"train": "pvc://datasets/train"},
        "output": "pvc://models/out",
        "workers": [{}],
    }


RESOURCES = {
    "nothing": ({}, {"cpu": "1", "memory": "1Gi"}, ["requests.cpu", "requests.memory"]),
    "a request": (
        {"requests": {"cpu": 4}},
        {"cpu": "4", "memory": "1Gi"},
        ["requests.cpu", "requests.memory"],
    ),
    "a small limit": ({"limits": {"memory": "512Mi"}}, {"cpu": "1"}, ["requests.cpu", "limits.memory"]),
}


@pytest.mark.parametrize(("resources", "requests", "ceilings"), RESOURCES.values(), ids=RESOURCES)
def test_the_trainer_is_held_to_its_limits_or_else_its_requests(resources, requests, ceilings):
    trainer = container(templates(training_job(workers=[{"resources": resources}]))[0])
    sources = {each["name"]: each["valueFrom"]["resourceFieldRef"]["resource"] for each in trainer["env"][:2]}

    assert trainer["resources"]["requests"] == requests
    assert [sources["KUBESVM_CPUS"], sources["KUBESVM_MEMORY_BYTES"]] == ceilings


PATHS = st.text(st.characters(min_codepoint=32, exclude_categories=["Cs"]), min_size=1) | st.sampled_from(
    ["1e3", "1234e56", "no", "y", "2030-01-01", "$(HOME); rm 'x'", "a\x85b", "a\u2028b", " #", "~"]
)


@given(path=PATHS)
def test_text_reaches_the_trainer_in_a_file_and_as_it_was_written(tmp_path_factory, path):
    job = training_job("1e5", data={"train": path}, solver={"tolerance": 1e-5, "shrinking": False})
    template, file = templates(job)[0], tmp_path_factory.getbasetemp() / "job.yaml"
    file.write_text(template["metadata"]["annotations"]["kubesvm.io/manifest"])

    read = load_manifest(str(file))
    assert (read.metadata.name, read.spec.stated()) == ("1e5", job.spec)
    assert template["spec"] == templates(training_job("1e5", data={"train": "plain"}))[0]["spec"]
