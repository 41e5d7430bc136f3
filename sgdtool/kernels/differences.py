"""One sparse row less another."""

from typing import Any

import cython
from cython.cimports.sgdtool.kernels.types import Float, Floats, Size, Sizes, Words

SHARES = cython.declare(Float[2], [0, 1])


def subtract_rows(rows: Any, left: Sizes, right: Sizes, into: Any) -> None:
    """Row i of `into` becomes row left[i] less row right[i], without its zeros. Indices rise within a row."""
    starts: Sizes = rows.starts
    indices: Words = rows.indices
    values: Floats = rows.values
    new_starts: Sizes = into.starts
    new_indices: Words = into.indices
    new_values: Floats = into.values
    filled: Size = 0
    pair: Size
    entry: Size
    with cython.nogil:
        for pair in range(left.shape[0]):
            one: Size = starts[left[pair]]
            other: Size = starts[right[pair]]
            one_end: Size = starts[left[pair] + 1]
            other_end: Size = starts[right[pair] + 1]
            while one < one_end and other < other_end:  # without a branch, as the two rows interleave at random
                in_one: Size = indices[one] <= indices[other]
                in_other: Size = indices[other] <= indices[one]
                value: Float = values[one] * SHARES[in_one] - values[other] * SHARES[in_other]
                new_indices[filled], new_values[filled] = min(indices[one], indices[other]), value
                filled += value != 0
                one += in_one
                other += in_other
            for entry in range(one, one_end):
                new_indices[filled], new_values[filled] = indices[entry], values[entry]
                filled += values[entry] != 0
            for entry in range(other, other_end):
                new_indices[filled], new_values[filled] = indices[entry], -values[entry]
                filled += values[entry] != 0
            new_starts[pair + 1] = filled
