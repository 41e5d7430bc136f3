"""Dual coordinate descent. `exact/dual.py` states the maths."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import fabs
from cython.cimports.sgdtool.kernels.types import (
    Bytes,
    Double,
    DoublePointer,
    Doubles,
    Flag,
    FloatPointer,
    Floats,
    FloatTable,
    Size,
    Sizes,
    Slots,
    Word,
    prefetch,
)

MULTIPLIER = cython.declare(Word, 6364136223846793005)  # of Knuth's 64-bit congruential generator


@cython.final
@cython.cclass
class DualSweeper:
    """Since `begin`: `gap` is the rows' share of the duality gap, and `worst` the furthest that one was from rest."""

    uncut: Doubles
    cuts: Doubles  # empty without L1
    inverses: Doubles
    pulls: Doubles
    centres: Doubles
    tied: Sizes
    duals: Doubles
    total_weight: Double
    positive: Bytes
    low: Double
    epsilon: Double
    high: Double
    random: Word
    swept: Size  # cells, since the centres moved
    gap = cython.declare(Double, visibility="readonly")
    worst = cython.declare(Double, visibility="readonly")
    conjugate = cython.declare(Double, visibility="readonly")  # the mean of a·y + ε|a|

    dense: FloatTable
    starts: Sizes
    slots: Slots
    values: Floats

    def __init__(self, problem: Any, seed: Word) -> None:
        self.uncut, self.cuts, self.inverses, self.pulls = problem.uncut, problem.cuts, problem.inverses, problem.pulls
        self.centres, self.tied, self.duals = problem.centres, problem.tied, problem.duals
        self.total_weight, self.random = problem.total_weight, seed
        loss = problem.loss
        self.positive = problem.positive
        if loss.name == "quantile":
            self.low, self.high = -loss.parameter, 1 - loss.parameter
        else:
            self.low, self.high, self.epsilon = -1, 1, loss.parameter

    def begin(self) -> None:
        """Move the centres, unless that would cost more than the sweeps since they last moved."""
        self.gap = self.worst = 0
        if self.swept < self.tied.shape[0]:
            return
        self.swept = 0
        at: Size
        for at in range(self.tied.shape[0]):
            place: Size = self.tied[at]
            weight: Double = weight_at(self, place, self.cuts.shape[0] > 0)
            self.uncut[place] += self.pulls[place] * (weight - self.centres[place])
            self.centres[place] = weight

    def sweep(self, batch: Any, margin: Double) -> Any:
        """Visit the rows in a random order. Returns those that are not at rest by more than `margin`."""
        rows = batch.rows
        self.dense, self.starts, self.slots, self.values = batch.dense, rows.starts, rows.indices, rows.values
        numbers: Sizes = batch.numbers
        targets: Doubles = rows.labels
        weights: Floats = rows.weights
        result = np.arange(len(rows))
        order: Sizes = result
        count: Size = order.shape[0]
        near: Size = 0
        at: Size
        self.swept += batch.cells
        with cython.nogil:
            for at in range(count - 1):
                self.random = self.random * MULTIPLIER + 1
                other: Size = at + cython.cast(Size, (self.random >> 32) * (count - at) >> 32)
                order[at], order[other] = order[other], order[at]
            for at in range(count):
                ask_for(self, order[min(at + 5, count - 1)])
                if self.uncut.shape[0] > 1 << 16:
                    ask_for_weights(self, order[min(at + 2, count - 1)])
                row: Size = order[at]
                share: Double = weights[row] / self.total_weight
                if self.cuts.shape[0]:  # one step, compiled with and without L1
                    rest: Double = step(self, row, numbers[row], targets[row], share, True)
                else:
                    rest = step(self, row, numbers[row], targets[row], share, False)
                order[near] = row
                near += share > 0 and rest <= margin
        return result[:near]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def weight_at(self: DualSweeper, place: Size, cut: Flag) -> Double:
    uncut: Double = self.uncut[place]
    return uncut - min(max(uncut, -self.cuts[place]), self.cuts[place]) if cut else uncut


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def ask_for(self: DualSweeper, row: Size) -> cython.void:
    at: Size
    for at in range(self.starts[row], self.starts[row + 1], 16):
        prefetch(cython.address(self.slots[at]))
        prefetch(cython.address(self.values[at]))
    for at in range(0, self.dense.shape[1], 16):
        prefetch(cython.address(self.dense[row, at]))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def ask_for_weights(self: DualSweeper, row: Size) -> cython.void:
    at: Size
    for at in range(self.starts[row], min(self.starts[row + 1], self.starts[row] + 256)):
        place: Size = self.dense.shape[1] + self.slots[at]
        prefetch(cython.address(self.uncut[place]))
        prefetch(cython.address(self.inverses[place]))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def step(self: DualSweeper, row: Size, number: Size, target: Double, share: Double, cut: Flag) -> Double:
    """Give the row its best dual variable. Returns how far its score could move and leave that at rest."""
    width: Size = self.dense.shape[1]
    dense: FloatPointer = cython.address(self.dense[row, 0])
    low: Double = self.low
    high: Double = self.high
    if self.positive.shape[0]:
        target, low, high = (1.0, -1.0, 0.0) if self.positive[cython.cast(Size, target)] else (-1.0, 0.0, 1.0)
    sums = cython.declare(Double[8])  # running sums that the compiler can keep in vectors
    at: Size
    lane: Size
    for lane in range(8):
        sums[lane] = 0
    for at in range(0, width - 7, 8):
        for lane in range(8):
            sums[lane] += dense[at + lane] * weight_at(self, at + lane, cut)
    residual: Double = (
        ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7])) - target
    )
    for at in range(width >> 3 << 3, width):
        residual += dense[at] * weight_at(self, at, cut)
    for at in range(self.starts[row], self.starts[row + 1]):
        residual += self.values[at] * weight_at(self, width + self.slots[at], cut)

    old: Double = self.duals[number]
    # What raising the variable, or lowering it, would gain for each unit.
    up: Double = residual - (self.epsilon if old >= 0 else -self.epsilon) if old < high else -1e300
    down: Double = -residual - (self.epsilon if old <= 0 else -self.epsilon) if old > low else -1e300
    unrest: Double = max(up, down)
    if unrest <= 0 or not share:
        return -unrest
    self.worst = max(self.worst, unrest)
    outside: Double = residual - min(max(residual, -self.epsilon), self.epsilon)
    self.gap += share * (max(high * outside, low * outside) - old * residual + self.epsilon * fabs(old))

    inverses: DoublePointer = cython.address(self.inverses[0])
    for lane in range(8):
        sums[lane] = 0
    for at in range(0, width - 7, 8):
        for lane in range(8):
            sums[lane] += dense[at + lane] * inverses[at + lane] * dense[at + lane]
    stiffness: Double = ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))
    for at in range(width >> 3 << 3, width):
        stiffness += dense[at] * inverses[at] * dense[at]
    for at in range(self.starts[row], self.starts[row + 1]):
        stiffness += self.values[at] * inverses[width + self.slots[at]] * self.values[at]
    stiffness = share * stiffness + 1e-200
    new: Double = old * stiffness + residual
    new = min(max((new - min(max(new, -self.epsilon), self.epsilon)) / stiffness, low), high)
    self.duals[number] = new
    self.conjugate += share * ((new - old) * target + self.epsilon * (fabs(new) - fabs(old)))
    move: Double = share * (old - new)
    uncut: DoublePointer = cython.address(self.uncut[0])
    for at in range(width):
        uncut[at] += move * inverses[at] * dense[at]
    for at in range(self.starts[row], self.starts[row + 1]):
        place: Size = width + self.slots[at]
        self.uncut[place] += move * inverses[place] * self.values[at]
    return 0
