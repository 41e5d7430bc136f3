"""Correctly rounded reading of any decimal number. The parser comes here when its shortcuts are not sure."""

import cython
from cython.cimports.libc.math import NAN
from cython.cimports.libc.stdio import snprintf
from cython.cimports.libc.stdlib import strtod
from cython.cimports.sgdtool.kernels.types import Bytes, Double, Flag, Size


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def exact_decimal(text: Bytes, start: Size, end: Size) -> Double:
    """The double nearest to text[start:end], or NaN unless that is [sign] digits [. digits] [e [sign] digits].

    strtod does the rounding. It gets digits and an exponent but no decimal point, whose spelling it would
    take from the locale. No tie between two doubles has more than 768 significant digits, so later ones
    matter only in whether any is non-zero.
    """
    spelled = cython.declare(cython.char[832])
    spelled[0] = ord("-") if text[start] == ord("-") else ord("+")
    spelled[1] = ord("0")
    length: Size = 2
    at: Size = start + (text[start] in b"+-")
    exponent: Size = 0
    any_digit: Flag = False
    past_point: Flag = False
    while at < end:
        if ord("0") <= text[at] <= ord("9"):
            any_digit = True
            exponent -= past_point
            if length == 800:
                exponent += 1
                if text[at] != ord("0"):
                    spelled[length - 1] = ord("1")
            elif length > 2 or text[at] != ord("0"):
                spelled[length] = text[at]
                length += 1
        elif text[at] == ord(".") and not past_point:
            past_point = True
        else:
            break
        at += 1
    if not any_digit:
        return NAN
    if at < end:
        if text[at] not in b"eE":
            return NAN
        sign: Size = -1 if text[at + 1] == ord("-") else 1
        at += 1 + (text[at + 1] in b"+-")
        if at >= end:
            return NAN
        written: Size = 0
        while at < end:
            if not ord("0") <= text[at] <= ord("9"):
                return NAN
            written = min(10 * written + text[at] - ord("0"), 1_000_000_000)
            at += 1
        exponent += sign * written
    snprintf(cython.address(spelled[length]), 24, "e%zd", exponent)
    return strtod(spelled, cython.NULL)
