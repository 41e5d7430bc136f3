"""SGD and averaged SGD with momentum.

After Polyak, "Some methods of speeding up the convergence of iteration methods" (1964).

For row x, with d the loss's slope in the score and η the step of `uniform.py`,

    v ← μ v + d x + λ w          w ← w - η v          sum ← sum + (the iterate's weight) · w

For a feature that the row lacks this is a linear map of (w, v, sum), the same for all features. So the product of
the maps is kept once, and a feature holds coordinates that this product turns into its state. A row then costs only
its non-zeros: its gradient is taken back through the product's inverse.

The product's determinant falls by μ a row. Before that costs precision an era ends, and a new product starts. A
feature that was last met in an earlier era first goes through the products of the eras between.
"""

import numpy as np

from sgdtool.data.rows import Array, lengthened
from sgdtool.kernels.momentum import IDENTITY, MomentumLearner
from sgdtool.solvers.base import Recipe
from sgdtool.solvers.table import TableSolver
from sgdtool.state import State


class MomentumSolver(TableSolver):
    LEARNER = MomentumLearner
    CLOCKS = ("era",)
    SIGNED_PARTS = 3
    _owes = True

    def __init__(self, recipe: Recipe, bias: Array) -> None:
        super().__init__(recipe, bias, [0, 0, 0], marks=1)
        self.velocity = np.zeros(len(bias))
        self.maps, self.leads_to, self.era = IDENTITY[None].copy(), np.zeros(1, np.int64), 0

    def widen(self, width: int) -> None:
        super().widen(width)
        eras = 16 + width // 16  # when they run out all features are visited, so that comes to 16 an era
        self.maps, self.leads_to = lengthened(self.maps, eras), lengthened(self.leads_to, eras)

    def weights(self) -> Array:
        latest, _, sums = self._settled()._parts()
        return sums / self.mass if self.recipe.averaged and self.mass else latest.copy()

    def change_outputs(self, sources: Array, factors: Array, fresh_bias: Array) -> None:
        super().change_outputs(sources, factors, fresh_bias)
        self.velocity = self.velocity[sources] * factors

    def restart_average(self) -> None:
        self._settle()
        super().restart_average()
        self._parts()[2][:] = 0

    def rewind(self, seen: int) -> float:
        self._settle()
        factor = super().rewind(seen)
        self._parts()[2][:] *= factor
        return factor

    def _views(self) -> State:
        return super()._views() | {"velocity": self.velocity}
