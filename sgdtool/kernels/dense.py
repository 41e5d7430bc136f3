"""Adaptive steps for the dense features, along their principal directions. `solvers/dense.py` states the maths."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import sqrt
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.sgdtool.kernels.dense import TERMS
from cython.cimports.sgdtool.kernels.learner import Learner
from cython.cimports.sgdtool.kernels.types import Double, Flag, Float, FloatPointer, FloatTable, Size, prefetch
from cython.cimports.sgdtool.kernels.vectors import FLOATS, VECTOR_BYTES, FloatVector, IntVector

MASKS = cython.declare(cython.int[32], [0] * 16 + [-1] * 16)  # from 16 - FLOATS + n on, it keeps the last n of a vector


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def dot(left: FloatPointer, right: FloatPointer, size: Size) -> Float:
    """Many running sums, which the compiler can keep in vectors without changing the result."""
    wide = cython.declare(Float[32])
    sums = cython.declare(Float[8])
    lane: Size
    at: Size = 0
    for lane in range(8):
        sums[lane] = 0
    if size >= 64:
        for lane in range(32):
            wide[lane] = left[lane] * right[lane]
        at = 32
        while at + 32 <= size:
            for lane in range(32):
                wide[lane] += left[at + lane] * right[at + lane]
            at += 32
        for lane in range(8):
            sums[lane] = (wide[lane] + wide[lane + 8]) + (wide[lane + 16] + wide[lane + 24])
    while at + 8 <= size:
        for lane in range(8):
            sums[lane] += left[at + lane] * right[at + lane]
        at += 8
    total: Float = ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))
    for lane in range(at, size):
        total += left[lane] * right[lane]
    return total


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def add_pieces(
    sums: FloatTable,
    factors: FloatTable,
    first: Size,
    rows: cython.pointer[FloatPointer],
    count: Size,
    at: Size,
    wanted: Size,
) -> cython.void:
    """As `add_terms`, for the last `wanted` columns of the vector at `at`.

    A piece of every row waits in a register while all the sums pass by.
    """
    pieces = cython.declare(FloatVector[TERMS])
    piece = cython.declare(FloatVector)
    kept = cython.declare(IntVector)
    i: Size
    k: Size
    memcpy(cython.address(kept), MASKS + 16 - FLOATS + wanted, VECTOR_BYTES)
    for i in range(count):
        memcpy(cython.address(piece), rows[i] + at, VECTOR_BYTES)
        prefetch(rows[i] + at + TERMS * sums.shape[1])  # in a matrix, the next pass needs this
        pieces[i] = piece if wanted == FLOATS else cython.cast(FloatVector, cython.cast(IntVector, piece) & kept)
    for k in range(sums.shape[0]):
        own: FloatPointer = cython.address(factors[k, first])
        memcpy(cython.address(piece), cython.address(sums[k, at]), VECTOR_BYTES)
        for i in range(count):
            piece += own[i] * pieces[i]
        memcpy(cython.address(sums[k, at]), cython.address(piece), VECTOR_BYTES)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def add_terms(
    sums: FloatTable, factors: FloatTable, first: Size, rows: cython.pointer[FloatPointer], count: Size
) -> cython.void:
    """Add factors[k, first + i] · rows[i] to sums[k], for each i below `count` in turn."""
    width: Size = sums.shape[1]
    at: Size = 0
    i: Size
    k: Size
    while at + FLOATS <= width:
        add_pieces(sums, factors, first, rows, count, at, FLOATS)
        at += FLOATS
    if 0 < at < width:
        add_pieces(sums, factors, first, rows, count, width - FLOATS, width - at)
    for at in range(width if width < FLOATS else 0):
        for k in range(sums.shape[0]):
            total: Float = sums[k, at]
            for i in range(count):
                total += factors[k, first + i] * rows[i][at]
            sums[k, at] = total


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def multiply(left: FloatTable, right: FloatTable, into: FloatTable) -> cython.void:
    rows = cython.declare(FloatPointer[TERMS])
    first: Size = 0
    i: Size
    memset(cython.address(into[0, 0]), 0, 4 * into.shape[0] * into.shape[1])
    while first + TERMS <= right.shape[0]:
        for i in range(TERMS):
            rows[i] = cython.address(right[first + i, 0])
        add_terms(into, left, first, rows, TERMS)
        first += TERMS
    for i in range(first, right.shape[0]):
        rows[0] = cython.address(right[i, 0])
        add_terms(into, left, i, rows, 1)


@cython.cclass
class DenseBlock:
    def __init__(self, state: Any) -> None:
        self.width, self.batch = len(state.basis.directions), state.basis.batch
        self.directions, self.penalties = state.basis.directions, state.basis.penalties
        self.by_feature = state.basis.by_feature
        self.damping, self.coordinates, self.lags = state.damping, state.coordinates, state.lags
        self.weights, self.gradients = state.weights, state.gradients
        self.room, self.waiting = state.room, 0
        self.along, self.steps = state.along, np.empty(self.width)
        self.waiting_rows = np.empty(TERMS, np.int64)
        self.waiting_slopes = np.empty((len(state.weights), TERMS), np.float32)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def add_scores(self, learner: Learner, first: Size) -> cython.void:
        """The row's dense features are its entries from `first` on."""
        k: Size
        for k in range(learner.judge.outputs):
            learner.judge.scores[k] += dot(
                cython.address(self.weights[k, 0]), cython.address(learner.values[first]), self.width
            )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def learn(self, learner: Learner, first: Size, weight: Double, noise: Double) -> cython.void:
        """Add the row's gradient to the batch, and step if that completes it."""
        outputs: Size = learner.judge.outputs
        moves: Flag = False
        k: Size
        for k in range(outputs):
            self.waiting_slopes[k, self.waiting] = weight * learner.judge.slopes[k]
            moves |= learner.judge.slopes[k] != 0
        self.waiting_rows[self.waiting] = first
        self.waiting += moves
        self.room[0] += weight * learner.judge.room
        completes: Flag = cython.cast(Size, learner.seen + 1) % self.batch == 0
        if completes or self.waiting == TERMS:
            self.add_waiting(learner)
        if completes:
            step(self, learner, noise)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def add_waiting(self, learner: Learner) -> cython.void:
        rows = cython.declare(FloatPointer[TERMS])
        i: Size
        for i in range(self.waiting):
            rows[i] = cython.address(learner.values[self.waiting_rows[i]])
        if self.waiting == TERMS:  # the same loop, compiled again for the usual count
            add_terms(self.gradients, self.waiting_slopes, 0, rows, TERMS)
        elif self.waiting:
            add_terms(self.gradients, self.waiting_slopes, 0, rows, self.waiting)
        self.waiting = 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def step(self: DenseBlock, learner: Learner, noise: Double) -> cython.void:
    outputs: Size = learner.judge.outputs
    multiply(self.gradients, self.by_feature, self.along)
    fall: Double = 0  # of the batch's loss, were it linear
    j: Size
    k: Size
    for j in range(self.width):
        squares: Double = 0
        for k in range(outputs):
            squares += cython.cast(Double, self.along[k, j]) * self.along[k, j]
        self.damping[j] = sqrt(self.damping[j] * self.damping[j] + squares / noise)
        age: Double = learner.eta0 * learner.penalty * self.penalties[j] * (learner.seen + 1)
        self.steps[j] = learner.eta0 / (self.damping[j] + age)
        fall += self.steps[j] * squares
    push: Double = 1 if fall <= self.room[0] else self.room[0] / fall
    mass: Double = learner.mass(learner.seen)
    for j in range(self.width):
        shrink: Double = self.batch * learner.penalty * self.penalties[j]
        for k in range(outputs):
            move: Double = -self.steps[j] * (push * self.along[k, j] + shrink * self.coordinates[j, k])
            self.coordinates[j, k] += move
            self.lags[j, k] += mass * move
            self.along[k, j] = self.coordinates[j, k]
    multiply(self.along, self.directions, self.weights)
    memset(cython.address(self.gradients[0, 0]), 0, 4 * outputs * self.width)
    self.room[0] = 0
