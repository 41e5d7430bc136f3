"""The rows that the exact solvers pass over, in batches that stay in cache."""

import copy
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from sgdtool.data.rows import Array, Rows
from sgdtool.data.shelf import Shelf

BATCH_CELLS = 1 << 18


class Batch(NamedTuple):
    numbers: Array  # of the rows, within the whole input
    dense: Array  # a column for each dense coordinate
    rows: Rows  # the labels and weights, and the sparse features

    @property
    def cells(self) -> int:
        return self.dense.size + self.rows.entries + len(self.rows)

    def picked(self, picks: Array) -> "Batch":
        return Batch(self.numbers[picks], self.dense[picks], self.rows.picked(picks))


class Store:
    def __init__(self, batches: Iterable[Batch]) -> None:
        self.rows = self.cells = 0
        self.weight = 0.0
        self._shelf = Shelf()
        self._held: Array | None = None
        for batch in _regrouped(batches):
            self.rows, self.cells = self.rows + len(batch.rows), self.cells + batch.cells
            self.weight += float(batch.rows.weights.sum(dtype=np.float64))
            self._shelf.append([batch.numbers, batch.dense, *batch.rows.arrays()])

    def __len__(self) -> int:
        return len(self._shelf)

    def __getitem__(self, place: int) -> Batch:
        numbers, dense, *arrays = self._shelf[place]
        rows = Rows(*arrays)
        if self._held is not None:
            rows.weights = rows.weights * ~self._held[numbers]
        return Batch(numbers, dense, rows)

    def __iter__(self) -> Iterator[Batch]:
        return (self[place] for place in range(len(self)))

    def without(self, held: Array) -> "Store":
        """A view in which the rows that `held` marks weigh nothing. The others weigh as much as in the whole."""
        view = copy.copy(self)
        view._held = held
        return view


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
