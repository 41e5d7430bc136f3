"""Are a feature's far values real, or rubbish? The labels can tell."""

import numpy as np

from sgdtool.data.rows import Array, Rows
from sgdtool.scaling.auto import TREATMENTS, AutoUnits
from sgdtool.solvers.dense import NO_BASIS
from sgdtool.training.problem import Choice, Problem

FIT_WORK = 1e7
MOST_FAR_ROWS = 2000
WORTH_IT = 0.01  # values are altered only to save this share of a constant predictor's loss


def choose_treatment(problem: Problem, units: AutoUnits, rows: Rows, order: Array) -> str:
    """Fit the rows that have no far value, and see which treatment then predicts the others best."""
    is_far = np.zeros(len(rows), bool)
    is_far[units.far_rows] = True
    far, usual = order[is_far[order]], order[~is_far[order]]
    usual = usual if len(usual) > len(far) else order
    solver = problem.solver(Choice(3 * problem.traits.natural_step, 0, NO_BASIS), schedule="adaptive")
    problem.learn(solver, rows, np.resize(usual, min(problem.traits.rows_for(FIT_WORK), 5 * len(usual))))
    weights, bias, picks = solver.weights(), solver.intercepts(), far[:MOST_FAR_ROWS]

    def excess(treatment: str) -> float:
        units.treat_far_values(treatment)
        with np.errstate(all="ignore"):
            losses = problem.loss.assess(problem.scores(weights, bias, rows, picks), rows.labels[picks])[0]
            share = np.nan_to_num(np.mean(losses * rows.weights[picks]), nan=np.inf) * len(far) / len(rows)
        return float(share) + WORTH_IT * problem.traits.loss * (treatment != "kept")

    return min(TREATMENTS, key=excess)
