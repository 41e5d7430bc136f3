"""Sparse rows, in compressed-row form."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from sgdtool.kernels.gather import pick_entries, pick_rows

Array = np.ndarray[Any, np.dtype[Any]]
Random: TypeAlias = "np.random.Generator"  # quoted, so that numpy.random is imported only when it is used
NO_QUERY = 2**64 - 1


@dataclass
class Rows:
    """Row i holds entries starts[i] to starts[i + 1] of `indices` and `values`, which may run on past the last row.

    The parser fills `indices` with 64-bit indices as written. From `features.py` on, they are 32-bit slots.
    """

    labels: Array
    weights: Array
    starts: Array
    indices: Array
    values: Array
    queries: Array | None = None  # only as they come from the parser, and only if asked for

    @classmethod
    def room_for(cls, rows: int, entries: int, index_type: type[np.unsignedinteger[Any]] = np.uint32) -> Self:
        """Unfilled buffers. Pages that are never written take no memory."""
        starts = np.empty(rows + 1, np.int64)
        starts[0] = 0
        return cls(
            np.empty(rows), np.empty(rows, np.float32), starts, np.empty(entries, index_type), np.empty(entries, "f4")
        )

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> Self:
        starts = np.r_[0, np.cumsum(np.concatenate([np.diff(part.starts) for part in parts]))]
        columns = zip(*((part.labels, part.weights, part.indices, part.values) for part in parts), strict=True)
        labels, weights, indices, values = map(np.concatenate, columns)
        queries = None if parts[0].queries is None else np.concatenate([part.query_ids for part in parts])
        return cls(labels, weights, starts, indices, values, queries)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def entries(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def longest(self) -> int:
        """The most entries in a row. Kernels size their scratch by it, so ask only once the rows are filled."""
        return int(np.diff(self.starts).max(initial=0))

    @property
    def query_ids(self) -> Array:
        """NO_QUERY for a row that has none."""
        return np.full(len(self), NO_QUERY, np.uint64) if self.queries is None else self.queries

    def arrays(self) -> list[Array]:
        """From which `Rows(*arrays)` makes these rows again."""
        arrays = [self.labels, self.weights, self.starts, self.indices, self.values]
        return arrays if self.queries is None else [*arrays, self.queries]

    def first(self, count: int) -> "Rows":
        """A view of the first `count` rows."""
        starts = self.starts[: count + 1]
        return self._taken(slice(count), starts, self.indices[: starts[-1]], self.values[: starts[-1]])

    def parts(self, size: int) -> Iterator["Rows"]:
        """Views of `size` rows at a time."""
        for at in range(0, len(self), size):
            starts = self.starts[at : at + size + 1]
            entries = slice(starts[0], starts[-1])
            yield self._taken(slice(at, at + size), starts - starts[0], self.indices[entries], self.values[entries])

    def picked(self, picks: Array, skip: int = 0) -> "Rows":
        """A copy of the rows `picks`, without the first `skip` entries of each."""
        entries = int(self.lengths(picks).sum()) - skip * len(picks)
        copy = Rows.room_for(len(picks), entries)
        return copy.first(pick_rows(self, picks, copy, entries + 1, 1, skip))

    def where(self, chosen: Array) -> "Rows":
        """A copy of the rows that `chosen` marks, with indices of either kind."""
        picks = np.flatnonzero(chosen)
        starts = np.r_[0, np.cumsum(self.lengths(picks))]
        indices, values = (
            pick_entries(self.starts, picks, column, starts[-1]) for column in (self.indices, self.values)
        )
        return self._taken(picks, starts, indices, values)

    def _taken(self, rows: Array | slice, starts: Array, indices: Array, values: Array) -> "Rows":
        queries = None if self.queries is None else self.queries[rows]
        return Rows(self.labels[rows], self.weights[rows], starts, indices, values, queries)

    def lengths(self, picks: Array) -> Array:
        lengths: Array = self.starts[picks + 1] - self.starts[picks]
        return lengths


def lengthened(array: Array, length: int) -> Array:
    """`array`, with zeros after it up to `length` rows. Room that an earlier call left spare is used first."""
    if len(array) >= length:
        return array
    room = array.base
    if not isinstance(room, Spare) or len(room) < length:
        # Untouched pages are free, and copying is not, so the spare room is generous until it is large itself.
        # An array that has not grown before gets none: it may be for a short trial, whose memory can then be reused.
        row_bytes = array.itemsize * math.prod(array.shape[1:])
        spare = max(length // 2, min(31 * length, (256 << 20) // row_bytes)) if len(array) else 0
        room = Spare((length + spare, *array.shape[1:]), array.dtype)
        room[: len(array)] = array
    room[len(array) : length] = 0  # a fresh page that is read before it is written faults twice, at six times the cost
    return np.ndarray((length, *array.shape[1:]), array.dtype, room)


class Spare(np.ndarray[Any, Any]):
    """The memory behind an array from `lengthened`."""


def leading(rows: Rows, order: Array, entries: float, least_rows: int = 1) -> Array:
    """The start of `order`: about `entries` entries, counting one more for each row."""
    return order[: max(least_rows, int(entries * len(rows) / (rows.entries + len(rows))))]
