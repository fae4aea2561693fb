"""Warning events about children. A quota on pods, or a volume that will not mount, shows nowhere else."""

import re
from collections import defaultdict
from collections.abc import Mapping

from kubesvm_operator.resource import JOB, MPI_JOB, POD, Manifest

SELECTOR = "type=Warning,reason!=FailedScheduling,reason!=Unhealthy,reason!=BackOff"
"""What is left out is frequent in any cluster, and shows in a pod's status."""

_MAY_BE_OURS = re.compile(r"-[0-9a-f]{8}(-|$)")  # the hash in a child's name


class Complaints:
    """The latest reason and message about each object, for as long as the API server keeps the event."""

    def __init__(self) -> None:
        self._latest: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)

    def hear(self, event: Manifest, expired: bool) -> None:
        subject = event["involvedObject"]
        if subject.get("kind") in (JOB.name, MPI_JOB.name, POD.name) and _MAY_BE_OURS.search(subject["name"]):
            known, words = self._latest[subject["namespace"]], (event["reason"], event.get("message", ""))
            if not expired:
                known[subject["name"]] = words
            elif known.get(subject["name"]) == words:
                del known[subject["name"]]

    def within(self, namespace: str) -> Mapping[str, tuple[str, str]]:
        return self._latest.get(namespace, {})
