import tracemalloc

import numpy as np

from kubesvm.backends.cpu.memory import Recycler

BYTE, MIB = np.dtype(np.uint8), 2**20


def test_tables_that_grow_are_not_all_kept():
    recycler = Recycler()
    recycler.take(MIB, BYTE)
    tracemalloc.start()
    try:
        for power in range(10):
            recycler.take(int(MIB * 1.3**power), BYTE)
        assert tracemalloc.get_traced_memory()[0] < 15 * MIB
    finally:
        tracemalloc.stop()


def test_memory_is_lent_again_only_when_its_last_view_has_died():
    recycler = Recycler()
    view = recycler.take(MIB, BYTE).reshape(2, -1)[:1]
    address, other = view.ctypes.data, recycler.take(MIB, BYTE)
    assert not np.shares_memory(view, other)
    del view
    assert recycler.take(MIB, BYTE).ctypes.data == address
