import os
import pty
import re
import resource
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from kubesvm.model.files import load_model

TINY = "1 1:1\n-1 1:-1\n1 1:2\n-1 1:-2\n"


def objective_and_rho(output):
    return tuple(map(float, re.search(r"obj = (\S+), rho = (\S+)", output).groups()))


@pytest.mark.parametrize(
    "flags",
    ["", "-s 0 -t 0 -c 2 -h 0 -m 0.5 -b 0", "-t 1 -d 2 -r 1 -g 0.2", "-t 3 -r -1 -g 0", "-w1 3 -w-1 0.5"],
)
def test_flags_and_files_are_libsvm_s(kubesvm, libsvm, heart, flags):
    flags = [*flags.split(), "-e", "1e-5"]
    ours = kubesvm("train", *flags, heart).stdout
    theirs = libsvm("svm-train", *flags, heart, "theirs")
    assert objective_and_rho(ours) == pytest.approx(objective_and_rho(theirs), abs=1e-3)
    assert re.search("nSV = .*", theirs)[0] in ours

    accuracy = libsvm("svm-predict", heart, "theirs", "expected")
    assert libsvm("svm-predict", heart, "heart_scale.model", "by-libsvm") == accuracy
    assert kubesvm("predict", heart, "heart_scale.model", "by-us").stdout == accuracy
    assert Path("by-us").read_text() == Path("by-libsvm").read_text() == Path("expected").read_text()


def test_labels_and_odd_columns_line_up_as_in_libsvm(kubesvm, libsvm):
    """Training uses index 0 and has labels out of order. The test file lacks index 0, and has a new one."""
    points = np.random.default_rng(0).normal(size=(120, 3))
    Path("train").write_text("".join(f"{7 if b > a * a else -3} 0:{a} 1:{b}\n" for a, b, _ in points[:80]))
    Path("test").write_text("".join(f"7 1:{b} 5:{c}\n" for _, b, c in points[80:]))
    flags = "-g", 1, "-e", 1e-5, "train"
    libsvm("svm-train", *flags, "theirs")
    libsvm("svm-predict", "test", "theirs", "expected")
    assert set(Path("expected").read_text().split()) == {"7", "-3"}
    for model in "ours.npz", "ours":
        kubesvm("train", *flags, model)
        assert load_model(model).labels.tolist() == load_model("theirs").labels.tolist()
        assert kubesvm("predict", "-q", "test", model, "/dev/stdout").stdout == Path("expected").read_text()


def test_scaling_is_kept_in_the_model(kubesvm, shared):
    data = shared / "data/sets/svmguide1"
    kubesvm("train", "--scale", "minmax", "-c", 2, "-g", 8, "--ranks", 2, data, "m.npz")
    assert "Accuracy = 96.8" in kubesvm("predict", f"{data}.t", "m.npz", "out").stdout


@pytest.mark.parametrize("scale", ["none", "standard"])
def test_memory_follows_the_values_and_not_the_highest_index(kubesvm, scale):
    Path("wide").write_text(
        "".join(f"{row % 2} {row % 2 + 1}:1 {2_000_000_000 - row}:1\n" for row in range(100))
    )
    limited = {
        "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31)),
        "env": os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    }
    kubesvm("train", "-g", 0.01, "-c", 100, "--scale", scale, "--threads", 1, "wide", "m.npz", **limited)
    assert "(100/100)" in kubesvm("predict", "--threads", 1, "wide", "m.npz", "out", **limited).stdout


def test_an_unconverged_model_is_written_and_says_so(kubesvm, heart):
    result = kubesvm("train", "-q", "--max-rounds", 1, "--working-set", 4, heart, "m.npz")
    assert result.stdout == ""
    assert result.stderr.startswith("warning: the model has not converged (round-limit)")
    assert "had not converged" in kubesvm("predict", heart, "m.npz", "out").stderr


