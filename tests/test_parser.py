import random
import re
from decimal import Decimal, localcontext

import numpy as np
import pytest
from helpers import read_text

from sgdtool.data import chunks
from sgdtool.data.reader import Reading
from sgdtool.data.rows import Rows
from sgdtool.errors import SgdtoolError
from sgdtool.kernels.parse import PADDING, SPARE_ENTRIES, parse

CLEAN = "1 1:0.5 3:-2 20:1\n-1 2:12.25\n1\n"
ROWS = [(1, 1, [(1, 0.5), (3, -2), (20, 1)]), (-1, 1, [(2, 12.25)]), (1, 1, [])]
NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"


def as_float32(text):
    with np.errstate(over="ignore"):
        value = np.float32(float(text))
    return 0.0 if abs(value) < np.finfo(np.float32).tiny else float(value)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace("\n", " \n\n \t\n  "),
        CLEAN.replace("\n", "# 7:7\r"),
        CLEAN.replace("\n", " #\xe9\n").encode("latin-1"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "   "),
        CLEAN.replace(":", ":  "),
        "# heading\n" + CLEAN,
        "3 20 2\n" + CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\n\ufeff"),
        "+1 20:1 1:.5 3:-2.\n-1.0 2:+1225e-2\n1e0\n",
        "1 qid:18446744073709551615 1:0.5 2:0 3:-2 4:-0.0 20:1\n-1 qid:1 cost:1 002:12.25 9:1e-60\n1 qid:2\n",
    ],
)
def test_every_spelling_gives_the_same_rows(text):
    assert read_text(text) == ROWS


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 1:nan", "'1:nan'.*not finite"),
        ("1 1:-Infinity", "not finite"),
        ("1 1:3.5e38", "too large"),
        ("1 1:1e99999999999999999999", "too large"),
        ("1 1:NA", "'1:NA'.*not a number"),
        ("1 1:.", "not a number"),
        ("1 1:0x10", "not a number"),
        ("1 1:1e", "not a number"),
        ("1 1:0,5", "comma"),
        ("1 1: 2:3", "'1:' has no value"),
        ("1 1:", "no value"),
        ("1 1:2 3", "'3' is not INDEX:VALUE"),
        ("1 1:23:4", "blank missing"),
        ("1 2:1 1:1 02:3", "index 2 is repeated"),
        ("1 2:0 2:1 # note", "index 2 is repeated"),
        ("1 -3:1", "'-3:1'.*whole number"),
        ("1 3.0:1", "whole number"),
        ("1 age:1", "'age:1'"),
        ("1 18446744073709551616:1", "64 bits"),
        ("1 1:1\xa02:1", "U\\+00A0"),
        ("1 1:\x1b[2J", r"\\x1b\[2J"),
        ("1 1:" + "x" * 999, r"x\.\.\.'"),
        ("1 1:1 qid:3", "before the row's features"),
        ("1 qid:a 1:1", "query id"),
        ("1 cost:-1 1:1", "weight"),
        ("qid:1 1:1", "no label"),
        ("1:0.5 2:1", "--weighted"),
        ("nan 1:1", "label 'nan' is not finite"),
        ("spam 1:1", "label 'spam'"),
        ("1,2 1:1", "multilabel"),
        ("1,0.5,2", "CSV"),
        ("1\t0.5\t2\t7", "dense table"),
        ("1" + " 12345" * 100 + " 1:1", "'12345' is not INDEX:VALUE"),
        ("1 |f a:1", "Vowpal"),
        ("\0\0\0\0", "NUL"),
        ("1 1:1\n".encode("utf-16"), "UTF-16"),
        (b"PK\x03\x04", "zip"),
        ("<!DOCTYPE html>", "HTML"),
    ],
)
def test_a_bad_line_is_refused_with_its_place_and_cause(line, cause):
    line = line if isinstance(line, bytes) else line.encode()
    with pytest.raises(SgdtoolError, match=f"^f.svm:4: .*{cause}"):
        read_text(b"# comment\r\n1 1:1\n\n" + line + b"\n1 1:1\n")


def test_weights():
    assert read_text("1:2.5 1:1\n0 cost:3 1:1\n1:2 cost:2\n", weighted=True) == [
        (1, 2.5, [(1, 1)]),
        (0, 3, [(1, 1)]),
        (1, 4, []),
    ]


def test_labels_may_be_missing_or_stand_ins_when_they_are_not_needed():
    rows = read_text("2:1\n? 2:1\nNaN 2:1\n7 2:1\nqid:1 2:1\n", need_labels=False)
    assert [pairs for _, _, pairs in rows] == [[(2, 1)]] * 5


def random_number(rng):
    def digits(most):
        return "".join(rng.choices("0123456789", k=rng.randint(1, most)))

    whole, fraction = digits(rng.choice([1, 1, 3, 9, 25])), digits(rng.choice([3, 9, 18, 45]))
    body = rng.choice([whole, f"{whole}.{fraction}", f"{whole}.{fraction}", f".{fraction}", f"{whole}."])
    return rng.choice(["", "", "-", "+"]) + body + rng.choice(["", "", "", f"e{rng.randint(-70, 12)}", "E+03"])


def test_numbers_round_as_python_rounds_them():
    rng = random.Random(1)
    cases = [(random_number(rng), rng.getrandbits(rng.randint(1, 64)), random_number(rng)) for _ in range(30_000)]
    rows = read_text("".join(f"{label} {index}:{value}\n" for label, index, value in cases))
    assert rows == [
        (float(label), 1, [(index, as_float32(value))] if as_float32(value) else []) for label, index, value in cases
    ]


