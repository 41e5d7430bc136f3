"""Lists of arrays that are read many times: in memory as far as they fit, and otherwise from disk."""

import os
import tempfile
import weakref
from typing import NamedTuple

import numpy as np

from sgdtool.data.rows import Array
from sgdtool.errors import SgdtoolError, failing_as, printable
from sgdtool.memory import total_memory

MEMORY_SHARE = 0.25


class ScratchFile:
    """Arrays in a file that has no name, so that the system removes it however the process ends."""

    def __init__(self) -> None:
        folder = os.environ.get("TMPDIR") or tempfile.gettempdir()
        self._failure = f"cannot spill rows to {printable(folder)} (set TMPDIR to a folder with room)"
        self._size = 0
        with failing_as(self._failure):
            self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.raw.close)  # what is still buffered is of no use

    def append(self, arrays: list[Array]) -> int:
        """Returns where they start."""
        offset = self._size
        with failing_as(self._failure):
            self._size += sum(self._file.write(array.data) for array in arrays)
            self._file.flush()
        return offset

    def read(self, arrays: list[Array], offset: int) -> None:
        with failing_as(self._failure):
            size = os.preadv(self._file.fileno(), [array.data for array in arrays], offset)
        if size != sum(array.nbytes for array in arrays):
            raise SgdtoolError(f"{self._failure}: the file came back short")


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
        return self._read(item, [np.empty(*kind) for kind in item.layout]) if isinstance(item, Spilled) else item

    def copy(self, place: int, into: list[Array]) -> None:
        """As by assignment, so an array may have been stored in a narrower type, or as one value for all."""
        item = self._items[place]
        if isinstance(item, Spilled):
            kinds = zip(into, item.layout, strict=True)
            item = self._read(item, [own if (own.shape, own.dtype) == kind else np.empty(*kind) for own, kind in kinds])
        for target, source in zip(into, item, strict=True):
            if target is not source:
                target[...] = source

    def _read(self, item: Spilled, into: list[Array]) -> list[Array]:
        assert self._file
        self._file.read(into, item.offset)
        return into

    def close(self) -> None:
        if self._file:
            self._file.close()
