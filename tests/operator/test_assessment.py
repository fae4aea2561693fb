"""The state of one attempt, as its children show it."""

import pytest

from kubesvm.pod.contract import Exit
from tests.operator.objects import (
    KUBEFLOW,
    RUNNING,
    children,
    exited,
    names,
    plan_for,
    stamp,
    training_job,
    waiting,
)

DONE = exited(Exit.OK)
LOST = exited(Exit.PEER_FAILED, {"error": "lost contact with rank 2"})
ECHO = exited(Exit.PEER_FAILED, {"error": "another rank failed"})
BAD_LINE = exited(Exit.BAD_INPUT, {"error": "train:3: no label"})
CRASH = exited(Exit.FAILED, "x" * 2000 + "Segmentation fault\n")
LATE = exited(Exit.START_TIMED_OUT, {"error": "rank 2 did not start"})
DELETED = {"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}}
PREEMPTED = {"conditions": [{"type": "DisruptionTarget", "status": "True", "message": "preempted"}]}
UNPLACED = {
    "phase": "Pending",
    "conditions": [
        {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no cpu"}
    ],
}


STOPPED = {"phase": "Failed", "reason": "Evicted", "message": "low on disk"}
GATED = {"phase": "Pending", "conditions": [UNPLACED["conditions"][0] | {"reason": "SchedulingGated"}]}
ONE_POOL = {"workers": [{"name": "a", "replicas": 3}]}


def mpi(pods, *reached):
    status = {"conditions": [{"type": name, "status": "True"} for name in ("Created", *reached)]}
    return children(pods, training_job(**ONE_POOL), KUBEFLOW, a=status)


def ended(reason):
    return {"conditions": [{"type": "Failed", "status": "True", "reason": reason, "message": "too slow"}]}


CASES = {
    "no pod exists yet": (children([]), "Pending Starting", "0 of 3"),
    "one is being made": (
        children([RUNNING, RUNNING, waiting(reason="Creating")]),
        "Pending Starting",
        "2 of 3",
    ),
    "one fits on no node": (children([RUNNING, RUNNING, UNPLACED]), "Pending Unschedulable", "start: no cpu"),
    "a bad image": (
        children([waiting(reason="ErrImagePull", message="gone")]),
        "Pending ErrImagePull",
        "gone",
    ),
    "all have started": (children([RUNNING] * 3), "Running Training", ""),
    "only rank 0 is left": (children([RUNNING, DONE, DONE]), "Running Training", ""),
    "rank 0 is done": (children([DONE, RUNNING, DONE]), "Succeeded Trained", "pvc://models/out"),
    "a sidecar outlives a success": (children([DONE | {"phase": "Running"}]), "Succeeded Trained", ""),
    "a sidecar outlives a failure": (
        children([BAD_LINE | {"phase": "Running"}]),
        "Failed BadInput",
        "train:3",
    ),
    "a pod is lost after that": (children([DONE, RUNNING | DELETED]), "Succeeded Trained", ""),
    "its pod was collected": (children([], a={"completedIndexes": "0"}), "Succeeded Trained", ""),
    "its Job shows it first": (children([RUNNING] * 3, a={"completedIndexes": "0"}), "Running Training", ""),
    "another pool's index 0 is done": (children([], b={"completedIndexes": "0"}), "Pending Starting", ""),
    "bad input": (children([BAD_LINE, RUNNING, RUNNING]), "Failed BadInput", "train:3: no label"),
    "its echo shows first": (
        children([RUNNING, ECHO, ECHO], b=ended("FailedIndexes")),
        "Running Training",
        "",
    ),
    "another rank has the words": (children([CRASH, ECHO, BAD_LINE]), "Failed BadInput", "train:3"),
    "a crash leaves only a log": (
        children([LOST, CRASH, ECHO]),
        "Failed TrainerFailed",
        "Segmentation fault",
    ),
    "a lost peer may yet show why": (children([LOST, ECHO, RUNNING]), "Running Training", ""),
    "it never does": (
        children([exited(Exit.PEER_FAILED, {"error": "lost contact"}, ago=60), ECHO, RUNNING]),
        "Failed WorkerLost",
        "lost contact",
    ),
    "a rank is frozen": (
        children([exited(Exit.CONTACT_LOST, {"error": "lost contact with rank 1"}), RUNNING, RUNNING]),
        "Failed WorkerLost",
        "with rank 1",
    ),
    "it ran out of memory": (
        children([LOST, RUNNING, exited(137, reason="OOMKilled")]),
        "Failed OutOfMemory",
        "rank 2 ran out of memory",
    ),
    "it is being deleted": (
        children([LOST, RUNNING, RUNNING | DELETED]),
        "Failed Evicted",
        "2 was deleted",
    ),
    "it has gone": (children([LOST, ECHO], b={"failedIndexes": "0-1"}), "Failed Evicted", "2 was deleted"),
    "it was preempted": (children([RUNNING | DELETED | PREEMPTED]), "Failed Evicted", "preempted"),
    "it was evicted": (children([STOPPED | PREEMPTED]), "Failed Evicted", "disk"),
    "its node was fuller than it seemed": (
        children([STOPPED | {"reason": "OutOfcpu"}]),
        "Failed Evicted",
        "",
    ),
    "it passed a limit of its own": (children([STOPPED]), "Failed WorkerLost", "disk"),
    "the kubelet has yet to say why": (
        children([exited(137) | {"phase": "Running"}] * 3),
        "Running Training",
        "",
    ),
    "the start times out": (
        children([LATE, RUNNING, UNPLACED]),
        "Failed StartTimedOut",
        "rank 2 did not start; rank 2 cannot start: no cpu",
    ),
    "something else ends a Job": (children([], b=ended("DeadlineExceeded")), "Failed WorkerLost", "too slow"),
    "a queue holds the pods": (children([GATED] * 3), "Pending Queued", "queue"),
}


MPI_CASES = {
    "all have started": (mpi([RUNNING] * 3), "Running Training", ""),
    "the launcher is done": (mpi([DONE, RUNNING, RUNNING]), "Succeeded Trained", ""),
    "its pod was collected": (mpi([], "Succeeded"), "Succeeded Trained", ""),
    "it was deleted": (mpi([None, LOST, LOST], "Failed"), "Failed Evicted", "rank 0 was deleted"),
    "a worker has the words": (mpi([CRASH, ECHO, BAD_LINE], "Failed"), "Failed BadInput", "train:3"),
    "a worker was deleted and made anew": (
        mpi([LOST, ECHO, RUNNING | {"metadata": {"creationTimestamp": stamp(9)}}], "Failed"),
        "Failed Evicted",
        "rank 2 was deleted",
    ),
}


def verdict(plan):
    """The attempt's state, whether or not the job goes on to another."""
    failure = plan.status.last_failure
    if failure:
        return f"Failed {failure.reason}", failure.message
    return f"{plan.status.phase} {plan.status.reason}", plan.status.message


@pytest.mark.parametrize(
    ("found", "outcome", "words", "spec"),
    [pytest.param(*case, {}, id=name) for name, case in CASES.items()]
    + [pytest.param(*case, ONE_POOL, id=f"MPIJob: {name}") for name, case in MPI_CASES.items()],
)
def test_the_status_follows_from_the_children(found, outcome, words, spec):
    plan = plan_for(found, **spec)
    state, message = verdict(plan)

    assert state == outcome
    assert words in message
    assert len(message) < 1100
    assert not plan.create
    assert plan_for(found, plan.status, **spec).status == plan.status


def test_a_warning_explains_only_what_is_still_waited_for():
    def heard(found, name):
        return verdict(plan_for(found, warnings={name: ("Trouble", "no room")}))

    found = children([RUNNING, waiting(reason="ContainerCreating")])
    job_a, job_b, pod_0, pod_1 = names(found)

    assert heard(found, job_b) == ("Pending Trouble", "a pod cannot be made: no room")
    assert heard(found, pod_1) == ("Pending Trouble", "rank 1 cannot start: no room")
    assert heard(found, job_a) == heard(found, pod_0) == ("Pending Starting", "1 of 3 workers have started")


def test_an_mpijob_that_gets_no_pods_says_why():
    found = children([], training_job(**ONE_POOL), KUBEFLOW)
    refusal = {names(found)[0]: ("MPIJobFailed", 'Pod "x" is invalid: spec.containers[0].resources')}

    assert plan_for(found, after=9, **ONE_POOL).status.reason == "Starting"
    assert plan_for(found, after=9000, **ONE_POOL).status.reason == "LauncherSilent"
    plan = plan_for(found, warnings=refusal, **ONE_POOL)
    assert (plan.status.phase, plan.status.reason, plan.remove) == ("Failed", "InvalidSpec", found)


def test_a_queue_that_holds_one_pool_hides_nothing_of_the_others():
    def with_b_held(leader, status=None):
        found = children([leader])
        found[1]["spec"]["suspend"] = True
        return verdict(plan_for(found, status))[0]

    assert with_b_held(RUNNING) == "Pending Queued"
    assert with_b_held(LATE) == "Failed StartTimedOut"
    assert with_b_held(LOST, plan_for(children([RUNNING] * 3)).status) == "Failed Evicted"
