"""A job's life over its attempts."""

from datetime import timedelta

import pytest

from kubesvm.pod.contract import Exit
from kubesvm_operator.status import Status
from tests.operator.objects import (
    KUBEFLOW,
    NOW,
    RUNNING,
    SETTINGS,
    built,
    children,
    exited,
    names,
    plan_for,
    stamp,
    training_job,
)

REPORT = {"converged": True, "supportVectors": 7, "rounds": 9, "test": {"accuracy": 0.849702}}
DONE = exited(Exit.OK)
CRASH = exited(Exit.FAILED, {"error": "killed"})
BAD_LINE = exited(Exit.BAD_INPUT, {"error": "train:3: no label"})
GOING = RUNNING | {"metadata": {"deletionTimestamp": stamp(60)}}
BRAKE = {"spec": {"activeDeadlineSeconds": 1}}


def running(**spec):
    return plan_for(children([RUNNING] * 3), **spec).status


def headline(plan):
    return plan.status.phase, plan.status.reason, plan.status.attempt, plan.status.retries


def test_only_missing_workloads_are_created():
    wanted = built(training_job())

    assert plan_for([]).create == wanted
    assert plan_for(children([])[:1]).create == [*wanted[:2], wanted[3]]


ENDS = {  # rank 0's end and the retries used so far, of 2
    "a crash is retried": (CRASH, 1, ("Pending", "Restarting", 2, 2)),
    "until the limit": (CRASH, 2, ("Failed", "TrainerFailed", 1, 2)),
    "an eviction is free": (GOING, 2, ("Pending", "Restarting", 2, 2)),
    "bad input is final": (BAD_LINE, 0, ("Failed", "BadInput", 1, 0)),
    "so is a late start": (
        exited(Exit.START_TIMED_OUT, {"error": "late"}),
        0,
        ("Failed", "StartTimedOut", 1, 0),
    ),
}


@pytest.mark.parametrize(("end", "retries", "expected"), ENDS.values(), ids=ENDS)
def test_what_a_failure_costs(end, retries, expected):
    found = children([end, RUNNING, RUNNING])
    plan = plan_for(found, running().but(retries=retries), runPolicy={"backoffLimit": 2})

    assert headline(plan) == expected
    assert plan.status.last_failure.attempt == 1
    if plan.status.phase == "Failed":
        assert (plan.patch, plan.remove) == ([(job, BRAKE) for job in found[:2]], [])
    else:
        assert plan.remove == found[:2]


def test_a_new_attempt_waits_for_the_old_pods_but_not_for_a_lost_node():
    found = children([GOING, RUNNING, RUNNING])
    status = plan_for(found, running()).status

    assert plan_for(found[2:3], status, after=60).status == status
    assert plan_for(found[2:3], status, after=70).create == built(training_job(), attempt=2)


@pytest.mark.parametrize(("attempt", "seconds"), [(1, 1), (4, 8), (5000, 60)])
def test_repeated_failures_wait_longer(attempt, seconds):
    status = plan_for(children([CRASH], attempt=attempt), running().but(attempt=attempt)).status

    assert not plan_for([], status, after=seconds - 1).create
    assert plan_for([], status, after=seconds - 1).again == 1
    assert plan_for([], status, after=seconds).create


def test_a_job_deleted_in_mid_run_is_replaced_as_a_whole():
    found = children([RUNNING])
    plan = plan_for([found[0], found[2]], running())

    assert headline(plan) == ("Pending", "Restarting", 2, 0)
    assert (plan.remove, plan.create) == (found[:1], ())


