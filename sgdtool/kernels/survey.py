"""How large the features' values are, for automatic scaling."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import fabsf
from cython.cimports.sgdtool.kernels.types import (
    Bytes,
    Double,
    Doubles,
    DoubleTable,
    Flag,
    Float,
    Floats,
    FloatTable,
    Ints,
    Size,
    Sizes,
    Slots,
    prefetch,
    unlikely,
)


def size_range(values: Any) -> tuple[float, float]:
    """The least and the greatest |value|. Sizes order as their bits do, and integers vectorise."""
    bits: Ints = values.view(np.int32)
    least: cython.int = 0x7F800000
    greatest: cython.int = 0
    entry: Size
    with cython.nogil:
        for entry in range(bits.shape[0]):
            size: cython.int = bits[entry] & 0x7FFFFFFF
            least = min(least, size)
            greatest = max(greatest, size)
    return tuple(np.array([least, greatest], np.int32).view(np.float32).tolist())


def find_far(rows: Any, units: Any, limit: Float) -> tuple[Any, Any]:
    """The rows, and the slots, that have a value beyond the limit in these units. An absent dense feature is 0."""
    starts: Sizes = rows.starts
    slots: Slots = rows.indices
    values: Floats = rows.values
    centres: Floats = units.centres
    factors: Floats = units.factors
    safe: Float = 0.999 * units.safe
    far_rows, far_slots = np.zeros(len(rows), np.uint8), np.zeros(centres.shape[0], np.uint8)
    row_marks: Bytes = far_rows
    slot_marks: Bytes = far_slots
    row: Size
    entry: Size
    with cython.nogil:
        for row in range(row_marks.shape[0]):
            large: cython.int = 0
            for entry in range(starts[row], starts[row + 1]):  # this loop runs in vectors
                large |= fabsf(values[entry]) > safe
            for entry in range(starts[row], starts[row + 1] if large else 0):
                if unlikely(fabsf((values[entry] - centres[slots[entry]]) * factors[slots[entry]]) > limit):
                    row_marks[row] = slot_marks[slots[entry]] = 1
    offset = units.dense[np.abs(units.centres[units.dense] * units.factors[units.dense]) > limit]
    if len(offset):
        far_slots[offset] |= slot_counts(rows, np.arange(len(rows)), len(far_slots))[offset] < len(rows)
    return np.flatnonzero(far_rows), np.flatnonzero(far_slots)


def slot_counts(rows: Any, picks: Sizes, width: Size) -> Any:
    """How many of the rows `picks` hold each slot."""
    starts: Sizes = rows.starts
    slots: Slots = rows.indices
    result = np.full(width, 0, np.int64)
    counts: Sizes = result
    at: Size
    entry: Size
    with cython.nogil:
        for at in range(picks.shape[0]):
            for entry in range(starts[picks[at]], starts[picks[at] + 1]):
                counts[slots[entry]] += 1
    return result


def moments(rows: Any, wanted: Any, centres: Doubles, width: Size) -> Any:
    """For each slot in `wanted`, with its centre: its count of values, and the sums of x - centre and of its square."""
    slots: Slots = rows.indices
    values: Floats = rows.values
    places = np.full(width, -1, np.int32)
    places[wanted] = np.arange(len(wanted))
    place: Ints = places
    table = np.zeros((len(wanted), 3))
    sums: DoubleTable = table
    entry: Size
    with cython.nogil:
        for entry in range(slots.shape[0]):
            at: Size = place[slots[entry]]
            if at >= 0:
                deviation: Double = values[entry] - centres[at]
                sums[at, 0] += 1
                sums[at, 1] += deviation
                sums[at, 2] += deviation * deviation
    return table.T


def column_moments(values: FloatTable, lows: Doubles, highs: Doubles, middles: Floats, centres: Doubles) -> Any:
    """For each column: the share of its values that are not 0, and the means of x - centre and of its square.

    A value that is not 0, and is outside its column's low and high, counts as the middle.
    """
    table = np.zeros((3, values.shape[1]))
    sums: DoubleTable = table
    row: Size
    column: Size
    with cython.nogil:
        for row in range(values.shape[0]):
            for column in range(values.shape[1]):
                value: Double = values[row, column]
                middle: Double = middles[column]
                far: Flag = (value != 0) & ((value < lows[column]) | (value > highs[column]))
                deviation: Double = (middle if far else value) - centres[column]
                sums[0, column] += value != 0
                sums[1, column] += deviation
                sums[2, column] += deviation * deviation
    return table / values.shape[0]


def typical_sizes(rows: Any, picks: Sizes, wanted: Any, centres: Floats) -> tuple[Any, Any]:
    """For each slot in `wanted`, a size of x - centre that most values stay below and that outliers do not move.

    A feature's first 40 values are dealt into five groups. The result is the median of the groups' maxima: about
    the ninth decile, or the plain median where there are five values or fewer. Also returns how many values each had.
    """
    starts: Sizes = rows.starts
    slots: Slots = rows.indices
    values: Floats = rows.values
    to_take = np.zeros(centres.shape[0], np.uint8)
    to_take[wanted] = 40
    places = np.empty(centres.shape[0], np.int32)
    places[wanted] = np.arange(len(wanted))
    left: Bytes = to_take
    place: Ints = places
    table = np.full((len(wanted), 5), 0, np.float32)  # not `zeros`, whose pages would each fault twice
    maxima: FloatTable = table
    owed: Size = 40 * len(wanted)
    at: Size
    entry: Size
    with cython.nogil:
        for at in range(picks.shape[0]):
            if not owed:
                break
            coming: Size = picks[min(at + 4, picks.shape[0] - 1)]
            for entry in range(starts[coming], min(starts[coming + 1], starts[coming] + 1024), 16):
                prefetch(cython.address(slots[entry]))
            for entry in range(starts[picks[at]], starts[picks[at] + 1]):
                slot: Size = slots[entry]
                if left[slot]:
                    group: Size = left[slot] % 5
                    maxima[place[slot], group] = max(maxima[place[slot], group], fabsf(values[entry] - centres[slot]))
                    left[slot] -= 1
                    owed -= 1
    chosen: Sizes = np.asarray(wanted, np.int64)
    result = np.empty(len(wanted), np.float32)
    sizes: Floats = result
    other: Size
    with cython.nogil:
        for at in range(chosen.shape[0]):
            rank: Size = min(40 - left[chosen[at]], 5) // 2  # how many are larger than the median
            size: Float = 0
            for group in range(5):
                as_large: Size = 0
                for other in range(5):
                    as_large += maxima[at, other] >= maxima[at, group]
                size = max(size, maxima[at, group] if as_large > rank else 0)
            sizes[at] = size
    return result, 40 - to_take[wanted]
