"""SGD and averaged SGD with one step size for all features: the schedules `decay` and `constant`.

After Bottou, "Stochastic Gradient Descent Tricks" (2012), and Xu, "Towards Optimal One Pass Large Scale Learning
with Averaged Stochastic Gradient Descent" (2011). For row x at time t, with d the loss's slope in the score,

    w ← (1 - η λ) w - η d x          η = eta0 / (1 + λ eta0 t)^power

where the power is 1 for SGD, 0.75 for ASGD and 0 for `constant`. To touch only the row's non-zeros, w = scale · v:

    scale ← (1 - η λ) scale          v ← v - η d x / scale

The weighted sum of the iterates is scaled_mass · v - lag, where scaled_mass adds up each iterate's weight times its
scale, and each step adds scaled_mass · Δv to the lag. The state is float64, so that the scale can fall a
millionfold before a pass over all the weights has to fold it in.
"""

import numpy as np

from sgdtool.data.rows import Array, Rows, lengthened
from sgdtool.kernels.uniform import UniformLearner
from sgdtool.solvers.base import Recipe, Solver
from sgdtool.state import State


class UniformSolver(Solver):
    SAVED = (*Solver.SAVED, "scale", "scaled_mass")

    def __init__(self, recipe: Recipe, bias: Array) -> None:
        super().__init__(recipe, bias)
        self.table = np.zeros((0, 2 * len(bias)))
        self.scale, self.scaled_mass = 1.0, 0.0

    @property
    def power(self) -> float:
        return 0 if self.recipe.schedule == "constant" else 0.75 if self.recipe.averaged else 1

    def widen(self, width: int) -> None:
        self.table, self.width = lengthened(self.table, max(width, 1)), max(self.width, width)

    def learn(self, rows: Rows, picks: Array, factor: float = 1) -> None:
        learner = UniformLearner(self, rows, picks, factor)
        learner.run()
        self.scale, self.scaled_mass = learner.scale, learner.scaled_mass
        self.seen += len(picks)

    def weights(self) -> Array:
        v, lag = np.hsplit(self.table[: self.width], 2)
        return (self.scaled_mass * v - lag) / self.mass if self.recipe.averaged and self.mass else self.scale * v

    def change_outputs(self, sources: Array, factors: Array, fresh_bias: Array) -> None:
        parts = np.hsplit(self.table[: self.width], 2)
        self.table = np.ascontiguousarray(np.hstack([part[:, sources] * factors for part in parts]))
        super().change_outputs(sources, factors, fresh_bias)

    def restart_average(self) -> None:
        super().restart_average()
        self.table[: self.width, len(self.bias) :] = self.scaled_mass = 0

    def rewind(self, seen: int) -> float:
        factor = super().rewind(seen)
        self.table[:, len(self.bias) :] *= factor
        self.scaled_mass *= factor
        return factor

    def _views(self) -> State:
        return super()._views() | {"table": self.table[: self.width]}
