"""A job's children, read as ranks: each pod as a worker, and each Job or MPIJob as a workload."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from kubesvm.pod.contract import FIGURES
from kubesvm_operator.resource import ATTEMPT_LABEL, CONTAINER, FIRST_RANK, MPI_JOB, Manifest

_LATE_KUBELET = timedelta(seconds=5)


def _first_rank(pod_spec: Manifest) -> int:
    return next(
        int(word.removeprefix(FIRST_RANK))
        for container in pod_spec["containers"]
        for word in container.get("command", [])
        if word.startswith(FIRST_RANK)
    )


@dataclass(frozen=True)
class Child:
    body: Manifest

    @property
    def name(self) -> str:
        return str(self.body["metadata"]["name"])

    @property
    def attempt(self) -> int:
        return int(self.body["metadata"]["labels"].get(ATTEMPT_LABEL, 1))

    @property
    def status(self) -> Manifest:
        return dict(self.body.get("status") or {})

    @property
    def created(self) -> datetime:
        return datetime.fromisoformat(self.body["metadata"]["creationTimestamp"])

    @property
    def deleted(self) -> bool:
        return "deletionTimestamp" in self.body["metadata"]

    def condition(self, name: str, status: str = "True") -> Manifest:
        """Return a condition if it has that status, and otherwise nothing."""
        found = self.status.get("conditions", [])
        return next((each for each in found if (each["type"], each["status"]) == (name, status)), {})


class Workload(Child):
    @property
    def is_mpi(self) -> bool:
        return bool(self.body["kind"] == MPI_JOB.name)

    @cached_property
    def ranks(self) -> range:
        spec = self.body["spec"]
        if self.is_mpi:
            return range(sum(role["replicas"] for role in spec["mpiReplicaSpecs"].values()))
        first = _first_rank(spec["template"]["spec"])
        return range(first, first + spec["completions"])

    @property
    def held(self) -> bool:
        """Whether a queue has suspended it."""
        spec = self.body["spec"]
        return bool((spec["runPolicy"] if self.is_mpi else spec).get("suspend"))

    @property
    def succeeded(self) -> set[int]:
        """The ranks that it remembers to have succeeded, even if their pods have gone."""
        if self.is_mpi:
            return set(self.ranks if self.condition("Succeeded") else ())
        return self._listed("completedIndexes")

    @property
    def failed(self) -> set[int]:
        return ({0} if self.condition("Failed") else set()) if self.is_mpi else self._listed("failedIndexes")

    def _listed(self, field: str) -> set[int]:
        """A Job lists indexes in the form `1,3-5`."""
        return {
            self.ranks[index]
            for span in filter(None, self.status.get(field, "").split(","))
            for index in range(int(span.partition("-")[0]), int(span.rpartition("-")[2]) + 1)
        }


class Worker(Child):
    @cached_property
    def rank(self) -> int:
        """Both controllers end a pod's host name with its index, unless it is an MPIJob's launcher."""
        index = self.body["spec"]["hostname"].rpartition("-")[2]
        return _first_rank(self.body["spec"]) + (0 if index == "launcher" else int(index))

    @property
    def phase(self) -> str:
        """The pod's phase, or the trainer's own where an injected sidecar keeps the pod running."""
        phase = str(self.status["phase"])
        if phase == "Running" and self.exit_code is not None:
            return "Failed" if self.exit_code else "Succeeded"
        return phase

    def is_live(self, now: datetime) -> bool:
        """Whether anything in the pod may still run. On a node that is lost, a pod never reports its end."""
        due = self.body["metadata"].get("deletionTimestamp")  # it includes the grace period
        overdue = due and datetime.fromisoformat(due) + _LATE_KUBELET < now
        return self.status["phase"] not in ("Succeeded", "Failed") and not overdue

    def container(self, state: str) -> Manifest:
        """The details of the trainer's container if it is `waiting` or `terminated`."""
        statuses = self.status.get("containerStatuses", [])
        return next((each["state"].get(state, {}) for each in statuses if each["name"] == CONTAINER), {})

    @property
    def exit_code(self) -> int | None:
        return self.container("terminated").get("exitCode")

    @property
    def last_words(self) -> str:
        return str(self.container("terminated").get("message", ""))

    @cached_property
    def summary(self) -> dict[str, Any]:
        try:
            summary = json.loads(self.last_words, parse_constant=lambda _: None)  # the API refuses NaN
        except ValueError:
            return {}
        return summary if isinstance(summary, dict) else {}

    @property
    def figures(self) -> dict[str, Any] | None:
        figures = self.summary.get(FIGURES)
        if not isinstance(figures, dict):
            return None
        return figures | {"rank": self.rank, "node": self.body["spec"].get("nodeName", "")}

    def ended_before(self, moment: datetime) -> bool:
        ended = self.container("terminated").get("finishedAt")
        return not ended or datetime.fromisoformat(ended) <= moment
