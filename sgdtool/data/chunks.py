"""A source's text, cut at line ends."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sgdtool.data.rows import Rows
from sgdtool.data.sources import Prefix, Source
from sgdtool.data.unpack import Unpacked, unpacked
from sgdtool.errors import SgdtoolError
from sgdtool.kernels.parse import PADDING, SPARE_ENTRIES

CHUNK_BYTES = 1 << 20
LONGEST_LINE = 64 << 20
# Rows, features and labels: how files of the Extreme Classification Repository begin.
COUNTS_LINE = re.compile(rb"(\xef\xbb\xbf)?[ \t]*\d+[ \t]+\d+[ \t]+\d+[ \t]*(?=[\r\n])")
REST_OF_LINE = re.compile(rb"[^\r\n]*")


class Buffers:
    """Room for a chunk of text and for as many rows as it could hold."""

    def __init__(self) -> None:
        self.capacity = 0
        self.text = bytearray()

    def reserve(self, capacity: int) -> None:
        if capacity > self.capacity:
            self.capacity = capacity
            old, self.text = self.text, bytearray(capacity + 1 + PADDING)
            self.text[: len(old)] = old
            most_rows = capacity // 2 + 1
            self.rows = Rows.room_for(most_rows, capacity // 4 + SPARE_ENTRIES, np.uint64)
            self.lines, self.notes = np.empty(most_rows, np.int64), np.empty((5, most_rows), np.int64)


@dataclass
class Chunk:
    source: Source
    buffers: Buffers
    size: int  # bytes of whole lines
    consumed: int  # bytes of the source as stored, for the progress bar
    first_line: int | None  # if it is the first of its source
    closes: Prefix | None  # all of the source, if it is the last and that was hashed
    overlong: bool  # it is the start of a line past the limit, and nothing follows
    packed: bool


def cut_chunks(source: Source, ring: Iterator[Buffers], eager: bool, shrink: int, hashed: bool) -> Iterator[Chunk]:
    """One chunk for each buffer drawn from `ring`, of 1 / `shrink` the usual size."""
    with unpacked(source, eager, hashed or bool(source.skip)) as stream:
        first_line: int | None
        first_line, in_mid_line = _skip(source, stream)
        rest, ended, reached = bytearray(), False, 0
        at_start, (own_turn, turns), turn = not (source.span and source.span[0]), source.stride or (0, 1), 0
        shrink *= 8 if turns > 1 else 1  # so that each stride draws on many places
        lines, spare = 0, Buffers()  # for the chunks of other strides
        while not ended:
            own = turn % turns == own_turn
            buffers = next(ring) if own else spare
            # Not the room that the buffer happens to have: every stride must cut the file at the same places.
            capacity = min(max(CHUNK_BYTES // shrink, 2 * len(rest)), LONGEST_LINE + 1)
            buffers.reserve(capacity)
            buffers.text[: len(rest)] = rest
            filled, size = len(rest), 0
            while not size and not ended and filled <= LONGEST_LINE:
                if filled == capacity:
                    buffers.reserve(capacity := min(2 * filled, LONGEST_LINE + 1))
                count = stream.read(memoryview(buffers.text)[filled:capacity])
                size = _whole_lines(buffers.text, max(filled - 1, 0), filled + count)
                filled, ended = filled + count, count == 0
            overlong = not size and not ended
            if ended or overlong:
                buffers.text[filled] = ord("\n")
                size = filled + 1
            rest = buffers.text[size:filled]
            no_row = REST_OF_LINE if in_mid_line else COUNTS_LINE if first_line == 1 and at_start else None
            if no_row and (found := no_row.match(buffers.text, 0, size)):
                buffers.text[: found.end()] = b" " * found.end()
            before, reached = reached, stream.stored_position
            if turns > 1:
                first_line, lines = (
                    1 + lines,
                    lines + (buffers.text.count(b"\n", 0, size) or buffers.text.count(b"\r", 0, size)),
                )
            if own:
                yield Chunk(
                    source,
                    buffers,
                    size,
                    reached - before,
                    first_line,
                    stream.prefix if ended and hashed else None,
                    overlong,
                    stream.packed,
                )
            first_line, in_mid_line, ended, turn = None, False, ended or overlong, turn + 1


def lines_before(source: Source) -> int:
    """Of a span. They are counted only when a line must be named."""
    if not source.span:
        return 0
    with unpacked(replace(source, span=(0, source.span[0]))) as stream:
        return _count_lines(stream, math.inf)[0]


def _skip(source: Source, stream: Unpacked) -> tuple[int, bool]:
    """Pass over what was learned before. Returns the line that it ends on, and whether it ends inside that."""
    if not source.skip:
        return 1, False
    lines, in_mid_line = _count_lines(stream, source.skip.length)
    if stream.prefix != source.skip:
        raise SgdtoolError(f"{source.name} was replaced while it was being read; run again")
    return 1 + lines, in_mid_line


def _count_lines(stream: Unpacked, length: float) -> tuple[int, bool]:
    """Also, whether the last is unfinished."""
    feeds, returns, unfinished = 0, 0, False
    for part in stream.scan(length):
        feeds, returns, unfinished = feeds + part.count(b"\n"), returns + part.count(b"\r"), part[-1] not in b"\r\n"
    return max(feeds, returns), unfinished


def _whole_lines(text: bytearray, start: int, end: int) -> int:
    """Where the last line end in text[start:end] stops, or 0. A final CR may be half of a CR LF, so it waits."""
    return text.rfind(b"\n", start, end) + 1 or text.rfind(b"\r", start, max(end - 1, 0)) + 1
