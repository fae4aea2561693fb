import lzma
import os
import re
import subprocess
import tracemalloc
from pathlib import Path

import pytest

from kubesvm.data import batches
from kubesvm.data.ranges import Limits
from kubesvm.errors import InputError
from kubesvm.job.rescaling import rescale

ODD = "1 0:5 1:1 2:0 4:3 9:-2\n2.5 1:2 3:1 4:3 9:-1\n0.1 0:0 1:5 4:3 9:-4\n-7\t4:3\n1e30 0:2 3:1e-9 4:3\n"


def ours(data, lower=-1, upper=1, y=None, save=None, restore=None):
    warnings = []
    pieces = rescale(
        str(data), Limits(lower, upper), y and Limits(*y), save and Path(save), restore, warnings.append
    )
    return b"".join(pieces).decode(), "".join(f"{warning}\n" for warning in warnings)


@pytest.fixture
def theirs(libsvm):
    def run(data, lower=-1, upper=1, y=None, save=None, restore=None):
        flags = ["-l", lower, "-u", upper, *(["-y", *y] if y else [])]
        flags += ["-s", save] if save else ["-r", restore] if restore else []
        with Path("warnings").open("w+") as log:
            text = subprocess.check_output(["svm-scale", *map(str, flags), data], stderr=log, text=True)
        return text, Path("warnings").read_text()

    libsvm("svm-scale", os.devnull)
    return run


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("sets/svmguide1", {}),
        ("sets/svmguide3", {"lower": 0}),
        ("sets/a1a", {}),
        ("sets/abalone_scale", {"lower": -0.375, "upper": 1e7, "y": (-1, 0.75)}),  # Debian reads float32
        ("formats/user_files/zero_based_heart_scale.txt", {}),
        ("formats/user_files/label_only_rows_w8a_200.txt", {"lower": 0}),
        ("formats/user_files/crlf_svmguide1.txt", {"lower": 1, "upper": 2}),
    ],
)
def test_output_warnings_and_ranges_are_svm_scale_s(shared, theirs, monkeypatch, name, flags):
    monkeypatch.setattr(batches, "TEXT_BYTES", 1)
    data = Path("data")
    data.write_bytes(re.sub(rb"#.*\n", b"", (shared / "data" / name).read_bytes()))
    expected, ranges = theirs(data, save="r", **flags), Path("r").read_text()
    Path("r").unlink()
    assert ours(data, save="r", **flags) == expected
    assert Path("r").read_text() == ranges
    assert ours(data, restore="r") == theirs(data, restore="r")


@pytest.mark.parametrize(("ranges", "name"), [("svmguide1", "svmguide1.t"), ("abalone_y", "abalone_scale")])
def test_recorded_ranges_are_restored(shared, theirs, ranges, name):
    data, restore = shared / "data/sets" / name, str(shared / f"data/formats/libsvm_models/{ranges}.range")
    assert ours(data, restore=restore) == theirs(data, restore=restore)


@pytest.mark.parametrize(
    "ranges",
    [None, "x\n0 1\n2 -1 1\n3 2 2\n12 -2 2\n", "x\n-1 1\n", "y\n0 5\n-1 1\nx\n-2 0\n1 2 4\n9 -3 0\n"],
)
@pytest.mark.parametrize("y", [None, (0, 1)])
def test_written_zeros_constants_and_ranges_that_do_not_fit_the_data(theirs, ranges, y):
    Path("data").write_text(ODD)
    Path("r").write_text(ranges or "")
    assert ours("data", y=y, restore=ranges and "r") == theirs("data", y=y, restore=ranges and "r")


def test_the_command_takes_negative_limits_and_ends_quietly_under_head(kubesvm, command, theirs, shared):
    Path("data").write_text(ODD)
    result = kubesvm("scale", "-l", -2, "-u", -1, "-y", -3, -0.5, "-s", "r", "data")
    assert (result.stdout, result.stderr) == theirs("data", -2, -1, (-3, -0.5), "r")
    words = command("scale", shared / "data/sets/a6a")
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert b"error" not in process.stderr.read()
    assert process.returncode == 141


def test_unlabelled_compressed_and_very_wide_data():
    Path("data.xz").write_bytes(lzma.compress(b"1:4 2000000000:2\n1:1\n1:2\n"))
    assert ours("data.xz", lower=0) == ("1:1 2000000000:1 \n\n1:0.333333 \n", "")


def test_memory_does_not_follow_the_input_or_the_zeros_that_are_filled_in(monkeypatch):
    monkeypatch.setattr(batches, "TEXT_BYTES", 1)
    monkeypatch.setenv("KUBESVM_CPUS", "1")  # threads read a few blocks ahead, which is most of this data
    peaks = []
    for rows in 3_000, 3_000, 30_000:
        Path("data").write_text("".join(f"1 {row % 200 + 1}:1.{'0' * 99}\n" for row in range(rows)))
        tracemalloc.start()
        pieces = rescale("data", Limits(-1, 1), None, None, None, lambda _: None)
        assert sum(piece.count(b"\n") for piece in pieces) == rows
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


@pytest.mark.parametrize(
    ("ranges", "cause"),
    [
        ("", "r is cut short"),
        ("1 1:1\n", "r:1: this is not a range file"),
        ("x\n1 1\n", "r:2: the lower limit should be below"),
        ("x\n0 1\n1 0\n", "r:3: expected two finite numbers"),
        ("x\n0 1\n1 0,5 1\n", "r:3: expected two finite numbers"),
        ("x\n0 1\n1 0 inf\n", "r:3: expected two finite numbers"),
        ("x\n0 1\n-1 0 1\n", "r:3: a feature's line"),
        ("x\n0 1\n1 0 1\n1 0 2\n", "r:4: feature 1 is listed twice"),
        ("y\n0 1\n3 3\nx\n0 1\n", "its range is empty"),
    ],
)
def test_a_bad_range_file(ranges, cause):
    Path("data").write_text(ODD)
    Path("r").write_text(ranges)
    with pytest.raises(InputError, match=cause):
        ours("data", restore="r")


def test_bad_data_gives_no_output_and_keeps_the_earlier_ranges(kubesvm):
    Path("data").write_text("1 1:1\n1 1:x\n")
    Path("r").write_text("earlier")
    result = kubesvm("scale", "-s", "r", "data", status=2)
    assert (result.stdout, result.stderr[:28]) == ("", "error: data:2: the value 'x'")
    assert "the lower below the upper" in kubesvm("scale", "-l", 1, "data", status=2).stderr
    assert Path("r").read_text() == "earlier"
    os.mkfifo("pipe")
    Path("table.csv").write_text("a,b\n1,2\n")
    for name, cause in ("pipe", "read twice"), ("table.csv", "train with --scale"):
        with pytest.raises(InputError, match=cause):
            ours(name)
