"""One sparse row less another."""

from typing import Any

import cython
from cython.cimports.sgdtool.kernels.types import Flag, Float, Floats, Size, Sizes, Words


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
    with cython.nogil:
        for pair in range(left.shape[0]):
            one: Size = starts[left[pair]]
            other: Size = starts[right[pair]]
            one_end: Size = starts[left[pair] + 1]
            other_end: Size = starts[right[pair] + 1]
            while one < one_end or other < other_end:
                in_one: Flag = other == other_end or (one < one_end and indices[one] <= indices[other])
                in_other: Flag = one == one_end or (other < other_end and indices[other] <= indices[one])
                value: Float = (values[one] if in_one else 0) - (values[other] if in_other else 0)
                new_indices[filled], new_values[filled] = indices[one if in_one else other], value
                filled += value != 0
                one += in_one
                other += in_other
            new_starts[pair + 1] = filled
