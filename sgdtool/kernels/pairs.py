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
def rank_sort(indices: Words, values: Floats, first: Size, count: Size) -> Flag:
    """For up to 256 entries: count the smaller indices, which takes no branch. False if one is repeated."""
    keys = cython.declare(Size[256])
    held = cython.declare(Float[256])
    top: Word = cython.cast(Word, 1) << 63  # flipping it lets the comparisons be signed, which vectorise
    ranks: Size = 0
    at: Size
    other: Size
    for at in range(count):
        keys[at], held[at] = cython.cast(Size, indices[first + at] ^ top), values[first + at]
    for at in range(count):
        rank: Size = 0
        for other in range(count):
            rank += keys[other] < keys[at]
        indices[first + rank], values[first + rank] = cython.cast(Word, keys[at]) ^ top, held[at]
        ranks += rank
    return 2 * ranks == count * (count - 1)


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
        if end - first > 256:
            shell_sort(indices, values, first, end)
        elif not rank_sort(indices, values, first, end - first):
            return -1
        if not rising(indices, first, end):
            return -1
    kept: Size = first
    entry: Size
    for entry in range(first, end):
        value: Float = values[entry]
        indices[kept], values[kept] = indices[entry], value
        kept += value != 0
    return kept
