import json
import math
from pathlib import Path

import matplotlib
import pytest

from kubesvm.errors import InputError
from kubesvm.job.canvas import save
from kubesvm.studies.finished import study_of_reports
from kubesvm.studies.reports import closing_lines, read_report, report_file
from kubesvm.studies.run_plot import draw_run
from kubesvm.telemetry.display import Display
from tests.studies.runs import fields, write

RANK = fields()["ranks"][0]


def first_release(ranks):
    content = fields(ranks)
    del content["tolerance"]
    for rank in content["ranks"]:
        del rank["host"], rank["device"], rank["rebalances"], rank["peakMemoryBytes"]
        rank["seconds"].pop("waiting", None)
    return content


@pytest.mark.parametrize(
    ("location", "file"),
    [
        (".", "report.json"),
        ("copy", "copy"),
        ("memory://models/v1.2/", "memory://models/v1.2/report.json"),
        ("memory://models/a?token=x.json", "memory://models/a/report.json?token=x.json"),
        ("memory://models/a.json.gz?token=x", "memory://models/a.json.gz?token=x"),
    ],
)
def test_a_folder_stands_for_its_report(location, file):
    assert report_file(location) == file


BAD_REPORTS = {
    "cut short": ('{\n"seconds":', "r:2: not a report in JSON"),
    "other JSON": ("[1]", "r is not the report.json"),
    "a summary": (json.dumps(fields(0)), "r lists no ranks"),
    "a field of the wrong kind": (json.dumps(fields(rounds="x")), "r: rounds: should be"),
    "a rank of the wrong kind": (json.dumps(fields() | {"ranks": [3]}), r"r: ranks\[0\]: should be"),
    "an endless time": (json.dumps(fields(1, math.inf)), "r: seconds.train: should be"),
    "a missing phase": (json.dumps(fields() | {"ranks": [RANK | {"seconds": {}}]}), "seconds.load"),
}


@pytest.mark.parametrize(("text", "message"), BAD_REPORTS.values(), ids=BAD_REPORTS)
def test_a_bad_report_is_named(text, message):
    Path("r").write_text(text)
    with pytest.raises(InputError, match=message):
        read_report("r")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (fields(2, resumedAtRound=0), "resumed at round 0"),
        (fields(2, converged=False, ending="time-limit"), "did not converge (time-limit)"),
        (fields() | {"ranks": [RANK, RANK | {"threads": 4}]}, "unequal threads"),
        (fields(2, 0), "not above zero"),
        (fields(), "the same run as a/report.json"),
    ],
)
def test_a_run_whose_time_misleads_is_left_out(content, cause, display):
    study = study_of_reports([write("a", fields()), write("b", content)], display)
    assert [cell.sources for cell in study.cells] == [["a/report.json"]]
    [warning] = display.warnings
    assert warning.startswith("b/report.json is left out")
    assert cause in warning


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"rows": 81}, "rows 81, not 80"),
        ({"c": 2.0}, "c 2.0, not 1.0"),
        ({"kernel": {"type": "rbf", "gamma": 0.5}}, "kernel.gamma 0.5"),
        ({"tolerance": 0.1}, "tolerance 0.1"),
        ({"objective": -101.0}, "objective -101"),
        ({"threads": 2}, "2 threads a rank, not 1"),
    ],
)
def test_unlike_runs_are_refused(changes, cause, display):
    with pytest.raises(InputError, match=f"b/report.json cannot be compared with a/report.json: .*{cause}"):
        study_of_reports([write("a", fields()), write("b", fields(2, **changes))], display)


def test_runs_of_one_problem_are_grouped_by_ranks_whatever_their_version(display):
    unused = {"type": "rbf", "gamma": 0.25, "degree": 5}
    contents = {
        "a": fields(4, 3, objective=-100.001),
        "b": first_release(1),
        "c": fields(4, 5, kernel=unused),
    }
    study = study_of_reports([write(*pair) for pair in contents.items()], display)
    assert [(cell.ranks, cell.seconds) for cell in study.cells] == [(1, 8), (4, 4)]


def test_a_report_of_the_first_release_is_shown_as_far_as_it_goes():
    report = read_report(write("a", first_release(2)))
    assert "0.1.0" in closing_lines(report)[-1]
    [times] = draw_run(report, "a").axes
    assert times.get_legend_handles_labels()[1][-1] == "communication"


@pytest.mark.parametrize("ranks", [1, 256])
def test_a_run_is_drawn_with_its_name_as_plain_text(ranks):
    history = [{"round": n, "seconds": n, "gap": gap, "objective": -n} for n, gap in enumerate((2, 0.1, -1))]
    report = read_report(write("a", fields(ranks, history=history)))
    figures = []
    with matplotlib.rc_context({"text.usetex": True}):
        save(lambda: figures.append(draw_run(report, r"$\nosuch{$ 名")) or figures[0], Path("a.png"))
    gap, _, times = figures[0].axes
    assert gap.get_yscale() == "log"
    assert list(gap.lines[1].get_ydata()) == [1e-3, 1e-3]
    assert (times.dataLim.x1 if ranks == 1 else times.dataLim.y1) == pytest.approx(9)
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


def searched(*values):
    cells = [{"settings": {"c": c}, "score": 1, "converged": True, "place": 1} for c in values]
    return {"tune": {"metric": "f1", "folds": 5, "best": cells[0], "pooled": {"rows": 80}, "cells": cells}}


@pytest.mark.parametrize(
    ("one", "other", "cause"),
    [
        ({"type": "nu-svc", "nu": 0.5}, {"type": "nu-svc", "nu": 0.4}, "nu 0.4"),
        ({}, {"probability": True}, "probability True"),
        ({}, searched(1, 2), "tune f1 on 5 folds"),
        (searched(1, 2), searched(1, 4), r"c \[1, 4\]"),
    ],
)
def test_other_tasks_and_searches_are_other_problems(one, other, cause):
    with pytest.raises(InputError, match=cause):
        study_of_reports([write("a", fields(1, **one)), write("b", fields(2, **other))], Display())


def test_a_search_that_breaks_a_tie_otherwise_is_the_same_problem_and_can_be_drawn():
    history = [{"round": n, "seconds": n, "gap": 1, "objective": -n, "done": n / 4} for n in range(5)]
    files = [
        write("a", fields(1, **searched(1, 2), history=history)),
        write("b", fields(2, **searched(2, 1), c=2, objective=-150)),
    ]
    assert len(study_of_reports(files, Display()).cells) == 2
    [line] = draw_run(read_report(files[0]), "a").subfigs[0].axes[0].lines
    assert list(line.get_ydata()) == [0, 0, 0.25, 0.5, 0.75, 1]
