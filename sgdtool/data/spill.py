"""Parsed rows in a temporary file, to be replayed without parsing them again."""

import math
from collections.abc import Iterator
from itertools import cycle
from typing import NamedTuple

import numpy as np

from sgdtool.data.rows import Array, Random, Rows
from sgdtool.data.shelf import Shelf
from sgdtool.data.windows import LARGE, Window

PIECES_PER_WINDOW = 128  # of a large window
GOLDEN = (5**0.5 - 1) / 2


class Piece(NamedTuple):
    place: int  # on the shelf
    rows: int
    entries: int


class Spill:
    """Each window is stored as pieces, so that a replayed window can take a piece from all over the input."""

    def __init__(self, room: float) -> None:
        """`room` is the bytes that may stay in memory."""
        self.windows: list[list[Piece]] = []
        self._width = 0
        self._shelf = Shelf(room)
        self._buffers = cycle([LARGE.buffer(), LARGE.buffer()])  # one to learn from, and one to fill

    def close(self) -> None:
        self._shelf.close()

    def add(self, window: Window, order: Array) -> None:
        """Store the window's rows in the given order."""
        pieces, values = [], window.rows.values
        one_value = (values[:64] == values[:1]).all() and (values == values[:1]).all()
        share = max(len(order) / LARGE.rows, window.rows.lengths(order).sum() / LARGE.entries)
        for picks in np.array_split(order, min(math.ceil(share * PIECES_PER_WINDOW), len(order))):
            rows = window.rows.picked(picks)
            pieces.append(Piece(len(self._shelf), len(rows), rows.entries))
            # Fresh pages are most of the cost of a spill, so it is kept small where that is easy.
            rows.indices = rows.indices.astype(np.min_scalar_type(window.width), copy=False)
            rows.values = rows.values[:1].copy() if one_value else rows.values
            self._shelf.append(_stored_arrays(rows, 0, len(rows), 0, rows.entries))
        self.windows.append(pieces)
        self._width = max(self._width, window.width)

    def replay(self, rng: "Random | None", first: int = 0) -> Iterator[Window]:
        """The stored windows from `first` on: in order, or with `rng` dealt out so that each is like the whole."""
        windows = self.windows[first:]
        pieces = [piece for window in windows for piece in window]
        if rng:
            # Steps of the golden ratio spread evenly, however many windows there are for each replayed one to draw on.
            phases = (rng.random() + GOLDEN * np.arange(len(windows))) % 1
            turns = [(rng.permutation(len(w)) + phase) / len(w) for w, phase in zip(windows, phases, strict=True)]
            pieces = [pieces[at] for at in np.argsort(np.concatenate(turns), kind="stable")]

        def filled(last: bool) -> Window:
            return Window(window.first(count), self._width, last, order=rng.permutation(count) if rng else None)

        window, count = next(self._buffers), 0
        for piece in pieces:
            if count and (count + piece.rows > LARGE.rows or window.starts[count] + piece.entries > LARGE.entries):
                yield filled(last=False)
                window, count = next(self._buffers), 0
            self._read(piece, window, count)
            count += piece.rows
        yield filled(last=True)

    def _read(self, piece: Piece, into: Rows, row: int) -> None:
        entry = int(into.starts[row])
        self._shelf.copy(piece.place, _stored_arrays(into, row, row + piece.rows, entry, entry + piece.entries))
        into.starts[row + 1 : row + 1 + piece.rows] += entry


def _stored_arrays(rows: Rows, first: int, end: int, first_entry: int, end_entry: int) -> list[Array]:
    by_row = [array[first:end] for array in (rows.labels, rows.weights, rows.starts[1:])]
    return [*by_row, rows.indices[first_entry:end_entry], rows.values[first_entry:end_entry]]
