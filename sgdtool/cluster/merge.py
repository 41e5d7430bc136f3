"""Merging the solvers of a round, which all started from one state and each learned a share of the rows.

A round counts on the clock as one share, and the average is that of the merged iterates. With Δ_k a learner's change to
a feature's weight, n_k the rows in which it met the feature, and g_k its addition to the squared gradients,

    w ← w + reach · Σ n_k Δ_k / Σ n_k          G ← G + Σ g_k

A reach of 1 is the weighted mean. That is right for a feature that each learner has brought to rest, but wastes the
work of learners that each moved it only a little: for those the sum is right. If m learners each close the share 1 -
e^(-a/m) of a feature's error, then one after another they would close 1 - e^-a, so

    reach = (1 - e^-a) / (1 - e^(-a/m))          m = (Σ n_k)² / Σ n_k²

a is the round's steps times the curvature, for which the squared gradients stand in. Features also err together, and
each learner mends that in full, so a reach above 2 diverges. The bias and the dense features take the mean.

Weighing by g_k instead would favour the learners that happened to meet a rare class.
"""

from typing import NamedTuple

import numpy as np

from sgdtool.data.rows import Array
from sgdtool.solvers.adaptive import AdaptiveSolver

MOST_REACH = 2


class Change(NamedTuple):
    slots: Array  # of the features that a learner changed
    counts: Array
    solver: AdaptiveSolver  # for those features alone, caught up with its penalty


def merge(solver: AdaptiveSolver, changes: list[Change], curvature: float) -> tuple[Array, Array]:
    """`curvature` is that of the loss for each unit of squared gradient.

    Returns the slots that changed, and for each what a learner's change was multiplied by.
    """
    touched = np.zeros(solver.width, bool)
    for change in changes:
        touched[change.slots] = True
    changed, places = np.flatnonzero(touched), np.cumsum(touched, dtype=np.int32) - 1
    solver.seen = -(-sum(change.solver.seen for change in changes) // len(changes))
    solver.catch_up(changed)
    state = solver.table.take(changed, axis=0)
    met, met_squared, gained = np.full((3, len(changed)), 1e-10, np.float32)
    moves = np.zeros_like(state)
    for slots, counts, learner in changes:
        own = places[slots]
        difference = learner.table[: learner.width] - state.take(own, axis=0)
        met[own] += counts
        met_squared[own] += counts * counts
        gained[own] += np.maximum(difference[:, 0], 0)
        moves[own] = moves.take(own, axis=0) + counts[:, None] * difference
    learners, before, after = np.maximum(met * met / met_squared, 1), state[:, 0], state[:, 0] + gained
    closing = np.float32(2 * solver.recipe.eta0 * solver.recipe.noise * curvature) * gained
    closing = closing / (np.sqrt(1 + before) + np.sqrt(1 + after)) + np.float32(1e-10)
    reach = np.minimum(np.expm1(-closing) / np.expm1(-closing / learners), MOST_REACH)
    state[:, 0] = after
    state[:, 2:] += moves[:, 2:] * (reach / met)[:, None]
    solver.table[changed] = state
    _merge_shared(solver, [change.solver for change in changes])
    return changed, reach / learners


def _merge_shared(solver: AdaptiveSolver, learners: list[AdaptiveSolver]) -> None:
    weights, dense = [learner.tally[:, 0].sum() + 1e-30 for learner in learners], solver.dense
    solver.bias_squares += sum(learner.bias_squares - solver.bias_squares for learner in learners)
    dense.damping[:] = np.sqrt(
        dense.damping**2 + sum(learner.dense.damping**2 - dense.damping**2 for learner in learners)
    )
    for name in ("bias", "bias_lag"):
        getattr(solver, name)[:] = np.average([getattr(learner, name) for learner in learners], 0, weights)
    for name in dense.ADDITIVE:
        getattr(dense, name)[:] = (
            np.average([getattr(learner.dense, name) for learner in learners], 0, weights) if len(dense.damping) else 0
        )
