"""The adaptive solver's treatment of dense features, which are often correlated.

With second moments C = V E Vᵀ, the weights are w = P a. Along the principal axes, P = V, the features are
uncorrelated, so a step size for each coordinate of `a` does what full-matrix AdaGrad would. That suits data whose
signal lies in its large directions, such as images. Whitened, P = V (E + ε)^-½, the features are also of one size,
which finds signal in the small directions sooner. In both, the penalty is still a weighted sum of squares of `a`,
so each coordinate takes the step of `adaptive.py` and the objective does not change.

Turning a row by P would cost width² operations. Instead the gradient of a batch is turned, once. A batch is a
small share of the width, so one step on its sum differs little from a step on each row. Its own gradient counts in
G before the step, and the step is cut short where a linear model of the batch's loss would reach 0.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sgdtool.data.parallel import in_halves
from sgdtool.data.rows import Array

LEAST_BATCH = 8
MOST_DECORRELATED = 1024  # dense features past this many take ordinary steps


@dataclass(frozen=True, eq=False)
class Basis:
    slots: Array  # the features, which start each row in this order
    directions: Array  # Pᵀ
    penalties: Array  # each coordinate's multiple of λ
    batch: int

    @cached_property
    def by_feature(self) -> Array:
        """P, as the kernel multiplies fastest along rows."""
        return np.ascontiguousarray(self.directions.T)


NO_BASIS = Basis(np.zeros(0, np.uint32), np.zeros((0, 0), np.float32), np.zeros(0), 1)


def batch_rows(width: int, rows: int) -> int:
    return max(1, min(max(width // 4, LEAST_BATCH), rows // 16))


def principal_bases(
    slots: Array, sample: Array, rows: int, penalties: Array | None, whole: bool = False
) -> list[Basis]:
    """The bases worth trying, in each of which the columns of `sample` are uncorrelated.

    `penalties` gives each feature's multiple of λ, unless all are 1. There are at least `rows` rows to learn, and
    with `whole` no more.
    """
    count, width = sample.shape
    # A sample understates its least variances, the more so the fewer rows it has for each column, and later rows
    # may wake a direction that is still in these.
    ridge = max((width / count) ** 3, 1e-9 if whole else 1e-5)
    sample = sample.astype(np.float32 if ridge > 1e-3 else np.float64, copy=False)  # as fine as the ridge lets matter
    one, other = in_halves(lambda half: half.T @ half, sample, sample.size)
    variances, axes = np.linalg.eigh((one + other) / count)
    shares = variances.astype(np.float64) / (variances.mean() or 1)
    stretch = np.where(shares > 1e-11, 1 / (np.maximum(shares, 0) + ridge), 1)
    white = (axes * np.sqrt(stretch)).T
    if penalties is None:
        choices = [(axes.T, np.ones(width)), (white, stretch)]
    else:  # any rotation keeps the features white; take the one that separates the penalty
        rotation, roots, _ = np.linalg.svd(white * np.sqrt(penalties))
        choices = [(rotation.T @ white, roots**2)]
    batch = batch_rows(width, rows)
    return [Basis(slots, np.ascontiguousarray(turn, np.float32), multiples, batch) for turn, multiples in choices]


class DenseState:
    ADDITIVE = ("coordinates", "lags", "weights", "gradients", "room")  # with `damping`, all that it learns

    def __init__(self, basis: Basis, outputs: int) -> None:
        width = len(basis.slots)
        self.basis = basis
        self.damping = np.ones(width)  # h
        self.room = np.zeros(1)  # the batch's loss so far
        self.coordinates, self.lags = np.zeros((2, width, outputs))
        # P a, the batch's sum so far, and scratch
        self.weights, self.gradients, self.along = _aligned_zeros(3, outputs, width)

    def to_features(self, coordinates: Array) -> Array:
        weights: Array = self.basis.by_feature @ coordinates.astype(np.float32)
        return weights

    def change_outputs(self, sources: Array, factors: Array) -> None:
        self.coordinates = np.ascontiguousarray(self.coordinates[:, sources] * factors)
        self.lags = np.ascontiguousarray(self.lags[:, sources] * factors)
        weights, gradients = self.weights[sources], self.gradients[sources]
        self.weights, self.gradients, self.along = _aligned_zeros(3, *weights.shape)
        self.weights[:], self.gradients[:] = weights * factors[:, None], gradients * factors[:, None]


def _aligned_zeros(*shape: int) -> Array:
    """Floats that start on a cache line, as a vector that lies across two takes longer to store."""
    room = np.zeros(math.prod(shape) + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][: math.prod(shape)].reshape(shape)
