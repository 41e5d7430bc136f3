"""SGD with a step size for each feature. `solvers/adaptive.py` states the maths.

A row's features are taken in groups of eight. With one output a vector runs across a group, and with more it runs
across the outputs of one feature.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import copysignf, fabsf, sqrt, sqrtf
from cython.cimports.libc.string import memcpy
from cython.cimports.sgdtool.kernels.adaptive import CUT, GROUP, LAG, LAST, OLD_MASS, SHRINK, SQUARES, STEP, WEIGHT, X
from cython.cimports.sgdtool.kernels.dense import DenseBlock
from cython.cimports.sgdtool.kernels.learner import Learner
from cython.cimports.sgdtool.kernels.types import Double, Flag, Float, FloatPointer, Size, Sizes
from cython.cimports.sgdtool.kernels.vectors import Half, Octet, element, joined, octet, shuffled

KEPT = cython.declare(Float[16], [1] * 8 + [0] * 8)  # from 8 - n on, it keeps the first n of a group


@cython.cclass
class AdaptiveLearner(Learner):
    def __init__(self, solver: Any, rows: Any, picks: Sizes, factor: Float) -> None:
        super().__init__(solver, rows, picks, factor)
        self.table, self.lanes = solver.table.reshape(-1), solver.lanes
        self.sides = solver.sides.reshape(-1)
        self.noise, self.bias_squares = solver.recipe.noise, solver.bias_squares
        self.dense = DenseBlock(solver.dense)
        self.pushes = np.zeros(self.lanes, np.float32)
        scratch = np.empty((self.longest_row() // 8 + 2) * GROUP, np.float32)
        self.groups = scratch[-scratch.ctypes.data % 64 // 4 :]  # so that no vector lies across two cache lines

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
def load(cells: FloatPointer) -> Octet:
    vector = cython.declare(Octet)
    memcpy(cython.address(vector), cells, 32)
    return vector


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def store(cells: FloatPointer, vector: Octet) -> cython.void:
    memcpy(cells, cython.address(vector), 32)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def spread(x: Float) -> Octet:
    return octet(x, x, x, x, x, x, x, x)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def roots(vector: Octet) -> Octet:
    cells = cython.declare(Float[8])
    store(cells, vector)
    at: Size
    for at in range(8):
        cells[at] = sqrtf(cells[at])
    return load(cells)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def sizes(vector: Octet) -> Octet:
    cells = cython.declare(Float[8])
    store(cells, vector)
    at: Size
    for at in range(8):
        cells[at] = fabsf(cells[at])
    return load(cells)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def total(v: Octet) -> Float:
    return ((element(v, 0) + element(v, 4)) + (element(v, 2) + element(v, 6))) + (
        (element(v, 1) + element(v, 5)) + (element(v, 3) + element(v, 7))
    )


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def evens(a: Octet, b: Octet) -> Octet:
    return shuffled(a, b, 0, 2, 8, 10, 4, 6, 12, 14)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def odds(a: Octet, b: Octet) -> Octet:
    return shuffled(a, b, 1, 3, 9, 11, 5, 7, 13, 15)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def transposed(a: Octet, b: Octet, c: Octet, d: Octet) -> tuple[Octet, Octet, Octet, Octet]:
    """Their first halves as one 4 by 4 matrix, and their second halves as another."""
    a, b, c, d = evens(a, b), evens(c, d), odds(a, b), odds(c, d)
    return evens(a, b), evens(c, d), odds(a, b), odds(c, d)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def load_halves(a: FloatPointer, b: FloatPointer) -> Octet:
    low = cython.declare(Half)
    high = cython.declare(Half)
    memcpy(cython.address(low), a, 16)
    memcpy(cython.address(high), b, 16)
    return joined(low, high)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def store_half(cells: FloatPointer, vector: Octet, half: Size) -> cython.void:
    memcpy(cells, cython.cast(FloatPointer, cython.address(vector)) + 4 * half, 16)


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
def size_group(
    self: AdaptiveLearner, first: Size, at: Size, last: Size, lanes: Size, penalised: Flag
) -> tuple[Octet, Octet]:
    """Fill in the group of the row's features from `at` to `at + last`. Returns their η·x² / eta0, and their x·w.

    A short group is filled up with its last feature, at the value 0.
    """
    first += at
    states = cython.declare(FloatPointer[8])
    cells = cython.declare(Float[8])
    place: Size
    for place in range(8):
        states[place] = state_of(self, first + min(place, last), lanes)
    squares: Octet
    times: Octet
    weights: Octet
    lags: Octet
    squares, times, weights, lags = transposed(
        load_halves(states[0], states[4]),
        load_halves(states[1], states[5]),
        load_halves(states[2], states[6]),
        load_halves(states[3], states[7]),
    )
    if first + 8 <= self.values.shape[0]:
        store(cells, load(cython.address(self.values[first])))
    else:
        for place in range(8):
            cells[place] = self.values[first + min(place, last)]
    x: Octet = load(cells) * load(KEPT + 7 - last) * self.factor
    group: FloatPointer = cell_of(self, at)
    store(group + X, x)
    if lanes == 1:
        store(group + SQUARES, squares)
        store(group + LAST, times)
        store(group + WEIGHT, weights)
        store(group + LAG, lags)
    damping: Octet = roots(squares + spread(1))
    if not penalised:
        store(group + STEP, x / damping)
        return x / damping * x, x * weights
    multiples: Octet = spread(1)
    if self.penalties.shape[0]:
        for place in range(8):
            cells[place] = self.penalties[self.slots[first + min(place, last)]]
        multiples = load(cells)
    now: Octet = spread(self.seen + 1)
    rates: Octet = spread(self.eta0 * self.penalty) * multiples
    step: Octet = spread(1) / (damping + rates * now)
    shrink: Octet = rates * (times - now) * step
    since: Octet = times - spread(self.average_start + (self.l1 > 0))  # a row's own cut is owed too
    since = (since + sizes(since)) * spread(0.5)
    square: Octet = (since * spread(1 / 65536.0)) * (since * spread(1 / 65536.0))
    store(group + OLD_MASS, since if self.plain_mean else square * square)  # as Learner.mass, at each one's last row
    store(group + STEP, step * x)
    store(group + SHRINK, shrink)
    if self.l1:
        store(group + CUT, spread(self.eta0 * self.l1) * roots(multiples) * (now - times) * step)
    return step * x * x, (x + x * shrink) * weights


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
def score_row(self: AdaptiveLearner, first: Size, count: Size, lanes: Size, penalised: Flag) -> Float:
    """Set the judge's scores, and size the row's steps. Returns Σ η·x² / eta0."""
    reach: Octet = spread(0)
    sums: Octet = spread(0)
    own_reach: Octet
    terms: Octet
    at: Size = 0
    k: Size
    while at + 8 < count:
        own_reach, terms = size_group(self, first, at, 7, lanes, penalised)
        reach, sums, at = reach + own_reach, sums + terms, at + 8
    if count:
        own_reach, terms = size_group(self, first, at, count - 1 - at, lanes, penalised)
        reach, sums = reach + own_reach, sums + terms
    if penalised and self.l1:
        cut_features(self, first, count, lanes)
        sums = spread(0)
        for at in range(0, count if lanes == 1 else 0, 8):
            sums += load(cell_of(self, at) + X) * load(cell_of(self, at) + WEIGHT)
    if lanes == 1:
        self.judge.scores[0] = self.bias[0] + total(sums)
        return total(reach)
    for k in range(0, lanes, 8):
        sums = spread(0)
        for at in range(count):
            cell: FloatPointer = cell_of(self, at)
            value: Float = (cell[X] + cell[X] * cell[SHRINK]) if penalised else cell[X]
            sums += spread(value) * load(state_of(self, first + at, lanes) + 2 + k)
        store(cython.address(self.pushes[k]), sums)
    for k in range(self.judge.outputs):
        self.judge.scores[k] = self.bias[k] + self.pushes[k]
    return total(reach)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def moved(
    weights: Octet, lags: Octet, move: Octet, mass: Float, shrink: Octet, old_mass: Octet, penalised: Flag
) -> tuple[Octet, Octet]:
    if not penalised:
        return weights + move, lags + mass * move
    drift: Octet = shrink * weights
    return weights + (drift + move), lags + (old_mass * drift + mass * move)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def move_group(
    self: AdaptiveLearner, first: Size, at: Size, last: Size, penalised: Flag, gain: Float, mass: Float
) -> cython.void:
    """With one output: shrink and move the features of a group, and add `gain`·x² to each G."""
    group: FloatPointer = cell_of(self, at)
    x: Octet = load(group + X)
    weights: Octet
    lags: Octet
    move: Octet = load(group + STEP) * self.pushes[0]
    weights, lags = moved(
        load(group + WEIGHT), load(group + LAG), move, mass, load(group + SHRINK), load(group + OLD_MASS), penalised
    )
    times: Octet = spread(self.seen + 1) if penalised else load(group + LAST)
    states = cython.declare(Octet[4])
    states[0], states[1], states[2], states[3] = transposed(load(group + SQUARES) + gain * x * x, times, weights, lags)
    targets = cython.declare(FloatPointer[8])
    place: Size
    for place in range(8):
        targets[place] = state_of(self, first + at + min(place, last), 1)
    for place in range(7, -1, -1):  # backwards, so that the last feature is written after its stand-ins
        store_half(targets[place], states[place & 3], place >> 2)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def move_features(
    self: AdaptiveLearner, first: Size, count: Size, lanes: Size, penalised: Flag, gain: Float
) -> cython.void:
    """Shrink each of the row's features, move it by its step times `pushes`, and add `gain`·x² to its G."""
    mass: Float = self.mass(self.seen)
    at: Size = 0
    if lanes == 1:
        while at + 8 < count:
            move_group(self, first, at, 7, penalised, gain, mass)
            at += 8
        if count:
            move_group(self, first, at, count - 1 - at, penalised, gain, mass)
        return
    pushes: FloatPointer = cython.address(self.pushes[0])
    weights: Octet
    lags: Octet
    k: Size
    for at in range(count):
        state: FloatPointer = state_of(self, first + at, lanes)
        cell: FloatPointer = cell_of(self, at)
        step: Float = cell[STEP]
        shrink: Octet = spread(cell[SHRINK])
        old_mass: Octet = spread(cell[OLD_MASS])
        state[0] += gain * cell[X] * cell[X]
        if penalised:
            state[1] = self.seen + 1
        for k in range(0, lanes, 8):
            weights, lags = load(state + 2 + k), load(state + 2 + lanes + k)
            weights, lags = moved(weights, lags, step * load(pushes + k), mass, shrink, old_mass, penalised)
            store(state + 2 + k, weights)
            store(state + 2 + lanes + k, lags)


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
        self.move_biases(0, outputs, bias_step, push)
        for k in range(outputs):
            self.pushes[k] = -self.eta0 * push * self.judge.slopes[k]
        for k in range(outputs, lanes):
            self.pushes[k] = 0
        if squares:
            move_features(self, first, count, lanes, penalised, squares)
        if self.dense.width:
            self.dense.learn(self, self.starts[row], weight, self.noise)
        self.seen += 1
    self.dense.add_waiting(self)
