"""One form for a row, however it was written, so that its sums always round alike."""

import cython
from cython.cimports.sgdtool.kernels.types import Flag, Float, Floats, Size, Word, Words


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def shell_sort(indices: Words, values: Floats, first: Size, end: Size) -> cython.void:
    gap: Size = 1
    while 3 * gap < end - first:
        gap = gap * 9 // 4 + 2
    while gap:
        entry: Size
        for entry in range(first + gap, end):
            index: Word = indices[entry]
            value: Float = values[entry]
            at: Size = entry
            while at - gap >= first and indices[at - gap] > index:
                indices[at], values[at] = indices[at - gap], values[at - gap]
                at -= gap
            indices[at], values[at] = index, value
        gap = max(1, gap * 4 // 9) if gap > 1 else 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def rising(indices: Words, first: Size, end: Size) -> Flag:
    entry: Size = first + 1
    while entry < end and indices[entry - 1] < indices[entry]:
        entry += 1
    return entry >= end


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def tidy_pairs(indices: Words, values: Floats, first: Size, end: Size) -> Size:
    """Sort entries [first, end) by index and drop the zeros. Returns the new end, or -1 if an index is repeated."""
    if not rising(indices, first, end):
        shell_sort(indices, values, first, end)
        if not rising(indices, first, end):
            return -1
    kept: Size = first
    entry: Size
    for entry in range(first, end):
        value: Float = values[entry]
        indices[kept], values[kept] = indices[entry], value
        kept += value != 0
    return kept
