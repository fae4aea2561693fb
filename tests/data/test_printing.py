import numpy as np
import pytest
from scipy import sparse

from kubesvm.data.printing import FEWEST, print_rows, print_vectors
from kubesvm.data.writing import format_number


@pytest.fixture(scope="module")
def values():
    rng = np.random.default_rng(0)
    anything = rng.integers(2**63 - 2**52, size=20_000).view(np.float64)
    tens = np.array([float(f"{head}e{power}") for head in ("1", "9.999995") for power in range(-323, 308)])
    ties = rng.integers(2**24, size=20_000) / 2.0 ** rng.integers(-8, 40, size=20_000)
    halves = (rng.integers(10**5, 10**6, size=20_000) + 0.5) * 10.0 ** rng.integers(-12, 9, size=20_000)
    near = np.concatenate([tens, np.nextafter(tens, 0), np.nextafter(tens, np.inf)])
    return np.concatenate([[0, 5e-324, 1.7e308], anything, near, ties, halves, rng.normal(size=20_000)])


@pytest.mark.parametrize("digits", [6, 17])
def test_numbers_are_written_as_printf_writes_them(values, digits):
    lines = print_rows(np.column_stack([values, -values]), digits).decode().splitlines()
    assert lines == [f"{value:.{digits}g} {-value:.{digits}g}" for value in values.tolist()]


def test_the_fewest_digits_read_back_and_are_nearly_always_pythons(values):
    words = print_rows(values[:, None], FEWEST).decode().split()
    assert list(map(float, words)) == values.tolist()
    assert np.mean(np.array(words) == list(map(format_number, values))) > 0.99


def test_indices_of_every_length():
    indices = np.array([0, 9, 10, 99_999_999, 100_000_000, 100_000_001, 2**31 - 2])
    samples = sparse.csr_array((np.ones(7), indices, [0, 0, 7]))
    text = b"".join(print_vectors(np.array([[1, -0.5], [0, 2]]), FEWEST, samples, 0)).decode()
    assert text == "1 -0.5\n0 2" + "".join(f" {index}:1" for index in indices) + "\n"