REFUSALS = {
    "-c 0 data": "-c/--cost: should be greater than 0",
    "-g nan data": "-g/--gamma: should be a finite number",
    "-s 5 data": "-s/--type: should be 'c-svc', ",
    "-t 5 data": "-t/--kernel: should be",
    "-m -1 data": "-m/--cache-mb: should be greater than or equal to 0",
    "-w1 0 data": "a label and a positive number",
    "-w5 2 data": "the label 5 has a weight, but is not in data",
    "--ranks 0 data": "--ranks: should be from 1 to 1024",
    "--ranks 2 /dev/stdin": "several ranks cannot share",
    "--scale minmax data": "cannot hold scaling",
    "data.model": "is also an input",
    "[red]absent\x1b": r"cannot read [red]absent\x1b: no ",
    "one": "one has only one class (1)",
    "-t 1 -d 400 -g 100 data": "overflow",
}


@pytest.mark.parametrize(("arguments", "message"), REFUSALS.items(), ids=map(repr, REFUSALS))
def test_bad_input_gets_one_line_and_keeps_the_earlier_model(refusal, arguments, message):
    files = {"data": TINY, "one": "1 1:1\n", "data.model": "earlier"}
    for name, content in files.items():
        Path(name).write_text(content)
    assert message in refusal("train", *arguments.split(), "data.model")
    assert {path.name: path.read_text() for path in Path().iterdir()} == files


def test_an_unwritable_output_is_refused_before_anything_is_read(refusal):
    assert "cannot write no/model: No such file" in refusal("train", "absent", "no/model")
    assert "cannot write .: it is a folder" in refusal("predict", "absent", "absent", ".")


@pytest.mark.parametrize(
    ("arguments", "unneeded"),
    [
        ("train --help", {"numpy", "numba", "sklearn"}),
        ("train data", {"matplotlib", "sklearn", "mpi4py", "fsspec"}),
    ],
)
def test_a_command_imports_only_what_it_needs(kubesvm, arguments, unneeded):
    Path("data").write_text(TINY)
    log = kubesvm(*arguments.split(), env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = set(re.findall(r"\| +(\w+)", log))
    assert "typer" in imported
    assert not imported & unneeded


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_terminal_gets_a_bar(command, ranks):
    Path("[bold]data").write_text(TINY)
    screen, terminal = pty.openpty()
    words = command("train", "--ranks", ranks, "[bold]data")
    shown = b""
    with subprocess.Popen(
        words, stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(terminal)
        with suppress(OSError), os.fdopen(screen, "rb") as stream:
            while chunk := stream.read1():
                shown += chunk
    assert process.returncode == 0
    assert re.search("━.*round .*gap", shown.decode())
    assert "from [bold]data" in shown.decode()


def test_the_first_compile_is_announced_once(kubesvm):
    Path("data").write_text("1 1:1\n")
    empty_cache = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").absolute())}
    logs = [kubesvm("train", "data", status=2, env=empty_cache).stderr for _ in range(2)]
    assert [log.count("Compiling") for log in logs] == [1, 0]


def test_the_manual_lists_every_option(kubesvm):
    manual = (Path(__file__).parents[2] / "docs/cli.md").read_text()
    for name in "run", "train", "tune", "predict":
        options = set(re.findall(r"--[a-z][-a-z0-9]+", kubesvm(name, "--help").stdout))
        assert "--quiet" in options
        assert {option for option in options if option not in manual} == set()


@pytest.mark.parametrize(("name", "cause"), [("model.gz", "leave out .gz"), ("folder/", "not a folder")])
def test_a_name_that_the_model_would_not_live_up_to_is_refused(refusal, name, cause):
    Path("data").write_text(TINY)
    assert cause in refusal("train", "data", name)


def test_a_written_model_is_a_success_even_if_nobody_reads_of_it(command):
    Path("data").write_text(TINY)
    with Path("/dev/full").open("w") as full:
        assert subprocess.run(command("train", "data", "model"), stdout=full).returncode == 0
    assert len(load_model("model").coefficients) > 0


def test_ranks_read_a_file_whose_name_is_not_utf_8(kubesvm):
    name = os.fsdecode(b"caf\xe9")
    Path(name).write_text(TINY)
    assert "on 2 ranks" in kubesvm("train", "--ranks", 2, name, "model").stdout


def test_ranks_are_timed_on_values_that_only_scaling_makes_safe(kubesvm):
    Path("stamps").write_text("".join(f"{at % 2} 1:{1.7e12 + at % 2 * 1e9 + at}\n" for at in range(50)))
    assert (
        "Converged"
        in kubesvm("train", "--ranks", 2, "-t", 1, "-d", 8, "--scale", "standard", "stamps", "m.npz").stdout
    )
