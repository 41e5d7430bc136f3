"""Numbers to text, in any locale and several times faster than printf."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import fabs, floor, isfinite, log10, pow
from cython.cimports.sgdtool.kernels.types import BytePointer, Bytes, Double, Doubles, Size, Sizes, Word

WIDEST_NUMBER = cython.declare(Size, 24)
POWERS = cython.declare(Double[16], [10.0**exponent for exponent in range(16)])


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def spell_fixed(number: Word, decimals: Size, out: BytePointer) -> Size:
    """Write number / 10^decimals without trailing zeros. Returns its length."""
    while decimals and number % 10 == 0:
        number //= 10
        decimals -= 1
    digits: Size = decimals + 1
    while digits < 16 and number >= POWERS[digits]:
        digits += 1
    length: Size = digits + (decimals > 0)
    at: Size
    for at in range(length - 1, -1, -1):
        if at == digits - decimals:
            out[at] = ord(".")
        else:
            out[at] = ord("0") + number % 10
            number //= 10
    return length


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def spell_number(number: Double, out: BytePointer) -> Size:
    """Nine significant digits, or up to 15 to keep three decimals. Returns the length."""
    out[0] = ord("-")
    at: Size = number < 0
    size: Double = fabs(number)
    if size < 1e-300:
        out[0] = ord("0")
        return 1
    exponent: Size = cython.cast(Size, floor(log10(size)))
    if exponent > -5 and size < 1e15:
        decimals: Size = max(8 - exponent, min(3, 14 - exponent), 0)
        return at + spell_fixed(cython.cast(Word, size * POWERS[decimals] + 0.5), decimals, out + at)
    at += spell_fixed(cython.cast(Word, size / pow(10, exponent) * 1e8 + 0.5), 8, out + at)
    out[at] = ord("e")
    out[at + 1] = ord("-") if exponent < 0 else ord("+")
    return at + 2 + spell_fixed(max(exponent, -exponent), 0, out + at + 2)


def spell_lines(numbers: Doubles, ends: Sizes, separators: bytes) -> bytearray:
    """Line i holds the numbers up to ends[i], with each of `separators` in turn between them.

    Whole numbers below 10¹⁵ are exact.
    """
    text = bytearray(numbers.shape[0] * WIDEST_NUMBER + ends.shape[0] + 1)
    out: Bytes = text
    between: Bytes = bytearray(separators)
    at: Size = 0
    first: Size = 0
    line: Size
    place: Size
    with cython.nogil:
        for line in range(ends.shape[0]):
            turn: Size = 0
            for place in range(first, ends[line]):
                if not isfinite(numbers[place]):
                    raise OverflowError("a prediction is not finite")
                at += spell_number(numbers[place], cython.address(out[at + WIDEST_NUMBER]) - WIDEST_NUMBER)
                out[at] = between[turn]
                turn = turn + 1 if turn + 1 < between.shape[0] else 0
                at += 1
            at += ends[line] == first
            out[at - 1] = ord("\n")
            first = ends[line]
    return text[:at]


def spell_table(table: Any, separators: bytes = b" ") -> bytearray:
    return spell_lines(table.ravel(), np.arange(1, len(table) + 1) * table.shape[1], separators)
