"""The threaded reader: sources in, blocks of parsed rows out, in input order."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain, cycle
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from sgdtool.data.chunks import LONGEST_LINE, REST_OF_LINE, Buffers, Chunk, cut_chunks, lines_before
from sgdtool.data.diagnose import diagnose
from sgdtool.data.parallel import default_threads, made_ahead, map_ahead
from sgdtool.data.rows import Array, Rows
from sgdtool.data.sources import Prefix, Source
from sgdtool.errors import SgdtoolError
from sgdtool.kernels.parse import parse

Extra = TypeVar("Extra", covariant=True)

SHOWN_FAULTS = 3
UNPACKED_AHEAD = 2  # chunks


def ignore(_: object) -> None:
    """Unlike a lambda, this can be sent to a worker."""


@dataclass
class Reading:
    """How to read."""

    need_labels: bool = True
    weighted: bool = False  # a label may be written label:weight
    label_sets: bool = False  # a row starts with any number of labels, joined by commas
    notes: bool = False  # keep query ids, and the places of label sets and comments
    max_rows: int | None = None
    threads: int | None = None
    eager: bool = False  # hand on each line from a pipe as it comes
    shrink: int = 1  # blocks are this many times smaller than usual
    skip_bad_lines: int = 0  # how many to put up with
    on_bytes: Callable[[int], object] = ignore
    on_source: Callable[[Prefix], object] | None = None  # when one has been read to its end
    on_warning: Callable[[str], object] = ignore


class Fault(NamedTuple):
    rows_before: int
    line: int
    line_offset: int
    offset: int


@dataclass
class Block(Generic[Extra]):
    """The rows of one chunk. They are overwritten once the next block is asked for."""

    chunk: Chunk
    rows: Rows
    extra: Extra
    line_count: int
    faults: list[Fault]
    first_line: int = 1

    def place(self, line: int) -> str:
        return f"{self.chunk.source.name}:{lines_before(self.chunk.source) + self.first_line + line}"

    def complaint(self, fault: Fault, reading: Reading) -> str:
        text = bytes(self.chunk.buffers.text[fault.line_offset : self.chunk.size])
        label_optional = reading.label_sets or not reading.need_labels
        cause = diagnose(text, fault.offset - fault.line_offset, reading.weighted, label_optional)
        return f"{self.place(fault.line)}: {cause}"

    def refuse(self, wrong: Array, cause: Callable[[int], str]) -> None:
        """Fail at the first row that `wrong` marks."""
        if np.count_nonzero(wrong):
            row = int(wrong.argmax())
            raise SgdtoolError(f"{self.place(self.chunk.buffers.lines[row])}: {cause(row)}")

    @property
    def starts_source(self) -> bool:
        return self.chunk.first_line is not None

    def has_query(self) -> Array:
        return np.asarray(self._notes()[3] > 0)

    def written_labels(self) -> list[bytes]:
        text = bytes(memoryview(self.chunk.buffers.text)[: self.chunk.size])
        return [text[start:end] for start, end in zip(*self._notes()[:2].tolist(), strict=True)]

    def comments(self) -> list[bytes]:
        """Each row's, from its `#` on; empty for a row that has none."""
        found = map(partial(REST_OF_LINE.match, self.chunk.buffers.text), self._notes()[2].tolist())
        return [match[0] if match else b"" for match in found]

    def _notes(self) -> Array:
        return self.chunk.buffers.notes[:, : len(self.rows)]


def read_blocks(sources: list[Source], reading: Reading, then: Callable[[Rows], Extra]) -> Iterator[Block[Extra]]:
    """Parse on several threads. Each also runs `then` on its rows, and the result is the block's `extra`."""
    rows_left, next_line = reading.max_rows, 1
    skipped, shown = 0, []
    with closing(_parsed(sources, reading, then)) as blocks:
        for block in blocks:
            block.first_line = block.chunk.first_line or next_line
            next_line = block.first_line + block.line_count
            reading.on_bytes(block.chunk.consumed)
            if block.chunk.overlong:
                raise SgdtoolError(f"{block.place(0)}: the line is longer than {LONGEST_LINE >> 20} MiB, the limit")
            for fault in block.faults:
                if rows_left is None or fault.rows_before < rows_left:
                    if skipped == reading.skip_bad_lines:
                        too_many = f" (bad line {skipped + 1:,}, past --skip-bad-lines {skipped})" * bool(skipped)
                        raise SgdtoolError(block.complaint(fault, reading) + too_many)
                    if (skipped := skipped + 1) <= SHOWN_FAULTS:
                        shown.append(block.complaint(fault, reading))
            if rows_left is not None:
                block.rows = block.rows.first(rows_left)
                rows_left -= len(block.rows)
            if len(block.rows) or block.faults:
                yield block
            if rows_left == 0:
                break
            if reading.on_source and block.chunk.closes:
                reading.on_source(block.chunk.closes)
    if skipped:
        reading.on_warning("\n  ".join([f"skipped {skipped:,} bad line{'s' * (skipped > 1)}, starting with", *shown]))


def _parsed(
    sources: list[Source], reading: Reading, then: Callable[[Rows], Extra]
) -> Generator[Block[Extra], None, None]:
    threads = reading.threads or default_threads()
    ahead = max(2 * threads - 1, 3)
    ring = cycle([Buffers() for _ in range(ahead + 1 + UNPACKED_AHEAD)])
    chunks = chain.from_iterable(
        _unpacked_ahead(cut_chunks(source, ring, reading.eager, reading.shrink, bool(reading.on_source)))
        for source in sources
    )
    brief = all(source.can_reread for source in sources)  # a pipe may keep its reader waiting
    return map_ahead(lambda chunk: _parse(chunk, reading, then), chunks, threads, ahead, brief)


def _unpacked_ahead(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Unpacking is slower than parsing, so it gets a thread to itself. Plain text is best parsed where it was read."""
    first = next(chunks, None)
    if first:
        yield first
        yield from made_ahead(chunks, UNPACKED_AHEAD) if first.packed else chunks


def _parse(chunk: Chunk, reading: Reading, then: Callable[[Rows], Extra]) -> Block[Extra]:
    buffers, size = chunk.buffers, 0 if chunk.overlong else chunk.size
    faults = np.empty((min(reading.skip_bad_lines, size) + 1, 4), np.int64)
    notes = buffers.notes if reading.notes else buffers.notes[:0]
    count, lines, bad = parse(buffers.text, size, buffers.rows, buffers.lines, notes, faults, reading)
    rows = buffers.rows.first(count)
    if reading.notes:
        rows.queries = notes[4, :count].view(np.uint64)
    return Block(chunk, rows, then(rows), lines, [Fault(*fault) for fault in faults[:bad].tolist()])
