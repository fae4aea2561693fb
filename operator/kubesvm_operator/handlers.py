"""kopf's handlers. Each event only names the job that needs a pass."""

import logging
import socket
from functools import partial
from typing import Any, cast

import aiohttp
import kopf
from kubernetes.aio import client, config
from prometheus_client import start_http_server

from kubesvm_operator import complaints
from kubesvm_operator.assessment import STARTING
from kubesvm_operator.cluster import Cluster
from kubesvm_operator.decision import RESIZING, RESUMING
from kubesvm_operator.metrics import Ledger
from kubesvm_operator.progress import read_progress
from kubesvm_operator.reconcile import Reconciler
from kubesvm_operator.resource import EVENT, JOB, NAME_ANNOTATION, POD, TRAINING_JOB, UID_LABEL, Manifest
from kubesvm_operator.status import QUEUED, Phase, Status
from kubesvm_operator.workqueue import WorkQueue

_log = logging.getLogger(__name__)


def _announce(body: Manifest, status: Status) -> None:
    metadata = body["metadata"]
    _log.info("%s/%s is %s: %s", metadata["namespace"], metadata["name"], status.phase, status.message)
    hindered = status.phase is Phase.PENDING and status.reason not in (STARTING, QUEUED, RESIZING, RESUMING)
    severity = "Warning" if hindered or status.phase is Phase.FAILED else "Normal"
    kopf.event(cast(kopf.Body, body), type=severity, reason=status.reason, message=status.message)


@kopf.on.startup()
async def start(settings: kopf.OperatorSettings, memo: kopf.Memo, **_: Any) -> None:
    settings.scanning.disabled = True  # it would need the right to watch every CRD and namespace
    settings.posting.reporting_component = "kubesvm"
    settings.posting.reporting_instance = socket.gethostname()
    settings.posting.event_name_prefix = "kubesvm-"
    settings.networking.connect_timeout = 30
    settings.watching.server_timeout = memo.settings.watch_seconds
    settings.watching.client_timeout = memo.settings.watch_seconds + 5
    settings.watching.chunk_size = 200
    settings.watching.field_selectors[EVENT.api_version, EVENT.plural] = complaints.SELECTOR
    for kind in (JOB, POD):
        settings.watching.label_selectors[kind.api_version, kind.plural] = UID_LABEL
    config.load_incluster_config()
    memo.client, memo.session = client.ApiClient(), aiohttp.ClientSession()
    memo.complaints, ledger = complaints.Complaints(), Ledger()
    reconcile = Reconciler(
        Cluster(memo.client),
        memo.settings,
        memo.complaints,
        ledger,
        partial(read_progress, memo.session),
        _announce,
    )
    memo.queue = WorkQueue(reconcile, ledger)
    start_http_server(memo.metrics_port, memo.address, ledger.registry)


@kopf.on.cleanup()
async def finish(memo: kopf.Memo, **_: Any) -> None:
    await memo.queue.close()
    await memo.client.close()
    await memo.session.close()


@kopf.on.login()
def log_in(settings: kopf.OperatorSettings, **_: Any) -> kopf.ConnectionInfo | None:
    return kopf.login_via_client(settings=settings, logger=_log)


@kopf.on.event(TRAINING_JOB.api_version, TRAINING_JOB.plural)
async def job_changed(
    type: str | None, meta: kopf.Meta, status: kopf.Status, memo: kopf.Memo, **_: Any
) -> None:
    """Most events only echo a status that a pass has just written."""
    if type != "MODIFIED" or status.get("observedGeneration") != meta["generation"]:
        memo.queue.trigger(meta.namespace, meta.name)


@kopf.on.event(JOB.api_version, JOB.plural, annotations={NAME_ANNOTATION: kopf.PRESENT})
@kopf.on.event(POD.api_version, POD.plural, annotations={NAME_ANNOTATION: kopf.PRESENT})
async def child_changed(meta: kopf.Meta, memo: kopf.Memo, **_: Any) -> None:
    memo.queue.trigger(meta.namespace, meta.annotations[NAME_ANNOTATION])


@kopf.on.event(EVENT.api_version, EVENT.plural)
async def warning_given(type: str | None, body: kopf.Body, memo: kopf.Memo, **_: Any) -> None:
    memo.complaints.hear(body, expired=type == "DELETED")
