"""How a pod reaches its manifest, its claims and the credentials of object stores."""

from collections.abc import Iterator
from typing import NamedTuple

from kubesvm_operator.resource import GROUP, ClusterSpec, Manifest

MANIFEST_ANNOTATION = f"{GROUP}/manifest"
MANIFEST_FILE = "/etc/kubesvm/job.yaml"
_GCS_KEY, _CA_BUNDLE = "/etc/kubesvm-gcs/key.json", "/etc/kubesvm-ca/ca.crt"
_SHARED_MEMORY = "256Mi"


class Volume(NamedTuple):
    name: str
    path: str
    source: Manifest


def claim_folder(claim: str) -> str:
    return f"/volumes/{claim}"


def volumes(spec: ClusterSpec, writes: bool) -> Iterator[Volume]:
    """Of the claims, only the output's can be written, and only by a pod that `writes`."""
    annotation = {"fieldPath": f"metadata.annotations['{MANIFEST_ANNOTATION}']"}
    yield _file("manifest", MANIFEST_FILE, "downwardAPI", {}, fieldRef=annotation)
    yield Volume("scratch", "/tmp", {"emptyDir": {}})
    yield Volume("shared-memory", "/dev/shm", {"emptyDir": {"medium": "Memory", "sizeLimit": _SHARED_MEMORY}})
    output = spec.output_claim
    for number, claim in enumerate(spec.claims):
        source: Manifest = {"emptyDir": {}}  # `kubesvm run` wants a folder for each claim that is named
        if writes or claim in spec.data_claims:
            source = {"persistentVolumeClaim": {"claimName": claim, "readOnly": claim != output}}
        yield Volume(f"claim-{number}", claim_folder(claim), source)
    if secret := spec.storage.gcs.secret_name:
        yield _file("gcs-key", _GCS_KEY, "secret", {"secretName": secret}, key="key.json")
    if bundle := spec.storage.ca_bundle:
        yield _file("ca-bundle", _CA_BUNDLE, "configMap", {"name": bundle.config_map_name}, key=bundle.key)


def _file(name: str, path: str, kind: str, source: Manifest, **item: object) -> Volume:
    folder, _, file = path.rpartition("/")
    return Volume(name, folder, {kind: source | {"items": [{"path": file, **item}]}})


def credentials(spec: ClusterSpec) -> dict[str, Manifest]:
    """Variables for the stores' libraries. No job is let fall back on the identity of its node."""
    found: dict[str, Manifest] = {"AWS_EC2_METADATA_DISABLED": {"value": "true"}}
    if secret := spec.storage.s3.secret_name:
        for key in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
            reference = {"name": secret, "key": key, "optional": key == "AWS_SESSION_TOKEN"}
            found[key] = {"valueFrom": {"secretKeyRef": reference}}
    if spec.storage.gcs.secret_name:
        found["GOOGLE_APPLICATION_CREDENTIALS"] = {"value": _GCS_KEY}
    if spec.storage.gcs.secret_name or not spec.service_account_name:
        found["NO_GCE_CHECK"] = {"value": "true"}  # a service account's identity comes by that same way
    if spec.storage.ca_bundle:
        found["KUBESVM_CA_BUNDLE"] = {"value": _CA_BUNDLE}
    return found
