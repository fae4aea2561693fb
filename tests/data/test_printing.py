import numpy as np
import pytest

from kubesvm.data.printing import print_rows


@pytest.mark.parametrize("digits", [6, 17])
def test_numbers_are_written_as_printf_writes_them(digits):
    rng = np.random.default_rng(0)
    anything = rng.integers(2**63 - 2**52, size=20_000).view(np.float64)
    tens = np.array([float(f"{head}e{power}") for head in ("1", "9.999995") for power in range(-323, 308)])
    ties = rng.integers(2**24, size=20_000) / 2.0 ** rng.integers(-8, 40, size=20_000)
    halves = (rng.integers(10**5, 10**6, size=20_000) + 0.5) * 10.0 ** rng.integers(-12, 9, size=20_000)
    near = np.concatenate([tens, np.nextafter(tens, 0), np.nextafter(tens, np.inf)])
    values = np.concatenate([[0, 5e-324, 1.7e308], anything, near, ties, halves, rng.normal(size=20_000)])
    lines = print_rows(np.column_stack([values, -values]), digits).decode().splitlines()
    assert lines == [f"{value:.{digits}g} {-value:.{digits}g}" for value in values.tolist()]
