"""A change of units, feature by feature. This base class changes nothing."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np

from sgdtool.data.parallel import in_halves, made_ahead
from sgdtool.data.rows import Array, Rows, lengthened
from sgdtool.kernels.gather import normalise_rows, pick_rows, pick_scaled
from sgdtool.model.linear import bounded_zeros
from sgdtool.state import State, restore, state_of

BLOCK_ROWS, BLOCK_ENTRIES = 1 << 14, 1 << 17  # a block stays in cache between being gathered and being learned


class Units:
    """Feature j is learned as (x - centres[j]) · factors[j], or as ±substitute if that is beyond ±limit.

    Only the `dense` features have a centre, as centring gives an absent feature a value.
    """

    SAVED: tuple[str, ...] = ("width", "limit", "substitute", "shared", "plain", "dense", "unmeasured")
    TABLES = ("factors", "centres", "columns", "clipped", "strikes")
    SLOT_LISTS: tuple[str, ...] = ("dense", "unmeasured")

    def __init__(self, unit_rows: bool = False) -> None:
        self.unit_rows = unit_rows
        self.width = 0
        self.limit, self.substitute = np.inf, 0.0
        self.shared = 1.0  # the factor of a feature that has none of its own
        self.plain = True  # so far the shared factor is all there is to do
        self.factors = np.zeros(0, np.float32)
        self.centres = np.zeros(0, np.float32)
        self.columns = np.zeros(0, np.int32)  # place among the dense features, from 1; 0 for the others
        self.clipped = np.zeros(0, np.uint8)  # marks the features that have had far values
        self.strikes = np.zeros(0, np.uint8)  # values that suggest growth, but are too few to prove it yet
        self.dense = np.zeros(0, np.uint32)
        self.unmeasured = np.zeros(0, np.int64)  # slots that no observed window has held yet

    def observe(self, rows: Rows, width: int, order: Array) -> None:
        """Look at a window before it is first learned. `order` is a random order of its rows."""
        self._widen(width)

    def state(self) -> State:
        return state_of(self, self.SAVED + self.TABLES * (not self.plain))

    def restore(self, state: State) -> None:
        restore(self, state, self.SAVED)
        if not self.plain:
            restore(self, state, self.TABLES)
            shapes_agree = all(state[name].shape == (self.width,) for name in self.TABLES)
            if not shapes_agree or not np.array_equal(np.flatnonzero(self.columns), self.dense):
                raise ValueError("the scaling's parts do not agree")
            self._make_dense(self.dense)

    def keep(self, slots: Array) -> None:
        """Forget the other features, none of which is dense, and number these ascending ones from 0."""
        if len(self.factors):
            self._tabulate()
            for name in self.TABLES:
                setattr(self, name, getattr(self, name)[slots])
        for name in self.SLOT_LISTS:
            old = getattr(self, name)
            places = np.searchsorted(slots, old)
            setattr(self, name, places[np.searchsorted(slots, old, "right") > places].astype(old.dtype))
        self.width = len(slots)

    def absorb(self, other: "Units", slots: Array, known: int, width: int) -> None:
        """Grow to `width`. `other` has the features `slots`, and gives the units of those from `known` on."""
        self.plain = self.plain and other.plain
        self._widen(width)
        if not other.plain:
            self.factors[slots[slots >= known]] = other.factors[slots >= known]
            self.clipped[slots] |= other.clipped
        if not self.plain:  # a value that is near in a larger unit may be far in this one
            self.clipped[slots] |= other.all_factors[:, 0] < self.factors[slots]

    def describe(self) -> str:
        return "rows scaled to length 1" if self.unit_rows else "features as written"

    def describe_outliers(self) -> str | None:
        return None

    def blocks(self, rows: Rows, picks: Array, ahead: int = 0) -> Iterator[Rows]:
        """The rows `picks` in these units, a block at a time. Each is overwritten once the next is asked for.

        Another thread keeps up to `ahead` more ready.
        """
        return made_ahead(self._blocks(rows, picks, ahead + 1), ahead) if ahead else self._blocks(rows, picks, 1)

    def _blocks(self, rows: Rows, picks: Array, buffers: int) -> Iterator[Rows]:
        longest = min(self.width, rows.entries) + len(self.dense)
        rooms = cycle([Rows.room_for(min(len(picks), BLOCK_ROWS), BLOCK_ENTRIES + longest + 1) for _ in range(buffers)])
        picks = np.ascontiguousarray(picks)
        while len(picks):
            block = self._gather(rows, picks, next(rooms))
            picks = picks[len(block) :]
            yield block

    def scaled(self, rows: Rows, picks: Array) -> Rows:
        """A copy of the rows `picks` in these units."""
        return Rows.joined([block.picked(np.arange(len(block))) for block in self.blocks(rows, picks)])

    def dense_matrix(self, rows: Rows, picks: Array) -> Array:
        """The dense features of the rows `picks` in these units, a column each."""
        matrix = np.empty((len(picks), len(self.dense)), np.float32)

        def fill(places: Array) -> None:
            for block in self.blocks(rows, picks[places]):
                matrix[places[: len(block)]] = dense_part(block, len(self.dense))[block.starts[:-1]]
                places = places[len(block) :]

        in_halves(fill, np.arange(len(picks)), matrix.size)
        return matrix

    @property
    def all_factors(self) -> Array:
        """A column with each feature's factor, or with just the shared one."""
        return np.array([[self.shared]], np.float32) if self.plain else self.factors[:, None]

    def fold(self, weights: Array, bias: Array) -> tuple[Array, Array, Array, Array]:
        """Weights and bias for features as written, then the slots that were clipped and their bounds, as in `Model`.

        `weights` is overwritten.
        """
        folded = np.multiply(weights, self.all_factors, out=weights).astype(np.float32, copy=False)
        clipped = np.flatnonzero(self.clipped if self.limit < np.inf else [])
        edges = np.array([-self.limit, self.limit, -self.substitute, self.substitute])
        largest = np.finfo(np.float32).max
        bounds = self.centres[clipped, None] + edges / self.factors[clipped, None]
        bounds = np.clip(bounds, -largest, largest).astype(np.float32)
        # The rounded weights go into the bias, so that they cancel an offset exactly.
        bias = bias - self.centres[self.dense].astype(np.float64) @ folded[self.dense]
        bias += bounded_zeros(bounds) @ folded[clipped]
        return folded, bias, clipped, bounds

    def _as_written(self, dense: Array) -> "Units":
        """Units that only lay out these dense features."""
        units = Units()
        units._widen(self.width)
        units._make_dense(dense)
        return units

    def _gather(self, rows: Rows, picks: Array, room: Rows) -> Rows:
        if self.plain:
            block = room.first(pick_rows(rows, picks, room, BLOCK_ENTRIES, self.shared))
        else:
            block = room.first(pick_scaled(rows, picks, room, BLOCK_ENTRIES, self))
        if self.unit_rows:
            normalise_rows(block)
        return block

    def _widen(self, width: int) -> None:
        self.width = max(self.width, width)
        if not self.plain:
            self._tabulate()

    def _tabulate(self) -> None:
        """Give every feature its place in the tables, which plain units do without."""
        known = len(self.factors)
        for name in self.TABLES:
            setattr(self, name, lengthened(getattr(self, name), self.width))
        self.factors[known:] = self.shared

    def _make_dense(self, slots: Array) -> None:
        self._tabulate()
        self.dense = slots.astype(np.uint32)
        self.columns[slots] = np.arange(1, len(slots) + 1)
        self.plain = self.plain and not len(slots)


def dense_part(block: Rows, width: int) -> Array:
    """A view whose row `block.starts[i]` holds row i's dense features."""
    return np.lib.stride_tricks.sliding_window_view(block.values, width, writeable=True)


def reciprocals(sizes: Array) -> Array:
    """Factors that bring `sizes` to 1. A size of 0 is left alone."""
    factors: Array = 1 / np.clip(np.where(sizes > 0, sizes, 1), 1e-30, 1e37)
    return factors
