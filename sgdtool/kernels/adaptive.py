"""SGD with a step size for each feature. `solvers/adaptive.py` states the maths.

A row's features, which must all differ, are taken in groups of the four or eight that a vector holds. With one output
a vector runs across a group, and with more it runs across the outputs of one feature.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import copysignf, fabsf, sqrt, sqrtf
from cython.cimports.libc.string import memcpy
from cython.cimports.sgdtool.kernels.adaptive import (
    ANY_PENALTY,
    CUT,
    GROUP,
    LAG,
    LAST,
    NO_PENALTY,
    OLD_MASS,
    SHRINK,
    SQUARES,
    STEP,
    USUAL_PENALTY,
    WEIGHT,
    X,
)
from cython.cimports.sgdtool.kernels.dense import DenseBlock
from cython.cimports.sgdtool.kernels.learner import Learner
from cython.cimports.sgdtool.kernels.types import Double, Flag, Float, FloatPointer, Size, Sizes
from cython.cimports.sgdtool.kernels.vectors import (
    FLOATS,
    VECTOR_BYTES,
    FloatVector,
    Four,
    IntVector,
    evens,
    joined,
    odds,
    spread,
)

KEPT = cython.declare(cython.int[16], [-1] * 8 + [0] * 8)  # from 8 - n on, it keeps the first n of a group


@cython.cclass
class AdaptiveLearner(Learner):
    def __init__(self, solver: Any, rows: Any, picks: Sizes, factor: Float) -> None:
        super().__init__(solver, rows, picks, factor)
        self.table, self.lanes = solver.table.reshape(-1), solver.lanes
        self.sides = solver.sides.reshape(-1)
        self.noise, self.bias_squares = solver.recipe.noise, solver.bias_squares
        self.rate = self.eta0 * self.penalty
        self.mass_start = self.average_start + (self.l1 > 0)  # a row's own cut is owed too
        self.dense = DenseBlock(solver.dense)
        self.pushes = np.zeros(self.lanes, np.float32)
        scratch = np.empty((rows.longest // 8 + 2) * GROUP, np.float32)
        self.groups = scratch[-scratch.ctypes.data % 64 // 4 :]  # so that no vector lies across two cache lines

    def run(self) -> None:
        with cython.nogil:  # one loop, compiled again for each common case
            if self.lanes > 1:
                learn_rows(self, self.lanes >> 3 << 3, ANY_PENALTY if self.penalty + self.l1 else NO_PENALTY)
            elif self.l1 or (self.penalty and (self.plain_mean or self.penalties.shape[0])):
                learn_rows(self, 1, ANY_PENALTY)
            elif self.penalty:
                learn_rows(self, 1, USUAL_PENALTY)
            else:
                learn_rows(self, 1, NO_PENALTY)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def load(cells: FloatPointer) -> FloatVector:
    vector = cython.declare(FloatVector)
    memcpy(cython.address(vector), cells, VECTOR_BYTES)
    return vector


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def store(cells: FloatPointer, vector: FloatVector) -> cython.void:
    memcpy(cells, cython.address(vector), VECTOR_BYTES)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def roots(vector: FloatVector) -> FloatVector:
    cells = cython.declare(Float[8])
    store(cells, vector)
    at: Size
    for at in range(FLOATS):
        cells[at] = sqrtf(cells[at])
    return load(cells)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def sizes(vector: FloatVector) -> FloatVector:
    cells = cython.declare(Float[8])
    store(cells, vector)
    at: Size
    for at in range(FLOATS):
        cells[at] = fabsf(cells[at])
    return load(cells)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def total(one: FloatVector, other: FloatVector) -> Float:
    """Of eight running sums, as `added` keeps them."""
    cells = cython.declare(Float[16])
    store(cells, one)
    store(cells + FLOATS, other)
    return ((cells[0] + cells[4]) + (cells[2] + cells[6])) + ((cells[1] + cells[5]) + (cells[3] + cells[7]))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def added(one: FloatVector, other: FloatVector, terms: FloatVector) -> tuple[FloatVector, FloatVector]:
    """Vectors of four take turns, so that every build has eight running sums and rounds alike."""
    if FLOATS == 4:
        return other, one + terms
    return one + terms, other


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def transposed(
    a: FloatVector, b: FloatVector, c: FloatVector, d: FloatVector
) -> tuple[FloatVector, FloatVector, FloatVector, FloatVector]:
    """Their first fours as one matrix, and so on."""
    a, b, c, d = evens(a, b), evens(c, d), odds(a, b), odds(c, d)
    return evens(a, b), evens(c, d), odds(a, b), odds(c, d)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def load_fours(states: cython.pointer[FloatPointer]) -> FloatVector:
    """The first four cells of every fourth state."""
    fours = cython.declare(Four[2])
    at: Size
    for at in range(FLOATS // 4):
        memcpy(fours + at, states[4 * at], 16)
    return joined(fours)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def store_four(cells: FloatPointer, vector: FloatVector, which: Size) -> cython.void:
    memcpy(cells, cython.cast(FloatPointer, cython.address(vector)) + 4 * which, 16)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def state_of(self: AdaptiveLearner, entry: Size, lanes: Size) -> FloatPointer:
    size: Size = 2 + 2 * lanes
    return cython.address(self.table[self.slots[entry] * size + size - 1]) - (size - 1)  # checks the last cell


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def cell_of(self: AdaptiveLearner, at: Size) -> FloatPointer:
    """The X of the row's feature `at`, from which its other fields are counted."""
    return cython.address(self.groups[(at >> 3) * GROUP + (at & 7) + LAG]) - LAG


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def gather_group(self: AdaptiveLearner, first: Size, at: Size, last: Size, lanes: Size) -> cython.void:
    """Fetch the values and states of the row's features from `at` to `at + last`.

    A short group is filled up with its last feature, at the value 0.
    """
    first += at
    states = cython.declare(FloatPointer[8])
    cells = cython.declare(Float[8])
    place: Size
    for place in range(FLOATS):
        states[place] = state_of(self, first + min(place, last), lanes)
    squares: FloatVector
    times: FloatVector
    weights: FloatVector
    lags: FloatVector
    squares, times, weights, lags = transposed(
        load_fours(states), load_fours(states + 1), load_fours(states + 2), load_fours(states + 3)
    )
    if first + FLOATS <= self.values.shape[0]:
        store(cells, load(cython.address(self.values[first])))
    else:
        for place in range(FLOATS):
            cells[place] = self.values[first + min(place, last)]
    kept: IntVector = cython.cast(IntVector, load(cython.cast(FloatPointer, KEPT) + 7 - last))
    x: FloatVector = cython.cast(FloatVector, cython.cast(IntVector, load(cells)) & kept) * self.factor
    group: FloatPointer = cell_of(self, at)
    store(group + X, x)
    store(group + SQUARES, squares)
    store(group + LAST, times)
    store(group + WEIGHT, weights)
    store(group + LAG, lags)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def size_group(
    self: AdaptiveLearner, first: Size, at: Size, count: Size, penalty: Size
) -> tuple[FloatVector, FloatVector]:
    """Size the steps of a gathered group. Returns their η·x² / eta0, and with one output their x·w."""
    group: FloatPointer = cell_of(self, at)
    x: FloatVector = load(group + X)
    times: FloatVector = load(group + LAST)
    weights: FloatVector = load(group + WEIGHT)
    damping: FloatVector = roots(load(group + SQUARES) + spread(1))
    if penalty == NO_PENALTY:
        store(group + STEP, x / damping)
        return x / damping * x, x * weights
    multiples: FloatVector = spread(1)
    cells = cython.declare(Float[8])
    place: Size
    if penalty == ANY_PENALTY and self.penalties.shape[0]:
        for place in range(FLOATS):
            cells[place] = self.penalties[self.slots[first + min(at + place, count - 1)]]
        multiples = load(cells)
    now: FloatVector = spread(self.now)
    rates: FloatVector = spread(self.rate) * multiples
    step: FloatVector = spread(1) / (damping + rates * now)
    shrink: FloatVector = rates * (times - now) * step
    since: FloatVector = times - spread(self.mass_start)
    since = (since + sizes(since)) * spread(0.5)
    square: FloatVector = (since * spread(1 / 65536.0)) * (since * spread(1 / 65536.0))
    plain_mean: Flag = penalty == ANY_PENALTY and self.plain_mean
    store(group + OLD_MASS, since if plain_mean else square * square)  # as Learner.mass, at each one's last row
    store(group + STEP, step * x)
    store(group + SHRINK, shrink)
    if penalty == ANY_PENALTY and self.l1:
        store(group + CUT, spread(self.eta0 * self.l1) * roots(multiples) * (now - times) * step)
    return step * x * x, (x + x * shrink) * weights


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def cut_features(self: AdaptiveLearner, first: Size, count: Size, lanes: Size) -> cython.void:
    """Under L1 each weight may stop at 0, so the row's features pay what they owe before they are used."""
    now: Float = self.now
    at: Size
    k: Size
    for at in range(count):
        state: FloatPointer = state_of(self, first + at, lanes)
        cell: FloatPointer = cell_of(self, at)
        shrink: Float = cell[SHRINK]
        cut: Float = cell[CUT]
        sides: FloatPointer = cython.address(self.sides[(self.slots[first + at] + 1) * lanes - 1]) - (lanes - 1)
        old_mass: Float = cell[OLD_MASS]
        for k in range(lanes):
            weight: Float = state[2 + k] + shrink * state[2 + k]
            weight -= min(max(weight, -cut), cut)
            state[2 + lanes + k] += old_mass * (weight - state[2 + k])
            state[2 + k] = weight
            sides[k] = sides[k] if sides[k] * weight > 0 else copysignf(now, weight)
        state[1], cell[SHRINK] = now, 0
        if lanes == 1:
            cell[WEIGHT], cell[LAG] = state[2], state[3]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def score_row(self: AdaptiveLearner, first: Size, count: Size, lanes: Size, penalty: Size) -> Float:
    """Set the judge's scores, and size the row's steps. Returns Σ η·x² / eta0."""
    reach: FloatVector = spread(0)
    other_reach: FloatVector = spread(0)
    sums: FloatVector = spread(0)
    other_sums: FloatVector = spread(0)
    own_reach: FloatVector
    terms: FloatVector
    at: Size = 0
    k: Size
    while at < count:
        if at + FLOATS < count:  # the same code, compiled again for a full group
            gather_group(self, first, at, FLOATS - 1, lanes)
        else:
            gather_group(self, first, at, count - 1 - at, lanes)
        at += FLOATS
    at = 0
    while at < count:  # a loop of its own, so that the roots do not hold up the fetching
        own_reach, terms = size_group(self, first, at, count, penalty)
        reach, other_reach = added(reach, other_reach, own_reach)
        sums, other_sums = added(sums, other_sums, terms)
        at += FLOATS
    if penalty == ANY_PENALTY and self.l1:
        cut_features(self, first, count, lanes)
        sums = other_sums = spread(0)
        for at in range((count + FLOATS - 1) // FLOATS if lanes == 1 else 0):
            group: FloatPointer = cell_of(self, at * FLOATS)
            sums, other_sums = added(sums, other_sums, load(group + X) * load(group + WEIGHT))
    if lanes == 1:
        self.judge.scores[0] = self.bias[0] + total(sums, other_sums)
        return total(reach, other_reach)
    scores: FloatPointer = cython.address(self.pushes[0])
    for k in range(lanes // FLOATS):
        store(scores + k * FLOATS, spread(0))
    for at in range(count):
        cell: FloatPointer = cell_of(self, at)
        value: Float = (cell[X] + cell[X] * cell[SHRINK]) if penalty != NO_PENALTY else cell[X]
        weights: FloatPointer = state_of(self, first + at, lanes) + 2
        for k in range(lanes // FLOATS):
            store(scores + k * FLOATS, load(scores + k * FLOATS) + value * load(weights + k * FLOATS))
    for k in range(self.judge.outputs):
        self.judge.scores[k] = self.bias[k] + scores[k]
    return total(reach, other_reach)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def moved(
    weights: FloatVector,
    lags: FloatVector,
    move: FloatVector,
    mass: Float,
    shrink: FloatVector,
    old_mass: FloatVector,
    penalty: Size,
) -> tuple[FloatVector, FloatVector]:
    if penalty == NO_PENALTY:
        return weights + move, lags + mass * move
    drift: FloatVector = shrink * weights
    return weights + (drift + move), lags + (old_mass * drift + mass * move)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def move_group(
    self: AdaptiveLearner, first: Size, at: Size, last: Size, penalty: Size, gain: Float, mass: Float
) -> cython.void:
    """With one output: shrink and move the features of a group, and add `gain`·x² to each G."""
    group: FloatPointer = cell_of(self, at)
    x: FloatVector = load(group + X)
    weights: FloatVector
    lags: FloatVector
    move: FloatVector = load(group + STEP) * self.pushes[0]
    weights, lags = moved(
        load(group + WEIGHT), load(group + LAG), move, mass, load(group + SHRINK), load(group + OLD_MASS), penalty
    )
    times: FloatVector = spread(self.now) if penalty != NO_PENALTY else load(group + LAST)
    states = cython.declare(FloatVector[4])
    states[0], states[1], states[2], states[3] = transposed(load(group + SQUARES) + gain * x * x, times, weights, lags)
    targets = cython.declare(FloatPointer[8])
    place: Size
    for place in range(FLOATS):
        targets[place] = state_of(self, first + at + min(place, last), 1)
    for place in range(FLOATS - 1, -1, -1):  # backwards, so that the last feature is written after its stand-ins
        store_four(targets[place], states[place & 3], place >> 2)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def move_features(
    self: AdaptiveLearner, first: Size, count: Size, lanes: Size, penalty: Size, gain: Float
) -> cython.void:
    """Shrink each of the row's features, move it by its step times `pushes`, and add `gain`·x² to its G."""
    mass: Float = self.mass(self.seen)
    at: Size = 0
    if lanes == 1:
        while at + FLOATS < count:
            move_group(self, first, at, FLOATS - 1, penalty, gain, mass)
            at += FLOATS
        if count:
            move_group(self, first, at, count - 1 - at, penalty, gain, mass)
        return
    pushes: FloatPointer = cython.address(self.pushes[0])
    weights: FloatVector
    lags: FloatVector
    part: Size
    for at in range(count):
        state: FloatPointer = state_of(self, first + at, lanes)
        cell: FloatPointer = cell_of(self, at)
        step: Float = cell[STEP]
        shrink: FloatVector = spread(cell[SHRINK])
        old_mass: FloatVector = spread(cell[OLD_MASS])
        state[0] += gain * cell[X] * cell[X]
        if penalty != NO_PENALTY:
            state[1] = self.now
        for part in range(lanes // FLOATS):
            k: Size = part * FLOATS
            weights, lags = load(state + 2 + k), load(state + 2 + lanes + k)
            weights, lags = moved(weights, lags, step * load(pushes + k), mass, shrink, old_mass, penalty)
            store(state + 2 + k, weights)
            store(state + 2 + lanes + k, lags)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def learn_rows(self: AdaptiveLearner, lanes: Size, penalty: Size) -> cython.void:
    outputs: Size = 1 if lanes == 1 else self.judge.outputs
    place: Size
    k: Size
    for place in range(self.picks.shape[0]):
        self.look_ahead(place, cython.cast(cython.p_char, cython.address(self.table[0])), 8 + 8 * lanes)
        row: Size = self.picks[place]
        self.now = self.seen + 1
        first: Size = self.starts[row] + self.dense.width
        count: Size = self.starts[row + 1] - first
        reach: Double = self.eta0 * score_row(self, first, count, lanes, penalty)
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
        self.move_biases(0, outputs, bias_step, push)
        for k in range(outputs):
            self.pushes[k] = -self.eta0 * push * self.judge.slopes[k]
        for k in range(outputs, lanes):
            self.pushes[k] = 0
        if squares:
            move_features(self, first, count, lanes, penalty, squares)
        if self.dense.width:
            self.dense.learn(self, self.starts[row], weight, self.noise)
        self.seen += 1
    self.dense.add_waiting(self)
