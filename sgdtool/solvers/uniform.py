"""SGD and averaged SGD with one step size for all features: the schedules `decay` and `constant`.

After Bottou, "Stochastic Gradient Descent Tricks" (2012), and Xu, "Towards Optimal One Pass Large Scale Learning
with Averaged Stochastic Gradient Descent" (2011). For row x at time t, with d the loss's slope in the score,

    w ← (1 - η λ) w - η d x          η = eta0 / (1 + λ eta0 t)^power

where the power is 1 for SGD, 0.75 for ASGD and 0 for `constant`. To touch only the row's non-zeros, w = scale · v:

    scale ← (1 - η λ) scale          v ← v - η d x / scale

The weighted sum of the iterates is scaled_mass · v - lag, where scaled_mass adds up each iterate's weight times its
scale, and each step adds scaled_mass · Δv to the lag. The state is float64, so that the scale can fall a
millionfold before a pass over all the weights has to fold it in.

An L1 penalty makes this FOBOS (Duchi and Singer, "Efficient Online and Batch Learning Using Forward Backward
Splitting", 2009): after each step, every weight is cut towards 0 by η·l1 and stops there. `cuts` adds up η·l1 / scale,
and a feature takes what it owes when it is next met. `cut_lags` does the same for the lag. The iterates are exact. So
is the average, except over a gap in which a weight reaches 0: the time of that is interpolated.
"""

from sgdtool.data.rows import Array
from sgdtool.kernels.uniform import UniformLearner
from sgdtool.solvers.base import Recipe
from sgdtool.solvers.table import TableSolver


class UniformSolver(TableSolver):
    LEARNER = UniformLearner
    SAVED = (*TableSolver.SAVED, "scale", "scaled_mass")
    CLOCKS = ("scale", "scaled_mass", "cuts", "cut_lags")
    SIGNED_PARTS = 2

    def __init__(self, recipe: Recipe, bias: Array) -> None:
        super().__init__(recipe, bias, [0, 0], marks=3 * bool(recipe.l1))
        self.scale, self.scaled_mass, self.cuts, self.cut_lags = 1.0, 0.0, 0.0, 0.0

    def weights(self) -> Array:
        now = self._settled()
        v, lag = now._parts()
        if not (self.recipe.averaged and self.mass):
            return now.scale * v
        average = (now.scaled_mass * v - lag) / self.mass
        return average * (v != 0) if self.recipe.l1 else average

    def restart_average(self) -> None:
        self._settle()
        super().restart_average()
        self._parts()[1][:] = self.scaled_mass = 0

    def rewind(self, seen: int) -> float:
        self._settle()
        factor = super().rewind(seen)
        self._parts()[1][:] *= factor
        self.scaled_mass *= factor
        return factor

    @property
    def _owes(self) -> bool:
        return bool(self.recipe.l1)
