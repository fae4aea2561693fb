"""The operator's calls to the Kubernetes API. The chart's role grants exactly these, and the watches."""

import asyncio
import json
from http import HTTPStatus

from kubernetes.aio.client import ApiClient

from kubesvm_operator.resource import CHILD_KINDS, JOB, TRAINING_JOB, UID_LABEL, Kind, Manifest, TrainingJob
from kubesvm_operator.status import Status

_TIMEOUT_SECONDS = 30


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def _path(kind: Kind, namespace: str, *rest: str) -> str:
    root = "apis" if "/" in kind.api_version else "api"
    return "/".join(("", root, kind.api_version, "namespaces", namespace, kind.plural, *rest))


class Cluster:
    """Reads go to the API server and not to a cache, so no decision rests on a stale view."""

    def __init__(self, client: ApiClient) -> None:
        self._client = client

    async def job(self, namespace: str, name: str) -> Manifest | None:
        try:
            return await self._call("GET", _path(TRAINING_JOB, namespace, name))
        except ApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    async def children(self, job: TrainingJob) -> list[Manifest]:
        async def listed(kind: Kind) -> list[Manifest]:
            found = await self._call(
                "GET", _path(kind, job.namespace), labelSelector=f"{UID_LABEL}={job.uid}"
            )
            return [item | {"kind": kind.name} for item in found["items"]]  # a list's items omit it

        return [child for group in await asyncio.gather(*map(listed, CHILD_KINDS)) for child in group]

    async def create(self, child: Manifest) -> None:
        kind = next(kind for kind in CHILD_KINDS if kind.name == child["kind"])
        await self._call("POST", _path(kind, child["metadata"]["namespace"]), child)

    async def write_status(self, body: Manifest, status: Status) -> None:
        """This is refused if the job has changed since `body` was read."""
        path = _path(TRAINING_JOB, body["metadata"]["namespace"], body["metadata"]["name"], "status")
        await self._call("PUT", path, body | {"status": status.stored()})

    async def stop(self, job: Manifest) -> None:
        """A Job past its deadline deletes its live pods, keeps those that have ended, and starts no more."""
        path = _path(JOB, job["metadata"]["namespace"], job["metadata"]["name"])
        await self._call("PATCH", path, {"spec": {"activeDeadlineSeconds": 1}})

    async def _call(self, method: str, path: str, body: Manifest | None = None, **query: str) -> Manifest:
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
        text = await response.read()
        if response.status >= HTTPStatus.BAD_REQUEST:
            explained = response.headers.get("Content-Type") == "application/json"
            raise ApiError(response.status, json.loads(text)["message"] if explained else response.reason)
        return dict(json.loads(text))
