"""Lists of arrays that are read many times: in memory as far as they fit, and otherwise from disk."""

from typing import NamedTuple

import numpy as np

from sgdtool.data.rows import Array
from sgdtool.data.spill import ScratchFile
from sgdtool.memory import total_memory

MEMORY_SHARE = 0.25


class Spilled(NamedTuple):
    offset: int
    layout: list[tuple[tuple[int, ...], np.dtype[np.generic]]]


class Shelf:
    """Where an item is kept changes no result. Several threads may read at once."""

    def __init__(self, room: float | None = None) -> None:
        """`room` is the bytes that may stay in memory."""
        self._room = MEMORY_SHARE * total_memory() if room is None else room
        self._items: list[list[Array] | Spilled] = []
        self._file: ScratchFile | None = None

    def __len__(self) -> int:
        return len(self._items)

    def append(self, arrays: list[Array]) -> None:
        """They are not copied."""
        self._room -= sum(array.nbytes for array in arrays)
        if self._room >= 0:
            self._items.append(arrays)
        else:
            self._file = self._file or ScratchFile()
            self._items.append(Spilled(self._file.append(arrays), [(array.shape, array.dtype) for array in arrays]))

    def __getitem__(self, place: int) -> list[Array]:
        item = self._items[place]
        if not isinstance(item, Spilled):
            return item
        assert self._file
        arrays = [np.empty(shape, dtype) for shape, dtype in item.layout]
        self._file.read(arrays, item.offset)
        return arrays
