"""Other inputs, made from the text shape or from scratch. Each is written once, into the current folder."""

import re
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

import numpy as np
from timing import output

PAIR = re.compile(r"(\d+):(\S+)")
SPELLINGS: dict[str, Callable[[str], str]] = {
    "plain": lambda pairs: pairs,
    "17 digits": lambda pairs: PAIR.sub(lambda pair: f"{pair[1]}:{float(np.float32(pair[2])):.17g}", pairs),
    "exponents": lambda pairs: PAIR.sub(lambda pair: f"{pair[1]}:{float(pair[2]):.6e}", pairs),
    "CRLF": lambda pairs: pairs + "\r",
    "comments": lambda pairs: pairs + " # " + "document id " * 8,
    "64-bit indices": lambda pairs: PAIR.sub(
        lambda pair: f"{int(pair[1]) * 0x9E3779B97F4A7C15 % 2**64}:{pair[2]}", pairs
    ),
    "tabs": lambda pairs: pairs.replace(" ", "\t"),
    "unsorted": lambda pairs: " ".join(sorted(pairs.split(), key=lambda pair: pair[::-1])),
}
DISTINCT_ROWS = 20_000  # rewriting is slow, so a variant repeats this many


def made(name: str, rows: Callable[[], Iterable[tuple[str, str]]], repeats: int = 1) -> Path:
    """From each row's label and pairs. The same in Vowpal Wabbit's syntax is beside it, as .vw."""
    path = Path(f"{name.replace(' ', '-')}-{repeats}.svm")
    if not path.exists():
        lines = list(rows())
        for target, bar in ((path.with_suffix(".vw"), " |"), (path.with_suffix(".partial"), "")):
            text = "".join(f"{label.partition(' ')[0] if bar else label}{bar} {pairs}\n" for label, pairs in lines)
            with open(target, "w", newline="") as out:
                out.writelines([text] * repeats)
        path.with_suffix(".partial").rename(path)
    return path


def first_rows(text: Path) -> list[tuple[str, str]]:
    with open(text) as lines:
        return [tuple(line.rstrip("\n").split(" ", 1)) for line in islice(lines, DISTINCT_ROWS)]


def respelled(name: str, text: Path, repeats: int) -> Path:
    return made(name, lambda: ((label, SPELLINGS[name](pairs)) for label, pairs in first_rows(text)), repeats)


def relabelled(name: str, text: Path, repeats: int, label: Callable[[int, list[int]], str]) -> Path:
    """`label` is given a row's number and its indices."""

    def rows() -> Iterable[tuple[str, str]]:
        for number, (_, pairs) in enumerate(first_rows(text)):
            yield label(number, [int(index) for index, _ in PAIR.findall(pairs)]), pairs

    return made(name, rows, repeats)


def as_queries(text: Path, repeats: int) -> Path:
    """Of eight rows each, in three grades."""
    rows = enumerate(first_rows(text) * repeats)
    return made(f"ranking {repeats}", lambda: ((f"{len(pairs) % 3} qid:{at // 8}", pairs) for at, (_, pairs) in rows))


def random_rows(name: str, count: int, length: int, width: int, repeats: int) -> Path:
    def rows() -> Iterable[tuple[str, str]]:
        rng = np.random.default_rng(0)
        indices = (rng.integers(1, width // length, (count, length)) + np.arange(length) * (width // length)).tolist()
        for own, values in zip(indices, rng.random((count, length)).tolist(), strict=True):
            yield str(1 - (own[0] + (rng.random() < 0.2)) % 2 * 2), " ".join(map("{}:{:.4f}".format, own, values))

    return made(name, rows, repeats)


def through(command: str, source: Path, suffix: str) -> Path:
    path = source.with_name(source.name + suffix)
    if not path.exists():
        output(f"{command} <{source} >partial && mv partial {path}")
    return path
