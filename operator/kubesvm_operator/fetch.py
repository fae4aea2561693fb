"""Copy a finished job's output to this machine, through the user's own kubectl."""

import io
import json
import subprocess
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass

from kubesvm.data import uri
from kubesvm.data.storage import writing_to
from kubesvm.data.stores import Endpoints
from kubesvm.errors import InputError
from kubesvm.job.failure import Failure
from kubesvm.job.output import publish_files, read_published, reserve_folder
from kubesvm.job.plan import MODEL, REPORT, SEARCH_FILES, output_folder
from kubesvm.telemetry.display import Display
from kubesvm_operator.pods import NO_SIDECAR, RESTRICTED_CONTAINER, RESTRICTED_POD, pull_secrets, tolerations
from kubesvm_operator.resource import GROUP, TRAINING_JOB, ClusterSpec, Manifest, TrainingJob
from kubesvm_operator.status import Images, Phase

_FILES = (MODEL, REPORT, *SEARCH_FILES)
_START_SECONDS, _LIFE_SECONDS = 300, 3600
_FOLDER = "/volume"


@dataclass(frozen=True)
class Kubectl:
    options: Sequence[str]

    def __call__(self, *arguments: str, stdin: bytes = b"") -> bytes:
        try:
            done = subprocess.run(["kubectl", *self.options, *arguments], input=stdin, capture_output=True)
        except FileNotFoundError:
            raise InputError("this command needs kubectl on the path") from None
        if done.returncode:
            raise Failure(f"kubectl {arguments[0]}: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout


def fetch(name: str, kubectl: Kubectl, destination: str, display: Display) -> list[str]:
    """Publish the job's files in `destination`, as a run there would, and return their places."""
    folder = output_folder(destination, Endpoints())
    found = kubectl("get", "--output=json", "--", f"{TRAINING_JOB.plural}.{GROUP}/{name}")
    job = TrainingJob.read(json.loads(found))
    if not job.status or job.status.phase is not Phase.SUCCEEDED:
        state = f"it is {job.status.phase}: {job.status.message}" if job.status else "it has not started"
        raise Failure(f"{name} has no model; {state}")
    files = _download(job, job.status.images, kubectl, display)
    if job.status.result and json.loads(files[REPORT])["seconds"] != job.status.result["seconds"]:
        raise Failure(
            f"a later job has replaced the model of {name}; its output's previous/ may still hold it"
        )
    with reserve_folder(folder, display) as lease, writing_to(folder):
        publish_files(lease, files)
    return [str(folder / file) for file in _FILES if file in files]


def _download(
    job: TrainingJob, images: Images | None, kubectl: Kubectl, display: Display
) -> dict[str, bytes]:
    """A bucket is read from here, and a claim through a short-lived pod."""
    spec = job.checked_spec()
    place = uri.claim_path(spec.output)
    if place is None:
        return read_published(spec.output, spec.storage)
    if images is None:
        raise Failure(f"{job.name} has no image on record; upgrade the operator")

    reader = json.dumps(_reader(job, spec, place.claim, images)).encode()
    pod = kubectl("create", "--output=name", "--filename=-", stdin=reader).decode().strip()
    try:
        display.note(f"Reading the claim {place.claim} through {pod}")
        kubectl("wait", "--for=condition=Ready", f"--timeout={_START_SECONDS}s", pod)
        # A search may have no picture, and a later job may have removed its table.
        files = ("--ignore-failed-read", *_FILES) if spec.tune else (MODEL, REPORT)
        archive = kubectl("exec", pod, "--", "tar", "--create", f"--directory={_FOLDER}/{place.path}", *files)
    finally:
        kubectl("delete", "--wait=false", pod)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        found = {x.name: stream.read() for x in tar if x.name in _FILES and (stream := tar.extractfile(x))}
    if not {MODEL, REPORT} <= found.keys():
        raise Failure(f"{spec.output} no longer holds {MODEL} and {REPORT}")
    return found


def _reader(job: TrainingJob, spec: ClusterSpec, claim: str, images: Images) -> Manifest:
    small = {"cpu": "100m", "memory": "64Mi"}
    container = {
        "name": "reader",
        "image": images.cpu,
        "imagePullPolicy": images.pull_policy,
        "command": ["sleep", str(_LIFE_SECONDS)],
        "resources": {"requests": small, "limits": small},
        "volumeMounts": [{"name": "output", "mountPath": _FOLDER}],
        "securityContext": RESTRICTED_CONTAINER,
    }
    pod = {
        "containers": [container],
        "volumes": [{"name": "output", "persistentVolumeClaim": {"claimName": claim, "readOnly": True}}],
        "imagePullSecrets": pull_secrets(images),
        "tolerations": tolerations(spec.workers[0]),  # the volume may be local to rank 0's node
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,  # with 0 the pod would vanish before its volume is free
        "automountServiceAccountToken": False,
        "securityContext": spec.security_context.stated() | RESTRICTED_POD,
    }
    metadata = {
        "generateName": f"{job.child_name('fetch')}-",
        "ownerReferences": [job.reference],
        **NO_SIDECAR,
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod}
