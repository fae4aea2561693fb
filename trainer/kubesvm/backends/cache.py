"""Which kernel rows are kept, and where. A back end holds the rows themselves."""

import numpy as np

from kubesvm.arrays import Array, Indices

_LASTING = 2**32  # outranks any age


class RowCache:
    """Slots for rows, filled in order. When full, rows at a bound go first, and then the longest unused."""

    def __init__(self, capacity: int, rows_in_all: int) -> None:
        self.capacity, self.used = capacity, 0
        self._slot_of = np.full(rows_in_all if capacity else 0, -1, np.int32)
        self._id_in, self._worth = np.zeros((2, capacity), np.int64)
        self._clock = 0

    def find(self, ids: Indices) -> Indices:
        """Return each row's slot, or −1."""
        return self._slot_of[ids].astype(np.int64) if self.capacity else np.full(len(ids), -1)

    def admit(self, ids: Indices, slots: Indices, lasting: Array) -> None:
        """Note a use of the rows, and give slots to those that `find` had none for, as far as they deserve.

        A slot that `find` returned keeps its row until the next call.
        """
        if not self.capacity:
            return
        self._clock += 1
        worth, hit = self._clock + _LASTING * lasting, slots >= 0
        self._worth[slots[hit]] = 4 * _LASTING
        missing = np.flatnonzero(~hit)
        fresh = min(len(missing), self.capacity - self.used)
        if fresh < len(missing):
            missing = missing[np.argsort(-worth[missing], kind="stable")]
            victims = np.argsort(self._worth[: self.used], kind="stable")[: len(missing) - fresh]
            victims = victims[self._worth[victims] < worth[missing[fresh : fresh + len(victims)]]]
            self._slot_of[self._id_in[victims]] = -1
            slots[missing[fresh : fresh + len(victims)]] = victims
        slots[missing[:fresh]] = self.used + np.arange(fresh)
        self.used += fresh
        held = slots >= 0
        self._slot_of[ids[held]], self._id_in[slots[held]], self._worth[slots[held]] = (
            slots[held],
            ids[held],
            worth[held],
        )

    def ids(self) -> Indices:
        return self._id_in[: self.used].copy()

    def resize(self, capacity: int) -> None:
        """Change the capacity, to no more than it first was."""
        self.truncate(capacity)
        self.capacity = capacity

    def truncate(self, used: int) -> None:
        """Forget the rows in slots from `used` on."""
        self._slot_of[self._id_in[used : self.used]] = -1
        self.used = min(self.used, used)