def test_numbers_beside_a_tie_between_floats():
    rng = np.random.default_rng(2)
    lows = (rng.random(500) * 10.0 ** rng.integers(-20, 20, 500)).astype(np.float32)
    ties = (lows.astype(np.float64) + np.nextafter(lows, np.float32(np.inf))) / 2
    with localcontext(prec=2000):
        texts = [
            format(Decimal(tie) * (1 + Decimal(nudge)), style)
            for tie in ties.tolist()
            for nudge in ("0", "1e-16", "-1e-16", "3e-16", "1e-900")
            for style in (".16e", ".19e", ".1000f")
        ]
    rows = read_text("".join(f"{text} 1:{text}\n" for text in texts))
    assert rows == [(float(text), 1, [(1, as_float32(text))]) for text in texts]


def plain_reading(line):
    """The row by the format's rules, or None if it breaks them."""
    label, *tokens = re.split("[ \t]+", re.sub(":[ \t]+", ":", line.partition("#")[0].strip(" \t")))
    if not re.fullmatch(NUMBER, label) or not all(re.fullmatch(rf"\d+:{NUMBER}", token) for token in tokens):
        return None
    pairs = {int(token.split(":")[0]): as_float32(token.split(":")[1]) for token in tokens}
    if len(pairs) < len(tokens) or max(pairs, default=0) >> 64 or np.isinf([as_float32(label), *pairs.values()]).any():
        return None
    return float(label), 1, sorted((index, value) for index, value in pairs.items() if value)


@pytest.mark.parametrize("odd_share", [0, 0.002, 0.05, 0.5])
@pytest.mark.parametrize(
    "usual", [["1"], ["1", "7", "0"], ["0.1234567", "-12.5", "-.25", "+4.5", "1234567.12345678", "3."]]
)
def test_long_runs_of_plain_pairs_with_odd_ones_among_them(usual, odd_share):
    rng = random.Random(4)

    def pair(index):
        if rng.random() >= odd_share:
            return f" {index}:{rng.choice(usual)}"
        index = rng.choice([index, index, rng.getrandbits(rng.randint(34, 64)), f"000000000{index}"])
        return rng.choice([" ", " ", "\t", "  "]) + f"{index}:{rng.choice(['', '', ' '])}{random_number(rng)}"

    lines = [
        "1" + "".join(map(pair, sorted(rng.sample(range(10 ** rng.randint(4, 9)), rng.choice([0, 1, 8, 9, 70, 900])))))
        for _ in range(150)
    ]
    lines = [line + rng.choice(["", " ", " # 1:2 3:4", "#" + ":" * 5000]) for line in lines if plain_reading(line)]
    assert len(lines) > 50
    assert read_text("\n".join(lines)) == list(map(plain_reading, lines))


def test_damaged_rows_are_read_by_the_rules_or_refused():
    rng = random.Random(3)
    refused = 0
    for _ in range(2500):
        indices = sorted(rng.sample(range(10 ** rng.randint(1, 9)), 4))
        values = [rng.choice(["1", "0", "255", "-0.25", "12.5", "0.12345678", random_number(rng)]) for _ in indices]
        line = rng.choice(["1", "-1", "10"]) + "".join(f" {i}:{v}" for i, v in zip(indices, values, strict=True))
        for _ in range(rng.randint(0, 2)):
            at = rng.randint(1, len(line))
            line = line[:at] + rng.choice([*"019 \t:.-+e#!/;\xa5\xff\0", ""]) + line[at + rng.randint(0, 1) :]
        text = f"#{'#' * rng.randint(0, 9)}\n{line}".encode("latin-1")
        if expected := plain_reading(line):
            assert read_text(text, threads=1) == [expected], line
        else:
            refused += 1
            with pytest.raises(SgdtoolError, match=r"^f\.svm:2: "):
                read_text(text, threads=1)
    assert 500 < refused < 2000


def test_no_bytes_crash_it(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 16)
    rng = random.Random(4)
    pieces = [bytes([byte]) for byte in b"0119:: \n\r.-e#\t\0\xff"] + [b"qid:", b"cost:", b"\xef\xbb\xbf", b"1" * 9]
    for _ in range(1500):
        text = b"".join(rng.choices(pieces, k=rng.randint(0, 25)))
        try:
            rows = read_text(text, threads=1, need_labels=rng.random() < 0.5, weighted=rng.random() < 0.5)
        except SgdtoolError as error:
            assert str(error).isprintable()
        else:
            assert len(rows) <= len(text.splitlines())


@pytest.mark.parametrize("row", ["1\n", "1 " + " ".join(f"{j}:1" for j in range(9)) + "\n"])
def test_the_densest_text_fits_the_buffers(row, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 4096)
    assert len(read_text(row * 5000)) == 5000


@pytest.mark.parametrize("text", [b"1 1:\n", b"1 1\n"])
def test_a_cut_last_token_is_not_followed_past_the_padding(text):
    padded, faults = bytearray(text + b"1" * PADDING), np.empty((1, 4), np.int64)
    rows = Rows.room_for(4, 4 + SPARE_ENTRIES, np.uint64)
    assert parse(padded, len(text), rows, np.empty(4, np.int64), np.empty((0, 0), np.int64), faults, Reading()) == (
        0,
        1,
        1,
    )


@pytest.mark.parametrize("length", [2, 255, 256, 257, 1000])
def test_a_row_in_any_order_is_sorted_and_a_repeat_is_found(length):
    indices = np.random.default_rng(length).integers(0, 2**64, length, np.uint64).tolist()
    pairs = [(index, at + 1.0) for at, index in enumerate(indices)]
    line = "1 " + " ".join(f"{index}:{value}" for index, value in pairs[:-1])
    assert read_text(f"{line} {indices[-1]}:{length}")[0][2] == sorted(pairs)
    with pytest.raises(SgdtoolError, match="repeated"):
        read_text(f"{line} {indices[0]}:1")
