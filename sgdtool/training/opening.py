"""From the first window to a solver that is ready to learn."""

import numpy as np

from sgdtool.data.rows import Array, Rows
from sgdtool.data.windows import Window
from sgdtool.scaling.auto import AutoUnits
from sgdtool.scaling.units import Units
from sgdtool.settings import Settings
from sgdtool.tasks import Task
from sgdtool.training.learning import Learning
from sgdtool.training.outliers import fit_usual_rows, review_far_values
from sgdtool.training.problem import Problem, units_for
from sgdtool.training.search import Plan, make_plan

# With --no-shuffle, only the first rows set the solver's constants, so that they do not depend on what follows.
UNSHUFFLED_SAMPLE = 1000


def observe(units: Units, window: Window, order: Array, settings: Settings) -> None:
    units.observe(window.rows, window.width, order if settings.shuffle else np.random.default_rng(0).permutation(order))


def study(settings: Settings, task: Task, first: Window, rows: Rows, order: Array) -> Problem:
    """`rows` are those of the first window, encoded."""
    units = units_for(settings)
    observe(units, first, order, settings)
    problem = Problem.study(settings, task, units, rows, order if settings.shuffle else order[:UNSHUFFLED_SAMPLE])
    if isinstance(units, AutoUnits) and len(units.far_rows):
        review_far_values(problem, units, fit_usual_rows(problem, units, rows, order), rows, len(rows))
        if units.limit == np.inf:
            units.fit_far_values(rows)
    return problem


def given_penalty(settings: Settings, task: Task) -> float | None:
    return settings.given_lambda if settings.c is None else 1 / (settings.c * float(task.weighted_totals.sum()))


def begin(
    settings: Settings, task: Task, first: Window, order: Array, threads: int, small: bool
) -> tuple[Learning, Plan]:
    rows = task.encode(first.rows)
    problem = study(settings, task, first, rows, order)
    bases = problem.bases(rows, order, small)
    plan = make_plan(problem, rows, bases, small, given_penalty(settings, task), task.rows, threads)
    return Learning(problem, task, plan.choice), plan
