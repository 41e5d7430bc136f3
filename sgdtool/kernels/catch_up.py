"""The weights of the adaptive solver, once every feature has paid what it owes. `solvers/adaptive.py` has the maths."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import fabsf, sqrtf
from cython.cimports.sgdtool.kernels.learner import mass_at
from cython.cimports.sgdtool.kernels.types import Double, Flag, Float, Floats, FloatTable, Size


def caught_up(solver: Any, of_weight: Float, of_lag: Float, ripple_rows: Float = 0) -> Any:
    """For each feature and output, these multiples of its weight and of its lag, added. The solver is not changed.

    Under L1 the sum is 0 for a weight at 0, and for one that was there within `ripple_rows` and would be in as many.
    """
    recipe = solver.recipe
    table: FloatTable = solver.table
    sides: FloatTable = solver.sides
    penalties: Floats = solver.penalties
    result = np.empty((solver.width, len(solver.bias)), np.float32)
    sums: FloatTable = result
    lanes: Size = solver.lanes
    rate: Float = recipe.eta0 * recipe.penalty
    l1_rate: Float = recipe.eta0 * recipe.l1
    now: Float = solver.seen + bool(recipe.l1)  # a row's own cut is owed too
    start: Double = solver.average_start + bool(recipe.l1)
    plain_mean: Flag = recipe.average_start is not None
    lately: Float = solver.seen - ripple_rows
    slot: Size
    k: Size
    with cython.nogil:
        for slot in range(sums.shape[0]):
            if not (rate or l1_rate):  # nothing is owed
                for k in range(sums.shape[1]):
                    sums[slot, k] = of_weight * table[slot, 2 + k] + of_lag * table[slot, 2 + lanes + k]
                continue
            gap: Float = now - table[slot, 1]
            multiple: Float = penalties[slot] if penalties.shape[0] else 1
            step: Float = 1 / (sqrtf(1 + table[slot, 0]) + rate * multiple * now)
            shrink: Float = -rate * multiple * gap * step
            cut: Float = l1_rate * sqrtf(multiple) * step
            old_mass: Float = mass_at(table[slot, 1], start, plain_mean)
            for k in range(sums.shape[1]):
                before: Float = table[slot, 2 + k]
                weight: Float = before + shrink * before
                weight -= min(max(weight, -cut * gap), cut * gap)
                lag: Float = table[slot, 2 + lanes + k] + old_mass * (weight - before)
                sums[slot, k] = of_weight * weight + of_lag * lag
                if l1_rate and fabsf(weight) <= (cut * ripple_rows if fabsf(sides[slot, k]) > lately else 0):
                    sums[slot, k] = 0
    return result
