"""A source's bytes, unpacked and cut at line ends."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedIOBase
from typing import BinaryIO, cast

import numpy as np
from xopen import xopen

from sgdtool.data.rows import Rows
from sgdtool.data.sources import Source
from sgdtool.errors import SgdtoolError, failing_as
from sgdtool.kernels.parse import PADDING

CHUNK_BYTES = 1 << 20
LONGEST_LINE = 64 << 20
# Rows, features and labels: how files of the Extreme Classification Repository begin.
COUNTS_LINE = re.compile(rb"(\xef\xbb\xbf)?[ \t]*\d+[ \t]+\d+[ \t]+\d+[ \t]*(?=[\r\n])")


class Buffers:
    """Room for a chunk of text and for as many rows as it could hold."""

    def __init__(self) -> None:
        self.capacity = 0
        self.text = bytearray()

    def reserve(self, capacity: int) -> None:
        if capacity > self.capacity:
            self.capacity = capacity
            self.text = self.text + bytes(capacity + 1 + PADDING - len(self.text))
            most_rows = capacity // 2 + 1
            self.rows = Rows.room_for(most_rows, capacity // 4 + 1, np.uint64)
            self.lines = np.empty(most_rows, np.int64)


@dataclass
class Chunk:
    source: Source
    buffers: Buffers
    size: int  # bytes of whole lines
    opens_source: bool
    consumed: int  # bytes of the source as stored, for the progress bar
    overlong: bool = False  # the start of a line past the limit; nothing follows


def cut_chunks(source: Source, ring: Iterator[Buffers], eager: bool) -> Iterator[Chunk]:
    """One chunk for each buffer drawn from `ring`. An `eager` chunk holds what has arrived, and waits for no more."""
    with failing_as(f"cannot read {source.name}"), source.open() as stored, xopen(stored, "rb", threads=0) as unpacked:
        stream = cast(BufferedIOBase, unpacked)
        read = stream.readinto1 if eager and source.size is None else stream.readinto
        rest, opens_source, ended, reached = bytearray(), True, False, 0
        while not ended:
            buffers = next(ring)
            buffers.reserve(max(CHUNK_BYTES, 2 * len(rest)))
            buffers.text[: len(rest)] = rest
            filled, size = len(rest), 0
            while not size and not ended and filled <= LONGEST_LINE:
                if filled == buffers.capacity:
                    buffers.reserve(min(2 * filled, LONGEST_LINE + 1))
                try:
                    count = read(memoryview(buffers.text)[filled : buffers.capacity])
                except Exception as error:  # each decompressor has its own classes
                    if unpacked is stored:
                        raise
                    raise SgdtoolError(f"{source.name}: the archive is cut short or damaged ({error})") from error
                size = _whole_lines(buffers.text, max(filled - 1, 0), filled + count)
                filled, ended = filled + count, count == 0
            if ended and unpacked is not stored and stored.read(1):
                raise SgdtoolError(f"{source.name}: the archive is damaged: part of it cannot be unpacked")
            overlong = not size and not ended
            if ended or overlong:
                buffers.text[filled] = ord("\n")
                size = filled + 1
            rest = buffers.text[size:filled]
            if opens_source and (counts := COUNTS_LINE.match(buffers.text, 0, size)):
                buffers.text[: counts.end()] = b" " * counts.end()
            before, reached = reached, _position(stored, reached + size)
            yield Chunk(source, buffers, size, opens_source, reached - before, overlong)
            opens_source, ended = False, ended or overlong


def _whole_lines(text: bytearray, start: int, end: int) -> int:
    """Where the last line end in text[start:end] stops, or 0. A final CR may be half of a CR LF, so it waits."""
    return text.rfind(b"\n", start, end) + 1 or text.rfind(b"\r", start, max(end - 1, 0)) + 1


def _position(stored: BinaryIO, unpacked: int) -> int:
    return stored.tell() if stored.seekable() else unpacked
