import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kubesvm.data import growing


@pytest.mark.parametrize("advice", [growing._HUGE_PAGES, None])
def test_it_keeps_what_it_was_given_as_its_memory_changes(monkeypatch, advice):
    monkeypatch.setattr(growing, "_HUGE_PAGES", advice)
    table, grown = np.arange(3_000_000, dtype=np.float32).reshape(-1, 4)[:, 1:], growing.Growing()
    for piece in np.split(table, [0, 1, 100_000, 200_000, 200_000, 250_000]):
        grown.append(piece)
    assert_array_equal(grown.whole(), table.ravel().astype(float), strict=True)
