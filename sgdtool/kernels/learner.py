"""What every update rule is given: a block of rows, the recipe, the bias, and the clock of the average.

Averaging is lazy. Let mass(t) be the total weight of the first t iterates. Beside each weight w stands its lag,
the sum over steps t of mass(t - 1)·Δw. Then the weighted mean of the iterates is w - lag / mass(t), and a step
that leaves w alone leaves the lag alone.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.sgdtool.kernels.losses import Judge
from cython.cimports.sgdtool.kernels.types import Double, Doubles, Flag, Float, Size, Sizes, prefetch


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def mass_at(rows: Double, start: Double, plain_mean: Flag) -> Double:
    """By default iterate t counts about as t³ (polynomial-decay averaging: Shamir and Zhang, 2013)."""
    count: Double = max(rows - start, 0.0)
    if plain_mean:
        return count
    count /= 65536  # keeps the fourth power inside float32, up to 10¹³ rows
    return count * count * count * count


def masses_at(times: Doubles, start: Double, plain_mean: Flag) -> Any:
    result = np.empty(times.shape[0])
    masses: Doubles = result
    at: Size
    for at in range(times.shape[0]):
        masses[at] = mass_at(times[at], start, plain_mean)
    return result


@cython.cclass
class Learner:
    def __init__(self, solver: Any, rows: Any, picks: Sizes, factor: Float) -> None:
        """It will learn the rows `picks`, with every value times `factor`."""
        self.picks, self.factor, self.wide = picks, factor, solver.table.nbytes > 1 << 20
        recipe = solver.recipe
        self.judge = Judge(recipe.loss.name, recipe.loss.parameter, len(solver.bias))
        self.eta0, self.penalty = recipe.eta0, recipe.penalty
        self.bias_rate, self.bias_penalty = recipe.bias_rate, recipe.bias_penalty
        self.plain_mean = recipe.average_start is not None
        self.average_start = solver.average_start
        self.seen = solver.seen
        self.bias, self.bias_lag = solver.bias, solver.bias_lag
        self.targets, self.row_weights, self.starts = rows.labels, rows.weights, rows.starts
        self.slots, self.values = rows.indices, rows.values
        self.usual_length = min(3 * rows.entries // (2 * len(rows)) + 16, 128)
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
        if self.starts[row] + 128 < self.slots.shape[0]:
            for entry in range(self.starts[row], self.starts[row] + self.usual_length, 16):
                prefetch(cython.address(self.slots[entry]))
                prefetch(cython.address(self.values[entry]))
        if self.wide:
            row = self.picks[place + 3]
            for entry in range(self.starts[row], self.starts[row + 1]):
                prefetch(table + stride * self.slots[entry])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def assess(self, row: Size) -> Double:
        """Judge the row on the scores that have been set, and add it to the tally. Returns its weight."""
        self.judge.assess(self.targets[row])
        weight: Double = self.row_weights[row]
        group: Size = cython.cast(Size, self.targets[row]) if self.tally.shape[0] > 1 else 0
        self.tally[group, 0] += weight
        self.tally[group, 1] += weight * self.judge.loss
        self.tally[group, 2] += weight * self.judge.miss
        return weight

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def mass(self, rows: Double) -> Double:
        return mass_at(rows, self.average_start, self.plain_mean)
