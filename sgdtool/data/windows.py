"""Windows: the runs of rows that are shuffled together. They are counted in rows and entries, never in bytes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import cycle
from typing import NamedTuple

from sgdtool.data.chunks import LONGEST_LINE
from sgdtool.data.features import FeatureIndex
from sgdtool.data.rows import Array, Rows
from sgdtool.kernels.gather import append_rows


class Limits(NamedTuple):
    rows: int
    entries: int

    def buffer(self) -> Rows:
        """The row that fills a window may be as long as any."""
        return Rows.room_for(self.rows, self.entries + LONGEST_LINE // 4)


# The first window is large, as it is what training is planned on. Later ones are small enough to stay in cache.
LARGE = Limits(rows=500_000, entries=5_000_000)
SMALL = Limits(rows=100_000, entries=1_000_000)
AHEAD = 2  # small windows that may be filled while one is learned


@dataclass
class Window:
    rows: Rows
    width: int  # every slot is below this
    last: bool
    shifted: bool = False  # the windows before this one were not like the whole input
    order: Array | None = None  # in which to learn the rows, if that has been drawn


def fill_windows(blocks: Iterable[Rows], features: FeatureIndex) -> Iterator[Window]:
    """Regroup parsed blocks as windows of slots. Where they end does not depend on where the blocks did.

    The first window stays valid; the others share AHEAD + 1 buffers.
    """
    buffers = cycle(SMALL.buffer() for _ in range(AHEAD + 1))
    window, count, limits = LARGE.buffer(), 0, LARGE
    for block in blocks:
        done = 0
        while done < len(block):
            if count == limits.rows or window.starts[count] >= limits.entries:
                yield Window(window.first(count), features.count, last=False)
                window, count, limits = next(buffers), 0, SMALL
            taken, entries, room = append_rows(block, done, window, count, *limits)
            features.add(block.indices[entries], window.indices[room])
            done, count = done + taken, count + taken
    if count:
        yield Window(window.first(count), features.count, last=True)
