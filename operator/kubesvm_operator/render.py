"""A job's children, worked out with no cluster."""

from importlib.metadata import version

from kubesvm.errors import InputError
from kubesvm.job.manifest import SVMTrainingJob
from kubesvm_operator.layout import Site, lay_out
from kubesvm_operator.manifests import children
from kubesvm_operator.pods import Attempt
from kubesvm_operator.resource import TrainingJob
from kubesvm_operator.settings import NVIDIA, Settings
from kubesvm_operator.status import Images
from kubesvm_operator.yaml_text import yaml_text

_NO_UID = "00000000-0000-0000-0000-000000000000"


def render(manifest: SVMTrainingJob, namespace: str | None, image: str | None, kubeflow: bool) -> str:
    """Assume the chart's defaults, claims that nodes can share, and NVIDIA's RuntimeClass."""
    metadata = manifest.metadata
    if not metadata.name:
        raise InputError("metadata.name: a job on a cluster needs one")
    place = namespace or metadata.namespace or "default"
    job = TrainingJob(place, metadata.name, _NO_UID, manifest.spec.stated(), labels=metadata.labels)
    spec = job.checked_spec()
    site = Site(dict.fromkeys(spec.claims, ("ReadWriteMany",)), kubeflow or spec.launcher == "mpijob", NVIDIA)
    image = image or f"kubesvm:{version('kubesvm')}"
    images = Images(cpu=image, cuda=f"{image}-cuda", pull_policy="IfNotPresent")
    made = children(Attempt(job, spec, 1, lay_out(spec, site), images, Settings(images=images)))
    for child in made:
        del child["metadata"]["ownerReferences"]  # the owner has no uid yet
    return yaml_text(*made)
