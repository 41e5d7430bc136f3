"""The windows of each epoch: straight from the reader where that is sound, and otherwise from memory or a spill."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain

import numpy as np

from sgdtool.data.order import MOST_REPLAYS, Census, Strata, differs, top_up
from sgdtool.data.parallel import made_ahead
from sgdtool.data.rows import Array, Random, Rows
from sgdtool.data.spill import Spill
from sgdtool.data.windows import Window


class SortedLateError(Exception):
    """The rows handed on so far were not like the whole input, which had better be read again."""


class Feed:
    """`count` is shown each row once, before it is handed on. Without `rng` the input's order is kept.

    Up to `room` bytes of a spill stay in memory.
    """

    def __init__(
        self, windows: Iterator[Window], count: Callable[[Rows], None], rng: "Random | None", room: float
    ) -> None:
        self.sorted_from: int | None = None  # the row from which the input had to be shuffled on disk
        self.misled = False  # were the rows before that unlike the whole?
        self.counted = False  # has every row been counted?
        self.first, self._count, self._rng, self._room = next(windows), count, rng, room
        self._replays_due = 0
        self._unread = self._counting(chain([self.first], windows))

    @property
    def small(self) -> bool:
        """Does the whole input fit one window?"""
        return self.first.last

    def order(self, window: Window) -> Array:
        if window.order is not None:
            return window.order
        return self._rng.permutation(len(window.rows)) if self._rng else np.arange(len(window.rows))

    def first_epoch(
        self, *, epochs: int, strata: Callable[[Array], Strata], count_first: bool = False, can_reread: bool = False
    ) -> Iterator[Window]:
        """With `count_first`, every row is counted before any is handed on.

        `later_epoch` may then be called `epochs` - 1 times. `strata` makes the groups by which order is noticed, from
        the first labels.
        """
        if self.small:
            yield from self._unread
            return
        groups = strata(self.first.rows.labels)
        if self._rng and not groups.mixed(self.first.rows.labels):
            self.sorted_from = 0
        if count_first or self.sorted_from is not None:
            for window in self._unread:
                self._store(window)
            self._replays_due = epochs
            yield from self.later_epoch()
            return
        self._replays_due = epochs - 1
        earlier: Census = Counter()
        for window in self._unread:
            if self._rng:
                census = groups.census(window.rows.labels)
                if earlier and differs(census, earlier):
                    yield from self._mended(chain([window], self._unread), groups, earlier, self._rng, can_reread)
                    return
                earlier += census
            if epochs > 1:
                self._store(window)
            yield window

    def later_epoch(self) -> Iterator[Window]:
        if self.small:
            yield self.first
            return
        assert self._replays_due
        windows = self._replays
        self._replays_due -= 1
        for window in windows:
            yield window
            if window.last and self._replays_due:  # the last epoch goes on, to wait until the spill is closed
                return

    def close(self) -> None:
        """Also breaks the cycles that would keep the windows in memory until a collection."""
        self._unread = self._replays = iter(())
        self._count = lambda rows: None
        if "_spill" in vars(self):
            self._spill.close()

    @cached_property
    def _spill(self) -> Spill:
        return Spill(self._room)

    @cached_property
    def _replays(self) -> Iterator[Window]:
        """One thread serves all the epochs, so that each finds its first window ready."""

        def windows(epochs: int) -> Iterator[Window]:
            for _ in range(epochs):
                yield from self._replay(0)
            self._spill.close()  # freeing a large file takes a while

        return made_ahead(windows(self._replays_due), 1)

    def _counting(self, windows: Iterable[Window]) -> Iterator[Window]:
        for window in windows:
            self._count(window.rows)
            self.counted = window.last
            yield window

    def _store(self, window: Window) -> None:
        self._spill.add(window, self.order(window))

    def _replay(self, first: int) -> Iterator[Window]:
        # The replaying thread gets a random generator of its own, so that no draw depends on timing.
        return self._spill.replay(self._rng and self._rng.spawn(1)[0], first)

    def _mended(
        self, unread: Iterable[Window], strata: Strata, earlier: Census, rng: Random, can_reread: bool
    ) -> Iterator[Window]:
        """The rest of the input, shuffled on disk, and made to look like the whole with first rows and weights."""
        self.sorted_from = earlier.total()
        first = len(self._spill.windows)
        rest: Census = Counter()
        for window in unread:
            rest += strata.census(window.rows.labels)
            self._store(window)
        end, whole, factors = len(self._spill.windows), earlier + rest, None
        self.misled = differs(whole, earlier)
        if self.misled and can_reread:
            raise SortedLateError
        if differs(rest, whole):
            picks = top_up(self.first.rows, strata, rest, whole, rng)
            if len(picks):
                rest += strata.census(self.first.rows.labels[picks])
                self._spill.add(self.first, picks)
            shortfalls = {stratum: whole[stratum] / count for stratum, count in rest.items()}
            # A row that is replayed must not come to weigh more than one that is not, or it would be overfitted.
            most = MOST_REPLAYS * max(shortfalls.values())
            factors = {stratum: shortfall / most for stratum, shortfall in shortfalls.items()}
        for place, window in enumerate(made_ahead(self._replay(first), 1)):
            if factors:
                window.rows.weights *= strata.look_up(factors, window.rows.labels)
            window.shifted = self.misled and place == 0
            yield window
        del self._spill.windows[end:]
