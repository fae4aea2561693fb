import gzip
import lzma

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from kubesvm.errors import InputError
from kubesvm.learners.prediction import Predictor, unchanged
from kubesvm.learners.verdicts import predictions
from kubesvm.model.files import load_model

TEXT = """\
SVM-light Version V6.02
0 # kernel type
2 # kernel parameter -d
0.3 # kernel parameter -g
0.5 # kernel parameter -s
-1.5 # kernel parameter -r
empty# kernel parameter -u
3 # highest feature index
9 # number of training documents
4 # number of support vectors plus 1
0.25 # threshold b, each following line is a SV (starting with alpha*y)
-1.5 1:1 3:2 #
1 qid:7 2:-1 # of 1:2
0.5 #
"""
VECTORS, COEFFICIENTS = np.array([[1, 0, 2], [0, -1, 0], [0, 0, 0]]), np.array([-1.5, 1, 0.5])
X = np.random.default_rng(0).normal(size=(20, 3))
KERNELS = [
    X @ VECTORS.T,
    (0.5 * X @ VECTORS.T - 1.5) ** 2,
    np.exp(-0.3 * ((X[:, None] - VECTORS) ** 2).sum(axis=2)),
    np.tanh(0.5 * X @ VECTORS.T - 1.5),
]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("svmlight")

    def load(text, task=None, name="model", pack=bytes):
        (folder / name).write_bytes(pack(text.encode()))
        return load_model(str(folder / name), task)

    return load


def applied(model, samples=X, verdict=unchanged):
    """The model's columns count from 0."""
    return Predictor(model).apply(verdict, np.pad(samples, [(0, 0), (1, 0)])).squeeze()


@pytest.mark.parametrize("code", range(4))
def test_each_kernel_follows_its_formula(load, code):
    text, expected = (
        TEXT.replace("0 # kernel type", f"{code} # kernel type"),
        KERNELS[code] @ COEFFICIENTS - 0.25,
    )
    assert_allclose(applied(load(text), verdict=predictions), expected, atol=1e-5)
    assert_array_equal(applied(load(text, "c-svc"), verdict=predictions), np.sign(expected))


def test_line_ends_and_compression_do_not_matter(load):
    for model in (
        load("\ufeff" + TEXT.replace("\n", "\r\n")),
        load(TEXT[:-1]),
        load(TEXT, None, "m.gz", gzip.compress),
    ):
        assert_array_equal(applied(model), applied(load(TEXT)))


BAD = {
    "a kernel of the user's": ("0 # kernel type", "4 # kernel type", ":2: .*user-defined kernel"),
    "no such kernel": ("0 # kernel type", "7 # kernel type", ":2: the kernel type is 7"),
    "a word": ("0.25 #", "nan #", ":11: expected the threshold b"),
    "a lost header line": ("9 # number of training documents\n", "", ":10: expected the number of support"),
    "a lost vector": ("0.5 #\n", "", ":10: .*promises 3 support vectors, but the file holds 2"),
    "one too many": ("0.5 #\n", "0.5 #\n1 #\n", ":10: .*holds 4"),
    "a feature too high": ("3:2", "5:2", ":8: the highest feature index is 3"),
    "a bad coefficient": ("1 qid", "x qid", ":13: the coefficient 'x'"),
    "a bad value": ("2:-1", "2:inf", ":13: the value 'inf'"),
}


@pytest.mark.parametrize(("old", "new", "message"), BAD.values(), ids=BAD)
def test_a_fault_is_named_with_its_line(load, old, new, message):
    with pytest.raises(InputError, match=message):
        load(TEXT.replace(old, new))


@settings(max_examples=60)
@given(st.integers(len("SVM-light Version"), len(TEXT) - 2))
def test_a_file_that_is_cut_anywhere_is_refused(load, length):
    with pytest.raises(InputError, match=r"model:\d+: .*cut short"):
        load(TEXT[:length])


def test_real_models_give_the_sum_that_their_text_spells_out(shared):
    for name in "cath_rbf.model.xz", "crlf_linear.model", "svm_rank.model":
        path = shared / "data/formats/svmlight_models" / name
        text = (lzma.decompress if name.endswith("xz") else bytes)(path.read_bytes()).decode()
        lines = [line.partition("#")[0].split() for line in text.splitlines()]
        vectors = np.zeros((len(lines) - 11, int(lines[7][0])))
        for vector, line in zip(vectors, lines[11:], strict=True):
            for index, value in (pair.split(":") for pair in line[1:]):
                vector[int(index) - 1] = float(value)
        samples = vectors[:5] + 0.1
        gram = (
            np.exp(-((samples[:, None] - vectors) ** 2).sum(axis=2)) if "rbf" in name else samples @ vectors.T
        )
        expected = gram @ [float(line[0]) for line in lines[11:]] - float(lines[10][0])
        assert_allclose(applied(load_model(str(path)), samples), expected, atol=1e-3)


def test_a_multiclass_model_has_a_block_of_weights_for_each_class(shared):
    """Training adds each sample to one block and takes it from another, so the blocks sum to zero."""
    model = load_model(str(shared / "data/formats/svmlight_models/svm_multiclass.model"))
    weights = applied(model, np.eye(80))
    assert_array_equal(model.labels, np.arange(1, 26))
    assert_allclose(weights[:2, 0], [0.017271416, 0.12133304], rtol=1e-6)
    assert_allclose(weights.sum(axis=1), 0, atol=1e-5)


def test_two_classes_of_a_multiclass_model_make_one_function(load):
    head = "SVM-multiclass Version V2.20\n2 # classes\n2 # base features\n0 # loss\n"
    model = load(head + TEXT.partition("\n")[2].replace("0.25 #", "0 #"))
    scores = X[:, :2] @ np.append(COEFFICIENTS @ VECTORS, 0).reshape(2, 2).T
    assert_array_equal(applied(model, X[:, :2], predictions), 1 + scores.argmax(axis=1))


def test_a_tagger_is_refused_by_name(shared):
    with pytest.raises(InputError, match=":1: this is a model of SVM-HMM"):
        load_model(str(shared / "data/formats/svmlight_models/svm_hmm.model"))
