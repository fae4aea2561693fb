"""An SVMTrainingJob as it stands in a cluster, and the names and labels of its children."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import Field, field_validator

from kubesvm.data import uri
from kubesvm.job.manifest import Destination, JobSpec
from kubesvm_operator.status import Status

Manifest = dict[str, Any]


class Kind(NamedTuple):
    api_version: str
    name: str
    plural: str


GROUP, VERSION = "kubesvm.io", "v1alpha1"
TRAINING_JOB = Kind(f"{GROUP}/{VERSION}", "SVMTrainingJob", "svmtrainingjobs")
JOB = Kind("batch/v1", "Job", "jobs")
POD = Kind("v1", "Pod", "pods")
SERVICE = Kind("v1", "Service", "services")
NETWORK_POLICY = Kind("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies")
CHILD_KINDS = (NETWORK_POLICY, SERVICE, JOB, POD)

UID_LABEL = f"{GROUP}/job-uid"
NAME_LABEL = f"{GROUP}/job"
POOL_LABEL = f"{GROUP}/pool"
NAME_ANNOTATION = f"{GROUP}/job"
"""The job's whole name, which may be too long for a label."""

CONTAINER = "trainer"
OUTPUT_RULE = "should be pvc://CLAIM/path, since a pod's own files end with it"


class ClusterSpec(JobSpec):
    output: Destination = Field(
        description="The folder that receives model.npz and report.json, as pvc://CLAIM/path."
    )

    @field_validator("output")
    @classmethod
    def _outlives_the_pod(cls, output: str) -> str:
        if not uri.claim_path(output):
            raise ValueError(OUTPUT_RULE)
        return output

    def first_ranks(self) -> dict[str, int]:
        """The rank of each pool's first pod. Ranks run through the pools in order."""
        sizes = [pool.replicas for pool in self.workers]
        return {pool.name: sum(sizes[:place]) for place, pool in enumerate(self.workers)}


@dataclass(frozen=True)
class TrainingJob:
    namespace: str
    name: str
    uid: str
    spec: Manifest
    """As stored, and not yet validated."""
    status: Status | None = None

    @classmethod
    def read(cls, body: Manifest) -> "TrainingJob":
        metadata = body["metadata"]
        status = Status.model_validate(body["status"]) if body.get("status") else None
        return cls(metadata["namespace"], metadata["name"], metadata["uid"], body["spec"], status)

    def child_name(self, pool: str = "") -> str:
        """A name that suits a Service, and a pod's host name once an index is added.

        The hash covers the uid, so it never meets another object's name, even that of a child that a deleted
        namesake has left behind.
        """
        stem = re.sub(r"^(?=\d)", "svm-", f"{self.name}-{pool}".replace(".", "-"))
        return _with_hash(stem, f"{self.uid}/{pool}", 52)

    @property
    def name_label(self) -> str:
        return self.name if len(self.name) <= 63 else _with_hash(self.name, self.name, 63)


def _with_hash(stem: str, identity: str, length: int) -> str:
    digest = hashlib.sha256(identity.encode()).hexdigest()[:8]
    return f"{stem[: length - len(digest) - 1].rstrip('-.')}-{digest}"
