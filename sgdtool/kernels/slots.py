"""Feature indices to slots: a direct table for small indices, and open addressing for the rest.

Both tables hold slot + 1, so that zero means absent and fresh memory is an empty table.
"""

import cython
from cython.cimports.sgdtool.kernels.types import (
    LOOKAHEAD,
    Flag,
    Size,
    Slot,
    Slots,
    Word,
    Words,
    WordTable,
    likely,
    prefetch,
)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def scatter(index: Word) -> Word:
    """Multiplicative hashing, after a fold that lets the high half reach every bucket."""
    return (index ^ index >> 32) * cython.cast(Word, 0x9E3779B97F4A7C15) >> 32


def find_slots(
    indices: Words, slots: Slots, direct: Slots, hashed: WordTable, keys: Words, count: Size, room: Size
) -> tuple[Size, Size, Size]:
    """Write each index's slot to `slots`. An unknown index gets slot `count`, and keeps it unless `room` is -1.

    Both tables have a power of two of rows. `hashed` has (index, slot + 1) rows, and `room` more may be
    used. `keys` lists each slot's index.
    Returns how many indices were done before the room ran out, and the new count and room.
    """
    add: Flag = room >= 0
    size: Size = indices.shape[0]
    reach: Word = direct.shape[0]
    mask: Word = hashed.shape[0] - 1
    done: Size = size
    entry: Size
    found: Slot
    with cython.nogil:
        entry = -1
        while True:
            entry += 1
            while entry + LOOKAHEAD < size:  # known features in the direct table, with as little work as can be
                if (indices[entry] | indices[entry + LOOKAHEAD]) >= reach:
                    break
                prefetch(cython.address(direct[indices[entry + LOOKAHEAD]]))
                found = direct[indices[entry]]
                if not found:
                    break
                slots[entry] = found - 1
                entry += 1
            if entry == size:
                break
            if entry + LOOKAHEAD < size:
                coming: Word = indices[entry + LOOKAHEAD]
                if coming < reach:
                    prefetch(cython.address(direct[coming]))
                else:
                    prefetch(cython.address(hashed[scatter(coming) & mask, 0]))
            index: Word = indices[entry]
            if index < reach:
                found = direct[index]
                if not found and add:
                    direct[index] = count + 1
            else:
                bucket: Word = scatter(index) & mask
                while hashed[bucket, 0] != index and hashed[bucket, 1]:
                    bucket = (bucket + 1) & mask
                found = hashed[bucket, 1]
                if not found and add:
                    if not room:
                        done = entry
                        break
                    hashed[bucket, 0], hashed[bucket, 1] = index, count + 1
                    room -= 1
            if likely(found != 0):
                slots[entry] = found - 1
            else:
                slots[entry] = count
                if add:
                    keys[count] = index
                    count += 1
    return done, count, room
