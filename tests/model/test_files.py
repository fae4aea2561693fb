import io
import json
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kubesvm.data.scaling import Scaling
from kubesvm.data.schema import Column, Schema
from kubesvm.data.sources import read_whole
from kubesvm.errors import InputError
from kubesvm.learners.prediction import Predictor, unchanged
from kubesvm.learners.verdicts import predictions
from kubesvm.model.files import check_format_holds, encode_model, load_model
from kubesvm.model.kernel import Kernel
from kubesvm.model.npz import read_npz
from kubesvm.model.trained import Model

PLAIN = Model(
    "c-svc",
    Kernel("polynomial", 1 / 3, 2, 0.1),
    np.array([[0.1, 0, 2], [0, -1 / 7, 1], [1, 1, 0]]),
    np.array([[0.75, -0.3, -0.4]]),
    np.array([0.25]),
    np.array([7.0, -3.0]),
    np.array([1, 2]),
)
COLUMNS = Column("a", fill=0.5), Column("b"), Column("c", ("w", "x", "y", "z"), "x")
FULL = replace(
    PLAIN,
    labels=np.array([1.0, 0.0]),
    calibration=np.array([[-2.0], [0.1]]),
    schema=Schema(1, COLUMNS, "kind", ("no", "yes"), 6),
    scaling=Scaling(np.array([0, 2, 5]), np.array([1.0, 0, 2]), np.array([2.0, 3, 4])),
    converged=False,
)
NPZ = encode_model(FULL, Path("m.npz"))
TEXT = encode_model(PLAIN, Path("m")).decode()


