"""The threaded reader: sources in, blocks of parsed rows out, in input order."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, cycle
from typing import Generic, TypeVar

import numpy as np

from sgdtool.data.chunks import LONGEST_LINE, Buffers, Chunk, cut_chunks
from sgdtool.data.diagnose import diagnose
from sgdtool.data.parallel import default_threads, map_ahead
from sgdtool.data.rows import Array, Rows
from sgdtool.data.sources import Source
from sgdtool.errors import SgdtoolError
from sgdtool.kernels.parse import parse

Extra = TypeVar("Extra")


@dataclass
class Reading:
    """How to read."""

    need_labels: bool = True
    weighted: bool = False  # a label may be written label:weight
    max_rows: int | None = None
    threads: int | None = None
    eager: bool = False  # hand on each line from a pipe as it comes
    on_bytes: Callable[[int], object] = lambda count: None


@dataclass
class Block(Generic[Extra]):
    """The rows of one chunk. They are overwritten once the next block is asked for."""

    chunk: Chunk
    rows: Rows
    extra: Extra
    line_count: int
    faults: list[tuple[int, int, str]] = field(default_factory=list)  # rows before it, line, cause
    first_line: int = 1

    def place(self, line: int) -> str:
        return f"{self.chunk.source.name}:{self.first_line + line}"

    def refuse(self, wrong: Array, cause: Callable[[float], str]) -> None:
        """Fail at the first row that `wrong` marks, with the cause that its label gives."""
        if wrong.any():
            row = int(wrong.argmax())
            raise SgdtoolError(f"{self.place(self.chunk.buffers.lines[row])}: {cause(float(self.rows.labels[row]))}")


def read_blocks(sources: list[Source], reading: Reading, then: Callable[[Rows], Extra]) -> Iterator[Block[Extra]]:
    """Parse on several threads. Each also runs `then` on its rows, and the result is the block's `extra`."""
    threads = reading.threads or default_threads()
    ahead = 2 * threads + 1
    ring = cycle([Buffers() for _ in range(ahead + 1)])
    chunks = chain.from_iterable(cut_chunks(source, ring, reading.eager) for source in sources)
    rows_left, next_line = reading.max_rows, 1
    with closing(map_ahead(lambda chunk: _parse(chunk, reading, then), chunks, threads, ahead)) as blocks:
        for block in blocks:
            block.first_line = 1 if block.chunk.opens_source else next_line
            next_line = block.first_line + block.line_count
            reading.on_bytes(block.chunk.consumed)
            for rows_before, line, cause in block.faults:
                if rows_left is None or rows_before < rows_left:
                    raise SgdtoolError(f"{block.place(line)}: {cause}")
            if rows_left is not None:
                block.rows = block.rows.first(rows_left)
                rows_left -= len(block.rows)
            if len(block.rows):
                yield block
            if rows_left == 0:
                return


def _parse(chunk: Chunk, reading: Reading, then: Callable[[Rows], Extra]) -> Block[Extra]:
    buffers = chunk.buffers
    if chunk.overlong:
        count, line_count, faults = 0, 1, [(0, 0, f"the line is longer than {LONGEST_LINE >> 20} MiB, the limit")]
    else:
        found = np.empty((1, 4), np.int64)
        count, line_count, bad = parse(
            buffers.text, chunk.size, buffers.rows, buffers.lines, found, reading.need_labels, reading.weighted
        )
        faults = [
            (before, line, diagnose(bytes(buffers.text[start : chunk.size]), at - start, reading.weighted))
            for before, line, start, at in found[:bad].tolist()
        ]
    rows = buffers.rows.first(count)
    return Block(chunk, rows, then(rows), line_count, faults)
