"""SGD with one step size for all features. `solvers/uniform.py` states the maths."""

from typing import Any

import cython
from cython.cimports.libc.math import sqrt
from cython.cimports.sgdtool.kernels.learner import Learner
from cython.cimports.sgdtool.kernels.types import Double, DoubleTable, Float, Size, Sizes


@cython.final
@cython.cclass
class UniformLearner(Learner):
    table: DoubleTable  # for each feature: v for each output, then its lag for each output
    width: Size
    power: Double
    scale = cython.declare(Double, visibility="readonly")
    scaled_mass = cython.declare(Double, visibility="readonly")

    def __init__(self, solver: Any, rows: Any, picks: Sizes, factor: Float) -> None:
        super().__init__(solver, rows, picks, factor)
        self.table, self.width, self.power = solver.table, solver.width, solver.power
        self.scale, self.scaled_mass = solver.scale, solver.scaled_mass

    def run(self) -> None:
        with cython.nogil:
            if self.judge.outputs == 1:  # the same loop, compiled again for the commonest case
                learn_rows(self, 1)
            else:
                learn_rows(self, self.judge.outputs)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def fold_scale(self: UniformLearner) -> cython.void:
    """Move the scale into the weights before it costs them precision."""
    outputs: Size = self.judge.outputs
    slot: Size
    k: Size
    for slot in range(self.width):
        for k in range(outputs):
            self.table[slot, outputs + k] -= self.scaled_mass * self.table[slot, k]
            self.table[slot, k] *= self.scale
    self.scale, self.scaled_mass = 1, 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def learn_rows(self: UniformLearner, outputs: Size) -> cython.void:
    place: Size
    entry: Size
    slot: Size
    k: Size
    for place in range(self.picks.shape[0]):
        self.look_ahead(place, cython.cast(cython.p_char, cython.address(self.table[0, 0])), 16 * outputs)
        row: Size = self.picks[place]
        first: Size = self.starts[row]
        end: Size = self.starts[row + 1]
        for k in range(outputs):
            total: Double = 0
            for entry in range(first, end):
                total += self.table[self.slots[entry], k] * self.values[entry]
            self.judge.scores[k] = self.scale * self.factor * total + self.bias[k]
        weight: Double = self.assess(row)

        age: Double = 1 + self.penalty * self.eta0 * self.seen
        step: Double = self.eta0
        if self.power:
            step /= age if self.power == 1 else sqrt(age * sqrt(age))
        mass: Double = self.mass(self.seen)
        self.scale *= max(1 - step * self.penalty, 0.0)
        if self.scale < 1e-6:
            fold_scale(self)
        for k in range(outputs):
            slope: Double = weight * self.judge.slopes[k]
            move: Double = -min(step * self.bias_rate * self.bias_penalty, 1.0) * self.bias[k]
            move -= step * self.bias_rate * slope
            self.bias[k] += move
            self.bias_lag[k] += mass * move
            if slope:
                move = -step * slope * self.factor / self.scale
                lag: Double = self.scaled_mass * move
                for entry in range(first, end):
                    slot = self.slots[entry]
                    value: Double = self.values[entry]
                    self.table[slot, k] += move * value
                    self.table[slot, outputs + k] += lag * value
        self.seen += 1
        self.scaled_mass += (self.mass(self.seen) - mass) * self.scale
