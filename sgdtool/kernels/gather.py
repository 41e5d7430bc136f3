"""Copy chosen rows out of a window, in the order and in the units in which they are to be learned."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import copysignf, fabsf, sqrt
from cython.cimports.libc.string import memcmp, memcpy, memset
from cython.cimports.sgdtool.kernels.types import (
    Bytes,
    Double,
    Doubles,
    Float,
    Floats,
    Ints,
    Size,
    Sizes,
    Slot,
    Slots,
    prefetch,
    unlikely,
)


@cython.final
@cython.cclass
class Buffers:
    labels: Doubles
    weights: Floats
    starts: Sizes
    slots: Slots
    values: Floats

    def __init__(self, rows: Any) -> None:
        self.labels, self.weights, self.starts = rows.labels, rows.weights, rows.starts
        self.slots, self.values = rows.indices, rows.values


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def begin_row(source: Buffers, picks: Sizes, place: Size, target: Buffers) -> tuple[Size, Size]:
    """Copy the label and weight, and ask for the rows to come, which lie all over memory. Returns the entries."""
    if place + 16 < picks.shape[0]:
        coming: Size = picks[place + 16]
        prefetch(cython.address(source.starts[coming]))
        prefetch(cython.address(source.labels[coming]))
        prefetch(cython.address(source.weights[coming]))
        coming = picks[place + 6]
        entry: Size
        for entry in range(source.starts[coming], min(source.starts[coming + 1], source.starts[coming] + 256), 16):
            prefetch(cython.address(source.slots[entry]))
            prefetch(cython.address(source.values[entry]))
    row: Size = picks[place]
    target.labels[place], target.weights[place] = source.labels[row], source.weights[row]
    return source.starts[row], source.starts[row + 1]


def pick_rows(rows: Any, picks: Sizes, into: Any, enough: Size, factor: Float = 1, skip: Size = 0) -> Size:
    """Copy the rows `picks` to `into`, with every value times `factor`, until it holds `enough` entries.

    The first `skip` entries of each are left out. Returns how many rows were copied.
    """
    source: Buffers = Buffers(rows)
    target: Buffers = Buffers(into)
    most: Size = min(picks.shape[0], target.labels.shape[0])
    place: Size = 0
    filled: Size = 0
    first: Size
    end: Size
    entry: Size
    with cython.nogil:
        while place < most and filled < enough:
            first, end = begin_row(source, picks, place, target)
            first += skip
            if end > first:
                memcpy(cython.address(target.slots[filled]), cython.address(source.slots[first]), 4 * (end - first))
            for entry in range(end - first):
                target.values[filled + entry] = factor * source.values[first + entry]
            filled += end - first
            place += 1
            target.starts[place] = filled
    return place


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def held(value: Float, limit: Float, substitute: Float) -> Float:
    if unlikely(fabsf(value) > limit):
        return copysignf(substitute, value)
    return value


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def lay_out(source: Buffers, first: Size, end: Size, target: Buffers, start: Size, dense: Slots, columns: Ints) -> Size:
    """Copy a row's entries to `start`: every dense feature, at 0 if absent, and then the others. Returns their end."""
    width: Size = dense.shape[0]
    filled: Size = start + width
    entry: Size
    memcpy(cython.address(target.slots[start]), cython.address(dense[0]), 4 * width)
    if end - first >= width and memcmp(cython.address(source.slots[first]), cython.address(dense[0]), 4 * width) == 0:
        memcpy(cython.address(target.values[start]), cython.address(source.values[first]), 4 * width)
        first += width
    else:
        memset(cython.address(target.values[start]), 0, 4 * width)
    for entry in range(first, end):
        slot: Slot = source.slots[entry]
        column: Size = columns[slot]  # they count from 1, and 0 marks a sparse feature
        sparse: Size = column == 0
        at: Size = start - 1 + column + (-sparse & (filled - start + 1))  # no branch: the two kinds interleave
        target.slots[at], target.values[at] = slot, source.values[entry]
        filled += sparse
    return filled


