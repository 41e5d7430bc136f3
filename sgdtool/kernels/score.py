"""Scores of a linear model."""

from typing import Any

import cython
import numpy as np
from cython.cimports.sgdtool.kernels.types import (
    LOOKAHEAD,
    Double,
    Doubles,
    DoubleTable,
    Float,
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
    row: Size
    entry: Size
    k: Size
    with cython.nogil:
        for row in range(scores.shape[0]):
            if outputs == 1:
                total: Double = bias[0]
                for entry in range(starts[row], starts[row + 1]):
                    prefetch(cython.address(weights[slots[min(entry + LOOKAHEAD, last_entry)], 0]))
                    total += cython.cast(Double, values[entry]) * weights[slots[entry], 0]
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


def clip_values(slots: Slots, values: Floats, bounds: FloatTable) -> None:
    """Replace x with clip(x) - clip(0), in place. The bias holds the clip(0), so absent features need no visit."""
    entry: Size
    with cython.nogil:
        for entry in range(slots.shape[0]):
            low: Float = bounds[slots[entry], 0]
            high: Float = bounds[slots[entry], 1]
            values[entry] = min(max(values[entry], low), high) - min(max(0, low), high)
