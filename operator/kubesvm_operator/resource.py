"""An SVMTrainingJob as it stands in a cluster, and the names and labels of its children."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from kubesvm.data import uri
from kubesvm.job.checks import checked
from kubesvm.job.data_spec import Destination
from kubesvm.job.manifest import SPEC_RULES, JobSpec
from kubesvm.job.section import Rule, Section
from kubesvm_operator.status import Status

Manifest = dict[str, Any]


class Kind(NamedTuple):
    api_version: str
    name: str
    plural: str


GROUP, VERSION = "kubesvm.io", "v1alpha1"
TRAINING_JOB = Kind(f"{GROUP}/{VERSION}", "SVMTrainingJob", "svmtrainingjobs")
JOB = Kind("batch/v1", "Job", "jobs")
MPI_JOB = Kind("kubeflow.org/v2beta1", "MPIJob", "mpijobs")
POD = Kind("v1", "Pod", "pods")
SERVICE = Kind("v1", "Service", "services")
NETWORK_POLICY = Kind("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies")
CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
EVENT = Kind("v1", "Event", "events")

UID_LABEL = f"{GROUP}/job-uid"
NAME_LABEL = f"{GROUP}/job"
POOL_LABEL = f"{GROUP}/pool"
ATTEMPT_LABEL = f"{GROUP}/attempt"
PROBLEM_LABEL = f"{GROUP}/problem"
NAME_ANNOTATION = f"{GROUP}/job"
"""The job's whole name, which may be too long for a label."""

CONTAINER = "trainer"
FIRST_RANK = "--first-rank="
"""The option in a container's command from which the operator, too, learns a pod's rank."""

_OUTLIVES_THE_POD = Rule(
    "should be pvc://CLAIM/path, s3://BUCKET/path or gs://BUCKET/path, since a pod's own files end with it",
    "self.matches('^(pvc|s3|gs)://')",
    uri.scheme,
)


class ClusterSpec(JobSpec):
    output: Annotated[Destination, _OUTLIVES_THE_POD] = Field(
        description="The folder that receives model.npz and report.json, "
        "as pvc://CLAIM/path, s3://BUCKET/path or gs://BUCKET/path."
    )

    @property
    def workers_digest(self) -> str:
        """Defaults are left out, so that a field which a later version adds restarts no job."""
        return _digest([pool.stated() for pool in self.workers])


class Resource(Section):
    """Trains a support vector machine on one or more MPI ranks."""

    spec: Annotated[ClusterSpec, *SPEC_RULES] = Field(description="The training to be done.")


@dataclass(frozen=True)
class TrainingJob:
    namespace: str
    name: str
    uid: str
    spec: Manifest
    """As stored, and not yet validated."""
    status: Status | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    generation: int = 1

    @classmethod
    def read(cls, body: Manifest) -> "TrainingJob":
        metadata = body["metadata"]
        return cls(
            *(metadata["namespace"], metadata["name"], metadata["uid"]),
            spec=body["spec"],
            status=Status.model_validate(body["status"]) if body.get("status") else None,
            labels=metadata.get("labels", {}),
            generation=metadata.get("generation", 1),
        )

    @property
    def reference(self) -> Manifest:
        """As an owner reference names it."""
        return {
            "apiVersion": TRAINING_JOB.api_version,
            "kind": TRAINING_JOB.name,
            "name": self.name,
            "uid": self.uid,
        }

    @property
    def manifest(self) -> Manifest:
        """As much of it as its deletion needs."""
        return {
            "kind": TRAINING_JOB.name,
            "metadata": {"namespace": self.namespace, "name": self.name, "uid": self.uid},
        }

    def checked_spec(self) -> ClusterSpec:
        return checked(Resource, {"spec": self.spec}).spec

    def child_name(self, part: str = "", attempt: int = 1) -> str:
        """A name that suits a Service, and a pod's host name once `-worker-1023` is added.

        The hash covers the uid, so it never meets another object's name, even that of a child that a deleted
        namesake has left behind.
        """
        stem = re.sub(r"^(?=\d)", "svm-", f"{self.name}-{part}".replace(".", "-"))
        return _with_hash(stem, f"{self.uid}/{part}" + (f"/{attempt}" if attempt > 1 else ""), 51)

    @property
    def name_label(self) -> str:
        return self.name if len(self.name) <= 63 else _with_hash(self.name, self.name, 63)

    def problem(self, spec: ClusterSpec) -> str:
        """A label that jobs share if they train one model on the same data, to the same tolerance."""
        data = uri.redacted(spec.data.train)
        stem = "-".join(re.findall("[a-z0-9]+", PurePosixPath(data).name.lower())) or "data"
        place = self.namespace if uri.claim_path(data) else ""
        identity = [place, data, spec.data.scale, spec.model.stated(), spec.solver.tolerance]
        # These count only where they are stated, so that jobs of earlier releases keep their labels.
        later = spec.data.model_dump(exclude={"train", "test", "scale"}, exclude_defaults=True)
        later |= {"tune": spec.tune.stated()} if spec.tune else {}
        return _with_hash(stem, [*identity, later] if later else identity, 40)


def _digest(identity: object) -> str:
    text = identity if isinstance(identity, str) else json.dumps(identity, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _with_hash(stem: str, identity: object, length: int) -> str:
    digest = _digest(identity)
    return f"{stem[: length - len(digest) - 1].rstrip('-.')}-{digest}"