def test_suspension_frees_the_pods_and_stops_the_clock():
    def suspended(status):
        return next(each.status for each in status.conditions if each.type == "Suspended")

    policy, found = {"activeDeadlineSeconds": 10}, children([RUNNING] * 3)
    paused = {"runPolicy": policy | {"suspend": True}}
    stopping = plan_for(found, running(), **paused)
    stopped = plan_for([], stopping.status, after=100, **paused)
    resumed = plan_for([], stopped.status, after=200, runPolicy=policy)
    started = plan_for([], resumed.status, after=209, runPolicy=policy)

    assert (headline(stopping), stopping.remove) == (("Suspended", "Suspending", 2, 0), found[:2])
    assert (headline(stopped), stopped.create) == (("Suspended", "Suspended", 2, 0), ())
    assert [suspended(each.status) for each in (stopping, stopped, resumed)] == ["False", "True", "False"]
    assert (started.create, started.again) == (built(training_job(), attempt=2), 1)
    assert plan_for([], started.status, after=210, runPolicy=policy).status.reason == "DeadlineExceeded"


def test_a_model_that_is_published_as_the_job_is_suspended_counts():
    status = plan_for(children([RUNNING] * 3), running(), runPolicy={"suspend": True}).status

    assert plan_for(children([DONE])[2:], status, runPolicy={"suspend": True}).status.phase == "Succeeded"


def test_time_in_a_queue_does_not_count_and_the_queue_is_left_alone():
    policy, held = {"activeDeadlineSeconds": 10}, children([GOING] * 3)
    for job in held[:2]:
        job["spec"]["suspend"] = True
    queued = plan_for(held, running(), after=500, runPolicy=policy)
    admitted = plan_for(children([]), queued.status, after=900, runPolicy=policy)

    assert (headline(queued), queued.patch, queued.remove) == (("Pending", "Queued", 1, 0), (), [])
    assert headline(admitted) == ("Pending", "Starting", 1, 0)
    assert admitted.status.start_time == NOW + timedelta(seconds=900)


def test_the_deadline_says_what_the_job_was_waiting_for():
    spec = {"output": "pvc://absent/out", "runPolicy": {"activeDeadlineSeconds": 10}}
    waiting = plan_for([], **spec).status

    assert plan_for([], waiting, after=9, **spec).status == waiting
    assert '10 s; the claim "absent"' in plan_for([], waiting, after=10, **spec).status.message


def test_new_workers_start_a_new_attempt_with_the_image_that_the_job_had():
    upgraded = SETTINGS.but(images=SETTINGS.images.but(cpu="kubesvm:new"))
    found, workers = children([RUNNING] * 3), [{"replicas": 5}]
    resizing = plan_for(found, running(), settings=upgraded, workers=workers)
    started = plan_for([], resizing.status, settings=upgraded, workers=workers)

    assert (headline(resizing), resizing.remove) == (("Pending", "Resizing", 2, 0), found[:2])
    assert started.create == built(training_job(workers=workers), attempt=2)
    assert (started.status.workers, started.status.launcher) == (5, "job")


def test_a_job_that_was_started_before_attempts_were_counted_is_adopted():
    """Its status has only these fields, and its children have no attempt label."""
    stored = {"phase": "Running", "reason": "Training", "message": "", "startTime": stamp(), "conditions": []}
    found = children([RUNNING] * 3)
    for child in found:
        child["metadata"]["labels"].pop("kubesvm.io/attempt", None)
    upgraded = SETTINGS.but(images=SETTINGS.images.but(cpu="kubesvm:new"))

    plan = plan_for(found, Status.model_validate(stored), settings=upgraded)

    assert (headline(plan), plan.remove, plan.create) == (("Running", "Training", 1, 0), [], ())
    resized = plan_for([], plan.status, settings=upgraded, workers=[{"replicas": 2}]).status
    again = plan_for([], resized, settings=upgraded, site=KUBEFLOW, workers=[{"replicas": 2}])
    assert again.create == built(training_job(workers=[{"replicas": 2}]), attempt=2)  # its image has no ssh


