"""FTRL-Proximal. `solvers/ftrl.py` states the maths."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import sqrt
from cython.cimports.sgdtool.kernels.learner import Learner
from cython.cimports.sgdtool.kernels.types import Double, Doubles, DoubleTable, Float, Size, Sizes


@cython.final
@cython.cclass
class FtrlLearner(Learner):
    table: DoubleTable  # for each feature: z for each output, then √n for each output
    beta: Double
    rate: Double  # 1 / α
    bias_roots: Doubles
    used: DoubleTable  # scratch: the weights of one row

    def __init__(self, solver: Any, rows: Any, picks: Sizes, factor: Float) -> None:
        super().__init__(solver, rows, picks, factor)
        self.table, self.bias_roots, self.beta = solver.table, solver.bias_roots, sqrt(solver.recipe.noise)
        self.rate = 1 / (self.eta0 * self.beta)
        self.used = np.empty((rows.longest, self.judge.outputs))

    def run(self) -> None:
        with cython.nogil:
            if self.judge.outputs == 1:  # the same loop, compiled again for the commonest case
                learn_rows(self, 1)
            else:
                learn_rows(self, self.judge.outputs)

    def weights(self, width: Size) -> Any:
        result = np.empty((width, self.judge.outputs))
        weights: DoubleTable = result
        slot: Size
        for slot in range(width):
            solve(self, slot, self.judge.outputs, cython.address(weights[slot, 0]))
        return result


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def solve(self: FtrlLearner, slot: Size, outputs: Size, weights: cython.p_double) -> cython.void:
    """Write a feature's weights."""
    cut: Double = self.l1 * self.seen
    ridge: Double = self.penalty * self.seen
    if self.penalties.shape[0]:
        cut *= sqrt(self.penalties[slot])
        ridge *= self.penalties[slot]
    k: Size
    for k in range(outputs):
        z: Double = self.table[slot, k]
        weights[k] = (min(max(z, -cut), cut) - z) / ((self.beta + self.table[slot, outputs + k]) * self.rate + ridge)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def learn_rows(self: FtrlLearner, outputs: Size) -> cython.void:
    place: Size
    at: Size
    k: Size
    for place in range(self.picks.shape[0]):
        self.look_ahead(place, cython.cast(cython.p_char, cython.address(self.table[0, 0])), 16 * outputs)
        row: Size = self.picks[place]
        first: Size = self.starts[row]
        count: Size = self.starts[row + 1] - first
        for at in range(count):
            solve(self, self.slots[first + at], outputs, cython.address(self.used[at, 0]))
        for k in range(outputs):
            total: Double = 0
            for at in range(count):
                total += self.used[at, k] * self.values[first + at]
            self.judge.scores[k] = self.factor * total + self.bias[k]
        weight: Double = self.assess(row)

        for k in range(outputs):
            slope: Double = weight * self.judge.slopes[k]
            self.bias_roots[k] = sqrt(self.bias_roots[k] * self.bias_roots[k] + self.bias_rate * slope * slope)
            stiffness: Double = (self.beta + self.bias_roots[k]) * self.rate
            step: Double = self.bias_rate / (stiffness + self.bias_rate * self.bias_penalty * (self.seen + 1))
            self.move_biases(k, k + 1, step, weight)
            slope *= self.factor
            for at in range(count if slope else 0):
                slot: Size = self.slots[first + at]
                gradient: Double = slope * self.values[first + at]
                old_root: Double = self.table[slot, outputs + k]
                root: Double = sqrt(old_root * old_root + gradient * gradient)
                self.table[slot, k] += gradient - (root - old_root) * self.rate * self.used[at, k]
                self.table[slot, outputs + k] = root
        self.seen += 1
