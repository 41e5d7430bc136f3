"""What the tests of the update rules share."""

import numpy as np
from helpers import as_rows, problem

from sgdtool.losses import Loss
from sgdtool.solvers.base import Recipe

RECIPE = Recipe(Loss("log"), "adaptive", True, None, eta0=0.3, penalty=0.01, bias_rate=0.5, bias_penalty=0.02, noise=2)
TASKS = [("log", 2), ("log", 11), ("squared-hinge", 3), ("huber", 0)]
AVERAGES = [(False, None), (True, None), (True, 0), (True, 150)]


def mean_of(iterates, recipe):
    if not recipe.averaged:
        return iterates[-1]
    times = np.arange(len(iterates) + 1.0)
    masses = times**4 if recipe.average_start is None else np.maximum(times - recipe.average_start, 0)
    return np.average(iterates, axis=0, weights=np.diff(masses))


def assess(recipe, scores, target):
    losses, _, slopes = recipe.loss.assess(scores[None], np.array([target]))
    return losses[0], slopes[0]


def learned(solver, x, y, weights):
    solver.widen(x.shape[1])
    halved = as_rows(x / 2, y, weights)
    for picks in np.array_split(np.arange(len(y)), 7):
        solver.learn(halved, picks, 2)
    return np.vstack([solver.weights(), solver.intercepts()])


def data(classes, rows=300, width=30, density=0.3):
    x, y = problem(rows, width, classes, density)
    return x, y, np.random.default_rng(1).choice([0, 0.5, 1, 2], rows), classes if classes > 2 else 1
