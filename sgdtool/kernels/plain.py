"""The plainly written pairs in a stretch of text, converted several at a time with vector instructions.

All the colons are found first (as in Langdale and Lemire, "Parsing gigabytes of JSON per second", 2019), so no pair
waits for the one before it. Each then takes one 64-bit element of a vector. Up to 8 digits are read before the colon.
After it come up to 16 bytes of a decimal, with up to 7 of sign and digits before the point.

This knows nothing of lines, labels or comments. `parse.py` decides which of these pairs count, and reads on where a
number goes further, as by an exponent.
"""

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.sgdtool.kernels.plain import LAST, MOST, STRETCH, UNTIDY, Pairs, UnmergedSizes
from cython.cimports.sgdtool.kernels.types import (
    BytePointer,
    Flag,
    Size,
    Word,
    count_ones,
    trailing_zeros,
)
from cython.cimports.sgdtool.kernels.vectors import (
    VECTOR_BYTES,
    ByteVector,
    DoubleVector,
    IntVector,
    ShortVector,
    WordVector,
)

# As literals, these would each become a long chain of shifts and adds.
JOIN_BYTES = cython.declare(cython.ushort, 10 << 8 | 1)
JOIN_TWOS = cython.declare(cython.uint, 100 << 16 | 1)
ONES = cython.declare(Word, 0x0101010101010101)
SUM_BYTES = cython.declare(cython.uint, 0x01010101)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def read_plain(pairs: Pairs, text: BytePointer, at: Size, size: Size) -> cython.void:
    """Fill `pairs` (see plain.pxd) with the stretch that starts at `at`. This looks at up to 80 bytes past `size`."""
    find_colons(pairs, text, max(at, 8), size)  # there must be a word to load before each
    count: Size = pairs.count
    vectors: Size = (8 * count + VECTOR_BYTES - 1) // VECTOR_BYTES
    pair: Size
    for pair in range(count):
        colon: BytePointer = text + pairs.colons[pair]
        pairs.indices[pair], pairs.heads[pair], pairs.tails[pair] = (
            word_at(colon - 8),
            word_at(colon + 1),
            word_at(colon + 9),
        )
    if all_ones(pairs, count):
        for pair in range((count + 15) & -16):
            pairs.values[pair], pairs.starts[pair], pairs.ends[pair] = 1, 0, 1
            pairs.spaced[pair] = pairs.heads[pair] & 0xFF00 == ord(" ") << 8
    else:  # in several loops, as the processor overlaps the turns of a short one better
        for pair in range(vectors):
            find_digits(pairs, pair * (VECTOR_BYTES // 8))
        for pair in range(vectors):
            read_value(pairs, pair * (VECTOR_BYTES // 8))
        for pair in range((count + 15) & -16):
            pairs.values[pair] = pairs.digits[pair] / pairs.divisors[pair]
    for pair in range(vectors):
        read_index(pairs, pair * (VECTOR_BYTES // 8))
    pairs.starts[count] = -1
    for pair in range((count + 63) & -64):
        last: Word = (pairs.spaced[pair] == 0) | (pairs.ends[pair] + 1 != pairs.starts[pair + 1])
        falls: Word = (pairs.indices[pair] >= pairs.indices[pair + 1]) & ~last
        pairs.marks[pair] = LAST * last | UNTIDY * (falls | (pairs.values[pair] == 0))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def all_ones(pairs: Pairs, count: Size) -> Flag:
    """Is every value written `1`, as in files of indicators?"""
    others: Word = 0
    pair: Size
    for pair in range(count if pairs.heads[0] & 0xFF == ord("1") else 0):
        others |= (pairs.heads[pair] & 0xFF ^ ord("1")) | (pairs.heads[pair] & 0xFF00 > ord(" ") << 8)
    return pairs.heads[0] & 0xFF == ord("1") and not others


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def word_at(text: BytePointer) -> Word:
    word: Word = 0
    memcpy(cython.address(word), text, 8)
    return word


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def find_colons(pairs: Pairs, text: BytePointer, at: Size, size: Size) -> cython.void:
    blocks: Size = min(STRETCH, max(size - at, 0) + 63) >> 6
    low: Word = 0x7F7F7F7F7F7F7F7F
    block: Size
    for block in range(8 * blocks):
        word: Word = word_at(text + at + 8 * block) ^ cython.cast(Word, 0x3A3A3A3A3A3A3A3A)
        word = ~(((word & low) + low) | word | low)  # the top bit of each byte that was a colon
        word |= word << 7
        word |= word << 14
        pairs.colon_bits[block] = (word | word << 28) >> 56
    if pairs.count < 4.7 * (STRETCH >> 6):  # going by the last stretch, a block will seldom have over five colons
        list_colons(pairs, at, blocks, 5)
    else:
        list_colons(pairs, at, blocks, 8)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def list_colons(pairs: Pairs, at: Size, blocks: Size, turns: Size) -> cython.void:
    """So many at a time, wanted or not, as a loop of unknown length would be mispredicted."""
    count: Size = 0
    block: Size
    turn: Size
    for block in range(blocks):
        word: Word = word_at(pairs.colon_bits + 8 * block)
        colons: UnmergedSizes = pairs.colons + count
        count += count_ones(word)
        while True:
            for turn in range(turns):
                colons[turn] = at + trailing_zeros(word | cython.cast(Word, 1) << 63)
                word &= word - 1
            colons += turns
            if not word:
                break
        at += 64
        if count > MOST:
            break
    pairs.count = count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def vector_at(words: cython.p_void) -> WordVector:
    vector = cython.declare(WordVector)
    memcpy(cython.address(vector), words, VECTOR_BYTES)
    return vector


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def put(words: cython.p_void, vector: WordVector) -> cython.void:
    memcpy(words, cython.address(vector), VECTOR_BYTES)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def digits_of(text: WordVector) -> WordVector:
    """Each digit becomes its value, and every other byte is above 9."""
    return text ^ cython.cast(Word, 0x3030303030303030)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def non_digits(digits: WordVector) -> WordVector:
    return cython.cast(WordVector, cython.cast(ByteVector, digits) > 9)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def bytes_equal(text: WordVector, byte: cython.uchar) -> WordVector:
    return cython.cast(WordVector, cython.cast(ByteVector, text) == byte)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_zero(words: WordVector) -> WordVector:
    return cython.cast(WordVector, words == 0)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def before(mask: WordVector) -> WordVector:
    """The bytes before the first that is in the mask."""
    return (mask - 1) & ~mask


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def through(mask: WordVector) -> WordVector:
    """As `before`, and the lowest bit of that first byte."""
    return (mask - 1) ^ mask


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def number(digits: WordVector) -> WordVector:
    """What eight digits spell."""
    twos: ShortVector = cython.cast(ShortVector, digits)
    twos = twos * JOIN_BYTES >> 8
    fours: IntVector = cython.cast(IntVector, twos)
    fours = fours * JOIN_TWOS >> 16
    whole: WordVector = cython.cast(WordVector, fours)
    return (cython.cast(WordVector, fours * 10_000) & 0x7FFFFFFF) + (whole >> 32)  # a wider literal is no C int


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def as_double(whole: WordVector) -> DoubleVector:
    """Added to 2⁵², a small whole number fills the last bits of a double."""
    return cython.cast(DoubleVector, whole | cython.cast(Word, 0x4330000000000000)) - 4503599627370496.0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def byte_sums(words: WordVector) -> WordVector:
    words += words >> 32
    return cython.cast(WordVector, cython.cast(IntVector, words) * SUM_BYTES) >> 24 & 0xFF


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def find_digits(pairs: Pairs, pair: Size) -> cython.void:
    """Cut the 16 bytes after each colon down to the digits of its value. Most variables are masks of whole bytes."""
    head_text: WordVector = vector_at(pairs.heads + pair)
    tail_text: WordVector = vector_at(pairs.tails + pair)
    minus: WordVector = bytes_equal(head_text, ord("-")) & 0xFF
    sign: WordVector = minus | bytes_equal(head_text, ord("+")) & 0xFF
    head: WordVector = digits_of(head_text) & ~sign  # the sign becomes a leading 0
    tail: WordVector = digits_of(tail_text)
    others: WordVector = non_digits(head)
    whole: WordVector = before(others)
    whole_and_point: WordVector = whole << 8 | 0xFF
    stops: WordVector = others & ~(bytes_equal(head_text, ord(".")) & whole_and_point)
    in_head: WordVector = before(stops)
    tail_stops: WordVector = non_digits(tail)
    in_tail: WordVector = before(tail_stops) & is_zero(stops)

    put(pairs.heads + pair, (head & whole) << 8 | (head & in_head & ~whole_and_point))  # moved up over the point
    put(pairs.tails + pair, tail & in_tail)
    put(pairs.units + pair, whole + 1 | minus << 63)  # 1, written as the digits are, and the sign
    put(pairs.starts + pair, is_zero(in_head & ~others & ~sign) | is_zero(others))
    put(pairs.ends + pair, (in_head & ONES) + (in_tail & ONES))
    tail_space: WordVector = bytes_equal(tail_text, ord(" ")) & through(tail_stops) & is_zero(stops)
    put(pairs.spaced + pair, bytes_equal(head_text, ord(" ")) & through(stops) | tail_space)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def read_index(pairs: Pairs, pair: Size) -> cython.void:
    """And place the pair in the text."""
    index: WordVector = digits_of(vector_at(pairs.indices + pair))
    outside: WordVector = non_digits(index)
    outside |= outside >> 8
    outside |= outside >> 16
    in_index: WordVector = ~(outside | outside >> 32)
    put(pairs.indices + pair, number(index & in_index))
    colons: WordVector = vector_at(pairs.colons + pair)
    put(pairs.starts + pair, vector_at(pairs.starts + pair) | is_zero(in_index) | colons - byte_sums(in_index & ONES))
    put(pairs.ends + pair, colons + 1 + byte_sums(vector_at(pairs.ends + pair)))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def read_value(pairs: Pairs, pair: Size) -> cython.void:
    """As `digits` over `divisors`. Both are exact in double, so the division rounds correctly."""
    unit: WordVector = vector_at(pairs.units + pair)
    sign: WordVector = unit & cython.cast(Word, 1) << 63
    digits: DoubleVector = as_double(number(vector_at(pairs.heads + pair))) * 1e8
    digits += as_double(number(vector_at(pairs.tails + pair)))
    put(pairs.digits + pair, cython.cast(WordVector, digits))
    put(pairs.divisors + pair, cython.cast(WordVector, as_double(number(unit ^ sign)) * 1e8) | sign)
