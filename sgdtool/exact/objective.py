"""The objective over stored rows, at a point with a row for each coordinate and a column for each output."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sgdtool.data.parallel import map_ahead
from sgdtool.data.rows import Array
from sgdtool.exact.store import Batch, Store
from sgdtool.kernels.losses import Judge
from sgdtool.kernels.products import add_products, add_transposed
from sgdtool.losses import Loss

MOST_SHARDS = 8


class Measure(NamedTuple):
    point: Array
    cost: float
    tally: Array  # as in `Solver.tally`
    sums: Array  # the gradient of the mean loss; then the means of curvature · x, and of curvature · x²


class Outcome(NamedTuple):
    best: Measure
    excess: float  # an estimate of the share by which the cost is above the least


def scores_at(point: Array, batch: Batch) -> Array:
    width = batch.dense.shape[1]
    scores: Array = batch.dense @ point[:width]
    add_products(batch.rows, point[width:], scores)
    return scores


@dataclass
class Objective:
    store: Store
    loss: Loss
    l2: Array  # a column, with each coordinate's penalty
    l1: Array
    threads: int
    tolerance: float
    most_passes: int
    least_cost: float  # a cost below this counts as this, or one that falls to 0 would never be near enough
    on_progress: Callable[[Measure], object] = lambda measure: None
    passes: float = 0.0

    def penalty(self, point: Array) -> float:
        return float(np.einsum("jk,jk,j", point, point, self.l2[:, 0]) / 2 + np.sum(self.l1.T @ np.abs(point)))

    def measure(self, point: Array, order: int) -> Measure:
        """One pass. `order` is 0 for the cost, 1 to add the gradient, and 2 to add the curvatures."""
        # Each shard has its own sums. Their number follows the data and not the threads, so that results repeat.
        affordable = min(len(self.store), self.store.cells // (4 * len(point)), MOST_SHARDS)
        shards = 1 << max(affordable, 1).bit_length() - 1

        def shard(first: int) -> tuple[Array, Array]:
            tally = self.loss.empty_tally(point.shape[1])
            sums = np.full(((0, 1, 3)[order], *point.shape), 0.0)
            with np.errstate(all="ignore"):
                for place in range(first, len(self.store), shards):
                    self._add(self.store[place], point, tally, sums)
            return tally, sums

        threads = min(self.threads, shards)
        parts = map_ahead(shard, iter(range(shards)), threads, threads) if threads > 1 else map(shard, range(shards))
        tally, sums = next(parts)
        for more_tally, more_sums in parts:
            tally += more_tally
            sums += more_sums
        sums /= self.store.weight
        self.passes += 1
        return Measure(point, float(tally[:, 1].sum()) / self.store.weight + self.penalty(point), tally, sums)

    def _add(self, batch: Batch, point: Array, tally: Array, sums: Array) -> None:
        rows, dense, width = batch.rows, batch.dense.astype(np.float64), batch.dense.shape[1]
        scores = scores_at(point, batch._replace(dense=dense))
        slopes = Judge(self.loss, point.shape[1]).tally_rows(scores, rows, tally)
        factors = [slopes] + [self.loss.curvatures(scores, slopes, rows.labels)] * 2 if len(sums) > 1 else [slopes]
        for place, total in enumerate(sums):
            weighted = factors[place] * rows.weights[:, None]
            total[:width] += (weighted.T @ (dense**2 if place == 2 else dense)).T
            add_transposed(rows, weighted, total[width:], place == 2)
