"""Publishing and leases, which must behave alike on a disk and in a bucket."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import Mock

import pytest

from kubesvm.data import folder as folders
from kubesvm.errors import InputError
from kubesvm.job.access import StorageSpec
from kubesvm.job.attempt import Attempt
from kubesvm.job.checkpoint_folder import clear
from kubesvm.job.checkpoints import Checkpoints
from kubesvm.job.failure import OTHER, Failure
from kubesvm.job.lease import Lease
from kubesvm.job.output import clean_up, publish, read_published, reserve_output
from kubesvm.telemetry.display import Display
from tests.cli.jobs import eventually
from tests.job.loads import plan_of
from tests.job.test_checkpoints import IDENTITY, ledger

pytestmark = pytest.mark.alone

PAIR = ["model.npz", "report.json"]
NEVER = 1e6
"""With this lapse a lease does not beat, as if its run were frozen, and outwaits no other."""

only_gs = pytest.mark.parametrize("place", ["gs"], indirect=True)


def plan_for(place):
    return replace(plan_of("data"), output=place.folder)


def lease(place, attempt=None, lapse=NEVER, display=None):
    return Lease(place.folder, attempt and Attempt(*attempt), lapse, display or Display())


def finish(place, held, content=b"new"):
    plan = replace(plan_for(place), lease=held)
    publish(plan, dict.fromkeys(PAIR, content))
    clean_up(plan)


def run(place, content):
    with reserve_output(plan_for(place), Display()) as plan:
        finish(place, plan.lease, content)


def published(place, folder=""):
    found = read_published(f"{place.location}/{folder}", StorageSpec.model_validate(place.storage))
    return [found[name] for name in PAIR]


@pytest.fixture
def on_other_hosts(monkeypatch):
    """No lock is seen by anybody else, as between clients of NFS."""
    monkeypatch.setattr(folders, "_lock_domain", Mock(side_effect=(b"%d" % host for host in range(10**6))))


def test_a_rerun_keeps_the_pair_that_it_replaces_and_nothing_else(place):
    with pytest.raises(InputError, match=f"cannot read {place.location}/report.json: no such file"):
        published(place)
    for content in b"1", b"2", b"3":
        run(place, content)
    assert (published(place), published(place, "previous")) == ([b"3"] * 2, [b"2"] * 2)
    assert place.files() == sorted([*PAIR, *(f"previous/{name}" for name in PAIR)])


@pytest.mark.usefixtures("on_other_hosts")
def test_a_live_job_keeps_its_output(place):
    with lease(place, lapse=0.2) as first:
        with pytest.raises(Failure, match="another job is writing") as refusal, lease(place, lapse=15):
            pass
        finish(place, first)
    assert (refusal.value.status, place.files()) == (OTHER, PAIR)


@pytest.mark.usefixtures("on_other_hosts")
def test_a_silent_job_loses_its_output_for_good(place):
    display = Mock(Display)
    with lease(place) as frozen:
        with lease(place, lapse=0.1, display=display) as rerun:
            finish(place, rerun)
        with pytest.raises(Failure, match="another job has taken over"):
            finish(place, frozen, b"stale")
    assert "Another job has claimed" in display.note.call_args.args[0]
    assert (published(place), place.files()) == ([b"new"] * 2, PAIR)


def test_a_later_attempt_takes_over_at_once_and_the_earlier_can_change_nothing(place):
    def checkpoints(held):
        return Checkpoints(held.guarded() / "checkpoints", IDENTITY, 3, Display())

    with lease(place, ("uid", 1)) as earlier:
        stale = checkpoints(earlier)
        stale.save(ledger(1))
        with lease(place, ("uid", 2)) as later:
            kept = checkpoints(later)
            assert kept.recover().begun["fit/0"].rounds == 1
            kept.save(ledger(2))
            before = place.files()
            for change in (
                lambda: stale.save(ledger(3)),
                lambda: clear(earlier.guarded() / "checkpoints"),
                lambda: finish(place, earlier, b"stale"),
            ):
                with pytest.raises(Failure, match="a later attempt"):
                    change()
            assert place.files() == before
            finish(place, later)
        with pytest.raises(Failure, match="taken over"):
            finish(place, earlier, b"stale")
    assert (published(place), place.files()) == ([b"new"] * 2, PAIR)


def test_a_write_that_began_before_the_takeover_does_not_land(place):
    with ExitStack() as stack:
        earlier = stack.enter_context(lease(place, ("uid", 1)))
        with pytest.raises(Failure, match="a later attempt"), earlier.guarded().writing("model.npz"):
            stack.enter_context(lease(place, ("uid", 2)))
    assert "model.npz" not in place.files()


@pytest.mark.parametrize("finished", [False, True], ids=["stopped", "published"])
def test_an_earlier_attempt_that_starts_late_is_refused(place, finished):
    with lease(place, ("uid", 2)) as later:
        if finished:
            finish(place, later)
    with pytest.raises(Failure, match="a later attempt"), lease(place, ("uid", 1)):
        pass
    with lease(place, ("another", 1)) as another:
        finish(place, another)
    assert not [name for name in place.files() if name.startswith(".")]


def test_a_job_that_is_applied_again_waits_for_the_deleted_one_s_pod(place):
    waiting = threading.Event()

    def apply_again():
        with lease(place, ("new", 1), 15, Mock(note=lambda _: waiting.set())) as new:
            finish(place, new)

    with ThreadPoolExecutor() as pool:
        with lease(place, ("old", 1), lapse=0.2) as old:
            new = pool.submit(apply_again)
            eventually(lambda: waiting.is_set() or new.done())
            with old.guarded().writing("last"):
                pass
        new.result()
    assert place.files() == ["last", *PAIR]


@pytest.mark.parametrize("place", ["local"], indirect=True)
def test_of_two_that_claim_together_one_wins(place, monkeypatch):
    both, holding = threading.Barrier(2), folders.LocalFolder.holding
    met = threading.local()

    def hold_together(folder, name):
        stack = ExitStack()
        first = not vars(met)
        met.once = True
        if first:
            both.wait(60)
        stack.enter_context(holding(folder, name))
        if first:
            both.wait(60)
        return stack

    monkeypatch.setattr(folders.LocalFolder, "holding", hold_together)
    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        tries = [pool.submit(stack.enter_context, lease(place, lapse=2)) for _ in range(2)]
        [refusal] = filter(None, (each.exception() for each in tries))
    assert "another job is writing" in str(refusal)
    assert place.files() == []


@only_gs
def test_publishing_outlasts_an_outage(place, gcs):
    run(place, b"old")
    with lease(place) as held:
        statuses = iter(([503, 429] * 5 + [None]) * 8)
        gcs.fault = lambda *_: next(statuses, None)
        finish(place, held)
    assert (published(place), published(place, "previous")) == ([b"new"] * 2, [b"old"] * 2)


@only_gs
def test_a_retry_does_not_outlive_its_lease(place, gcs):
    def fail_and_take_over(method, name):
        if (method, name.rpartition("/")[2]) == ("POST", "model.npz"):
            gcs.objects.clear()
            gcs.fault = lambda *_: None
            return 503
        return None

    with lease(place) as held:
        gcs.fault = fail_and_take_over
        with pytest.raises(Failure, match="taken over"):
            finish(place, held)
    assert place.files() == []


@only_gs
def test_a_publication_that_is_cut_off_costs_the_old_pair_nothing(place, gcs):
    run(place, b"old")
    model = place.location.removeprefix("gs://bucket/") + "/model.npz"
    gcs.fault = lambda *request: 403 if request == ("POST", model) else None
    with pytest.raises(Failure, match=f"cannot write {place.location}/model.npz: the server answered 403"):
        run(place, b"lost")
    assert "report.json" not in place.files()
    gcs.fault = lambda *_: None
    run(place, b"new")
    assert published(place, "previous") == [b"old"] * 2


@only_gs
@pytest.mark.parametrize("failing", ["", ".ckpt"], ids=["listing", "reading"])
def test_an_outage_warns_of_a_lost_checkpoint_and_never_restarts_training(place, gcs, failing):
    display = Mock(Display)
    kept = Checkpoints(place.folder, IDENTITY, 3, display)
    kept.save(ledger(1))
    gcs.fault = lambda _, name: 503 if name.endswith(failing) else None
    kept.save(ledger(2))
    assert "cannot write a checkpoint" in display.warn.call_args.args[0]
    with pytest.raises(Failure, match=r"cannot read the checkpoints in gs://.*503") as failure:
        Checkpoints(place.folder, IDENTITY, 3, display).recover()
    assert (failure.value.status, kept.extent) == (OTHER, "round 1")
