"""Models go both ways between kubesvm and LIBSVM."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kubesvm.data.svmlight import Dataset, format_svmlight
from kubesvm.job.scoring import Scoring, score
from kubesvm.model.files import load_model
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import DUALS, REGRESSORS, Task
from kubesvm.telemetry.display import Display
from tests.cli.conftest import _in_a_scratch_folder, heart, libsvm  # noqa: F401
from tests.model.training import save, train

FILES = "formats/user_files"
INPUTS = {
    "sets/heart_scale": "c_svc_linear c_svc_poly c_svc_rbf c_svc_rbf_prob c_svc_sigmoid c_svc_weighted "
    "nu_svc one_class",
    f"{FILES}/labels_0_1_2_trailing_space.txt": "multiclass multiclass_prob",
    f"{FILES}/regression_float_labels.dat": "epsilon_svr epsilon_svr_prob nu_svr",
    f"{FILES}/precomputed_heart.test": "precomputed",
}
RECORDED = {name: data for data, names in INPUTS.items() for name in names.split()}


def predict(data, model, probability=False):
    lines = score(Scoring(str(data), str(model), Path("ours"), probability), Display())
    return "".join(f"{line}\n" for line in lines)


def assert_written(expected, amounts):
    """Sums are taken in another order, which only 17 digits show."""
    if amounts:
        assert_allclose(np.loadtxt("ours"), np.loadtxt(expected), rtol=1e-10, atol=1e-10)
        assert all(f"{float(line):.17g}" == line for line in Path("ours").read_text().splitlines())
    else:
        assert Path("ours").read_text() == Path(expected).read_text()


@pytest.mark.parametrize("name", RECORDED)
def test_libsvm_s_models_give_their_recorded_predictions(shared, libsvm, name):  # noqa: F811
    model, data = shared / f"data/formats/libsvm_models/{name}.model", shared / "data" / RECORDED[name]
    assert len(list(model.parent.glob("*.predictions"))) == len(RECORDED)
    for probability in {False, name.endswith("prob")}:
        printed = libsvm("svm-predict", "-b", int(probability), data, model, "theirs")
        assert predict(data, model, probability) == printed
    assert_written(model.with_suffix(".predictions"), "svr" in name)
    predict(data, save(load_model(str(model)), "converted.npz"), probability)
    assert_written(model.with_suffix(".predictions"), "svr" in name)


def test_one_class_probabilities_count_the_marks_below(shared, heart):  # noqa: F811
    """LIBSVM has had these since 3.31, which is newer than Debian's."""
    model = shared / "data/formats/libsvm_models/one_class_prob.model"
    score(Scoring(str(heart), str(model), Path("values"), decision_values=True), Display())
    labels, values = np.loadtxt("values", skiprows=1).T
    assert_array_equal(labels, np.loadtxt(model.with_name("one_class.predictions")))
    marks = np.array(model.read_text().partition("prob_density_marks")[2].split()[:10], float)
    inside = np.clip((values[:, None] >= marks).mean(axis=1), 0.001, 0.999)
    assert len(set(inside)) == 11
    predict(heart, model, probability=True)
    lines = [f"{label:g} {chance:g} {1 - chance:g}" for label, chance in zip(labels, inside, strict=True)]
    assert Path("ours").read_text().splitlines() == ["label normal outlier", *lines]
    assert_array_equal(load_model(save(load_model(str(model)), "again")).calibration, marks)


@pytest.mark.parametrize("kernel", ["linear", "polynomial", "rbf", "sigmoid", "precomputed"])
@pytest.mark.parametrize("task", DUALS)
def test_svm_predict_agrees_on_our_models(libsvm, task, kernel):  # noqa: F811
    rng = np.random.default_rng(1)
    places = np.arange(120) % (4 if task == "c-svc" else 2)
    samples = (rng.normal(size=(120, 4)) + 2 * np.eye(4)[places]) * (rng.random((120, 4)) < 0.8)
    samples[:, 0] += 0.1 * rng.random(120)
    targets = np.array([7.0, -3, 100, 1])[places] if task not in REGRESSORS else samples.sum(axis=1)
    if kernel == "precomputed":
        samples = samples @ samples[:80].T
    probability = task != "one-class"
    model = train(
        samples[:80], targets[:80], Task(task, probability=probability), Kernel(kernel, 0.1, 2, 0.5)
    )
    test = Dataset(np.column_stack([np.full(40, kernel == "precomputed"), samples[80:]]), targets[80:], 0)
    Path("test").write_text("".join(format_svmlight(test)))
    for asked in {False, probability}:
        printed = libsvm("svm-predict", "-b", int(asked), "test", save(model, "model"), "theirs")
        assert predict("test", "model", asked) == printed
        assert_written("theirs", task in REGRESSORS)
    assert len({line.split()[0] for line in Path("ours").read_text().splitlines()[1:]}) > 1


@pytest.mark.parametrize("probability", [0, 1])
def test_libsvm_s_model_of_data_with_only_one_class(libsvm, probability):  # noqa: F811
    Path("data").write_text("4 1:1\n4 1:2\n")
    libsvm("svm-train", "-b", probability, "data", "model")
    printed = libsvm("svm-predict", "-b", probability, "data", "model", "theirs")
    for model in "model", save(load_model("model"), "model.npz"):
        assert predict("data", model, bool(probability)) == printed
        assert_written("theirs", False)
