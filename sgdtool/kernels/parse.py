"""svmlight text to sparse rows.

Most pairs come ready made from `plain.py`. The other numbers are read here, eight digits at a time inside a 64-bit
word (Lemire, "Number parsing at a gigabyte per second", 2021).
A bad line is only located here; `data/diagnose.py` names the cause.

Numbers and rows are read in one module because Cython can inline only within one.
"""

from typing import Any

import cython
from cython.cimports.libc.float import FLT_MAX, FLT_MIN
from cython.cimports.libc.math import NAN, fabs, fabsf
from cython.cimports.libc.string import memcmp, memcpy
from cython.cimports.sgdtool.kernels.decimals import exact_decimal
from cython.cimports.sgdtool.kernels.pairs import tidy_pairs
from cython.cimports.sgdtool.kernels.plain import LAST, UNTIDY, Pairs, PlainPairs, read_plain
from cython.cimports.sgdtool.kernels.types import (
    Byte,
    Bytes,
    Double,
    Doubles,
    Flag,
    Float,
    Floats,
    Size,
    Sizes,
    SizeTable,
    Word,
    Words,
    trailing_zeros,
)

PADDING = 96  # the parser may use this many bytes past the text
SPARE_ENTRIES = 8  # and this many entries past those that it fills

# As variables these are operands in memory; as literals each use would first take an instruction to load them.
EACH_BYTE = cython.declare(Word, 0x0101010101010101)
TOP_BITS = cython.declare(Word, 0x8080808080808080)
ZEROS = cython.declare(Word, 0x3030303030303030)
PAST_NINE = cython.declare(Word, 0x7676767676767676)  # added to a byte above 9, it sets the top bit
BELOW_TOKEN = cython.declare(Word, 0xA3A3A3A3A3A3A3A3)  # less a byte up to `#`, it keeps the top bit
EVEN_BYTES = cython.declare(Word, 0x00FF00FF00FF00FF)
EVEN_PAIRS = cython.declare(Word, 0x0000FFFF0000FFFF)
JOIN_BYTES = cython.declare(Word, 10 << 8 | 1)
JOIN_HALVES = cython.declare(Word, 10_000 << 32 | 1)
POWERS = cython.declare(Double[129], [float(f"1e{exponent}") for exponent in range(-64, 65)])  # 10⁰ is at 64
WHOLE_POWERS = cython.declare(Size[9], [10**exponent for exponent in range(9)])
SIGNS = cython.declare(Double[2], [1, -1])


