"""Sparse rows times a table of doubles, either way round, for the exact solvers."""

from typing import Any

import cython
from cython.cimports.sgdtool.kernels.types import (
    LOOKAHEAD,
    Double,
    DoublePointer,
    DoubleTable,
    Flag,
    Floats,
    Size,
    Sizes,
    Slots,
    prefetch,
)

CACHED_CELLS = cython.declare(Size, 1 << 17)


def add_products(rows: Any, weights: DoubleTable, scores: DoubleTable) -> None:
    """scores += X · weights"""
    starts: Sizes = rows.starts
    slots: Slots = rows.indices
    values: Floats = rows.values
    outputs: Size = scores.shape[1]
    asking: Size = slots.shape[0] - LOOKAHEAD if weights.shape[0] * outputs > CACHED_CELLS else 0
    row: Size
    entry: Size
    k: Size
    with cython.nogil:
        for row in range(scores.shape[0]):
            for entry in range(starts[row], min(starts[row + 1], asking)):
                prefetch(cython.address(weights[slots[entry + LOOKAHEAD], 0]))
            if outputs == 1:
                total: Double = 0
                for entry in range(starts[row], starts[row + 1]):
                    total += values[entry] * weights[slots[entry], 0]
                scores[row, 0] += total
                continue
            into: DoublePointer = cython.address(scores[row, 0])
            for entry in range(starts[row], starts[row + 1]):
                own: DoublePointer = cython.address(weights[slots[entry], 0])
                value: Double = values[entry]
                for k in range(outputs):
                    into[k] += value * own[k]


def add_transposed(rows: Any, factors: DoubleTable, sums: DoubleTable, squared: Flag) -> None:
    """sums += Xᵀ · factors, or the like with the squares of the values."""
    starts: Sizes = rows.starts
    slots: Slots = rows.indices
    values: Floats = rows.values**2 if squared else rows.values
    outputs: Size = factors.shape[1]
    asking: Size = slots.shape[0] - LOOKAHEAD if sums.shape[0] * outputs > CACHED_CELLS else 0
    row: Size
    entry: Size
    k: Size
    with cython.nogil:
        for row in range(factors.shape[0]):
            for entry in range(starts[row], min(starts[row + 1], asking)):
                prefetch(cython.address(sums[slots[entry + LOOKAHEAD], 0]))
            if outputs == 1:
                factor: Double = factors[row, 0]
                for entry in range(starts[row], starts[row + 1] if factor else 0):
                    sums[slots[entry], 0] += factor * values[entry]
                continue
            own: DoublePointer = cython.address(factors[row, 0])
            for entry in range(starts[row], starts[row + 1]):
                into: DoublePointer = cython.address(sums[slots[entry], 0])
                value: Double = values[entry]
                for k in range(outputs):
                    into[k] += value * own[k]
