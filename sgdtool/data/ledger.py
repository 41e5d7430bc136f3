"""--new-only: which bytes of the input a model has not learned. Content decides; names and packing do not."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from sgdtool.data.sources import Prefix, Source
from sgdtool.data.unpack import HEAD_BYTES, Unpacked, unpacked
from sgdtool.errors import UsageError


class Scan(NamedTuple):
    known: Prefix  # the longest start that is in the ledger
    whole: Prefix
    stop: int  # where the finished lines end
    has_more: bool  # is there more than white space between the two?


class Ledger:
    def __init__(self, prefixes: Iterable[Prefix]) -> None:
        self._prefixes: set[Prefix] = set()
        self._lengths: defaultdict[int | None, set[int]] = defaultdict(set)  # by head; None for those with no more
        for prefix in prefixes:
            self.add(prefix)

    def add(self, prefix: Prefix) -> None:
        self._prefixes.add(prefix)
        self._lengths[prefix.head_digest if prefix.length > HEAD_BYTES else None].add(prefix.length)

    def scan(self, source: Source) -> Scan:
        with unpacked(source) as stream:
            known, line_end, text_end = stream.prefix, 0, 0
            for length in self._lengths_to_try(stream):
                for part in stream.scan(length):
                    if end := part.rfind(b"\n") + 1 or part.rfind(b"\r") + 1:
                        line_end = stream.length - len(part) + end
                    text_end = text_end if part.isspace() else stream.length
                known = stream.prefix if stream.prefix in self._prefixes else known
            stop = stream.length if stream.packed else line_end  # a plain log may be in mid-write
            return Scan(known, stream.prefix, stop, min(stop, text_end) > known.length)

    def _lengths_to_try(self, stream: Unpacked) -> Iterator[float]:
        yield from [*sorted(self._lengths[None]), HEAD_BYTES]
        yield from [*sorted(self._lengths.get(stream.prefix.head_digest, ())), math.inf]


def unlearned(sources: list[Source], learned: Iterable[Prefix], note: Callable[[str], None]) -> list[Source]:
    """The sources that hold something new, each narrowed to that part."""
    for source in sources:
        if not source.can_reread:
            raise UsageError(f"--new-only needs files, and {source.name} can be read only once")
    ledger = Ledger(learned)
    scans = [ledger.scan(source) for source in sources]
    # One new file may be the start of another, so the longer ones are scanned again, knowing the shorter.
    fresh = sorted((at for at, scan in enumerate(scans) if scan.has_more), key=lambda at: scans[at].whole.length)
    for shorter, at in pairwise(fresh):
        ledger.add(scans[shorter].whole)
        scans[at] = ledger.scan(sources[at])
    narrowed = []
    for source, scan in zip(sources, scans, strict=True):
        if scan.whole.length > max(scan.stop, scan.known.length):
            note(f"{source.name}: the last line has no line end yet, so it is left for a later run.")
        if scan.has_more:
            narrowed.append(replace(source, skip=scan.known, stop=scan.stop))
    return narrowed
