import math

import pytest

from kubesvm.parallel.communicator import Traffic
from kubesvm.telemetry import record
from kubesvm.telemetry.course import Completion, Course
from kubesvm.telemetry.record import Progress, Telemetry


def test_completion_follows_the_logarithm_of_the_gap_and_never_falls():
    completion, seen = Completion(1e-4), []
    for gap in math.inf, 1, 0.1, 0.5, math.nan, 0.01, 100, 0.001, 0:
        completion.note(Progress(0, gap, 0, 0, 0))
        seen.append(completion.done)
    assert seen == pytest.approx([0, 0, 0.25, 0.25, 0.25, 0.5, 0.5, 5 / 6, 5 / 6])


@pytest.mark.parametrize("rounds", [0, 1, 199, 200, 201, 12_799])
def test_a_history_is_even_and_short_and_ends_with_the_final_state(rounds):
    course, last = Course(1e-3), Progress(rounds, 1e-4, -2.0, 0, 5)
    course.note(Progress(-1, 1.0, math.nan, 9, 0))
    for number in range(rounds):
        for _ in range(2):  # an idle rank 0 may be told of one round twice
            course.note(Progress(number, 1.0, -1.0, 9, 5))
    course.finish(last, converged=True)
    *passed, final = (progress for _, progress in course.points)

    assert (final, course.completion.done) == (last, 1)
    assert min(rounds, 100) <= len(passed) < 200
    step = passed[1].round if len(passed) > 1 else 1
    assert [x.round for x in passed] == list(range(0, rounds, step))


def test_a_load_or_a_wait_is_counted_while_it_lasts_and_only_once(monkeypatch):
    telemetry, traffic = Telemetry(_mark=0), Traffic()

    def at(now):
        monkeypatch.setattr(record, "perf_counter", lambda: now)
        return {phase: seconds for phase, seconds in telemetry.running_seconds().items() if seconds}

    assert at(3) == {"load": 3}
    telemetry.lap("load")
    assert at(4) == {"load": 3}
    telemetry.watch(traffic)
    traffic.waiting_since = 5
    assert at(9) == {"load": 3, "waiting": 4}
    traffic.waiting_since, traffic.waiting = math.inf, 5
    assert at(11) == {"load": 3, "waiting": 5}
    telemetry.lap("select")
    assert at(12) == {"load": 3, "waiting": 5, "select": 3}
