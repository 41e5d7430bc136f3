"""Are far values real, or rubbish? The labels can tell."""

import numpy as np

from sgdtool.data.rows import Array, Rows
from sgdtool.scaling.auto import TREATMENTS, AutoUnits
from sgdtool.solvers.base import Solver
from sgdtool.solvers.dense import NO_BASIS
from sgdtool.training.problem import Choice, Problem

FIT_WORK = 1e7
MOST_FAR_ROWS = 2000
WORTH_IT = 0.01  # values are altered only to save this share of a constant predictor's loss


def fit_usual_rows(problem: Problem, units: AutoUnits, rows: Rows, order: Array) -> Solver:
    """A rough fit of the rows that have no far value."""
    is_far = np.zeros(len(rows), bool)
    is_far[units.far_rows] = True
    usual = order[~is_far[order]] if 2 * len(units.far_rows) < len(rows) else order
    solver = problem.solver(Choice(3 * problem.traits.natural_step, 0, NO_BASIS), adaptive=True)
    problem.learn(solver, rows, np.resize(usual, min(problem.traits.rows_for(FIT_WORK), 5 * len(usual))))
    return solver


def review_far_values(problem: Problem, units: AutoUnits, solver: Solver, rows: Rows, rows_so_far: int) -> None:
    """Add each treatment's loss on this window's far rows to its total, and take the best one so far."""
    far, weights, bias = units.far_rows, solver.weights(), solver.intercepts()
    picks = far[:: 1 + len(far) // MOST_FAR_ROWS]
    for place, treatment in enumerate(TREATMENTS):
        units.treat_far_values(treatment)
        with np.errstate(all="ignore"):
            losses = problem.loss.assess(problem.scores(weights, bias, rows, picks), rows.labels[picks])[0]
            units.far_losses[place] += np.nan_to_num(np.mean(losses * rows.weights[picks]), nan=np.inf) * len(far)
    handicaps = [WORTH_IT * problem.traits.loss * rows_so_far * (treatment != "kept") for treatment in TREATMENTS]
    units.treat_far_values(list(TREATMENTS)[int(np.argmin(units.far_losses + handicaps))])
    units.entries_before_review = 4 * weights.size  # so that reviews cost a bounded share of the run
