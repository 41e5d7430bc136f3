"""The optimum of a smooth loss, by SciPy's L-BFGS-B (Byrd, Lu, Nocedal and Zhu, 1995), in rounds.

Each round starts by measuring the curvature. Its variables are the coordinates scaled by the diagonal of the Hessian,
and moved against a free bias so that each feature has mean 0. Under L1 each weight keeps its sign through a round,
which makes the penalty linear, and a weight at 0 stays out unless its gradient is larger than its penalty.

The cost's excess over the least is estimated as the larger of two numbers: three times its fall over the last
quarter of the iterations, and the gain that the diagonal of the Hessian predicts.
"""

import math
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize

from sgdtool.data.rows import Array
from sgdtool.exact.objective import Measure, Objective, Outcome

FIRST_ROUND = 6  # iterations; each round has three times as many as the last
FEWEST_STEADY, CAUTION = 3, 3


def minimise_smooth(objective: Objective, start: Array, free_bias: int | None) -> Outcome:
    """`free_bias` is the bias's coordinate, if it is free."""
    costs: list[float] = []
    point, iterations, stuck = start, FIRST_ROUND, False
    while True:
        stage = Round(objective, objective.measure(point, order=2), free_bias)
        costs = costs or [stage.best.cost]
        size = max(stage.best.cost, objective.least_cost)
        excess = max(0 if stuck else recent_fall(costs), stage.predicted_gain) / size
        if stuck or excess <= objective.tolerance or objective.passes >= objective.most_passes:
            return Outcome(stage.best, excess)
        before = stage.best.cost
        stage.run(iterations, costs)
        point, iterations, stuck = stage.best.point, 3 * iterations, not stage.best.cost < before - 1e-14 * size


def recent_fall(costs: list[float]) -> float:
    back = max(FEWEST_STEADY, len(costs) // 4)
    return CAUTION * (costs[-1 - back] - costs[-1]) if len(costs) > back else math.inf


class Round:
    def __init__(self, objective: Objective, origin: Measure, free_bias: int | None) -> None:
        self._objective, self._origin, self._bias, self.best = objective, origin, free_bias, origin
        point, (_, firsts, seconds), l1 = origin.point, origin.sums, objective.l1
        self._means = firsts / np.maximum(firsts[free_bias], 1e-300) if free_bias is not None else np.zeros(1)
        if free_bias is not None:
            self._means[free_bias] = 0
        diagonal = np.maximum(seconds - self._means * firsts, 1e-12 * seconds) + objective.l2
        moving, self._signs = seconds > 0, np.zeros(1)
        if l1.any():
            pull = self._gradient(origin)
            self._signs = np.where(point, np.sign(point), -np.sign(pull)) * (l1 > 0)
            moving &= (point != 0) | (np.abs(pull) > l1)
        # Softmax ignores what the classes share, so under L2 alone that stays 0, and has no gradient.
        self._zero_sum = objective.loss.is_softmax(point.shape[1]) and not l1.any()
        self._moving = np.flatnonzero(moving)
        self._scales = diagonal.ravel()[self._moving] ** -0.5
        self.predicted_gain = float(np.square(self._gradient(origin).ravel()[self._moving] * self._scales).sum() / 2)

    def run(self, iterations: int, costs: list[float]) -> None:
        """Add the cost after each iteration to `costs`, and leave the least in `best`."""
        if not self.predicted_gain:
            return
        objective, origin, moving = self._objective, self._origin, self._moving
        unit = 2 * self.predicted_gain  # L-BFGS-B's first step has length 1, and this makes that Newton's step
        scales, start = self._scales * unit**0.5, origin.point.ravel()[moving]
        bounds, at_zero = None, -start / scales
        if self._signs.any():
            signs = self._signs.ravel()[moving]
            bounds = Bounds(np.where(signs > 0, at_zero, -np.inf), np.where(signs < 0, at_zero, np.inf))

        def cost_and_gradient(variables: Array) -> tuple[float, Array]:
            measure = origin
            if variables.any():
                point = origin.point.copy()
                point.ravel()[moving] = (variables - at_zero) * scales  # exactly 0 at a bound
                if self._bias is not None:
                    point[self._bias] -= np.einsum("jk,jk->k", self._means, point - origin.point)
                if self._zero_sum:
                    point -= point.mean(axis=1, keepdims=True)
                measure = objective.measure(point, order=1)
            if not measure.cost < 1e6 * origin.cost:  # an overflow would end the line search
                return 1e6 * origin.cost / unit, np.zeros_like(variables)
            self.best = measure if measure.cost <= self.best.cost else self.best
            return (measure.cost - origin.cost) / unit, self._gradient(measure).ravel()[moving] * (scales / unit)

        def after_iteration(intermediate_result: object) -> None:
            costs.append(self.best.cost)
            objective.on_progress(self.best)
            steady = recent_fall(costs) <= objective.tolerance * max(self.best.cost, objective.least_cost)
            if steady or objective.passes + 1 >= objective.most_passes:
                raise StopIteration

        # The method's own work grows with its memory, and should stay below that of a pass.
        memory = int(np.clip(objective.store.cells * origin.point.shape[1] / (30 * len(moving)), 5, 30))
        options: Any = {"maxiter": iterations, "maxcor": memory, "ftol": 0, "gtol": 0}
        zeros = np.zeros(len(moving))
        minimize(
            cost_and_gradient,
            zeros,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            callback=after_iteration,
            options=options,
        )

    def _gradient(self, measure: Measure) -> Array:
        """Of the cost, where moving a weight also moves the bias against its feature's mean."""
        gradient: Array = self._objective.l2 * measure.point
        gradient += measure.sums[0]
        if self._bias is not None:
            gradient -= self._means * gradient[self._bias]
        if self._signs.any():
            gradient += self._objective.l1 * self._signs
        return gradient
