import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubesvm.job.report import Report
from kubesvm.studies.amdahl import NoFit, fit
from kubesvm.studies.study import Cell, Study, Tuning
from kubesvm.studies.tables import study_csv, study_lines
from tests.studies.runs import fields


def cell(ranks, *times, **options):
    return Cell(ranks, reports=[Report.model_validate(fields(ranks, time)) for time in times], **options)


def rows(*cells, name="job"):
    return list(csv.DictReader(io.StringIO(study_csv(Study(name, 1, list(cells), 4)).decode())))


@given(st.floats(0, 0.999), st.floats(1e-3, 1e5), st.sets(st.integers(1, 256), min_size=2, max_size=8))
def test_the_fit_recovers_a_known_serial_fraction(serial, alone, counts):
    seconds = {ranks: alone * (serial + (1 - serial) / ranks) for ranks in counts}
    law = fit(seconds)
    assert law.serial_fraction == pytest.approx(serial, abs=1e-7)
    assert law.speedup(max(counts)) == pytest.approx(seconds[min(counts)] / seconds[max(counts)])


def test_two_times_give_the_karp_flatt_metric():
    assert fit({1: 10, 8: 2}).serial_fraction == pytest.approx((1 / 5 - 1 / 8) / (1 - 1 / 8))


@pytest.mark.parametrize(
    ("seconds", "reason"),
    [
        ({2: 5}, "two numbers"),
        ({1: 5, 2: 5}, "no faster"),
        ({1: 5, 2: 6}, "no faster"),
        ({1: 8, 2: 3}, "super"),
    ],
)
def test_times_that_the_law_cannot_describe(seconds, reason):
    with pytest.raises(NoFit, match=reason):
        fit(seconds)


def test_the_base_is_the_median_on_the_fewest_ranks_of_each_tuning():
    table = rows(cell(8, 4), cell(2, 90, 12, 11), cell(1, 50, tuning=Tuning(cache_mb=0.0)))
    columns = ("cache_mb", "seconds", "max_seconds", "base_ranks", "speedup", "efficiency")
    assert [[row[name] for name in columns] for row in table] == [
        ["", "4", "4", "2", "3", "0.75"],
        ["", "12", "90", "2", "1", "1"],
        ["0", "50", "50", "1", "1", "1"],
    ]


def test_an_oversubscribed_cell_is_marked_and_not_fitted():
    cells = [cell(1, 10), cell(2, 6), cell(8, 9, oversubscribed=True)]
    assert [(row["oversubscribed"], row["serial_fraction"]) for row in rows(*cells)] == [
        ("false", "0.2"),
        ("false", "0.2"),
        ("true", "0.2"),
    ]
    marked = [line.split()[0] for line in study_lines(Study("job", 1, cells)) if "than cores" in line]
    assert marked == ["8"]


@pytest.mark.parametrize(
    ("times", "words"),
    [
        ((10, 6, 4), "fraction: 0.200."),
        ((10, 5, 8), "a poor fit"),
        ((10, 4.5, 3), "Superlinear on 2 ranks"),
        ((10, 11, 12), "No serial fraction can be fitted"),
    ],
)
def test_the_verdict(times, words):
    assert words in "\n".join(study_lines(Study("job", 1, list(map(cell, (1, 2, 4), times)))))


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", ' =A1,"x"'])
def test_text_is_no_formula(text):
    [row] = rows(cell(1, 1, sources=[text], fault=text), name=text)
    assert row["job"] == row["reports"] == row["error"] == f"'{text}"