def test_a_half_made_attempt_of_another_layout_is_replaced():
    [found] = children([])[:1]
    found["metadata"]["name"] = "other"
    plan = plan_for([found])

    assert (headline(plan), plan.create) == (("Pending", "Restarting", 2, 0), [])
    assert plan_for([found], plan.status).remove == [found]


@pytest.mark.parametrize("leader", [DONE, BAD_LINE])
def test_an_outcome_is_final_until_its_time_to_live_ends(leader):
    status, policy = plan_for(children([leader])).status, {"ttlSecondsAfterFinished": 100}
    later = plan_for([], status, after=86400, workers=[{}], runPolicy={"suspend": True})
    expiring, expired = (plan_for([], status, after=after, runPolicy=policy) for after in (90, 100))

    assert (later.status, later.create, later.remove) == (status, (), [])
    assert (expiring.again, expiring.remove) == (10, [])
    assert [(each["kind"], each["metadata"]["uid"]) for each in expired.remove] == [
        ("SVMTrainingJob", "uid-1")
    ]


def test_a_job_is_stopped_only_once_and_only_if_it_is_live():
    found = children(
        [BAD_LINE], a={"conditions": [{"type": "Failed", "status": "True", "reason": "FailedIndexes"}]}
    )
    assert plan_for(found).patch == [(found[1], BRAKE)]

    found[1]["spec"] |= BRAKE["spec"]
    assert not plan_for(found).patch


def test_a_failed_mpijob_loses_its_live_workers_and_keeps_its_launcher():
    spec = {"workers": [{"replicas": 3}]}
    found = children([BAD_LINE, RUNNING, RUNNING], training_job(**spec), KUBEFLOW)
    plan = plan_for(found, **spec)

    assert (plan.patch, plan.remove) == (
        [(found[0], {"spec": {"runPolicy": {"cleanPodPolicy": "Running"}}})],
        [],
    )


def test_pods_that_a_sidecar_keeps_alive_are_freed_after_a_success():
    found = children([DONE | {"phase": "Running"}] * 3)
    first = plan_for(found)

    assert (first.status.phase, first.patch) == ("Succeeded", [])
    assert names(job for job, _ in plan_for(found, first.status, after=first.again).patch) == names(found[:2])
    assert not plan_for(children([DONE] * 3), first.status, after=first.again).patch


def test_a_spec_that_an_older_crd_let_in_fails_with_the_field_path():
    plan = plan_for([], workers=[{"resources": {"limits": {"memory": "lots"}}}])

    assert (plan.status.phase, plan.status.reason, plan.create) == ("Failed", "InvalidSpec", ())
    assert plan.status.message.startswith("spec.workers[0].resources.limits.memory: ")


@pytest.mark.parametrize("converged", [True, False])
def test_success_records_the_result_and_only_the_conditions_that_changed(converged):
    report, later = REPORT | {"converged": converged}, NOW + timedelta(minutes=5)
    status = plan_for(children([exited(Exit.OK, report)]), running(), after=300).status

    assert (status.result, status.score, status.workers) == (report, "84.97%", 3)
    assert (status.progress.done, status.progress.support_vectors) == ("100%" if converged else None, 7)
    assert (status.start_time, status.completion_time) == (NOW, later)
    assert {each.type: (each.status, each.last_transition_time) for each in status.conditions} == {
        "Running": ("False", later),
        "Suspended": ("False", NOW),
        "Succeeded": ("True", later),
        "Failed": ("False", NOW),
        "Converged": (str(converged), later),
    }


def test_each_ranks_figures_are_kept_as_its_pod_ends():
    first = plan_for(children([exited(Exit.OK, REPORT | {"rank": {"rows": 5}}), RUNNING, RUNNING])).status
    later = plan_for(children([None, None, exited(Exit.OK, {"rank": {"rows": 6}})]), first).status

    assert later.result == REPORT
    assert later.ranks == [{"rank": 0, "rows": 5, "node": "node"}, {"rank": 2, "rows": 6, "node": "node"}]
