"""The optimum of a loss with a corner: the hinge, the ε-insensitive loss and the quantile loss.

With r = score - y, each is the largest a·r - ε|a| over an interval of a, so each row has one dual variable. Given
them all, and g = mean(a·x), the best weights are

    w_j = soft(κ_j c_j - g_j, l1_j) / (λ_j + κ_j)

Dual coordinate descent (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008) takes the best a for one row at a time, and
sets aside rows that are far from their corner. It needs a firm L2 penalty, which a free bias lacks. So each coordinate
whose λ is weak is tied by κ/2·(w - c)² to a centre c, and after each sweep the centre moves to the weight. This is the
proximal point method (Rockafellar, 1976). Where it comes to rest the ties pull on nothing. For the bias that means
Σ a = 0, the constraint that LIBSVM's SMO keeps.

The cost's excess over the least is the duality gap. For a coordinate that has no L2 penalty to bound it by, the gap
takes the optimum to be no further off than about the weight's own size.
"""

import math

import numpy as np

from sgdtool.data.parallel import map_ahead
from sgdtool.data.rows import Array
from sgdtool.exact.objective import Objective, Outcome
from sgdtool.exact.store import Store
from sgdtool.kernels.dual import DualSweeper

SLACK = 10  # the ties let a typical row's dual variable move its own score by this many units
GAIN = 0.1  # a round ends when it has brought the gap down to this share
ROUND_PASSES, LEAST_ROUND_CELLS = 5, 3e6  # or when it has cost this much
CALL_CELLS = 2000  # the Python in a sweep costs about as much


def pose_duals(objective: Objective, start: Array, unit: float, seed: int) -> list["Dual"]:
    """`unit` is the size of a score that matters: 1 for the hinge, and the spread of a regression's targets."""
    store, outputs = objective.store, start.shape[1]
    squares = sum(float(np.vdot(b.dense, b.dense)) + float(b.rows.values @ b.rows.values) for b in store)
    ties = np.maximum((squares or 1) / store.rows / store.weight / SLACK / unit - objective.l2[:, 0], 0)
    members = objective.loss.members
    targets = np.arange(len(members.starts) - 1 if members else max(outputs, 2) * (not objective.loss.regression))
    positive = np.ascontiguousarray(objective.loss.truth(targets, outputs).T).view(np.uint8)
    return [Dual(objective, start[:, k], positive[k], ties, unit, [seed, k]) for k in range(outputs)]


def minimise_dual(objective: Objective, problems: list["Dual"]) -> Outcome:
    store, outputs = objective.store, len(problems)
    for problem in problems:
        problem.store = store  # rows may have joined since it was posed
    while True:
        objective.passes += max(map_ahead(Dual.improve, iter(problems), min(objective.threads, outputs), outputs))
        measure = objective.measure(np.stack([problem.weights() for problem in problems], axis=1), order=0)
        objective.on_progress(measure)
        gap = measure.tally[:, 1].sum() / store.weight + sum(problem.gap_less_loss() for problem in problems)
        size = max(measure.cost, objective.least_cost)
        if not gap > objective.tolerance * size or objective.passes >= objective.most_passes:
            return Outcome(measure, gap / size)


class Dual:
    """The problem of one output."""

    def __init__(
        self, objective: Objective, start: Array, positive: Array, ties: Array, unit: float, seed: list[int]
    ) -> None:
        """`positive` marks the targets that stand for y = 1 rather than -1. It is empty for a regression."""
        self.store, self._unit, self._rng = objective.store, unit, np.random.default_rng(seed)
        self.loss, self.positive, self.total_weight = objective.loss, positive, objective.store.weight
        self._l2, self._ties, self.tied = objective.l2[:, 0], ties, np.flatnonzero(ties)
        self.inverses = 1 / (self._l2 + ties)
        self.pulls = ties * self.inverses
        self.cuts = objective.l1[:, 0] * self.inverses if objective.l1.any() else np.zeros(0)
        self.centres = start.copy()
        self.uncut = self.pulls * start  # (κ c - g) / (λ + κ)
        self.duals = np.zeros(objective.store.rows)
        self._margin = math.inf
        self._sweeper = DualSweeper(self, int(self._rng.integers(1 << 62)))

    def weights(self) -> Array:
        weights: Array = self.uncut - np.clip(self.uncut, -self.cuts, self.cuts) if len(self.cuts) else self.uncut
        return weights

    def improve(self) -> float:
        """Sweep all the rows, and then again and again those near their corner. Returns the work, in passes."""
        rows, sweeper = self.store, self._sweeper
        near, first_gap, cells = self._sweep(rows), sweeper.gap, rows.cells
        full_pass = max(rows.cells, LEAST_ROUND_CELLS / ROUND_PASSES)
        while (
            (count := sum(map(len, near.values())))
            and sweeper.gap > GAIN * first_gap
            and cells < ROUND_PASSES * full_pass
        ):
            if 2 * count < rows.rows:
                rows = Store(rows[at].picked(picks) for at, picks in near.items())
            near, cells = self._sweep(rows), cells + rows.cells + CALL_CELLS
        return cells / full_pass

    def _sweep(self, rows: Store) -> dict[int, Array]:
        """For each batch, the rows that are near their corner."""
        self._sweeper.begin()
        near = {at: self._sweeper.sweep(rows[at], self._margin) for at in self._rng.permutation(len(rows)).tolist()}
        self._margin = self._sweeper.worst
        return near

    def gap_less_loss(self) -> float:
        weights = self.weights()
        gradient = self._ties * self.centres - self.uncut / self.inverses
        pull = np.abs(self._ties * (weights - self.centres))
        reach = np.minimum(pull / np.maximum(2 * self._l2, 1e-300), np.abs(weights) + self._unit / 10)
        return float(self._sweeper.conjugate - gradient @ weights + pull @ reach)
