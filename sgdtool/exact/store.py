"""Rows that are passed over many times: in memory as far as they fit, and otherwise replayed from disk."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from sgdtool.data.rows import Array, Rows
from sgdtool.data.spill import ScratchFile
from sgdtool.memory import total_memory

BATCH_CELLS = 1 << 18
MEMORY_SHARE = 0.25


class Batch(NamedTuple):
    numbers: Array  # of the rows, within the whole input
    dense: Array  # a column for each dense coordinate
    rows: Rows  # the labels and weights, and the sparse features

    @property
    def cells(self) -> int:
        return self.dense.size + self.rows.entries + len(self.rows)

    def arrays(self) -> list[Array]:
        rows = self.rows
        return [self.numbers, self.dense, rows.labels, rows.weights, rows.starts, rows.indices, rows.values]

    def picked(self, picks: Array) -> "Batch":
        return Batch(self.numbers[picks], self.dense[picks], self.rows.picked(picks))


class Spilled(NamedTuple):
    offset: int
    layout: list[tuple[tuple[int, ...], np.dtype[np.generic]]]


class Store:
    """Where a batch is kept does not change any result. Several threads may read at once."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        self.rows = self.cells = 0
        self.weight = 0.0
        self._kept: list[Batch | Spilled] = []
        self._file: ScratchFile | None = None
        room = MEMORY_SHARE * total_memory()
        for batch in _regrouped(batches):
            self.rows, self.cells = self.rows + len(batch.rows), self.cells + batch.cells
            self.weight += float(batch.rows.weights.sum(dtype=np.float64))
            room -= sum(array.nbytes for array in batch.arrays())
            self._kept.append(batch if room >= 0 else self._spill(batch))

    def __len__(self) -> int:
        return len(self._kept)

    def __getitem__(self, place: int) -> Batch:
        kept = self._kept[place]
        if isinstance(kept, Batch):
            return kept
        assert self._file
        arrays = [np.empty(shape, dtype) for shape, dtype in kept.layout]
        self._file.read(arrays, kept.offset)
        return Batch(arrays[0], arrays[1], Rows(*arrays[2:]))

    def __iter__(self) -> Iterator[Batch]:
        return (self[place] for place in range(len(self)))

    def _spill(self, batch: Batch) -> Spilled:
        self._file = self._file or ScratchFile()
        return Spilled(self._file.append(batch.arrays()), [(array.shape, array.dtype) for array in batch.arrays()])


def _regrouped(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Small batches are joined, as each costs some Python in every pass."""
    waiting: list[Batch] = []
    for batch in batches:
        waiting.append(batch)
        if sum(part.cells for part in waiting) >= BATCH_CELLS // 3:
            yield _joined(waiting)
            waiting = []
    if waiting:
        yield _joined(waiting)


def _joined(parts: list[Batch]) -> Batch:
    if len(parts) == 1:
        return parts[0]
    numbers, dense, rows = zip(*parts, strict=True)
    return Batch(np.concatenate(numbers), np.concatenate(dense), Rows.joined(rows))
