"""The operator's calls to the Kubernetes API. The chart's role grants exactly these, and the watches."""

import asyncio
import json
import time
from http import HTTPStatus

from kubernetes.aio.client import ApiClient

from kubesvm_operator.resource import (
    CLAIM,
    CONTAINER,
    JOB,
    MPI_JOB,
    NETWORK_POLICY,
    POD,
    SERVICE,
    TRAINING_JOB,
    UID_LABEL,
    Kind,
    Manifest,
    TrainingJob,
)
from kubesvm_operator.status import Status

_TIMEOUT_SECONDS = 30
_DISCOVERY_SECONDS = 2
_LOG_LINES, _LOG_LETTERS = 40, 4000
_KINDS = {kind.name: kind for kind in (TRAINING_JOB, JOB, MPI_JOB, SERVICE, NETWORK_POLICY)}


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def _path(kind: Kind, namespace: str, *rest: str) -> str:
    root = "apis" if "/" in kind.api_version else "api"
    return "/".join(("", root, kind.api_version, "namespaces", namespace, kind.plural, *rest))


def _path_of(item: Manifest) -> str:
    return _path(_KINDS[item["kind"]], item["metadata"]["namespace"], item["metadata"]["name"])


class Cluster:
    def __init__(self, client: ApiClient) -> None:
        self._client = client
        self._kubeflow, self._discovered = False, -float(_DISCOVERY_SECONDS)

    async def job(self, namespace: str, name: str) -> Manifest | None:
        return await self._find(_path(TRAINING_JOB, namespace, name))

    async def children(self, job: TrainingJob, *, cached: bool) -> list[Manifest]:
        """Return the job's workloads and pods.

        The API server's cache may lag. Without it, the server may have to decode the whole namespace.
        Pods are read last, so that any pod which a workload's status speaks of is found, unless it has gone.
        """
        query = {"labelSelector": f"{UID_LABEL}={job.uid}"} | ({"resourceVersion": "0"} if cached else {})

        async def listed(kind: Kind) -> list[Manifest]:
            found = await self._find(_path(kind, job.namespace), **query)
            return [item | {"kind": kind.name} for item in found["items"]] if found else []

        kinds = [JOB, MPI_JOB] if await self.has_kubeflow() else [JOB]
        workloads = await asyncio.gather(*map(listed, kinds))
        return [child for group in (*workloads, await listed(POD)) for child in group]

    async def has_kubeflow(self) -> bool:
        if time.monotonic() > self._discovered + _DISCOVERY_SECONDS:
            served = await self._find(f"/apis/{MPI_JOB.api_version}") or {}
            self._kubeflow = any(each["name"] == MPI_JOB.plural for each in served.get("resources", []))
            self._discovered = time.monotonic()
        return self._kubeflow

    async def has_runtime_class(self, name: str) -> bool:
        return bool(await self._find(f"/apis/node.k8s.io/v1/runtimeclasses/{name}"))

    async def access_modes(self, namespace: str, claim: str) -> list[str] | None:
        """A claim may be bound to a volume that offers more than it asks for."""
        found = await self._find(_path(CLAIM, namespace, claim))
        return (found and (found["status"].get("accessModes") or found["spec"]["accessModes"])) or None

    async def log(self, namespace: str, pod: str) -> str | None:
        """Return the end of a trainer's log, unless its pod or its node is out of reach."""
        query = {"container": CONTAINER, "tailLines": str(_LOG_LINES), "limitBytes": str(2**18)}
        try:
            async with asyncio.timeout(5):
                text = await self._call("GET", _path(POD, namespace, pod, "log"), **query)
        except (ApiError, TimeoutError):
            return None
        return text.decode(errors="replace")[-_LOG_LETTERS:] or None

    async def create(self, child: Manifest) -> None:
        """Names are fixed, so one that is taken means that the child exists."""
        try:
            await self._call("POST", _path_of(child).rpartition("/")[0], child, HTTPStatus.CONFLICT)
        except ApiError as error:  # a full quota is reported before that
            if error.status != HTTPStatus.FORBIDDEN or not await self._find(_path_of(child)):
                raise

    async def write_status(self, body: Manifest, status: Status) -> None:
        """This is refused if the job has changed since `body` was read."""
        await self._call("PUT", f"{_path_of(body)}/status", body | {"status": status.stored()})

    async def patch(self, item: Manifest, change: Manifest) -> None:
        await self._call("PATCH", _path_of(item), change, HTTPStatus.NOT_FOUND)

    async def remove(self, item: Manifest) -> None:
        options = {"propagationPolicy": "Background", "preconditions": {"uid": item["metadata"]["uid"]}}
        await self._call("DELETE", _path_of(item), options, HTTPStatus.NOT_FOUND)

    async def _find(self, path: str, **query: str) -> Manifest | None:
        text = await self._call("GET", path, None, HTTPStatus.NOT_FOUND, **query)
        return dict(json.loads(text)) if text else None

    async def _call(
        self, method: str, path: str, body: Manifest | None = None, harmless: int = 0, /, **query: str
    ) -> bytes:
        content = "application/merge-patch+json" if method == "PATCH" else "application/json"
        request = await self._client.param_serialize(
            method,
            path,
            query_params=list(query.items()),
            header_params={"Accept": "application/json", "Content-Type": content},
            body=body,
            auth_settings=["BearerToken"],
        )
        response = await self._client.call_api(*request, _request_timeout=_TIMEOUT_SECONDS)
        text: bytes = await response.read()
        if response.status == harmless:
            return b""
        if response.status >= HTTPStatus.BAD_REQUEST:
            explained = response.headers.get("Content-Type") == "application/json"
            raise ApiError(response.status, json.loads(text)["message"] if explained else response.reason)
        return text
