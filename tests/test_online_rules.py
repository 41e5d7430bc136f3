"""FOBOS, momentum, FTRL, PA and AROW against their papers' algorithms, written densely."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import as_rows
from stepping import AVERAGES, RECIPE, TASKS, assess, data, learned, mean_of

from sgdtool.losses import Loss
from sgdtool.solvers import adaptive
from sgdtool.solvers.adaptive import AdaptiveSolver
from sgdtool.solvers.ftrl import FtrlSolver
from sgdtool.solvers.momentum import MomentumSolver
from sgdtool.solvers.passive import PassiveSolver
from sgdtool.solvers.uniform import UniformSolver


def soft(w, cut):
    return np.sign(w) * np.maximum(np.abs(w) - cut, 0)


def uniform_step(recipe, t):
    power = 0 if recipe.schedule == "constant" else 0.75 if recipe.averaged else 1
    return recipe.eta0 / (1 + recipe.penalty * recipe.eta0 * t) ** power


def fobos_iterates(recipe, x, y, weights, outputs):
    w, b = np.zeros((x.shape[1], outputs)), np.zeros(outputs)
    for t, row in enumerate(x):
        d, step = weights[t] * assess(recipe, row @ w + b, y[t])[1], uniform_step(recipe, t)
        w = soft(w - step * (recipe.penalty * w + np.outer(row, d)), step * recipe.l1)
        step *= recipe.bias_rate
        b = soft(b - step * (recipe.bias_penalty * b + d), step * recipe.bias_l1)
        yield np.vstack([w, b])


@pytest.mark.parametrize(("loss", "classes"), TASKS)
@pytest.mark.parametrize(("averaged", "start"), AVERAGES)
@pytest.mark.parametrize(("schedule", "penalty"), [("decay", 0.01), ("constant", 0), ("constant", 3)])
def test_fobos(loss, classes, averaged, start, schedule, penalty):
    recipe = replace(RECIPE, loss=Loss(loss, 1), schedule=schedule, averaged=averaged, average_start=start)
    recipe = replace(recipe, eta0=0.02, penalty=penalty, l1=0.05, bias_l1=0.02)
    x, y, weights, outputs = data(classes, density=0.1)
    iterates = list(fobos_iterates(recipe, x, y, weights, outputs))
    expected, zero = mean_of(iterates, recipe), iterates[-1][:-1] == 0
    expected[:-1][zero] = 0
    result = learned(UniformSolver(recipe, np.zeros(outputs)), x, y, weights)
    # The average interpolates the time at which a weight reaches 0.
    np.testing.assert_allclose(result, expected, atol=(4e-3 if penalty > 1 else 1e-3) if averaged else 1e-6)
    assert zero.any() and not zero.all() and np.array_equal(result[:-1] == 0, zero)


def test_the_average_of_fobos_is_exact_while_no_weight_reaches_zero():
    recipe = replace(RECIPE, schedule="decay", eta0=0.05, l1=1e-3, bias_rate=0)
    x = np.abs(data(2)[0])
    y, weights = np.ones(len(x)), np.ones(len(x))
    expected = mean_of(list(fobos_iterates(recipe, x, y, weights, 1)), recipe)
    np.testing.assert_allclose(learned(UniformSolver(recipe, np.zeros(1)), x, y, weights), expected, atol=1e-6)


def adaptive_fobos_iterates(recipe, x, y, outputs, multiples):
    """The weights as each row meets them, and then as the next would. There is no bias."""
    w, squares = np.zeros((x.shape[1], outputs)), np.zeros(x.shape[1])
    for t in range(len(x) + 1):
        steps = recipe.eta0 / (np.sqrt(1 + squares) + recipe.penalty * multiples * recipe.eta0 * (t + 1))
        w = soft(w * (1 - steps * recipe.penalty * multiples)[:, None], (steps * recipe.l1 * multiples**0.5)[:, None])
        yield w
        if t < len(x) and x[t].any():
            loss, d = assess(recipe, x[t] @ w, y[t])
            push = min(1, loss / (steps @ x[t] ** 2 * (d @ d))) if d.any() else 0
            w, squares = w - push * np.outer(steps * x[t], d), squares + d @ d * x[t] ** 2 / recipe.noise


@pytest.mark.parametrize(("loss", "classes"), TASKS)
@pytest.mark.parametrize("averaged", [False, True])
def test_adaptive_fobos(loss, classes, averaged, monkeypatch):
    monkeypatch.setattr(adaptive, "LATELY", 0)
    recipe = replace(RECIPE, loss=Loss(loss, 1), averaged=averaged, eta0=0.1, l1=0.03, bias_rate=0)
    x, y, _, outputs = data(classes, density=0.1)
    solver = AdaptiveSolver(recipe, np.zeros(outputs))
    solver.penalties = np.geomspace(0.1, 10, x.shape[1]).astype(np.float32)
    met = np.array(list(adaptive_fobos_iterates(recipe, x, y, outputs, solver.penalties)))
    for t in reversed(range(len(x))):  # between its rows, a feature counts as the next will meet it
        met[t, x[t] == 0] = met[t + 1, x[t] == 0]
    expected = mean_of(met[1:], recipe) * (met[-1] != 0)
    result = learned(solver, x, y, np.ones(len(y)))[:-1]
    np.testing.assert_allclose(result, expected, atol=2e-5)
    assert 0 < np.count_nonzero(result) == np.count_nonzero(expected) < result.size


def momentum_iterates(recipe, x, y, weights, outputs):
    w, v = np.zeros((2, x.shape[1] + 1, outputs))
    penalties = np.r_[np.full(x.shape[1], recipe.penalty), recipe.bias_penalty][:, None]
    rates = np.r_[np.ones(x.shape[1]), recipe.bias_rate][:, None]
    for t, row in enumerate(np.c_[x, np.ones(len(x))]):
        v = recipe.momentum * v + weights[t] * np.outer(row, assess(recipe, row @ w, y[t])[1]) + penalties * w
        w = w - uniform_step(recipe, t) * rates * v
        yield w


@pytest.mark.parametrize(("loss", "classes"), TASKS)
@pytest.mark.parametrize(("averaged", "start"), AVERAGES)
@pytest.mark.parametrize(("momentum", "penalty"), [(0.9, 0.01), (0.9, 2), (0.3, 0), (1e-9, 0.01)])
def test_momentum(loss, classes, averaged, start, momentum, penalty):
    """Long enough for the eras to run out, and sparse enough for features to miss several."""
    recipe = replace(RECIPE, loss=Loss(loss, 1), schedule="decay", averaged=averaged, average_start=start)
    recipe = replace(recipe, eta0=0.005, momentum=momentum, penalty=penalty)
    x, y, weights, outputs = data(classes, rows=800, width=60, density=0.03)
    expected = mean_of(list(momentum_iterates(recipe, x, y, weights, outputs)), recipe)
    np.testing.assert_allclose(learned(MomentumSolver(recipe, np.zeros(outputs)), x, y, weights), expected, atol=1e-7)


@pytest.mark.parametrize(("loss", "classes"), TASKS)
@pytest.mark.parametrize(("l1", "l2"), [(0, 0), (0.02, 0.01)])
def test_ftrl(loss, classes, l1, l2):
    recipe = replace(RECIPE, loss=Loss(loss, 1), averaged=False, eta0=0.1, l1=l1, penalty=l2, bias_penalty=0)
    x, y, weights, outputs = data(classes)
    beta, root = recipe.noise**0.5, recipe.bias_rate**0.5
    alpha, penalised = recipe.eta0 * beta, np.r_[np.ones(x.shape[1]), 0][:, None]
    w, z, n = np.zeros((3, x.shape[1] + 1, outputs))
    for t, row in enumerate(np.c_[x, np.full(len(x), root)], 1):
        g = weights[t - 1] * np.outer(row, assess(recipe, row @ w, y[t - 1])[1])
        z, n = z + g - (np.sqrt(n + g**2) - np.sqrt(n)) / alpha * w, n + g**2
        w = -soft(z, l1 * t * penalised) / ((beta + np.sqrt(n)) / alpha + l2 * t * penalised)
    w[-1] *= root
    result = learned(FtrlSolver(recipe, np.zeros(outputs)), x, y, weights)
    np.testing.assert_allclose(result, w, atol=1e-6)
    assert (result == 0).any() == bool(l1)


@pytest.mark.parametrize(
    ("loss", "classes"), [("hinge", 2), ("hinge", 4), ("squared-hinge", 2), ("epsilon-insensitive", 0), ("squared", 0)]
)
@pytest.mark.parametrize("arow", [False, True])
def test_passive_aggressive_and_arow(loss, classes, arow):
    recipe = replace(RECIPE, loss=Loss(loss, 0.3), averaged=False, eta0=0.2, bias_rate=1)
    x, y, weights, outputs = data(classes)
    w, variances = np.zeros((outputs, x.shape[1] + 1)), np.ones((outputs, x.shape[1] + 1))
    for row, target, c in zip(np.c_[x, np.ones(len(x))], y, recipe.eta0 * weights, strict=True):
        for k in range(outputs if c else 0):
            if classes:
                way = 1 if target == (k if outputs > 1 else 1) else -1
                suffered = 1 - way * (w[k] @ row)
            else:
                way, suffered = np.sign(target - w[k] @ row), abs(target - w[k] @ row) - 0.3 * (loss != "squared")
            if suffered > 0:
                v, r = variances[k] @ row**2, 1 / c if loss == "squared" else 1 / (2 * c)
                w[k] += (suffered / (v + r) if "squared" in loss else min(c, suffered / v)) * way * variances[k] * row
                variances[k] -= arow * (variances[k] * row) ** 2 / (v + r)
    np.testing.assert_allclose(learned(PassiveSolver(recipe, np.zeros(outputs), arow), x, y, weights), w.T, atol=1e-6)


@pytest.mark.parametrize(("kind", "change"), [(MomentumSolver, {"momentum": 0.9}), (UniformSolver, {"l1": 0.01})])
def test_looking_at_the_weights_changes_nothing(kind, change):
    x, y, weights, _ = data(2)
    watched, left = (kind(replace(RECIPE, schedule="decay", eta0=0.01, **change), np.zeros(1)) for _ in range(2))
    for solver in (watched, left):
        solver.widen(x.shape[1])
        for picks in np.array_split(np.arange(len(y)), 5):
            solver.learn(as_rows(x, y, weights), picks)
            watched.weights()
    assert np.array_equal(watched.weights(), left.weights())
