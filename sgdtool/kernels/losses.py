"""Every loss, with its derivative with respect to the score.

Classifiers see the margin z = y·score, with y = ±1. Regressions see the residual r = score - y.

    log                  log(1 + e^-z); for several classes, -log softmax(scores)[y]
    hinge                max(0, 1 - z)
    squared-hinge        max(0, 1 - z)²
    smooth-hinge         ½ - z below 0, then ½ max(0, 1 - z)²         (Rennie and Srebro, 2005)
    modified-huber       -4z below -1, then max(0, 1 - z)²            (Zhang, 2004)
    perceptron           max(0, -z)
    squared              ½ r²
    huber                ½ r² up to |r| = δ, then δ(|r| - ½δ)
    epsilon-insensitive  max(0, |r| - ε)
    quantile             max((1 - q) r, -q r)
    poisson              μ - y + y log(y / μ), with μ = e^score: half the deviance
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import copysign, exp, fabs, log
from cython.cimports.libc.string import memcpy
from cython.cimports.sgdtool.kernels.types import Double, DoublePointer, Doubles, DoubleTable, Floats, Size, Word

from sgdtool.settings import LOSSES

LOG = cython.declare(Size, LOSSES.index("log"))
HINGE = cython.declare(Size, LOSSES.index("hinge"))
SMOOTH_HINGE = cython.declare(Size, LOSSES.index("smooth-hinge"))
MODIFIED_HUBER = cython.declare(Size, LOSSES.index("modified-huber"))
PERCEPTRON = cython.declare(Size, LOSSES.index("perceptron"))
SQUARED = cython.declare(Size, LOSSES.index("squared"))  # the regression losses start here
HUBER = cython.declare(Size, LOSSES.index("huber"))
EPSILON_INSENSITIVE = cython.declare(Size, LOSSES.index("epsilon-insensitive"))
QUANTILE = cython.declare(Size, LOSSES.index("quantile"))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def margin_loss(kind: Size, z: Double) -> tuple[Double, Double]:
    """The loss and its derivative in z."""
    if kind == LOG:
        tail: Double = exp(-fabs(z)) if not fabs(z) > 30 else 0  # a true zero spares the kernels subnormal numbers
        return log(1 + tail) + (fabs(z) - z) / 2, -(tail if z > 0 else 1) / (1 + tail)
    if kind == PERCEPTRON:
        return (fabs(z) - z) / 2, 0.0 if z > 0 else -1.0
    if z >= 1:
        return 0, 0
    if kind == HINGE:
        return 1 - z, -1
    if kind == SMOOTH_HINGE:
        return 0.5 - z if z < 0 else (1 - z) * (1 - z) / 2, max(z - 1, -1.0)
    if kind == MODIFIED_HUBER and z < -1:
        return -4 * z, -4
    return (1 - z) * (1 - z), 2 * (z - 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def residual_loss(kind: Size, parameter: Double, score: Double, target: Double) -> tuple[Double, Double, Double]:
    """The loss, its derivative in the score, and the prediction's residual."""
    r: Double = score - target
    if kind == SQUARED or (kind == HUBER and fabs(r) <= parameter):
        return r * r / 2, r, r
    if kind == HUBER:
        return parameter * (fabs(r) - parameter / 2), copysign(parameter, r), r
    if kind == EPSILON_INSENSITIVE:
        if fabs(r) <= parameter:
            return 0, 0, r
        return fabs(r) - parameter, copysign(1, r), r
    if kind == QUANTILE:
        slope: Double = 1 - parameter if r > 0 else -parameter
        return slope * r, slope, r
    r = exp(score) - target
    loss: Double = r + (target * (log(target) - score) if target > 0 else 0)
    return 0 if loss < 0 else loss, r, r


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def share_of(gap: Double) -> Double:
    """e^gap for a gap up to 0, and 0 below -30. Unlike the C library's, this runs in vectors.

    It is 2ⁿ·e^r, with n the whole number nearest to gap / log 2, and e^r from its series to within 1e-14.
    """
    rounder: Double = 6755399441055744.0 + 1023  # adding 1.5·2⁵² leaves n in the last bits, here as a biased exponent
    shifted: Double = gap * 1.4426950408889634 + rounder
    r: Double = gap - (shifted - rounder) * 0.6931471805599453
    square: Double = r * r
    low: Double = (1 + r) + square * (1 / 2.0 + r * (1 / 6.0))
    middle: Double = (1 / 24.0 + r * (1 / 120.0)) + square * (1 / 720.0 + r * (1 / 5040.0))
    high: Double = (1 / 40320.0 + r * (1 / 362880.0)) + square * (1 / 3628800.0 + r * (1 / 39916800.0))
    bits: Word = 0
    memcpy(cython.address(bits), cython.address(shifted), 8)
    bits <<= 52
    memcpy(cython.address(shifted), cython.address(bits), 8)
    share: Double = shifted * (low + square * square * (middle + square * square * high))
    return 0 if gap < -30 else share


