"""What the operator and a pod's supervisor agree on."""

from enum import IntEnum

from kubesvm.job import failure
from kubesvm.job.stopping import STOP_SECONDS

PORT = 29500
"""Where rank 0's supervisor waits for the others."""
SSH_PORT = 2222
METRICS_PORT = 9090

TERMINATION_LOG = "/dev/termination-log"
"""Kubernetes copies this file into the pod's status. It holds `{"error": MESSAGE}` after a failure.

After a success it holds the pod's own figures under `FIGURES`, and in rank 0's the report's summary too.
"""
FIGURES = "rank"

GRACE_SECONDS = STOP_SECONDS + 5
"""How long a process that was asked to stop may take, with a checkpoint. A pod may wait for two in turn."""


class Exit(IntEnum):
    """The exit status of a pod."""

    OK = 0
    FAILED = failure.OTHER
    BAD_INPUT = failure.BAD_INPUT
    PEER_FAILED = 3
    """The cause lies in another pod, whose status may tell more."""
    START_TIMED_OUT = 4
    STOPPED = 5
    CONTACT_LOST = 6
    """This pod's trainer found another rank frozen or cut off."""


class PodError(Exception):
    """The supervisor ends the pod, for a reason that the trainer cannot report."""

    def __init__(self, status: Exit, message: str) -> None:
        super().__init__(message)
        self.status = status
