import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kubesvm.data.scaling import Scaling
from kubesvm.data.schema import Schema
from kubesvm.data.sources import read_whole
from kubesvm.errors import InputError
from kubesvm.learners.prediction import decision_values, predicted_labels
from kubesvm.model.files import check_format_holds, encode_model, load_model
from kubesvm.model.kernel import Kernel
from kubesvm.model.npz import read_npz
from kubesvm.model.trained import Model

PLAIN = Model(
    Kernel("polynomial", 1 / 3, 2, 0.1),
    np.array([[0.1, 0, 2], [0, -1 / 7, 1], [1, 1, 0]]),
    np.array([0.7, -0.3, -0.4]),
    0.25,
    np.array([7.0, -3.0]),
)
SCALED = replace(
    PLAIN, scaling=Scaling(np.array([0, 2, 5]), np.array([1.0, 0, 2]), np.array([2.0, 3, 4])), converged=False
)
NPZ = encode_model(SCALED, Path("m.npz"))
TEXT = encode_model(PLAIN, Path("m")).decode()


def load(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    return load_model(str(tmp_path / name))


def test_our_format_keeps_everything(tmp_path):
    model = load(tmp_path, "m.npz", NPZ)
    assert (model.kernel, model.converged, model.labels.tolist()) == (SCALED.kernel, False, [7, -3])
    samples = np.random.default_rng(0).normal(size=(9, 7))
    scaled = (samples[:, [0, 2, 5]] - [1, 0, 2]) / [2, 3, 4]
    expected = (scaled @ PLAIN.vectors.T / 3 + 0.1) ** 2 @ PLAIN.coefficients + 0.25
    assert_allclose(decision_values(model, samples), expected, atol=1e-5)
    assert encode_model(model, Path("m.npz")) == NPZ


def test_libsvm_text_keeps_every_digit(tmp_path):
    model = load(tmp_path, "m", TEXT.encode())
    assert (model.kernel, model.intercept, model.labels.tolist()) == (PLAIN.kernel, 0.25, [7, -3])
    assert_array_equal(model.vectors.toarray()[:, 1:], PLAIN.vectors)
    assert encode_model(model, Path("m")).decode() == TEXT


@pytest.mark.parametrize(
    "name", ["c_svc_linear", "c_svc_poly", "c_svc_rbf", "c_svc_sigmoid", "c_svc_weighted", "nu_svc"]
)
def test_libsvm_models_give_their_recorded_predictions(shared, name):
    folder = shared / "data/formats/libsvm_models"
    model = load_model(str(folder / f"{name}.model"))
    data = read_whole(str(shared / "data/sets/heart_scale"), schema=Schema(model.first_index))
    predictions = predicted_labels(model, decision_values(model, data.samples))
    assert_array_equal(predictions, np.loadtxt(folder / f"{name}.predictions"))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("multiclass", "two classes"),
        ("epsilon_svr", "only classifies"),
        ("precomputed", "kernel_type should be"),
    ],
)
def test_libsvm_models_of_other_kinds_are_refused(shared, name, cause):
    with pytest.raises(InputError, match=rf"{name}\.model:\d: .*{cause}"):
        load_model(str(shared / f"data/formats/libsvm_models/{name}.model"))


def test_a_libsvm_model_with_no_support_vectors(tmp_path):
    text = b"svm_type c_svc\nkernel_type rbf\ngamma 1\nnr_class 1\ntotal_sv 0\nrho\nlabel 4\nnr_sv 0\nSV\n"
    model = load(tmp_path, "m", text)
    assert predicted_labels(model, decision_values(model, np.eye(2))).tolist() == [4, 4]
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
    ("header", header(version=2, task="new"), "format version 2; upgrade"),
    ("header", header(features=2), "vector_columns is out of range"),
    ("header", header(kernel={"type": "rbf", "gamma": float("nan")}), "header is not valid"),
    ("header", header(kernel={"type": "polynomial", "degree": -1}), "out of range"),
    ("header", np.array([{}], object), "allow_pickle"),
    ("coefficients", np.ones((1, 2)), "vector_bounds has the wrong shape"),
    ("intercepts", np.array([np.nan]), "intercepts is not finite"),
    ("labels", np.arange(3.0), "labels has the wrong shape"),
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
        ("degree 2\n", "", "no degree line"),
        ("0.7 1:", "0.7 9:", "m:12: feature 3 comes after feature 9"),
        ("svm_type", "+1", "m:1: this is not a LIBSVM model"),
    ],
)
def test_inconsistent_text_is_an_error(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, "m", TEXT.replace(old, new).encode())


@pytest.mark.parametrize(("labels", "scaled"), [([0.5, 1], False), ([0, 2**31], False), ([0, 1], True)])
def test_only_our_format_holds(labels, scaled):
    check_format_holds(Path("m.npz"), np.array(labels), scaled)
    with pytest.raises(InputError, match=r"ending in \.npz"):
        check_format_holds(Path("m.model"), np.array(labels), scaled)
