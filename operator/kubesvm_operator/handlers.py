"""kopf's handlers. Each event only names the job that needs a pass."""

import logging
import socket
from typing import Any, cast

import kopf
from kubernetes.aio import client, config

from kubesvm_operator.cluster import Cluster
from kubesvm_operator.reconcile import Reconciler
from kubesvm_operator.resource import JOB, NAME_ANNOTATION, POD, TRAINING_JOB, UID_LABEL, Manifest
from kubesvm_operator.status import Phase, Status
from kubesvm_operator.workqueue import WorkQueue

_log = logging.getLogger(__name__)


def _announce(body: Manifest, status: Status) -> None:
    metadata = body["metadata"]
    _log.info("%s/%s is %s: %s", metadata["namespace"], metadata["name"], status.phase, status.message)
    severity = "Warning" if status.phase is Phase.FAILED else "Normal"
    kopf.event(cast(kopf.Body, body), type=severity, reason=status.reason, message=status.message)


@kopf.on.startup()
async def start(settings: kopf.OperatorSettings, memo: kopf.Memo, **_: Any) -> None:
    settings.scanning.disabled = True  # it would need the right to watch every CRD and namespace
    settings.posting.reporting_component = "kubesvm"
    settings.posting.reporting_instance = socket.gethostname()
    settings.posting.event_name_prefix = "kubesvm-"
    settings.networking.connect_timeout = 30
    for kind in (JOB, POD):
        settings.watching.label_selectors[kind.api_version, kind.plural] = UID_LABEL
    config.load_incluster_config()
    memo.client = client.ApiClient()
    memo.queue = WorkQueue(Reconciler(Cluster(memo.client), memo.settings, _announce))


@kopf.on.cleanup()
async def finish(memo: kopf.Memo, **_: Any) -> None:
    await memo.queue.close()
    await memo.client.close()


@kopf.on.login()
def log_in(settings: kopf.OperatorSettings, **_: Any) -> kopf.ConnectionInfo | None:
    return kopf.login_via_client(settings=settings, logger=_log)


@kopf.on.event(TRAINING_JOB.api_version, TRAINING_JOB.plural)
async def job_changed(meta: kopf.Meta, memo: kopf.Memo, **_: Any) -> None:
    memo.queue.trigger(meta.namespace, meta.name)


@kopf.on.event(JOB.api_version, JOB.plural, annotations={NAME_ANNOTATION: kopf.PRESENT})
@kopf.on.event(POD.api_version, POD.plural, annotations={NAME_ANNOTATION: kopf.PRESENT})
async def child_changed(meta: kopf.Meta, memo: kopf.Memo, **_: Any) -> None:
    memo.queue.trigger(meta.namespace, meta.annotations[NAME_ANNOTATION])
