import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from kubesvm.data.scaling import fit_scaling
from kubesvm.errors import InputError


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("method", "reference"), [("minmax", MinMaxScaler), ("standard", StandardScaler)])
def test_scaling_agrees_with_scikit_learn(layout, method, reference):
    rng = np.random.default_rng(1)
    samples = rng.normal(size=(60, 4)) * [1, 1e6, 1e-6, 1] * (rng.random((60, 4)) < 0.3) + [0, 0, 0, 1e6]
    scaled = fit_scaling(layout(samples[:40]), method, shift_matters=True).apply(layout(samples))
    assert_allclose(scaled, reference().fit(samples[:40]).transform(samples), atol=1e-8)


def test_columns_with_no_scale_are_left_out():
    scaling = fit_scaling(np.array([[5.0, 0, 0, 0], [5, 2, 0, 4]]), "minmax", shift_matters=True)
    assert scaling.apply(np.array([[9.0, 1, 9, 1, 9]])).tolist() == [[0.5, 0.25]]
    assert scaling.apply(np.array([[9.0, 1]])).tolist() == [[0.5, 0]]


@pytest.mark.parametrize(("rows", "shift_matters"), [(100, False), (5000, True)])
def test_sparse_data_stays_sparse(rows, shift_matters):
    columns = np.linspace(0, 2e9, rows).astype(np.int32)
    samples = sparse.csr_array((np.full(rows, -3.0), columns, np.arange(rows + 1)))
    scaled = fit_scaling(samples, "standard", shift_matters).apply(samples)
    assert (scaled.shape, scaled.nnz) == ((rows, rows), rows)
    assert scaled[:, [7]].toarray().std() == pytest.approx(1)


@pytest.mark.parametrize("method", ["minmax", "standard"])
@pytest.mark.parametrize(
    ("column", "cause"), [([0, 0], "zero"), ([3, 3], "constant"), ([-1e308, 1e308], "overflows")]
)
def test_what_cannot_be_scaled(method, column, cause):
    with pytest.raises(InputError, match=cause):
        fit_scaling(np.array(column, float)[:, None], method, shift_matters=True)


@pytest.mark.parametrize("method", ["minmax", "standard"])
@pytest.mark.parametrize("density", [0.1, 0.9])
def test_dense_and_sparse_samples_scale_alike(method, density):
    rng = np.random.default_rng(2)
    samples = (rng.normal(size=(9000, 9)) * (rng.random((9000, 9)) < density)).astype(np.float32)
    samples[:, 3] = 0
    one, other = (fit_scaling(layout(samples), method, False) for layout in (np.asarray, sparse.csr_array))
    for name in "columns", "shift", "spread":
        assert_allclose(getattr(one, name), getattr(other, name), rtol=1e-10)
    assert_allclose(one.apply(samples), sparse.csr_array(one.apply(sparse.csr_array(samples))).toarray())
