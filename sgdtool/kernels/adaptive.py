"""SGD with a step size for each feature. `solvers/adaptive.py` states the maths."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import copysignf, fabsf, sqrt, sqrtf
from cython.cimports.sgdtool.kernels.dense import DenseBlock
from cython.cimports.sgdtool.kernels.learner import Learner
from cython.cimports.sgdtool.kernels.types import (
    Double,
    Doubles,
    Flag,
    Float,
    FloatPointer,
    Floats,
    Size,
    Sizes,
)


@cython.final
@cython.cclass
class AdaptiveLearner(Learner):
    table: Floats  # for each feature: G, the time of its last row, w for each lane, and the lag for each lane
    lanes: Size  # the outputs, padded to whole vectors
    sides: Floats  # under L1, for each feature and lane: the time at which it was last at 0, with its sign since
    noise: Double
    bias_squares: Doubles
    dense: DenseBlock
    sums: Floats  # scratch, by lane
    xs: Floats  # the rest is scratch, by entry of one row
    steps: Floats
    shrinks: Floats
    multiples: Floats
    old_masses: Floats
    cuts: Floats

    def __init__(self, solver: Any, rows: Any, picks: Sizes, factor: Float) -> None:
        super().__init__(solver, rows, picks, factor)
        self.table, self.lanes = solver.table.reshape(-1), solver.lanes
        self.sides = solver.sides.reshape(-1)
        self.noise, self.bias_squares = solver.recipe.noise, solver.bias_squares
        self.dense = DenseBlock(solver.dense)
        self.sums = np.zeros(self.lanes, np.float32)
        scratch = np.ones((6, self.longest_row() + 8), np.float32)
        self.xs, self.steps, self.shrinks, self.multiples, self.old_masses, self.cuts = scratch

    def run(self) -> None:
        with cython.nogil:  # one loop, compiled again for each common case
            if self.lanes > 1:
                learn_rows(self, self.lanes >> 3 << 3, self.penalty + self.l1 > 0)
            elif self.penalty + self.l1 > 0:
                learn_rows(self, 1, True)
            else:
                learn_rows(self, 1, False)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def feature_state(self: AdaptiveLearner, entry: Size, lanes: Size) -> FloatPointer:
    size: Size = 2 + 2 * lanes
    return cython.address(self.table[self.slots[entry] * size + size - 1]) - (size - 1)  # checks the last cell


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def size_steps(self: AdaptiveLearner, count: Size, penalised: Flag) -> Float:
    """Turn each G in `steps` to η·x / eta0, and each time in `shrinks` to the shrinkage owed. Returns Σ η·x² / eta0."""
    now: Float = self.seen + 1
    rate: Float = self.eta0 * self.penalty
    xs: FloatPointer = cython.address(self.xs[count + 7]) - (count + 7)
    steps: FloatPointer = cython.address(self.steps[0])
    shrinks: FloatPointer = cython.address(self.shrinks[0])
    multiples: FloatPointer = cython.address(self.multiples[0])
    plain: Flag = self.plain_mean
    padded: Size = (count + 7) >> 3 << 3
    reach = cython.declare(Float[8])
    at: Size
    lane: Size
    for lane in range(8):
        xs[count + lane] = steps[count + lane] = reach[lane] = 0
    start: Float = self.average_start + (self.l1 > 0)  # a row's own cut is owed too
    half: Float = 0.5  # typed, as a literal would turn the loop to doubles
    tick: Float = 1 / 65536.0
    old_masses: FloatPointer = cython.address(self.old_masses[0])
    for at in range(padded if penalised else 0):  # as Learner.mass, at each feature's last row
        since: Float = half * (shrinks[at] - start + fabsf(shrinks[at] - start))
        square: Float = (since * tick) * (since * tick)
        old_masses[at] = since if plain else square * square
    cuts: FloatPointer = cython.address(self.cuts[0])
    l1_rate: Float = self.eta0 * self.l1
    for at in range(padded if penalised and self.l1 else 0):
        cuts[at] = (
            l1_rate * sqrtf(multiples[at]) * (now - shrinks[at]) / (sqrtf(1 + steps[at]) + rate * multiples[at] * now)
        )
    for at in range(padded):
        damping: Float = sqrtf(1 + steps[at])
        if penalised:
            own_rate: Float = rate * multiples[at]
            step: Float = 1 / (damping + own_rate * now)
            shrinks[at] = own_rate * (shrinks[at] - now) * step
            steps[at] = step * xs[at]
        else:
            steps[at] = xs[at] / damping
    for at in range(0, padded, 8):
        for lane in range(8):
            reach[lane] += steps[at + lane] * xs[at + lane]
    return ((reach[0] + reach[4]) + (reach[2] + reach[6])) + ((reach[1] + reach[5]) + (reach[3] + reach[7]))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def cut_features(self: AdaptiveLearner, first: Size, count: Size, lanes: Size) -> cython.void:
    """Under L1 each weight may stop at 0, so the row's features pay what they owe before they are used."""
    now: Float = self.seen + 1
    at: Size
    k: Size
    for at in range(count):
        state: FloatPointer = feature_state(self, first + at, lanes)
        shrink: Float = self.shrinks[at]
        cut: Float = self.cuts[at]
        sides: FloatPointer = cython.address(self.sides[(self.slots[first + at] + 1) * lanes - 1]) - (lanes - 1)
        old_mass: Float = self.old_masses[at]
        for k in range(lanes):
            weight: Float = state[2 + k] + shrink * state[2 + k]
            weight -= min(max(weight, -cut), cut)
            state[2 + lanes + k] += old_mass * (weight - state[2 + k])
            state[2 + k] = weight
            sides[k] = sides[k] if sides[k] * weight > 0 else copysignf(now, weight)
        state[1], self.shrinks[at] = now, 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def score_row(self: AdaptiveLearner, first: Size, count: Size, lanes: Size, penalised: Flag) -> Float:
    """Set the judge's scores, and size the row's steps. Returns what `size_steps` does."""
    factor: Float = self.factor
    only_sum: Float = 0
    at: Size
    k: Size
    for at in range(count):
        state: FloatPointer = feature_state(self, first + at, lanes)
        value: Float = factor * self.values[first + at]
        if lanes == 1 and not penalised:  # there is no shrinkage to wait for
            only_sum += value * state[2]
        self.xs[at], self.steps[at] = value, state[0]
        if penalised:
            self.shrinks[at] = state[1]
            if self.penalties.shape[0]:
                self.multiples[at] = self.penalties[self.slots[first + at]]
    reach: Float = size_steps(self, count, penalised)
    if penalised and self.l1:
        cut_features(self, first, count, lanes)
    if lanes == 1:
        for at in range(count if penalised else 0):
            only_sum += (self.xs[at] + self.xs[at] * self.shrinks[at]) * feature_state(self, first + at, 1)[2]
        self.judge.scores[0] = self.bias[0] + only_sum
        return reach
    sums: FloatPointer = cython.address(self.sums[0])
    for k in range(lanes):
        sums[k] = 0
    for at in range(count):
        state = feature_state(self, first + at, lanes)
        value = (self.xs[at] + self.xs[at] * self.shrinks[at]) if penalised else self.xs[at]
        for k in range(lanes):
            sums[k] += value * state[2 + k]
    for k in range(self.judge.outputs):
        self.judge.scores[k] = self.bias[k] + sums[k]
    return reach


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def move_features(
    self: AdaptiveLearner, first: Size, count: Size, lanes: Size, penalised: Flag, squares: Float
) -> cython.void:
    """Shrink each of the row's features, and move it by its step times `sums`."""
    now: Float = self.seen + 1
    mass: Float = self.mass(self.seen)
    pushes: FloatPointer = cython.address(self.sums[0])
    only_push: Float = pushes[0]
    at: Size
    k: Size
    for at in range(count):
        state: FloatPointer = feature_state(self, first + at, lanes)
        value: Float = self.xs[at]
        step: Float = self.steps[at]
        state[0] += squares * value * value
        if penalised:
            shrink: Float = self.shrinks[at]
            old_mass: Float = self.old_masses[at]
            state[1] = now
            for k in range(lanes):
                drift: Float = shrink * state[2 + k]
                move: Float = step * (only_push if lanes == 1 else pushes[k])
                state[2 + k] += drift + move
                state[2 + lanes + k] += old_mass * drift + mass * move
        else:
            for k in range(lanes):
                move = step * (only_push if lanes == 1 else pushes[k])
                state[2 + k] += move
                state[2 + lanes + k] += mass * move


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def learn_rows(self: AdaptiveLearner, lanes: Size, penalised: Flag) -> cython.void:
    outputs: Size = 1 if lanes == 1 else self.judge.outputs
    place: Size
    k: Size
    for place in range(self.picks.shape[0]):
        self.look_ahead(place, cython.cast(cython.p_char, cython.address(self.table[0])), 8 + 8 * lanes)
        row: Size = self.picks[place]
        first: Size = self.starts[row] + self.dense.width
        count: Size = self.starts[row + 1] - first
        reach: Double = self.eta0 * score_row(self, first, count, lanes, penalised)
        if self.dense.width:
            self.dense.add_scores(self, self.starts[row])
        weight: Double = self.assess(row)

        squares: Double = 0
        for k in range(outputs):
            squares += self.judge.slopes[k] * self.judge.slopes[k]
        bias_step: Double = self.eta0 * self.bias_rate
        bias_step /= sqrt(1 + self.bias_squares[0]) + bias_step * self.bias_penalty * (self.seen + 1)
        fall: Double = (reach + bias_step) * squares  # of the loss, for each unit of weight, were it linear
        push: Double = weight if weight * fall <= self.judge.room else self.judge.room / fall
        squares *= weight * weight / self.noise
        self.bias_squares[0] += squares * self.bias_rate
        for k in range(outputs):
            self.move_bias(k, bias_step, push * self.judge.slopes[k])
            self.sums[k] = -self.eta0 * push * self.judge.slopes[k]
        for k in range(outputs, lanes):
            self.sums[k] = 0
        if squares:
            move_features(self, first, count, lanes, penalised, squares)
        if self.dense.width:
            self.dense.learn(self, self.starts[row], weight, self.noise)
        self.seen += 1
