"""`kubesvm reduce`, and a job's `reduce`."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel

from kubesvm.errors import InputError
from kubesvm.job.closing import reduction_lines
from kubesvm.job.failure import Failure
from kubesvm.job.file_reduction import Order, reduce_file
from kubesvm.job.scoring import Scoring, score
from kubesvm.model.files import load_model
from kubesvm.model.task import Target
from kubesvm.telemetry.display import Display
from tests.cli.jobs import manifest, read_json

PLACES = np.arange(1200) % 3
POINTS = np.random.default_rng(0).normal(size=(1200, 2)) + 2 * np.eye(3)[PLACES, :2]
LABELS = np.array([7, -3, 100])[PLACES]


@pytest.fixture(autouse=True)
def _data(_in_a_scratch_folder):
    for name, rows in ("train", slice(600)), ("test", slice(600, None)):
        dump_svmlight_file(POINTS[rows], LABELS[rows], name, zero_based=False)


def reduce(model, output, target, **options):
    return reduce_file(Order(model, Path(output), target, **options), Display())


def predicted(model, data="test"):
    score(Scoring(data, model, Path("ours")), Display())
    return np.loadtxt("ours")


def test_the_command_reports_both_models(kubesvm, libsvm):
    libsvm("svm-train", "-q", "train", "full")
    lines = kubesvm("reduce", "full", "small", "--max-loss", 1, "--data", "train").stdout.splitlines()
    assert "of accuracy on 600 rows of train" in lines[1]
    assert "new data may lose more" in lines[2]
    [before, after] = (line.split() for line in lines[5:7])
    assert int(after[1]) == load_model("small").vectors.shape[0] < int(before[1]) / 5
    assert int(after[2].replace(",", "")) == Path("small").stat().st_size
    assert after[4] == f"{np.mean(predicted('small', 'train') == LABELS[:600]):.2%}"


def test_the_command_wants_one_target(refusal):
    assert "exactly one of --count, --share and --max-loss" in refusal("reduce", "full", "small")


@pytest.mark.parametrize("flags", ["-s 0", "-s 1 -t 1 -r 1", "-s 2", "-s 3", "-s 4 -t 3 -g 0.1", "-t 0"])
def test_libsvm_predicts_from_a_reduced_model_as_we_do(libsvm, flags):
    libsvm("svm-train", "-q", *flags.split(), "train", "full")
    for name in "small", "small.npz":
        report = reduce("full", name, Target(count=40), test="test")
    assert report.after.support_vectors <= 40 < report.before.support_vectors
    libsvm("svm-predict", "test", "small", "theirs")
    theirs, full = np.loadtxt("theirs"), predicted("full")
    for name in "small", "small.npz":
        assert predicted(name) == pytest.approx(theirs, abs=1e-3)
    assert np.mean(np.abs(theirs - full) < 0.05 * full.std()) > 0.97


def test_a_table_s_columns_words_and_scaling_are_kept(here):
    rows = (f"{1000 * a},{b},{('ant', 'cat', 'dog')[k]}\n" for (a, b), k in zip(POINTS, PLACES, strict=True))
    Path("animals.csv").write_text("a,b,label\n" + "".join(rows))
    here("train", "--scale", "standard", "-b", "1", "animals.csv", "full.npz")
    report = reduce("full.npz", "small.npz", Target(max_loss=1), test="animals.csv")
    assert "the model's support vectors" in report.basis
    assert report.before.score.accuracy - report.after.score.accuracy < 0.01
    full, small = load_model("full.npz"), load_model("small.npz")
    assert small.schema == full.schema
    assert (small.calibration == full.calibration).all()
    assert "accuracy" not in reduction_lines(reduce("full.npz", "small.npz", Target(count=9)))[2]
    with pytest.raises(InputError, match="cannot hold scaling"):
        reduce("full.npz", "small.txt", Target(count=9))


def test_inputs_and_an_earlier_output_are_never_lost(here):
    here("train", "train", "full")
    Path("link").symlink_to("full")
    Path("hard").hardlink_to("test")
    Path("small").write_text("earlier")
    files = {path: path.read_bytes() for path in Path().iterdir()}
    for output in "full", "link", "train", "hard":
        with pytest.raises(InputError, match="is also an input"):
            reduce("full", output, Target(count=9), data="train", test="test")
    with pytest.raises(InputError, match="Ask for 3 or more"):
        reduce("full", "small", Target(count=2))
    assert {path: path.read_bytes() for path in Path().iterdir()} == files


def test_a_job_publishes_the_reduced_model_whatever_its_test_data(here, kubesvm):
    spec = {"reduce": {"maxLoss": 0.5}, "solver": {"threads": 1}}
    here("run", manifest(data={"train": "train", "scale": "minmax"}, output="blind", **spec))
    job = manifest(data={"train": "train", "test": "test", "scale": "minmax"}, output="one", **spec)
    here("run", job)
    assert Path("one/model.npz").read_bytes() == Path("blind/model.npz").read_bytes()
    printed = kubesvm("run", job, "--ranks", 2, "-o", "two", "--summary", "summary.json").stdout
    assert "of accuracy on 600 rows of the training data" in printed
    for folder in "one", "two":
        report = read_json(f"{folder}/report.json")
        before, after = report["reduction"]["before"], report["reduction"]["after"]
        assert after["supportVectors"] < before["supportVectors"] / 4 == report["supportVectors"] / 4
        assert after["bytes"] == Path(f"{folder}/model.npz").stat().st_size
        right = np.count_nonzero(predicted(folder) == LABELS[600:])
        assert (
            report["test"]["correct"] == after["score"]["correct"] == right > before["score"]["correct"] - 15
        )
    assert read_json("summary.json")["reduction"] == report["reduction"]


def test_a_precomputed_kernel_is_reduced_by_a_job_and_from_its_file(here):
    order = np.random.default_rng(1).permutation(150)
    table = np.column_stack([np.arange(1, 151), rbf_kernel(POINTS[:150], gamma=0.3)])
    dump_svmlight_file(table[order], LABELS[order], "kernel")
    model = {"kernel": {"type": "precomputed"}}
    here("run", manifest(data={"train": "kernel"}, model=model, reduce={"count": 30}, output="job"))
    here("train", "-t", "4", "kernel", "full")
    reduce("full", "small", Target(count=30), data="kernel")
    for name in "job/model.npz", "small":
        assert load_model(name).vectors.shape[0] == 30
        assert np.mean(predicted(name, "kernel") == predicted("full", "kernel")) > 0.97


def test_a_job_says_what_it_cannot_meet(here):
    assert "needs at least 3" in here("run", manifest(data={"train": "train"}, reduce={"share": 1e-4})).err
    for spec, message in [
        ({"reduce": {"count": 2}}, "Ask for 3 or more"),
        ({"reduce": {}}, "exactly one of count, share and maxLoss"),
        ({"reduce": {"count": 9}, "solver": {"algorithm": "sgd"}}, "leave reduce out"),
    ]:
        with pytest.raises(Failure, match=message):
            here("run", manifest(data={"train": "train"}, **spec))