def load(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    return load_model(str(tmp_path / name))


def test_our_format_keeps_everything(tmp_path):
    model = load(tmp_path, "m.npz", NPZ)
    assert (model.kernel, model.converged, model.schema) == (FULL.kernel, False, FULL.schema)
    samples = np.random.default_rng(0).normal(size=(9, 6))
    scaled = (samples[:, [0, 2, 5]] - [1, 0, 2]) / [2, 3, 4]
    expected = (scaled @ PLAIN.vectors.T / 3 + 0.1) ** 2 @ PLAIN.coefficients.T + 0.25
    assert_allclose(Predictor(model).apply(unchanged, samples), expected)
    assert encode_model(model, Path("m.npz")) == NPZ


def test_libsvm_text_keeps_every_digit(tmp_path):
    model = load(tmp_path, "m", TEXT.encode())
    assert (model.kernel, model.intercepts, model.labels.tolist()) == (PLAIN.kernel, 0.25, [7, -3])
    assert_array_equal(model.vectors.toarray()[:, 1:], PLAIN.vectors)
    assert_array_equal(model.coefficients, PLAIN.coefficients)
    assert encode_model(model, Path("m")).decode() == TEXT


def test_a_model_of_the_first_release_predicts_as_it_did():
    stored = Path(__file__).with_name("version1.npz")
    assert '"version":1' in str(np.load(stored)["header"])
    model, recorded = load_model(str(stored)), stored.with_suffix(".txt")
    data = read_whole(str(recorded), schema=model.schema)
    values = Predictor(model).apply(unchanged, data.samples)
    assert_array_equal(predictions(model, values), data.labels)
    expected = [float(line.partition("#")[2]) for line in recorded.read_text().splitlines()[1:]]
    assert_allclose(values[:, 0], expected, atol=1e-5)


@pytest.mark.parametrize("name", ["m", "m.npz"])
def test_many_classes_take_room_in_proportion_to_their_coefficients(tmp_path, name):
    classes, rng = 300, np.random.default_rng(0)
    coefficients = rng.normal(size=(classes - 1, 2 * classes))
    model = Model(
        "nu-svc",
        Kernel("rbf"),
        rng.normal(size=(2 * classes, 2)) * rng.integers(2, size=(2 * classes, 2)),
        coefficients,
        rng.normal(size=classes * (classes - 1) // 2),
        rng.permutation(classes).astype(float),
        np.full(classes, 2),
    )
    content = encode_model(model, Path(name))
    tracemalloc.start()
    loaded = load(tmp_path, name, content)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 12 * coefficients.nbytes
    for field in "coefficients", "intercepts", "labels", "counts":
        assert_array_equal(getattr(loaded, field), getattr(model, field))
    assert_array_equal(loaded.vectors.toarray()[:, -2:], model.vectors)


def test_a_libsvm_model_with_no_support_vectors(tmp_path):
    text = b"svm_type c_svc\nkernel_type rbf\ngamma 1\nnr_class 1\ntotal_sv 0\nrho\nlabel 4\nnr_sv 0\nSV\n"
    model = load(tmp_path, "m", text)
    assert Predictor(model).apply(predictions, np.eye(2)).tolist() == [4, 4]
    assert encode_model(model, Path("m")) == text


@pytest.mark.parametrize(
    ("name", "content", "step"), [("m.npz", NPZ, 37), ("m", TEXT.encode(), 1)], ids=["npz", "text"]
)
def test_a_truncated_file_is_an_error(tmp_path, name, content, step):
    for length in range(0, len(content), step):
        with pytest.raises(InputError, match=name):
            load(tmp_path, name, content[:length])


def test_a_flipped_bit_is_an_error_or_changes_nothing():
    refused = 0
    for place in range(0, len(NPZ), 7):
        damaged = bytearray(NPZ)
        damaged[place] ^= 1 << place % 8
        try:
            assert encode_model(read_npz(io.BytesIO(damaged), "m"), Path("m.npz")) == NPZ
        except InputError:
            refused += 1
    assert refused > len(NPZ) / 14


def header(**changes):
    return np.array(json.dumps(json.loads(str(np.load(io.BytesIO(NPZ))["header"])) | changes))


INCONSISTENT = [
    ("header", header(version=4, task="new"), "format version 4; upgrade"),
    ("header", header(features=2), "vector_columns is out of range"),
    ("header", header(kernel={"type": "rbf", "gamma": float("nan")}), "header is not valid"),
    ("header", header(kernel={"type": "polynomial", "degree": -1}), "out of range"),
    ("header", np.array([{}], object), "allow_pickle"),
    ("coefficients", np.ones((1, 2)), "counts does not add up"),
    ("intercepts", np.array([np.nan]), "intercepts is not finite"),
    ("labels", np.arange(3.0), "coefficients has the wrong shape"),
    ("labels", np.arange(2001.0), "labels has the wrong shape"),
    ("labels", np.ones(2), "two classes have the same label"),
    ("labels", np.array([0, 2.0]), "a label has no word"),
    ("counts", np.array([4, -1]), "counts does not add up"),
    ("counts", np.array([2, 2]), "counts does not add up"),
    ("calibration", np.ones((2, 2)), "calibration has the wrong shape"),
    ("scaling_columns", np.array([-1, 2, 5]), "scaling_columns is out of range"),
    ("scaling_columns", np.array([0, 2, 6]), "more features than its width"),
    ("header", header(task="nu-svr"), "labels has the wrong shape"),
    ("header", header(multiclass="rest"), "needs three classes"),
    ("header", header(width=7), "do not make up its width"),
    ("header", header(words=["no", "no"]), "word is repeated"),
    ("header", header(columns=[]), "none given"),
    ("header", header(columns=[{"name": "a"}] * 6), "a column is repeated"),
    ("header", header(columns=[{"name": "a", "fill": "x"}]), "fill of column 'a'"),
    ("header", header(columns=[{"name": "a", "categories": ["x"], "fill": "y"}]), "fill of column 'a'"),
    ("header", header(kernel={"type": "precomputed"}), "not a row's number"),
    ("vector_bounds", np.array([0, 99, 4, 6]), "vector_bounds is out of order"),
    ("vector_columns", np.array([-1, 2, 1, 2, 0, 1], np.int32), "out of range"),
    ("vector_columns", np.array([2, 2, 1, 2, 0, 1], np.int32), "out of order"),
    ("vector_values", np.ones(6, np.int8), "wrong shape or type"),
    ("scaling_spread", np.zeros(3), "not positive"),
]


@pytest.mark.parametrize(("name", "array", "cause"), INCONSISTENT)
def test_an_inconsistent_npz_is_an_error(tmp_path, name, array, cause):
    np.savez(tmp_path / "m.npz", **(dict(np.load(io.BytesIO(NPZ))) | {name: array}))
    with pytest.raises(InputError, match=cause):
        load_model(str(tmp_path / "m.npz"))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("rho -0.25", "rho nan", "m:8: rho is not a valid number"),
        ("nr_sv 1 2", "nr_sv 1 1", "m:10: nr_sv does not add up"),
        ("label 7 -3", "label 7 7", "two classes have the same label"),
        ("label 7 -3", "label 7 -3\nprobA 1", "no probB line"),
        ("label 7 -3", "label 7 -3\nprobA 1 2\nprobB 1", "m:10: probA has 2 values"),
        ("label 7 -3", "label 7 -3\nrho 1", "m:10: rho is in the header twice"),
        ("nr_class 2", "nr_class 99999999999", "m:6: nr_class should be from 1 to 2000"),
        ("0.75 1:", "1:", "m:12: a support vector of this model starts with 1 finite"),
        ("0.75 1:", "0.75 2 1:", "m:12: a support vector"),
        ("0.75 1:", "inf 1:", "m:12: a support vector"),
        ("polynomial", "precomputed", "not a row's number"),
        ("degree 2\n", "", "no degree line"),
        ("0.75 1:", "0.75 9:", "m:12: feature 3 comes after feature 9"),
        ("svm_type", "+1", "m:1: this is not a LIBSVM model"),
    ],
)
def test_inconsistent_text_is_an_error(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, "m", TEXT.replace(old, new).encode())


@pytest.mark.parametrize(
    ("task", "line", "cause"),
    [
        ("one_class", "prob_density_marks 1 2 3 4 5 6 7 8 9 0\nSV\n1 0:1", "out of order"),
        ("nu_svr", "probA -1\nSV\n1 0:1", "negative"),
        *(
            ("nu_svr", f"SV\n1 {pairs}", "row's number")
            for pairs in ("", "0:0", "0:1.5", "0:-1", "2000000000:1")
        ),
    ],
)
def test_calibration_and_serial_numbers_are_checked(tmp_path, task, line, cause):
    text = f"svm_type {task}\nkernel_type precomputed\nnr_class 2\ntotal_sv 1\nrho 1\n{line}\n"
    with pytest.raises(InputError, match=cause):
        load(tmp_path, "m", text.encode())


@pytest.mark.parametrize(
    "change",
    [
        {"labels": np.array([0.5, 1])},
        {"labels": np.array([0, 2**31])},
        {"scaled": True},
        {"multiclass": "rest"},
        {"schema": Schema(words=("a", "b", "c"))},
        {"schema": Schema(columns=COLUMNS)},
    ],
)
def test_only_our_format_holds(change):
    plain = {"labels": np.arange(3.0), "multiclass": "pairs", "schema": Schema(), "scaled": False}
    check_format_holds(Path("m.model"), **plain)
    check_format_holds(Path("m.npz"), **plain | change)
    with pytest.raises(InputError, match=r"ending in \.npz"):
        check_format_holds(Path("m.model"), **plain | change)
