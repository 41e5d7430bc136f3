"""SGD and averaged SGD with a step size for each feature: the schedule `adaptive`.

For row x at time t, with d the loss's slopes in the scores, each feature j in the row takes the step

    w_j ← w_j - η_j d x_j            η_j = eta0 / (h_j + λ eta0 t)
    G_j ← G_j + |d|² x_j² / noise    h_j = √(1 + G_j)

This is AdaGrad (Duchi, Hazan and Singer, 2011), with Bottou's λt added to each denominator. With one G_j for all
outputs, a class costs only a multiply and an add for each value.

Every row also shrinks every weight by 1 - λ η_j. While a feature is absent h_j stands still, so these factors
telescope: from time s to time t they come to (h_j + λ eta0 s) / (h_j + λ eta0 t), which is applied when the feature
is next met. The average dates all of that shrinkage to time s; with λ = 0 it is exact.

An L1 penalty makes this FOBOS (Duchi and Singer, 2009): each row also cuts every weight towards 0 by l1·η_j. That
takes l1·eta0 off (h_j + λ eta0 t)·|w_j| a row, so it is as easy to catch up with. The cuts are dated like the
shrinkage, which makes the average that of the weights as the rows met them.

Each step lifts its row's weights off 0, so the last iterate holds a ripple from every recent row. A weight is saved as
0, in the average too, if the last iterate has it there or if it is such a ripple: it has been at 0 within the last
share LATELY of the rows, and the cuts alone would take it back there in as many again.

A step is cut short where a linear model of the loss would reach 0 (Asi and Duchi, "The importance of better models
in stochastic optimization", 2019), so no step size, row weight or value can make it overshoot. Dense features
step in batches; see `dense.py`.
"""

import copy
from dataclasses import replace

import numpy as np

from sgdtool.data.rows import Array, Rows, lengthened
from sgdtool.kernels.adaptive import AdaptiveLearner
from sgdtool.kernels.catch_up import caught_up
from sgdtool.memory import lanes_for
from sgdtool.solvers.base import Recipe, Solver
from sgdtool.solvers.dense import NO_BASIS, Basis, DenseState
from sgdtool.state import State, nested, state_of

LATELY = 0.1


class AdaptiveSolver(Solver):
    def __init__(self, recipe: Recipe, bias: Array, basis: Basis = NO_BASIS) -> None:
        super().__init__(recipe, bias)
        self.table = np.zeros((0, 2 + 2 * self.lanes), np.float32)
        self.sides = np.zeros((0, self.lanes), np.float32)
        self.bias_squares = np.zeros(1)
        self.dense = DenseState(basis, len(bias))

    @property
    def lanes(self) -> int:
        return lanes_for(len(self.bias))

    def widen(self, width: int) -> None:
        super().widen(width)
        if self.recipe.l1:
            self.sides = lengthened(self.sides, len(self.table))

    def keep(self, slots: Array) -> None:
        super().keep(slots)
        if self.recipe.l1:
            self.sides = self.sides[slots]
        self.dense = copy.copy(self.dense)
        self.dense.basis = replace(self.dense.basis, slots=np.searchsorted(slots, self.dense.basis.slots))

    def catch_up(self, slots: Array) -> None:
        """Let these features take the L2 shrinkage that they owe."""
        if self.recipe.penalty:
            part = copy.copy(self)
            part.keep(slots)
            latest, lag = part._columns()
            latest[:], lag[:] = caught_up(part, 1, 0), caught_up(part, 0, 1)
            part.table[:, 1] = self.seen
            self.table[slots] = part.table[: part.width]

    def learn(self, rows: Rows, picks: Array, factor: float = 1) -> None:
        learner = AdaptiveLearner(self, rows, picks, factor)
        learner.run()
        self.seen += len(picks)

    def weights(self) -> Array:
        weights: Array = caught_up(self, 1, self._lag_factor, LATELY * self.seen)
        weights[self.dense.basis.slots] = self.dense.to_features(
            self._averaged(self.dense.coordinates, self.dense.lags)
        )
        return weights

    def live_features(self) -> Array:
        live: Array = np.count_nonzero(caught_up(self, 1, 0), axis=1) > 0
        return live

    def change_outputs(self, sources: Array, factors: Array, fresh_bias: Array) -> None:
        shared, (latest, lag) = self.table[: self.width, :2], self._columns()
        super().change_outputs(sources, factors, fresh_bias)
        self.table = np.zeros((self.width, 2 + 2 * self.lanes), np.float32)
        self.table[:, :2] = shared
        for new, old in zip(self._columns(), (latest, lag), strict=True):
            new[:] = old[:, sources] * factors
        sides, self.sides = self.sides, np.zeros((len(self.sides), self.lanes), np.float32)
        self.sides[:, : len(sources)] = sides[:, sources]
        self.dense.change_outputs(sources, factors)

    def restart_average(self) -> None:
        super().restart_average()
        self._columns()[1][:] = self.dense.lags[:] = 0

    def rewind(self, seen: int) -> float:
        share = seen / self.seen
        factor = super().rewind(seen)
        self.table[:, :2] *= share
        self.table[:, 2 + self.lanes :] *= factor
        self.sides *= share
        self.bias_squares *= share
        self.dense.damping[:] = np.sqrt(1 + share * (self.dense.damping**2 - 1))
        self.dense.lags *= factor
        return factor

    def _views(self) -> State:
        (latest, lag), rows = self._columns(), self.table[: self.width]
        views = {"squares": rows[:, 0], "latest": latest, "lag": lag, "bias_squares": self.bias_squares}
        if self.recipe.penalty or self.recipe.l1:
            views["last"] = rows[:, 1]
        if self.recipe.l1:
            views["sides"] = self.sides[: self.width]
        dense = state_of(self.dense, ("damping", *DenseState.ADDITIVE))
        return super()._views() | views | nested(dense=dense)

    def _columns(self) -> tuple[Array, Array]:
        """Views of the weights and of their lags."""
        outputs, rows = len(self.bias), self.table[: self.width]
        return rows[:, 2 : 2 + outputs], rows[:, 2 + self.lanes : 2 + self.lanes + outputs]
