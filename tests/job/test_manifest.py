import json
import re
from pathlib import Path

import pytest
import yaml

from kubesvm.errors import InputError
from kubesvm.job import placement
from kubesvm.job.loading import load_manifest
from kubesvm.job.manifest import SVMTrainingJob
from kubesvm.job.report import failure_summary
from kubesvm.solver.settings import Settings

ROOT = Path(__file__).parents[2]
HEAD = "apiVersion: kubesvm.io/v1alpha1\nkind: SVMTrainingJob\nspec:\n  data: {train: pvc://sets/a}\n"
JOB = HEAD + "  solver: {tolerance: 0.01, cacheMB: 1000}\n"
CLAIM = "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: sets}\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(content, name="job.yaml"):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_manifest(name)

    return load


FORMS = {
    "plain": JOB,
    "exponents": HEAD + "  solver: {tolerance: 1e-2, cacheMB: 1.0e3}\n",
    "Windows": b"\xef\xbb\xbf" + JOB.replace("\n", "\r\n").encode(),
    "among other objects": f"---\n{CLAIM}---\n{JOB}---\n# the end\n",
    "empty sections": JOB + "  model:\n  workers:\nmetadata:\n",
    "from kubectl get": JOB
    + "metadata: {uid: a, creationTimestamp: 2026-01-01T00:00:00Z}\nstatus: {phase: x}",
    "merged keys": HEAD + "  solver: {<<: {tolerance: 5, cacheMB: 1000}, tolerance: 0.01}\n",
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_forms_of_one_manifest(load, content):
    spec = load(content).spec
    assert spec.solver.settings() == Settings(tolerance=0.01, cache_mb=1000)
    assert (spec.ranks, spec.claims, spec.model.c) == (1, ["sets"], 1)


def test_json_with_tabs(load):
    assert load(json.dumps(yaml.safe_load(JOB), indent="\t"), "job.json") == load(JOB)


FAULTS = {
    "solver: {tolerence: 1}": "spec.solver.tolerence: unknown field; did you mean tolerance?",
    "solver: {cache_mb: 1}": "spec.solver.cache_mb: unknown field; did you mean cacheMB?",
    "model: {C: 1}": "spec.model.C: unknown field; did you mean c?",
    "model: {zzz: }": "spec.model.zzz: unknown field; the fields here are type, c, nu, ",
    "workers: [{replica: 2}]": "spec.workers[0].replica: unknown field; did you mean replicas?",
    "model: {c: 0}": "spec.model.c: should be greater than 0, not 0",
    "model: {c: .inf}": "spec.model.c: should be a finite number",
    "model: {c: yes}": "spec.model.c: should be a valid number, not True",
    "model: {type: svc}": "spec.model.type: should be 'c-svc', 'nu-svc', ",
    "model: {type: nu-svr, balanced: true}": "spec.model: classWeights and balanced are for c-svc",
    "tune: {c: [1, 0]}": "spec.tune.c[1]: should be greater than 0",
    "model: {kernel: rbf}": "spec.model.kernel: should be a mapping of fields, not 'rbf'",
    "solver: {workingSet: 8, entering: 9}": "spec.solver.entering: should be at most the working set, 8",
    "workers: [{device: gpu}]": "spec.workers[0].device: ",
    "workers: [{name: a}, {name: a}]": "spec.workers: each pool needs a name of its own",
    "workers: [{name: a, replicas: 1000}, {replicas: 25}]": "spec.workers: the pools may have at most 1024",
    "workers: [{resources: {limits: {memory: 4GB}}}]": "spec.workers[0].resources.limits.memory: should be a",
    "output: pvc://models/../a": "spec.output: should be pvc://CLAIM/path, with the name of a claim",
    "output: https://host/a": "spec.output: should be a folder, pvc://CLAIM/path, s3://",
    "workers: [{affinity: {node: }}]": "spec.workers[0].affinity.node: unknown field; ",
    "workers: [{env: [{name: A, valueFrom: {secretKeyRef: {nam: a}}}]}]": "spec.workers[0].env[0].valueFrom.",
    "workers: [{labels: {a b: c}}]": "spec.workers[0].labels: each key should be a Kubernetes name",
    "data: {train: b}": "spec.data: already set on line 4",
    "\tmodel: {}": "not valid YAML",
    "model: !!python/name:os.getcwd": "not valid YAML",
}


@pytest.mark.parametrize(("line", "message"), FAULTS.items(), ids=list(FAULTS))
def test_a_fault_names_its_line_and_field(load, line, message):
    with pytest.raises(InputError, match=f"^job.yaml:5: {re.escape(message)}"):
        load(f"{HEAD}  {line}\n")


ALIASES = "a0: &a0 {k: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40))
UNUSABLE = {
    "empty": ("", "holds none"),
    "two jobs": (f"{JOB}---\n{JOB}", "holds 2"),
    "another kind": (CLAIM, "kind: should be 'SVMTrainingJob'"),
    "data": ("1 1:2\n", "the manifest: should be a mapping"),
    "no data": (JOB.replace("train", "test"), "job.yaml:4: spec.data.train: this field is required"),
    "an axis of another task": (JOB + "  tune: {nu: [0.1]}", "spec: nu can be tuned only where the task is"),
    "no such example": (JOB.replace("pvc://sets/a", "example://iris"), "the examples are example://digits"),
    "a control character": (JOB + "# \x01", "is a control character"),
    "a slip in the metadata": (JOB + "metadata: {nmae: a}", "metadata.nmae"),
    "binary": (b"\x80\x81", "not UTF-8"),
    "huge": (JOB + "#" * 2**20, "limit of 1 MiB"),
    "deep": ("- " * 5000, "nested too deeply"),
    "circular": ("&a [*a]", "nested too deeply"),
    "aliases that multiply": (ALIASES, "limit of 100,000 fields"),
}


@pytest.mark.parametrize(("content", "cause"), UNUSABLE.values(), ids=UNUSABLE)
def test_files_that_hold_no_job(load, content, cause):
    with pytest.raises(InputError, match=cause):
        load(content)


def test_every_field_is_described_and_in_the_manual():
    schema, manual = SVMTrainingJob.model_json_schema(), (ROOT / "docs/manifest.md").read_text()
    for title, section in schema["$defs"].items():
        for name, field in section["properties"].items():
            assert field["description"]
            assert hasattr(placement, title) or re.search(rf"[`.]{name}[`.\[]", manual), name


def test_the_manual_s_manifest_is_valid(load):
    example = (ROOT / "docs/manifest.md").read_text().split("```yaml")[1].split("```")[0]
    assert load(example).spec.claims == ["datasets", "models"]


@pytest.mark.parametrize("letter", ["x", "語", "\0"])
def test_a_long_error_fits_a_termination_message(letter):
    summary = failure_summary(f"place {letter * 9000} cause")
    assert len(summary) < 3000
    assert re.fullmatch("place .+ cause", json.loads(summary)["error"])
