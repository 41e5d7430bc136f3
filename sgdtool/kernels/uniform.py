"""SGD with one step size for all features. `solvers/uniform.py` states the maths."""

from typing import Any

import cython
from cython.cimports.libc.math import copysign, fabs
from cython.cimports.sgdtool.kernels.learner import Learner
from cython.cimports.sgdtool.kernels.types import Double, DoublePointer, DoubleTable, Float, Size, Sizes


@cython.final
@cython.cclass
class UniformLearner(Learner):
    table: DoubleTable  # for each feature: v for each output, its lag for each output, and under L1 three marks
    width: Size
    cuts = cython.declare(Double, visibility="readonly")
    cut_lags = cython.declare(Double, visibility="readonly")
    scale = cython.declare(Double, visibility="readonly")
    scaled_mass = cython.declare(Double, visibility="readonly")

    def __init__(self, solver: Any, rows: Any, picks: Sizes, factor: Float) -> None:
        super().__init__(solver, rows, picks, factor)
        self.table, self.width, self.cuts, self.cut_lags = solver.table, solver.width, solver.cuts, solver.cut_lags
        self.scale, self.scaled_mass = solver.scale, solver.scaled_mass

    def run(self) -> None:
        with cython.nogil:
            if self.judge.outputs == 1:  # the same loop, compiled again for the commonest case
                learn_rows(self, 1)
            else:
                learn_rows(self, self.judge.outputs)

    def settle(self) -> None:
        fold_scale(self)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def catch_up(self: UniformLearner, slot: Size, outputs: Size) -> cython.void:
    """Take the L1 cuts that a feature owes. Its marks are `cuts`, `cut_lags` and `scaled_mass` when it last did."""
    marks: DoublePointer = cython.address(self.table[slot, 2 * outputs + 2]) - 2
    owed: Double = self.cuts - marks[0]
    k: Size
    for k in range(outputs):
        if self.table[slot, k] and owed > 0:
            cut: Double = min(fabs(self.table[slot, k]), owed)
            mean_mass: Double = marks[2] + ((self.cut_lags - marks[1]) / owed - marks[2]) * cut / owed
            cut = copysign(cut, self.table[slot, k])
            self.table[slot, k] -= cut
            self.table[slot, outputs + k] -= mean_mass * cut
    marks[0], marks[1], marks[2] = self.cuts, self.cut_lags, self.scaled_mass


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def fold_scale(self: UniformLearner) -> cython.void:
    """Move the scale into the weights before it costs them precision."""
    outputs: Size = self.judge.outputs
    slot: Size
    k: Size
    for slot in range(self.width):
        if self.l1:
            catch_up(self, slot, outputs)
        for k in range(2 * outputs, self.table.shape[1]):
            self.table[slot, k] = 0
        for k in range(outputs):
            self.table[slot, outputs + k] -= self.scaled_mass * self.table[slot, k]
            self.table[slot, k] *= self.scale
    self.scale, self.scaled_mass, self.cuts, self.cut_lags = 1, 0, 0, 0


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
        self.look_ahead(place, cython.cast(cython.p_char, cython.address(self.table[0, 0])), 8 * self.table.shape[1])
        row: Size = self.picks[place]
        first: Size = self.starts[row]
        end: Size = self.starts[row + 1]
        for entry in range(first, end if self.l1 else first):
            catch_up(self, self.slots[entry], outputs)
        for k in range(outputs):
            total: Double = 0
            for entry in range(first, end):
                total += self.table[self.slots[entry], k] * self.values[entry]
            self.judge.scores[k] = self.scale * self.factor * total + self.bias[k]
        weight: Double = self.assess(row)

        step: Double = self.decayed_step()
        mass: Double = self.mass(self.seen)
        self.scale *= max(1 - step * self.penalty, 0.0)
        if self.scale < 1e-6:
            fold_scale(self)
        self.move_biases(0, outputs, step * self.bias_rate, weight)
        for k in range(outputs):
            slope: Double = weight * self.judge.slopes[k]
            if slope:
                move: Double = -step * slope * self.factor / self.scale
                lag: Double = self.scaled_mass * move
                for entry in range(first, end):
                    slot = self.slots[entry]
                    value: Double = self.values[entry]
                    self.table[slot, k] += move * value
                    self.table[slot, outputs + k] += lag * value
        cut: Double = step * self.l1 / self.scale
        self.cuts += cut
        self.cut_lags += self.scaled_mass * cut
        self.seen += 1
        self.scaled_mass += (self.mass(self.seen) - mass) * self.scale
