"""The real program."""

import csv
import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.cli.jobs import eventually, manifest, processes_here, write_noise
from tests.studies.runs import fields, write

KUBESVM = (sys.executable, "-m", "kubesvm")


def kubesvm(*arguments, status=0):
    result = subprocess.run([*KUBESVM, *arguments], capture_output=True, text=True, timeout=900)
    assert result.returncode == status, result.stderr
    return result.stdout + result.stderr


def test_a_stopped_study_keeps_its_finished_cells_and_leaves_nothing_else(missing):
    if not Path("/proc/self/cwd").exists():
        missing("finding a job's processes needs /proc")
    write_noise(200)
    job = manifest(data={"train": "data"}, output="own")
    Path("scratch").mkdir()
    with subprocess.Popen(
        [*KUBESVM, "speedup", job, "--ranks=1,2", "--repeats=100"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(Path("scratch").resolve())},
    ) as study:
        try:
            assert any(line.startswith("Run 2 of") for line in study.stderr)
            eventually(lambda: 1 in processes_here().values())
        finally:
            study.send_signal(signal.SIGTERM)
        printed, errors = study.communicate(timeout=120)

    assert (study.returncode, errors.splitlines()[-1]) == (1, "error: stopped by SIGTERM")
    eventually(lambda: not processes_here())
    assert not list(Path("scratch").glob("kubesvm-speedup-*"))
    assert not Path("own").exists()
    with Path("out/job-speedup/speedup.csv").open() as file:
        first = next(csv.DictReader(file))
    assert (first["ranks"], first["threads"], first["speedup"]) == ("1", "1", "1")
    assert f"{float(first['seconds']):.3f}" in printed
    assert Path("out/job-speedup/speedup.png").exists()


def test_finished_runs_are_compared_and_drawn():
    write("one", fields(1, 10))
    four = write("four", fields(4, 4, advice=["Try more cache."]))
    table = kubesvm("speedup", "one", Path("four").resolve().as_uri())
    assert ["4", "4", "1", "4.000", "2.50", "62%"] in [line.split() for line in table.splitlines()]
    assert "serial fraction: 0.200" in table

    printed = kubesvm("report", "four")
    assert all(words in printed for words in ("Converged after 40", "rank 3", "Try more cache."))
    assert Path("report.png").exists()
    Path("link.png").symlink_to(four)
    assert "is also an input" in kubesvm("report", "four", "-o", "link.png", status=2)


def test_a_study_of_a_search_on_parts_in_a_claim():
    Path("parts").mkdir()
    for part in range(3):
        Path(f"parts/{part}.csv").write_text("x,label\n" + "".join(f"{part}.{k},c{part}\n" for k in range(4)))
    job = manifest(data={"train": "pvc://sets/parts/*.csv"}, tune={"folds": 2, "c": [1, 2]})
    kubesvm("speedup", job, "--ranks=1", "--volume=sets=.")
    with Path("out/job-speedup/speedup.csv").open() as file:
        assert [row["ranks"] for row in csv.DictReader(file)] == ["1"]
