"""Feature indices, which may be any 64-bit number, to slots, which count up from 0 in order of appearance."""

import numpy as np

from sgdtool.data.rows import Array, lengthened
from sgdtool.errors import SgdtoolError
from sgdtool.kernels.slots import find_slots

# A direct table is faster than hashing, so it covers the indices that it can at a bounded cost in cells.
FEWEST_CELLS = 1 << 14
DIRECT_FLOOR = 1 << 20
DIRECT_ALLOWANCE = 1 << 24  # at up to 256 cells a feature; past this, 16 cells a feature
REBUILT_AT_A_TIME = 1 << 16
MOST_FEATURES = 1 << 31


class FeatureIndex:
    def __init__(self) -> None:
        self.count = 0
        self._keys = np.zeros(0, np.uint64)
        self._direct = np.zeros(0, np.uint32)
        self._hashed = np.zeros((1, 2), np.uint64)
        self._room = 0  # for more indices in the hashed table

    @classmethod
    def of(cls, keys: Array, fixed: bool = False) -> "FeatureIndex":
        """The index that gives slot i to keys[i]. One that is `fixed`, and never added to, needs no copy of them."""
        index = cls()
        index._keys, index.count = keys.astype(np.uint64, copy=not fixed), len(keys)
        index._rebuild()
        return index

    @property
    def keys(self) -> Array:
        """Each slot's index."""
        return self._keys[: self.count]

    def first_keys(self, width: int) -> Array:
        """As `keys`, and safe while another thread is adding more."""
        return self._keys[:width]

    def add(self, indices: Array, slots: Array) -> None:
        """Write the slots of `indices`, giving new ones to those not seen before."""
        if self.count + len(indices) > MOST_FEATURES:
            raise SgdtoolError(f"the input has more than {MOST_FEATURES:,} distinct features, the limit")
        self._keys = lengthened(self._keys, self.count + len(indices))
        done = 0
        while done < len(indices):
            taken, self.count, self._room = find_slots(
                indices[done:], slots[done:], self._direct, self._hashed, self._keys, self.count, self._room
            )
            done += taken
            if done < len(indices):
                self._rebuild()

    def look_up(self, indices: Array) -> Array:
        """The slots of `indices`, with `count` for those not known. Several threads may call this at once."""
        slots = np.empty(len(indices), np.uint32)
        find_slots(indices, slots, self._direct, self._hashed, self._keys, self.count, -1)
        return slots

    def _rebuild(self) -> None:
        """Size both tables for the features so far, with room to hash as many again."""
        keys = self.keys
        allowed = max(DIRECT_FLOOR, min(256 * len(keys), DIRECT_ALLOWANCE), 16 * len(keys))
        if np.count_nonzero(keys < allowed) < 0.9 * len(keys):  # a large table that holds few of them is a waste
            allowed = DIRECT_FLOOR
        cells = max(FEWEST_CELLS, 1 << int(keys.max(where=keys < allowed, initial=0)).bit_length())
        buckets = 1 << (3 * int(np.count_nonzero(keys >= cells)) + 1024).bit_length()
        del self._direct, self._hashed
        # Not `zeros`, for the reason in `lengthened`.
        self._direct, self._hashed = np.full(cells, 0, np.uint32), np.full((buckets, 2), 0, np.uint64)
        self.count, self._room = 0, buckets * 2 // 3
        slots = np.empty(min(len(keys), REBUILT_AT_A_TIME), np.uint32)
        for start in range(0, len(keys), REBUILT_AT_A_TIME):  # each key is written back over itself
            self.add(keys[start : start + REBUILT_AT_A_TIME], slots)
