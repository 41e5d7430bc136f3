"""Passive-aggressive steps, and AROW. `solvers/passive.py` states the maths."""

from typing import Any

import cython
from cython.cimports.sgdtool.kernels.learner import Learner
from cython.cimports.sgdtool.kernels.types import Double, Doubles, DoubleTable, Flag, Float, Size, Sizes


@cython.final
@cython.cclass
class PassiveLearner(Learner):
    table: DoubleTable  # for each feature: w for each output, then under AROW its variance for each output
    bias_variances: Doubles
    curvature: Double  # of the loss where it is not flat; 0 if it is straight

    def __init__(self, solver: Any, rows: Any, picks: Sizes, factor: Float) -> None:
        super().__init__(solver, rows, picks, factor)
        self.table, self.bias_variances, self.curvature = solver.table, solver.bias_variances, solver.curvature

    def run(self) -> None:
        with cython.nogil:
            if self.table.shape[1] > self.judge.outputs:  # one loop, compiled for each rule
                learn_rows(self, self.judge.outputs, True)
            else:
                learn_rows(self, self.judge.outputs, False)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def learn_rows(self: PassiveLearner, outputs: Size, arow: Flag) -> cython.void:
    place: Size
    entry: Size
    k: Size
    value: Double
    for place in range(self.picks.shape[0]):
        self.look_ahead(place, cython.cast(cython.p_char, cython.address(self.table[0, 0])), 8 * self.table.shape[1])
        row: Size = self.picks[place]
        first: Size = self.starts[row]
        end: Size = self.starts[row + 1]
        for k in range(outputs):
            total: Double = 0
            for entry in range(first, end):
                total += self.table[self.slots[entry], k] * self.values[entry]
            self.judge.scores[k] = self.factor * total + self.bias[k]
        step: Double = self.eta0 * self.assess(row)

        for k in range(outputs if step else 0):
            slope: Double = self.judge.slopes[k]
            if not slope:
                continue
            spread: Double = 0
            for entry in range(first, end):
                value = self.values[entry]
                spread += value * value * (self.table[self.slots[entry], outputs + k] if arow else 1)
            spread = spread * self.factor * self.factor + self.bias_rate * self.bias_variances[k]
            push: Double = step / (1 + self.curvature * step * spread)
            if not self.curvature:
                loss: Double = self.judge.loss if outputs == 1 else 1 + slope * self.judge.scores[k]
                push = step if step * spread <= loss else loss / spread
            gain: Double = 1 / (spread + 1 / ((self.curvature or 2) * step))
            self.bias[k] -= push * slope * self.bias_rate * self.bias_variances[k]
            if arow:
                self.bias_variances[k] -= gain * self.bias_rate * self.bias_variances[k] * self.bias_variances[k]
            for entry in range(first, end):
                slot: Size = self.slots[entry]
                value = self.factor * self.values[entry]
                if arow:
                    value *= self.table[slot, outputs + k]
                    self.table[slot, outputs + k] = max(self.table[slot, outputs + k] - gain * value * value, 0.0)
                self.table[slot, k] -= push * slope * value
        self.seen += 1
