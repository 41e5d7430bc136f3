"""SGD with momentum. `solvers/momentum.py` states the maths."""

from typing import Any

import cython
import numpy as np
from cython.cimports.sgdtool.kernels.learner import Learner
from cython.cimports.sgdtool.kernels.types import (
    Double,
    DoublePointer,
    Doubles,
    DoubleTable,
    Float,
    Size,
    Sizes,
    unlikely,
)

IDENTITY = np.array([1.0, 0, 0, 1, 0, 0])
UNMOVED = cython.declare(Double[6], IDENTITY.tolist())


@cython.final
@cython.cclass
class MomentumLearner(Learner):
    table: DoubleTable  # for each feature: its three coordinates for each output, then the era that they are of
    width: Size
    momentum: Double
    velocity: Doubles  # of the bias
    maps: DoubleTable  # for each era: w from (w, v), v from (w, v), and the growth of the sum from (w, v)
    leads_to: Sizes  # the era at whose start each map ends; for the present era, itself
    era = cython.declare(Size, visibility="readonly")

    def __init__(self, solver: Any, rows: Any, picks: Sizes, factor: Float) -> None:
        super().__init__(solver, rows, picks, factor)
        self.table, self.width, self.momentum = solver.table, solver.width, solver.recipe.momentum
        self.velocity, self.maps, self.leads_to, self.era = solver.velocity, solver.maps, solver.leads_to, solver.era
        self.leads_to[self.era] = self.era

    def run(self) -> None:
        with cython.nogil:
            if self.judge.outputs == 1:  # the same loop, compiled again for the commonest case
                learn_rows(self, 1)
            else:
                learn_rows(self, self.judge.outputs)

    def settle(self) -> None:
        """Make the coordinates of every feature its weight, velocity and sum."""
        end_era(self, True)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def advance(state: DoublePointer, stride: Size, by: DoublePointer) -> cython.void:
    """Apply a map to a weight, a velocity and a sum that lie `stride` apart."""
    w: Double = state[0]
    v: Double = state[stride]
    state[0], state[stride] = by[0] * w + by[1] * v, by[2] * w + by[3] * v
    state[2 * stride] += by[4] * w + by[5] * v


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def catch_up(self: MomentumLearner, slot: Size, outputs: Size) -> cython.void:
    """Bring a feature into the present era, and halve the path for those that follow (Tarjan and van Leeuwen)."""
    era: Size = cython.cast(Size, self.table[slot, 3 * outputs])
    k: Size
    while unlikely(self.leads_to[era] != self.era):
        own: DoublePointer = cython.address(self.maps[era, 0])
        following: DoublePointer = cython.address(self.maps[self.leads_to[era], 0])
        advance(own, 2, following)
        advance(own + 1, 2, following)
        self.leads_to[era] = self.leads_to[self.leads_to[era]]
        for k in range(outputs):
            advance(cython.address(self.table[slot, k]), outputs, own)
        era = self.leads_to[era]
    # Half the features are already in the present era. A map that does nothing is cheaper than a branch on that.
    last_maps = cython.declare(DoublePointer[2])
    last_maps[0], last_maps[1] = cython.address(self.maps[era, 0]), UNMOVED
    for k in range(outputs):
        advance(cython.address(self.table[slot, k]), outputs, last_maps[era == self.era])
    self.table[slot, 3 * outputs] = self.era


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def end_era(self: MomentumLearner, restart: cython.bint) -> cython.void:
    """With `restart`, or when the eras run out, every feature catches up and they are numbered from 0 again."""
    outputs: Size = self.judge.outputs
    at: Size
    self.leads_to[self.era] = self.era + 1
    self.era += 1
    self.leads_to[self.era] = self.era
    if restart or self.era == self.maps.shape[0] - 1:
        for at in range(self.width):
            catch_up(self, at, outputs)
            self.table[at, 3 * outputs] = 0
        self.era = self.leads_to[0] = 0
    for at in range(6):
        self.maps[self.era, at] = UNMOVED[at]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def learn_rows(self: MomentumLearner, outputs: Size) -> cython.void:
    idle = cython.declare(Double[6])  # the map of one row, for a feature that it lacks
    place: Size
    entry: Size
    slot: Size
    k: Size
    for place in range(self.picks.shape[0]):
        self.look_ahead(place, cython.cast(cython.p_char, cython.address(self.table[0, 0])), 24 * outputs + 8)
        row: Size = self.picks[place]
        first: Size = self.starts[row]
        end: Size = self.starts[row + 1]
        now: DoublePointer = cython.address(self.maps[self.era, 0])
        for entry in range(first, end):
            catch_up(self, self.slots[entry], outputs)
        for k in range(outputs):
            total: Double = 0
            for entry in range(first, end):
                slot = self.slots[entry]
                total += (now[0] * self.table[slot, k] + now[1] * self.table[slot, outputs + k]) * self.values[entry]
            self.judge.scores[k] = self.factor * total + self.bias[k]
        weight: Double = self.assess(row)

        step: Double = self.decayed_step()
        mass: Double = self.mass(self.seen)
        share: Double = self.mass(self.seen + 1) - mass
        idle[0], idle[1], idle[2], idle[3] = 1 - step * self.penalty, -step * self.momentum, self.penalty, self.momentum
        idle[4], idle[5] = share * idle[0], share * idle[1]
        advance(now, 2, idle)
        advance(now + 1, 2, idle)
        determinant: Double = now[0] * now[3] - now[1] * now[2]
        if not determinant > 1e-6:
            end_era(self, False)
            now, determinant = cython.address(self.maps[self.era, 0]), 1
            for entry in range(first, end):
                catch_up(self, self.slots[entry], outputs)
        # The coordinates that stand for a unit of gradient: -step in the weight, and 1 in the velocity.
        along_w: Double = (-step * now[3] - now[1]) / determinant
        along_v: Double = (now[0] + step * now[2]) / determinant
        along_sum: Double = -step * share - now[4] * along_w - now[5] * along_v
        for k in range(outputs):
            slope: Double = weight * self.judge.slopes[k]
            self.velocity[k] = self.momentum * self.velocity[k] + slope + self.bias_penalty * self.bias[k]
            move: Double = -step * self.bias_rate * self.velocity[k]
            self.bias[k] += move
            self.bias_lag[k] += mass * move
            for entry in range(first, end if slope else first):
                slot = self.slots[entry]
                gradient: Double = slope * self.factor * self.values[entry]
                self.table[slot, k] += along_w * gradient
                self.table[slot, outputs + k] += along_v * gradient
                self.table[slot, 2 * outputs + k] += along_sum * gradient
        self.seen += 1
