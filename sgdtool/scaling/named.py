"""The textbook scalings. A feature's statistics come from the first window that holds it, zeros included."""

import numpy as np

from sgdtool.data.rows import Array, Rows
from sgdtool.errors import SgdtoolError
from sgdtool.kernels.survey import moments
from sgdtool.scaling.units import Units, dense_part, reciprocals

MOST_DENSE = 2048


class NamedUnits(Units):
    """`maxabs`, `minmax` and `standard`."""

    def __init__(self, name: str, free_bias: bool) -> None:
        super().__init__()
        self.name, self.free_bias, self.plain = name, free_bias, False

    def describe(self) -> str:
        return f"{self.name} scaling"

    def observe(self, rows: Rows, width: int, order: Array) -> None:
        known = self.width
        self._widen(width)
        fresh = np.r_[self.unmeasured, known:width]
        if not len(fresh):
            return
        counts, sums, _ = moments(rows, fresh, np.zeros(len(fresh)), self.width)
        if self.name == "standard":
            centres = sums / len(rows)
            squares = moments(rows, fresh, centres, self.width)[2] + (len(rows) - counts) * centres**2
            sizes = np.sqrt(squares / len(rows))
        else:
            centres, sizes = self._ranges(rows, fresh, counts)
        self.factors[fresh] = reciprocals(sizes)
        self.unmeasured = fresh[counts == 0]
        if not known:
            # A free bias absorbs any centre, so a sparse feature can do without one: the objective is the same.
            centred = np.flatnonzero((centres != 0) & (2 * counts >= len(rows) * self.free_bias))
            if len(centred) > MOST_DENSE and not self.free_bias:
                raise SgdtoolError(
                    f"--scale {self.name} would make {len(centred):,} features dense, and the limit is "
                    f"{MOST_DENSE:,}; use --bias free or --scale maxabs"
                )
            self._make_dense(centred)
            self.centres[centred] = centres[centred]

    def _ranges(self, rows: Rows, slots: Array, counts: Array) -> tuple[Array, Array]:
        low = np.zeros(self.width, np.float32)
        low[slots[counts == len(rows)]] = np.inf
        high = -low
        np.minimum.at(low, rows.indices, rows.values)
        np.maximum.at(high, rows.indices, rows.values)
        low, high = low[slots], high[slots]
        return (low, high.astype(np.float64) - low) if self.name == "minmax" else (0 * low, np.maximum(high, -low))


class WhiteUnits(NamedUnits):
    """PCA whitening of the first window's features. One that appears later is scaled as by `standard`."""

    SAVED = (*Units.SAVED, "mixing")

    def __init__(self) -> None:
        super().__init__("standard", free_bias=False)
        self.mixing = np.zeros((0, 0), np.float32)

    def describe(self) -> str:
        return "PCA whitening"

    def observe(self, rows: Rows, width: int, order: Array) -> None:
        first = not self.width
        if first and width > MOST_DENSE:
            raise SgdtoolError(f"--scale whiten takes up to {MOST_DENSE:,} features, not {width:,}; use --scale auto")
        super().observe(rows, width, order)
        if first and width:
            self._make_dense(np.arange(width))
            self.unmeasured = self.unmeasured[:0]
            products = np.zeros((width, width))
            for block in self.blocks(rows, order):
                standard = dense_part(block, width)[block.starts[:-1]].astype(np.float64)
                products += standard.T @ standard
            variances, axes = np.linalg.eigh(products / len(rows))
            real = variances > 1e-9 * variances[-1]  # the rest is rounding
            self.mixing = (axes * real / np.sqrt(np.where(real, variances, 1))).astype(np.float32)

    def fold(self, weights: Array, bias: Array) -> tuple[Array, Array, Array, Array]:
        width = len(self.mixing)
        return super().fold(np.concatenate([self.mixing @ weights[:width], weights[width:]]), bias)

    def _gather(self, rows: Rows, picks: Array, room: Rows) -> Rows:
        block = super()._gather(rows, picks, room)
        if len(self.mixing):
            part = dense_part(block, len(self.mixing))
            part[block.starts[:-1]] = part[block.starts[:-1]] @ self.mixing
        return block