def pick_scaled(rows: Any, picks: Sizes, into: Any, enough: Size, units: Any) -> Size:
    """As `pick_rows`, with each value in the given `scaling.units.Units`.

    Each row starts with all the dense features, in the order of their columns, and goes on with the others.
    """
    source: Buffers = Buffers(rows)
    target: Buffers = Buffers(into)
    factors: Floats = units.factors
    columns: Ints = units.columns
    dense: Slots = units.dense
    dense_centres: Floats = units.centres[units.dense]
    dense_factors: Floats = units.factors[units.dense]
    limit: Float = units.limit
    substitute: Float = units.substitute
    width: Size = dense.shape[0]
    most: Size = min(picks.shape[0], target.labels.shape[0])
    place: Size = 0
    filled: Size = 0
    first: Size
    end: Size
    entry: Size
    with cython.nogil:
        while place < most and filled < enough:
            first, end = begin_row(source, picks, place, target)
            if width:
                start: Size = filled
                filled = lay_out(source, first, end, target, start, dense, columns)
                for entry in range(width):  # this loop runs in vectors
                    scaled: Float = (target.values[start + entry] - dense_centres[entry]) * dense_factors[entry]
                    target.values[start + entry] = copysignf(substitute, scaled) if fabsf(scaled) > limit else scaled
                for entry in range(start + width, filled):
                    target.values[entry] = held(target.values[entry] * factors[target.slots[entry]], limit, substitute)
            else:
                for entry in range(first, end):
                    slot: Slot = source.slots[entry]
                    target.slots[filled] = slot
                    target.values[filled] = held(source.values[entry] * factors[slot], limit, substitute)
                    filled += 1
            place += 1
            target.starts[place] = filled
    return place


def append_rows(
    block: Any, first: Size, into: Any, count: Size, most_rows: Size, enough: Size
) -> tuple[Size, slice, slice]:
    """Copy rows from `first` on after the `count` of `into`, until it has `most_rows`, or `enough` entries.

    The indices are left to the caller. Returns how many rows were copied, where their entries were, and where they are.
    """
    labels: Doubles = block.labels
    weights: Floats = block.weights
    starts: Sizes = block.starts
    values: Floats = block.values
    target: Buffers = Buffers(into)
    start: Size = starts[first]
    filled: Size = target.starts[count]
    row: Size = first
    with cython.nogil:
        while row < labels.shape[0] and count < most_rows and target.starts[count] < enough:
            target.labels[count], target.weights[count] = labels[row], weights[row]
            row, count = row + 1, count + 1
            target.starts[count] = starts[row] + filled - start
        if starts[row] > start:
            memcpy(cython.address(target.values[filled]), cython.address(values[start]), 4 * (starts[row] - start))
    return row - first, slice(start, starts[row]), slice(filled, target.starts[count])


def pick_entries(starts: Sizes, picks: Sizes, column: Any, count: Size) -> Any:
    """The `count` entries of the rows `picks`, from a column of any type."""
    result = np.empty(count, column.dtype)
    source: Bytes = column.view(np.uint8)
    target: Bytes = result.view(np.uint8)
    size: Size = column.itemsize
    filled: Size = 0
    place: Size
    with cython.nogil:
        for place in range(picks.shape[0]):
            first: Size = size * starts[picks[place]]
            length: Size = size * starts[picks[place] + 1] - first
            if length:
                memcpy(cython.address(target[filled]), cython.address(source[first]), length)
            filled += length
    return result


def normalise_rows(rows: Any) -> None:
    """Scale each row to length 1, in place."""
    starts: Sizes = rows.starts
    values: Floats = rows.values
    row: Size
    entry: Size
    with cython.nogil:
        for row in range(starts.shape[0] - 1):
            squares: Double = 0
            for entry in range(starts[row], starts[row + 1]):
                squares += cython.cast(Double, values[entry]) * values[entry]
            factor: Double = 1 / sqrt(squares)
            for entry in range(starts[row], starts[row + 1]):
                values[entry] *= factor
