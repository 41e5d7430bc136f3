"""Scores of a linear model."""

from typing import Any

import cython
import numpy as np
from cython.cimports.sgdtool.kernels.types import (
    LOOKAHEAD,
    Double,
    Doubles,
    DoubleTable,
    Flag,
    Float,
    FloatPointer,
    Floats,
    FloatTable,
    Size,
    Sizes,
    Slots,
    prefetch,
)


def score_rows(starts: Sizes, slots: Slots, values: Floats, weights: FloatTable, bias: Doubles) -> Any:
    """A (rows, outputs) array. Sums are in double, as a feature's offset may be far larger than its spread."""
    outputs: Size = bias.shape[0]
    result = np.empty((starts.shape[0] - 1, outputs))
    scores: DoubleTable = result
    last_entry: Size = slots.shape[0] - 1
    column: Floats = np.asarray(weights).reshape(-1)
    wide: Flag = weights.shape[0] > 1 << 17
    row: Size
    entry: Size
    k: Size
    with cython.nogil:
        for row in range(scores.shape[0]):
            if outputs == 1:
                total: Double = bias[0]
                for entry in range(starts[row], starts[row + 1]):
                    if wide:
                        prefetch(cython.address(column[slots[min(entry + LOOKAHEAD, last_entry)]]))
                    total += cython.cast(Double, values[entry]) * column[slots[entry]]
                scores[row, 0] = total
            else:
                for k in range(outputs):
                    scores[row, k] = bias[k]
                for entry in range(starts[row], starts[row + 1]):
                    slot: Size = slots[entry]
                    value: Double = values[entry]
                    for k in range(outputs):
                        scores[row, k] += value * weights[slot, k]
    return result


def replace_outliers(slots: Slots, values: Floats, places: Slots, bounds: FloatTable) -> None:
    """Replace x with f(x) - f(0) in place, where f is given by the feature's bounds. The bias holds the f(0).

    `places` gives each slot's row of `bounds`, from 1, or 0 if it has none.
    """
    entry: Size
    with cython.nogil:
        for entry in range(slots.shape[0]):
            if places[slots[entry]]:
                own: FloatPointer = cython.address(bounds[places[slots[entry]] - 1, 0])
                values[entry] = bounded(values[entry], own) - bounded(0, own)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def bounded(value: Float, bounds: FloatPointer) -> Float:
    """`bounds` holds low, high, what stands for a value below low, and what stands for one above high."""
    return bounds[2] if value < bounds[0] else bounds[3] if value > bounds[1] else value