@cython.final
@cython.cclass
class Scan:
    """The buffers of one call. Helpers take this, as a buffer passed by itself is copied as 200 bytes."""

    text: Bytes
    size: Size
    plain: Pairs
    pair: Size  # the place in `plain` that has been reached
    indices: Words
    values: Floats
    label_sets: Flag
    label_end: Size  # these three are of the current row
    has_query: Flag
    query: Word


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def load(scan: Scan, at: Size) -> Word:
    word: Word = 0
    memcpy(cython.address(word), cython.address(scan.text[at + 7]) - 7, 8)  # a checked build checks the last byte
    return word


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def token_end(scan: Scan, at: Size) -> Size:
    """The next byte that is `#` or below. Some bytes above 127 count too; no legal token holds one."""
    while True:
        ends: Word = (BELOW_TOKEN - load(scan, at)) & TOP_BITS
        if ends:
            return at + (trailing_zeros(ends) >> 3)
        ends = (BELOW_TOKEN - load(scan, at + 8)) & TOP_BITS
        if ends:
            return at + 8 + (trailing_zeros(ends) >> 3)
        at += 16


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def digits_at(scan: Scan, at: Size) -> Word:
    """Eight bytes, in which each digit has become its value."""
    return load(scan, at) ^ ZEROS


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def non_digits(digits: Word) -> Word:
    """A top bit in each byte that is no digit; exact up to the first such byte."""
    return ((digits + PAST_NINE) | digits) & TOP_BITS


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def combine(digits: Word) -> Size:
    """The number that eight digits spell."""
    digits = (digits * JOIN_BYTES) >> 8 & EVEN_BYTES
    digits = (digits * (100 << 16 | 1)) >> 16 & EVEN_PAIRS
    return (digits * JOIN_HALVES) >> 32


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def digit_run(scan: Scan, at: Size) -> tuple[Size, Size]:
    """The value and length of up to eight leading digits."""
    digits: Word = digits_at(scan, at)
    others: Word = non_digits(digits)
    length: Size = trailing_zeros(others) >> 3 if others else 8
    return combine(digits << 32 - 4 * length << 32 - 4 * length), length


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def read_integer(scan: Scan, at: Size) -> tuple[Word, Size]:
    """The unsigned integer at `at`, and its end. The end is `at` if there is none, or it needs over 64 bits."""
    number: Word = 0
    end: Size = at
    run: Size
    length: Size
    while True:
        run, length = digit_run(scan, end)
        shift: Word = WHOLE_POWERS[length]
        if end - at + length > 19 and number > (~cython.cast(Word, run)) // shift:
            return 0, at
        number = number * shift + run
        end += length
        if not is_digit(scan.text[end]):
            return number, end


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def read_value(scan: Scan, start: Size) -> tuple[Float, Size]:
    """The value at `start`, as `finish_value` gives it."""
    at: Size = start + is_sign(scan.text[start])
    estimate: Double = 0
    count: Size = 0
    point: Size = -1
    run: Size
    length: Size
    while True:
        run, length = digit_run(scan, at)
        estimate = estimate * POWERS[64 + length] + run
        count += length
        at += length
        if scan.text[at] == ord(".") and point < 0:
            point = count
            at += 1
        elif not is_digit(scan.text[at]):
            break
    estimate = estimate * SIGNS[scan.text[start] == ord("-")] if 0 < count <= 32 else NAN
    return finish_value(scan, start, at, estimate, 0 if point < 0 else point - count)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def read_on(scan: Scan, pair: Size) -> tuple[Float, Size]:
    """As `read_value`, for one that starts as that of a plain pair and goes on, with more decimals or an exponent."""
    at: Size = scan.plain.ends[pair]
    estimate: Double = scan.plain.digits[pair]
    run: Size
    length: Size = 0
    if is_digit(scan.text[at]):
        run, length = digit_run(scan, at)
        estimate = estimate * POWERS[64 + length] + run
    return finish_value(scan, scan.plain.colons[pair] + 1, at + length, estimate / scan.plain.divisors[pair], -length)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def finish_value(scan: Scan, start: Size, at: Size, estimate: Double, exponent: Size) -> tuple[Float, Size]:
    """The token at `start` rounded to double and then to float, and its end; NaN if it is no number or is too large.

    Up to `at` it is about estimate·10^exponent. That is near enough, unless it lies next to a tie between two floats.
    """
    run: Size
    length: Size
    if scan.text[at] | 32 == ord("e"):
        digits: Size = at + 1 + is_sign(scan.text[at + 1])
        run, length = digit_run(scan, digits)
        if length:
            exponent += -run if scan.text[at + 1] == ord("-") else run
            at = digits + length
    sure: Flag = scan.text[at] in b" \t\r\n#" and estimate == estimate and -64 <= exponent <= 64
    if sure:
        estimate *= POWERS[64 + exponent]
        bits: Word = 0
        memcpy(cython.address(bits), cython.address(estimate), 8)
        sure = ((bits - 0x0FFFFFE0) & 0x1FFFFFC0) != 0  # a float drops 29 bits, and ties when they are 100…0
    if not sure:
        at = token_end(scan, start)
        estimate = exact_decimal(scan.text, start, at) if scan.text[at] in b" \t\r\n#" else NAN
    value: Float = estimate
    return 0 if fabsf(value) < FLT_MIN else value if fabsf(value) <= FLT_MAX else NAN, at


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def read_label(scan: Scan, start: Size, end: Size) -> Double:
    """text[start:end] rounded to double; NaN if it is no number or is too large for a float."""
    at: Size = start + is_sign(scan.text[start])
    whole: Size
    length: Size
    whole, length = digit_run(scan, at)
    at += length
    fraction: Size = 0
    decimals: Size = 0
    if scan.text[at] == ord("."):
        fraction, decimals = digit_run(scan, at + 1)
        at += 1 + decimals
    if at == end and 0 < length + decimals <= 15:  # both sides of the division are exact
        shift: Double = POWERS[64 + decimals]
        return (whole * shift + fraction) / shift * SIGNS[scan.text[start] == ord("-")] + 0.0
    label: Double = exact_decimal(scan.text, start, end)
    return label + 0.0 if fabs(label) <= FLT_MAX else NAN


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_sign(byte: Byte) -> Size:
    return (byte - ord("+")) & ~2 == 0  # `+` or `-`, without a branch


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_digit(byte: Byte) -> Flag:
    return cython.cast(Byte, byte - ord("0")) < 10


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def skip_blanks(scan: Scan, at: Size) -> Size:
    while scan.text[at] in b" \t":
        at += 1
    return at


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def find_pair(scan: Scan, at: Size) -> cython.void:
    """Move `scan.pair` on to the first colon after `at`, if there is one near."""
    while scan.pair < scan.plain.count and scan.plain.colons[scan.pair] <= at:
        scan.pair += 1
    if scan.pair == scan.plain.count:
        read_plain(scan.plain, cython.address(scan.text[0]), at, scan.size)
        scan.pair = 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def take_plain_run(scan: Scan, entry: Size) -> tuple[Size, Flag]:
    """Copy the pairs from `scan.pair` to the next that is marked LAST. Returns how many, and whether any is UNTIDY."""
    pair: Size = scan.pair
    seen: Word = 0
    marks: Word = 0
    while True:  # eight at a time, which may be too many
        memcpy(cython.address(scan.indices[entry + 7]) - 7, scan.plain.indices + pair, 64)
        memcpy(cython.address(scan.values[entry + 7]) - 7, scan.plain.values + pair, 32)
        memcpy(cython.address(marks), scan.plain.marks + pair, 8)
        lasts: Word = marks & EACH_BYTE * LAST
        if lasts:
            seen |= marks & (lasts ^ (lasts - 1)) << 1
            return pair + (trailing_zeros(lasts) >> 3) + 1 - scan.pair, seen & EACH_BYTE * UNTIDY != 0
        seen |= marks
        pair, entry = pair + 8, entry + 8


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def read_pairs(scan: Scan, at: Size, first: Size) -> tuple[Size, Size]:
    """Append the row's pairs from entry `first` on. Returns where it stopped, and the entries (-1 at a fault)."""
    entry: Size = first
    tidy: Flag = True
    count: Size
    untidy: Flag
    while is_digit(scan.text[at]):
        find_pair(scan, at)
        index: Word = scan.plain.indices[scan.pair]
        colon: Size = scan.plain.colons[scan.pair]
        if scan.plain.starts[scan.pair] != at:
            index, colon = read_integer(scan, at)
            if scan.text[colon] != ord(":"):
                return at, -1
        joint: Size = entry
        value: Float
        end: Size
        if scan.plain.starts[scan.pair] >= 0 and scan.plain.colons[scan.pair] == colon:
            count, untidy = take_plain_run(scan, entry)
            scan.pair, entry, tidy = scan.pair + count, entry + count, tidy & (not untidy)
            value, end = scan.plain.values[scan.pair - 1], scan.plain.ends[scan.pair - 1]
            if scan.text[end] not in b" \t\r\n#":
                value, end = read_on(scan, scan.pair - 1)
            if count > 1:
                at, tidy = scan.plain.starts[scan.pair - 1], tidy & (index < scan.plain.indices[scan.pair - count + 1])
        else:
            value, end = read_value(scan, skip_blanks(scan, colon + 1))
            entry += 1
        if value != value:
            return at, -1
        scan.indices[joint], scan.values[entry - 1] = index, value
        tidy &= value != 0 and (joint == first or scan.indices[joint - 1] < index)
        at = skip_blanks(scan, end)
    if scan.text[at] not in b"\r\n#":
        return at, -1
    return at, entry if tidy else tidy_pairs(scan.indices, scan.values, first, entry)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def read_head(scan: Scan, at: Size, need_label: Flag, weighted: Flag) -> tuple[Size, Double, Double]:
    """What stands before the pairs: where it stopped, the label, and the weight (NaN at a fault)."""
    digit: Size = at + is_sign(scan.text[at])
    if (
        not scan.label_sets
        and is_digit(scan.text[digit])
        and scan.text[digit + 1] == ord(" ")
        and is_digit(scan.text[digit + 2])
    ):
        # A one-digit label, then a pair. Adding 0.0 turns -0 into 0.
        return digit + 2, (scan.text[digit] - ord("0")) * SIGNS[scan.text[at] == ord("-")] + 0.0, 1
    end: Size = token_end(scan, at)
    colon: Size = at
    while colon < end and scan.text[colon] != ord(":"):
        colon += 1
    label: Double = 0
    weight: Double = 1
    if scan.label_sets:  # the labels are only found here, and there may be none
        if colon == end:
            legal: Flag = is_label_set(scan, at, end) or (not need_label and is_stand_in(scan, at, end))
            if not legal or scan.text[end] not in b" \t\r\n#":
                return at, label, NAN
            scan.label_end = end
            at = skip_blanks(scan, end)
    elif need_label or weighted or colon == end:
        label = read_label(scan, at, colon)
        if colon < end:
            weight = read_label(scan, colon + 1, end) if weighted else NAN
        if label != label and (need_label or not is_stand_in(scan, at, colon)):
            weight = NAN
        if not weight >= 0 or scan.text[end] not in b" \t\r\n#":
            return at, label, NAN
        at = skip_blanks(scan, end)
    while scan.text[at] in b"cq":
        end = token_end(scan, at)
        if memcmp(cython.address(scan.text[at]), b"cost:", 5) == 0:
            weight *= read_label(scan, at + 5, end)
        elif memcmp(cython.address(scan.text[at]), b"qid:", 4) == 0:
            digits_end: Size
            scan.query, digits_end = read_integer(scan, at + 4)
            scan.has_query = True
            weight = weight if at + 4 < end == digits_end else NAN
        else:
            weight = NAN
        if not 0 <= weight <= FLT_MAX or scan.text[end] not in b" \t\r\n#":
            return at, label, NAN
        at = skip_blanks(scan, end)
    return at, label, weight


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def is_label_set(scan: Scan, start: Size, end: Size) -> Flag:
    at: Size = start
    while at < end and (is_digit(scan.text[at]) or scan.text[at] in b"+-.,"):
        at += 1
    return at == end


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def is_stand_in(scan: Scan, start: Size, end: Size) -> Flag:
    """A word such as `?` or `NA`, in place of a label that is not known."""
    at: Size = start
    while at < end and (ord("a") <= scan.text[at] | 32 <= ord("z") or scan.text[at] in b"?_-"):
        at += 1
    return start < at == end


