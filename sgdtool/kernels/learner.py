"""What every update rule is given: a block of rows, the recipe, the bias, and the clock of the average.

Averaging is lazy. Let mass(t) be the total weight of the first t iterates. Beside each weight w stands its lag,
the sum over steps t of mass(t - 1)·Δw. Then the weighted mean of the iterates is w - lag / mass(t), and a step
that leaves w alone leaves the lag alone.
"""

from typing import Any

import cython
from cython.cimports.libc.math import sqrt
from cython.cimports.sgdtool.kernels.losses import Judge
from cython.cimports.sgdtool.kernels.types import Double, Flag, Float, Size, Sizes, prefetch


@cython.ccall
@cython.nogil
@cython.exceptval(check=False)
def mass_at(rows: Double, start: Double, plain_mean: Flag) -> Double:
    """By default iterate t counts about as t³ (polynomial-decay averaging: Shamir and Zhang, 2013)."""
    count: Double = max(rows - start, 0.0)
    if plain_mean:
        return count
    count /= 65536  # keeps the fourth power inside float32, up to 10¹³ rows
    return count * count * count * count


@cython.cclass
class Learner:
    def __init__(self, solver: Any, rows: Any, picks: Sizes, factor: Float) -> None:
        """It will learn the rows `picks`, with every value times `factor`."""
        self.picks, self.factor, self.wide = picks, factor, solver.table.nbytes > 1 << 20
        recipe = solver.recipe
        self.judge = Judge(recipe.loss, len(solver.bias))
        self.eta0, self.power = recipe.eta0, recipe.power
        self.penalty, self.l1, self.penalties = recipe.penalty, recipe.l1, solver.penalties
        self.bias_rate, self.bias_penalty, self.bias_l1 = recipe.bias_rate, recipe.bias_penalty, recipe.bias_l1
        self.plain_mean = recipe.average_start is not None
        self.average_start = solver.average_start
        self.seen = solver.seen
        self.bias, self.bias_lag = solver.bias, solver.bias_lag
        self.targets, self.row_weights, self.starts = rows.labels, rows.weights, rows.starts
        self.slots, self.values = rows.indices, rows.values
        self.usual_length = min(3 * rows.entries // (2 * len(rows) or 1) + 16, 128)
        self.tally = solver.tally

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def look_ahead(self, place: Size, table: cython.p_char, stride: Size) -> cython.void:
        """Ask in stages for what the rows after picks[place] will need, as they lie all over memory."""
        if place + 12 >= self.picks.shape[0]:
            return
        row: Size = self.picks[place + 12]
        prefetch(cython.address(self.starts[row]))
        prefetch(cython.address(self.targets[row]))
        prefetch(cython.address(self.row_weights[row]))
        row = self.picks[place + 6]
        entry: Size
        line: Size
        if self.starts[row] + 128 < self.slots.shape[0]:
            for entry in range(self.starts[row], self.starts[row] + self.usual_length, 16):
                prefetch(cython.address(self.slots[entry]))
                prefetch(cython.address(self.values[entry]))
        if self.wide:
            row = self.picks[place + 3]
            # More would leave the cache before their turn.
            end: Size = min(self.starts[row + 1], self.starts[row] + 256)
            for entry in range(self.starts[row], end):
                prefetch(table + stride * self.slots[entry])
            for entry in range(self.starts[row], end if stride > 16 else 0):
                state: cython.p_char = table + stride * self.slots[entry]
                for line in range(64, min(stride, 512), 64):
                    prefetch(state + line)
                prefetch(state + stride - 1)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def assess(self, row: Size) -> Double:
        """Judge the row on the scores that have been set, and add it to the tally. Returns its weight."""
        weight: Double = self.row_weights[row]
        self.judge.count(self.targets[row], weight, cython.address(self.tally[0, 0]))
        return weight

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def decayed_step(self) -> Double:
        """Of the schedules `decay` and `constant`."""
        age: Double = 1 + self.penalty * self.eta0 * self.seen
        return self.eta0 / (age if self.power == 1 else sqrt(age * sqrt(age)) if self.power else 1)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def move_biases(self, first: Size, end: Size, step: Double, weight: Double) -> cython.void:
        """Those of the outputs from `first` to `end`, against `weight` times the judge's slopes."""
        mass: Double = mass_at(self.seen, self.average_start, self.plain_mean)
        shrink: Double = min(step * self.bias_penalty, 1.0)
        cut: Double = step * self.bias_l1
        k: Size
        for k in range(first, end):
            move: Double = -shrink * self.bias[k] - step * (weight * self.judge.slopes[k])
            if cut:
                move -= min(max(self.bias[k] + move, -cut), cut)
            self.bias[k] += move
            self.bias_lag[k] += mass * move

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def mass(self, rows: Double) -> Double:
        return mass_at(rows, self.average_start, self.plain_mean)
