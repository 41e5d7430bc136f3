"""FTRL-Proximal: Algorithm 1 of McMahan and others, "Ad Click Prediction: a View from the Trenches" (2013).

A weight is worked out from its sums z and n when it is needed. After t rows, with g its gradient on the next,

    w = -soft(z, l1·t) / ((β + √n) / α + λ·t)          soft(z, c) = sign(z) · max(|z| - c, 0)
    z ← z + g - w (√(n + g²) - √n) / α                 n ← n + g²

The paper's penalties are for the sum of the losses. Here they grow with t, so that they are those of the mean.
β² is the recipe's `noise`, and α = eta0·β, which makes eta0 the first step. The bias takes AdaGrad's step, which is
the same thing where there is no penalty.
"""

import numpy as np

from sgdtool.data.rows import Array
from sgdtool.kernels.ftrl import FtrlLearner
from sgdtool.solvers.base import Recipe
from sgdtool.solvers.table import TableSolver
from sgdtool.state import State


class FtrlSolver(TableSolver):
    LEARNER = FtrlLearner

    def __init__(self, recipe: Recipe, bias: Array) -> None:
        super().__init__(recipe, bias, [0, 0])
        self.bias_roots = np.zeros(len(bias))

    def live_features(self) -> Array:
        """All of them: a weight at 0 has sums that may yet lift it, and that nothing could stand in for."""
        return np.ones(self.width, bool)

    def weights(self) -> Array:
        weights: Array = self._idle_learner().weights(self.width)
        return weights

    def change_outputs(self, sources: Array, factors: Array, fresh_bias: Array) -> None:
        super().change_outputs(sources, factors, fresh_bias)
        self.bias_roots = self.bias_roots[sources] * (factors != 0)

    def _views(self) -> State:
        return super()._views() | {"bias_roots": self.bias_roots}