@cython.cclass
class Judge:
    """Assesses one row at a time: a kernel fills `scores`, calls `assess`, and reads the rest.

    slopes  the loss's derivative in each score
    room    how far the loss can usefully fall
    miss    1 for a wrong class, or a regression's squared residual
    """

    def __init__(self, loss: Any, outputs: Size) -> None:
        self.kind = LOSSES.index(loss.name)
        self.parameter = loss.parameter
        self.multilabel = loss.members is not None
        if self.multilabel:
            self.set_starts, self.set_places = loss.members.starts, loss.members.places
        self.outputs = outputs
        self.scores = np.zeros(outputs)
        self.slopes = np.zeros(outputs)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def assess(self, target: Double) -> cython.void:
        """`target` is a regression's value, a label set's number, or a class's place among the sorted labels."""
        loss: Double
        slope: Double
        sign: Double
        if self.kind >= SQUARED:
            residual: Double
            self.loss, self.slopes[0], residual = residual_loss(self.kind, self.parameter, self.scores[0], target)
            self.miss = residual * residual
        elif self.multilabel:
            judge_label_set(self, cython.cast(Size, target))
        elif self.outputs == 1:
            sign = 2 * target - 1
            self.loss, slope = margin_loss(self.kind, sign * self.scores[0])
            self.slopes[0] = sign * slope
            self.miss = (self.scores[0] > 0) != (target > 0)
        else:
            true: Size = cython.cast(Size, target)
            best: Size = 0
            k: Size
            top: Double = self.scores[0]
            for k in range(1, self.outputs):
                best = k if self.scores[k] > top else best
                top = max(top, self.scores[k])
            self.miss = best != true
            total: Double = 0
            if self.kind == LOG:
                for k in range(self.outputs):
                    self.slopes[k] = share_of(self.scores[k] - top)
                for k in range(self.outputs):
                    total += self.slopes[k]
                for k in range(self.outputs):
                    self.slopes[k] *= 1 / total
                self.slopes[true] -= 1
                self.loss = log(total) + self.scores[best] - self.scores[true]
            else:
                for k in range(self.outputs):
                    sign = 1 if k == true else -1
                    loss, slope = margin_loss(self.kind, sign * self.scores[k])
                    self.slopes[k] = sign * slope
                    total += loss
                self.loss = total
        # The perceptron's loss is 0 at the start, where there is most to learn.
        self.room = self.loss + (self.kind == PERCEPTRON)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def count(self, target: Double, weight: Double, tally: DoublePointer) -> cython.void:
        """Assess the row, and add its weight, loss and miss to its class's line of `tally`."""
        self.assess(target)
        line: DoublePointer = tally + (
            3 * cython.cast(Size, target) if self.kind < SQUARED and not self.multilabel else 0
        )
        line[0] += weight
        line[1] += weight * self.loss
        line[2] += weight * self.miss

    def tally_rows(self, scores: DoubleTable, rows: Any, tally: DoubleTable) -> Any:
        """Add the rows to `tally`, as in `Solver.tally`. Returns their slopes."""
        targets: Doubles = rows.labels
        weights: Floats = rows.weights
        result = np.empty((scores.shape[0], self.outputs))
        slopes: DoubleTable = result
        row: Size
        k: Size
        with cython.nogil:
            for row in range(scores.shape[0]):
                for k in range(self.outputs):
                    self.scores[k] = scores[row, k]
                self.count(targets[row], weights[row], cython.address(tally[0, 0]))
                for k in range(self.outputs):
                    slopes[row, k] = self.slopes[k]
        return result

    def assess_rows(self, scores: DoubleTable, targets: Doubles) -> Any:
        """For each row: its loss, its miss, and then its slopes."""
        table = np.empty((targets.shape[0], 2 + self.outputs))
        verdicts: DoubleTable = table
        row: Size
        k: Size
        with cython.nogil:
            for row in range(targets.shape[0]):
                for k in range(self.outputs):
                    self.scores[k] = scores[row, k]
                self.assess(targets[row])
                verdicts[row, 0], verdicts[row, 1] = self.loss, self.miss
                for k in range(self.outputs):
                    verdicts[row, 2 + k] = self.slopes[k]
        return table


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def judge_label_set(self: Judge, number: Size) -> cython.void:
    """Each label against its absence. The row is a miss if any is wrong."""
    loss: Double
    slope: Double
    k: Size
    for k in range(self.outputs):
        self.slopes[k] = -1
    for k in range(self.set_starts[number], self.set_starts[number + 1]):
        if self.set_places[k] >= 0:
            self.slopes[self.set_places[k]] = 1
    self.loss = self.miss = 0
    for k in range(self.outputs):
        sign: Double = self.slopes[k]
        loss, slope = margin_loss(self.kind, sign * self.scores[k])
        self.slopes[k] = sign * slope
        self.loss += loss
        self.miss = 1 if (self.scores[k] > 0) != (sign > 0) else self.miss
