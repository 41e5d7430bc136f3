"""Passive-aggressive learning, and AROW. Each row moves the weights as little as it can for the loss that it saves:

    w ← argmin_u  ½ (u - w)ᵀ Σ⁻¹ (u - w) + C · loss(u)          C = eta0 · the row's weight

With d the loss's slope in the score and v = xᵀ Σ x, that is w ← w - τ d Σ x, where

    τ = min(C, loss / v)       for the hinge and the ε-insensitive loss     (PA-I)
    τ = C / (1 + c C v)        for a square of second derivative c          (PA-II)

In Crammer, Dekel, Keshet, Shalev-Shwartz and Singer, "Online Passive-Aggressive Algorithms" (2006), Σ is the identity.
In Crammer, Kulesza and Dredze, "Adaptive Regularization of Weight Vectors" (2009), it shrinks at each step. Here only
its diagonal is kept:

    Σ_j ← Σ_j - (Σ_j x_j)² / (v + r)          r = 1 / (c C), or 1 / (2 C) where the loss is straight

Several classes are learned each against the rest. The bias is one more feature, of value √bias_rate.
"""

import numpy as np

from sgdtool.data.rows import Array
from sgdtool.kernels.passive import PassiveLearner
from sgdtool.solvers.base import Recipe
from sgdtool.solvers.table import TableSolver
from sgdtool.state import State


class PassiveSolver(TableSolver):
    LEARNER = PassiveLearner

    def __init__(self, recipe: Recipe, bias: Array, arow: bool = False) -> None:
        super().__init__(recipe, bias, [0, 1] if arow else [0])
        self.bias_variances = np.ones(len(bias))
        self.curvature = recipe.loss.square_curvature

    def weights(self) -> Array:
        return self._parts()[0].copy()

    def change_outputs(self, sources: Array, factors: Array, fresh_bias: Array) -> None:
        super().change_outputs(sources, factors, fresh_bias)
        self.bias_variances = np.where(factors, self.bias_variances[sources], 1.0)

    def _views(self) -> State:
        return super()._views() | {"bias_variances": self.bias_variances}