def parse(
    text: Bytes, size: Size, into: Any, lines: Sizes, notes: SizeTable, faults: SizeTable, reading: Any
) -> tuple[Size, Size, Size]:
    """Parse text[:size], which ends with a line end, into the arrays of `into`, with each row's line in `lines`.

    Unless `notes` is empty, it gets a column for each row: where its label set starts and ends, where its pairs end,
    whether it has a query id, and that id or else all ones.

    Each bad line adds (rows before it, line, line's offset, fault's offset) to `faults`; parsing stops when that
    is full. Lines count from 0. Returns the numbers of rows, lines and faults.
    """
    labels: Doubles = into.labels
    weights: Floats = into.weights
    starts: Sizes = into.starts
    scan: Scan = Scan()
    scan.text, scan.indices, scan.values = text, into.indices, into.values
    plain = cython.declare(PlainPairs)
    plain.count = 0
    scan.size, scan.plain = size, cython.address(plain)
    scan.label_sets = reading.label_sets
    need_label: Flag = reading.need_labels
    weighted: Flag = reading.weighted
    rows: Size = 0
    line: Size = 0
    bad: Size = 0
    at: Size = 0
    entries: Size
    label: Double
    weight: Double
    with cython.nogil:
        starts[0] = 0
        text[size] = text[size + 1] = 0  # the search for the end of a cut token starts past it
        while at < size and bad < faults.shape[0]:
            line_start: Size = at
            if load(scan, at) & 0xFFFFFF == 0xBFBBEF:  # a byte order mark; `cat` leaves them mid-file
                at += 3
            at = skip_blanks(scan, at)
            if text[at] not in b"\r\n#":
                label_start: Size = at
                scan.label_end, scan.has_query, scan.query = at, False, ~cython.cast(Word, 0)
                at, label, weight = read_head(scan, at, need_label, weighted)
                entries = -1
                if weight == weight:
                    at, entries = read_pairs(scan, at, starts[rows])
                if entries >= 0:
                    labels[rows], weights[rows], lines[rows] = label, weight, line
                    if notes.shape[0]:
                        notes[0, rows], notes[1, rows], notes[2, rows] = label_start, scan.label_end, at
                        notes[3, rows], notes[4, rows] = scan.has_query, scan.query
                    rows += 1
                    starts[rows] = entries
                else:
                    faults[bad, 0], faults[bad, 1], faults[bad, 2], faults[bad, 3] = rows, line, line_start, at
                    bad += 1
            while text[at] not in b"\r\n":
                at += 1
            at += 2 if text[at] == ord("\r") and text[at + 1] == ord("\n") else 1
            line += 1
    return rows, line, bad
