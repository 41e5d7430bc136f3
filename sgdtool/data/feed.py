"""The windows of each epoch: straight from the reader where that is sound, and otherwise from memory or a spill."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain

import numpy as np

from sgdtool.data.order import Strata, differs, top_up
from sgdtool.data.parallel import made_ahead
from sgdtool.data.rows import Array, Rows
from sgdtool.data.spill import Spill
from sgdtool.data.windows import Window


class Feed:
    """`count` is shown each row once, before it is handed on. Without `rng` the input's order is kept."""

    def __init__(
        self, first: Window, rest: Iterator[Window], count: Callable[[Rows], None], rng: np.random.Generator | None
    ) -> None:
        self.sorted_from: int | None = None  # the row from which the input had to be shuffled on disk
        self.counted = False  # has every row been counted?
        self._first, self._count, self._rng = first, count, rng
        self._unread = self._counted(chain([first], rest))

    @property
    def small(self) -> bool:
        """Does the whole input fit one window?"""
        return self._first.last

    def order(self, rows: Rows) -> Array:
        return self._rng.permutation(len(rows)) if self._rng else np.arange(len(rows))

    def first_epoch(self, regression: bool, count_first: bool, keep: bool) -> Iterator[Window]:
        """With `count_first`, every row is counted before any is handed on. `keep` allows `later_epoch`."""
        if self.small:
            yield from self._unread
            return
        strata = Strata(self._first.rows.labels, regression)
        if self._rng and not strata.mixed(self._first.rows.labels):
            self.sorted_from = 0
        if count_first or self.sorted_from is not None:
            for window in self._unread:
                self._store(window)
            yield from self.later_epoch()
            return
        earlier: Counter[float] = Counter()
        for window in self._unread:
            if self._rng:
                census = strata.census(window.rows.labels)
                if earlier and differs(census, earlier):
                    yield from self._mended(chain([window], self._unread), strata, earlier, self._rng)
                    return
                earlier += census
            if keep:
                self._store(window)
            yield window

    def later_epoch(self) -> Iterator[Window]:
        return iter([self._first]) if self.small else self._replay(0)

    def close(self) -> None:
        if "_spill" in vars(self):
            self._spill.close()

    @cached_property
    def _spill(self) -> Spill:
        return Spill()

    def _counted(self, windows: Iterable[Window]) -> Iterator[Window]:
        for window in windows:
            self._count(window.rows)
            self.counted = window.last
            yield window

    def _store(self, window: Window) -> None:
        self._spill.add(window, self.order(window.rows))

    def _replay(self, first: int) -> Iterator[Window]:
        # The replaying thread gets a generator of its own, so that no draw depends on timing.
        return made_ahead(self._spill.replay(self._rng and self._rng.spawn(1)[0], first), 1)

    def _mended(
        self, unread: Iterable[Window], strata: Strata, earlier: Counter[float], rng: np.random.Generator
    ) -> Iterator[Window]:
        """The rest of the input, shuffled on disk, and made to look like the whole with earlier rows and weights."""
        self.sorted_from = earlier.total()
        first = len(self._spill.windows)
        rest: Counter[float] = Counter()
        for window in unread:
            rest += strata.census(window.rows.labels)
            self._store(window)
        end, whole, factors = len(self._spill.windows), earlier + rest, None
        if differs(rest, whole):
            picks = top_up(self._first.rows, strata, rest, whole, rng)
            if len(picks):
                rest += strata.census(self._first.rows.labels[picks])
                self._spill.add(self._first, picks)
            factors = {s: whole[s] / whole.total() * rest.total() / count for s, count in rest.items()}
        for place, window in enumerate(self._replay(first)):
            if factors:
                window.rows.weights *= strata.look_up(factors, window.rows.labels)
            window.fresh_start = place == 0 and differs(whole, earlier)
            yield window
        del self._spill.windows[end:]
