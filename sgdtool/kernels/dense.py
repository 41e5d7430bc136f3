"""Adaptive steps for the dense features, along their principal directions. `solvers/dense.py` states the maths."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import sqrt
from cython.cimports.libc.string import memset
from cython.cimports.sgdtool.kernels.learner import Learner
from cython.cimports.sgdtool.kernels.types import Double, Float, FloatPointer, Size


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
def add_multiple(into: FloatPointer, factor: Float, other: FloatPointer, size: Size) -> cython.void:
    at: Size
    for at in range(size):
        into[at] += factor * other[at]


@cython.cclass
class DenseBlock:
    def __init__(self, state: Any) -> None:
        self.width, self.batch = len(state.basis.directions), state.basis.batch
        self.directions, self.penalties = state.basis.directions, state.basis.penalties
        self.damping, self.coordinates, self.lags = state.damping, state.coordinates, state.lags
        self.weights, self.gradients = state.weights, state.gradients
        self.room = state.room
        self.along, self.steps = np.empty_like(state.coordinates), np.empty(self.width)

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
        k: Size
        for k in range(outputs):
            slope: Float = weight * learner.judge.slopes[k]
            if slope:
                add_multiple(
                    cython.address(self.gradients[k, 0]), slope, cython.address(learner.values[first]), self.width
                )
        self.room[0] += weight * learner.judge.room
        if cython.cast(Size, learner.seen + 1) % self.batch:
            return
        fall: Double = 0  # of the batch's loss, were it linear
        j: Size
        for j in range(self.width):
            squares: Double = 0
            for k in range(outputs):
                self.along[j, k] = dot(
                    cython.address(self.directions[j, 0]), cython.address(self.gradients[k, 0]), self.width
                )
                squares += self.along[j, k] * self.along[j, k]
            self.damping[j] = sqrt(self.damping[j] * self.damping[j] + squares / noise)
            age: Double = learner.eta0 * learner.penalty * self.penalties[j] * (learner.seen + 1)
            self.steps[j] = learner.eta0 / (self.damping[j] + age)
            fall += self.steps[j] * squares
        push: Double = 1 if fall <= self.room[0] else self.room[0] / fall
        mass: Double = learner.mass(learner.seen)
        self.room[0] = 0
        memset(cython.address(self.weights[0, 0]), 0, 4 * outputs * self.width)
        for j in range(self.width - 1, -1, -1):  # backwards, as the last directions are still in cache
            shrink: Double = self.batch * learner.penalty * self.penalties[j]
            direction: FloatPointer = cython.address(self.directions[j, 0])
            for k in range(outputs):
                move: Double = -self.steps[j] * (push * self.along[j, k] + shrink * self.coordinates[j, k])
                self.coordinates[j, k] += move
                self.lags[j, k] += mass * move
                add_multiple(cython.address(self.weights[k, 0]), self.coordinates[j, k], direction, self.width)
        memset(cython.address(self.gradients[0, 0]), 0, 4 * outputs * self.width)
