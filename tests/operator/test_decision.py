from datetime import timedelta

import pytest

from kubesvm.pod.contract import Exit
from kubesvm_operator.decision import decide
from kubesvm_operator.status import Status
from tests.operator.objects import NOW, RUNNING, SETTINGS, built, children, exited, training_job, waiting

REPORT = {"converged": True, "supportVectors": 7, "test": {"accuracy": 0.849702}}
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
        "Failed WorkerLost",
        "2 was deleted",
    ),
    "it has gone": (children([LOST, ECHO], b={"failedIndexes": "0-1"}), "Failed WorkerLost", "2 was deleted"),
    "it was preempted": (children([RUNNING | DELETED | PREEMPTED]), "Failed WorkerLost", "preempted"),
    "it was evicted": (
        children([{"phase": "Failed", "message": "low on disk"}]),
        "Failed WorkerLost",
        "disk",
    ),
    "the start times out": (
        children([LATE, RUNNING, UNPLACED]),
        "Failed StartTimedOut",
        "rank 2 did not start; rank 2 cannot start: no cpu",
    ),
    "something else ends a Job": (children([], b=ended("DeadlineExceeded")), "Failed WorkerLost", "too slow"),
}


def plan_for(found, status=None, now=NOW, **spec):
    return decide(training_job(status=status, **spec), found, SETTINGS, now)


def names(objects):
    return [(each["kind"], each["metadata"]["name"]) for each in objects]


@pytest.mark.parametrize(("found", "outcome", "words"), CASES.values(), ids=CASES)
def test_the_status_follows_from_the_children(found, outcome, words):
    plan = plan_for(found)

    assert f"{plan.status.phase} {plan.status.reason}" == outcome
    assert words in plan.status.message
    assert len(plan.status.message) < 1100
    assert not plan.create
    assert bool(plan.stop) == outcome.startswith("Failed")
    stored = Status.model_validate(plan.status.stored())
    assert plan_for(found, stored, NOW + timedelta(seconds=1)) == plan


def test_only_missing_children_are_created():
    wanted = built(training_job())

    assert plan_for([]).create == wanted
    assert plan_for(wanted[1:3]).create == [wanted[0], wanted[3]]


def test_a_job_deleted_in_mid_run_is_not_started_again():
    found = children([RUNNING] * 3)
    plan = plan_for(found[:3], plan_for(found).status)

    assert (plan.status.phase, plan.status.message) == ("Failed", "the Job of pool b was deleted")
    assert not plan.create
    assert names(plan.stop) == names(found[2:3])


@pytest.mark.parametrize("leader", [DONE, BAD_LINE])
def test_an_outcome_is_final(leader):
    status = plan_for(children([leader])).status
    later = plan_for([], status, NOW + timedelta(days=1))

    assert (later.status, later.create) == (status, [])


def test_a_job_is_stopped_only_once_and_only_if_it_is_live():
    found = children([BAD_LINE], a=ended("FailedIndexes"))
    assert names(plan_for(found).stop) == names(found[3:4])

    found[3]["spec"]["activeDeadlineSeconds"] = 1
    assert not plan_for(found).stop


def test_a_spec_that_only_the_operator_can_fault_fails_with_the_field_path():
    plan = plan_for([], workers=[{"resources": {"limits": {"memory": "lots"}}}])

    assert (plan.status.phase, plan.status.reason, plan.create) == ("Failed", "InvalidSpec", [])
    assert plan.status.message.startswith("spec.workers[0].resources.limits.memory: ")


@pytest.mark.parametrize("converged", [True, False])
def test_success_records_the_result_and_only_the_conditions_that_changed(converged):
    report, later = REPORT | {"converged": converged}, NOW + timedelta(minutes=5)
    running = plan_for(children([RUNNING] * 3)).status
    status = plan_for(children([exited(Exit.OK, report)]), running, later).status

    assert (status.result, status.score, status.workers) == (report, "84.97%", 3)
    assert (status.start_time, status.completion_time) == (NOW, later)
    assert {each.type: (each.status, each.last_transition_time) for each in status.conditions} == {
        "Running": ("False", later),
        "Succeeded": ("True", later),
        "Failed": ("False", NOW),
        "Converged": (str(converged), later),
    }
