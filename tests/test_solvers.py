"""Each kernel against the update written densely, weight for weight."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import as_rows
from stepping import AVERAGES, RECIPE, TASKS, assess, data, learned, mean_of

from sgdtool.losses import Loss
from sgdtool.solvers.adaptive import AdaptiveSolver
from sgdtool.solvers.dense import principal_bases
from sgdtool.solvers.uniform import UniformSolver


def uniform_iterates(recipe, x, y, weights, outputs):
    """The last row of each iterate is the bias."""
    w, b = np.zeros((x.shape[1], outputs)), np.zeros(outputs)
    power = 0 if recipe.schedule == "constant" else 0.75 if recipe.averaged else 1
    for t, row in enumerate(x):
        d = weights[t] * assess(recipe, row @ w + b, y[t])[1]
        step = recipe.eta0 / (1 + recipe.penalty * recipe.eta0 * t) ** power
        w = w - step * (recipe.penalty * w + np.outer(row, d))
        b = b - step * recipe.bias_rate * (recipe.bias_penalty * b + d)
        yield np.vstack([w, b])


def adaptive_iterates(recipe, x, y, weights, outputs, multiples=1.0, basis=None, squares_seen=None):
    """The bias is one more feature, of value √bias_rate. The features of `basis` come first."""
    dense = len(basis.slots) if basis else 0
    root = np.sqrt(recipe.bias_rate)
    sparse = np.c_[x[:, dense:], np.full(len(x), root)]
    penalties = np.r_[recipe.penalty * multiples * np.ones(x.shape[1] - dense), recipe.bias_penalty * root**2]
    w, squares = np.zeros((sparse.shape[1], outputs)), np.zeros(sparse.shape[1])
    turn = basis.directions.astype(np.float64) if basis else np.zeros((0, 0))
    a, gradient, dense_squares, room = np.zeros((dense, outputs)), 0, 0, 0
    for t, row in enumerate(sparse):
        steps = recipe.eta0 / (np.sqrt(1 + squares) + penalties * recipe.eta0 * (t + 1))
        shrunk = w * (1 - steps * penalties)[:, None]
        loss, d = assess(recipe, row[:-1] @ shrunk[:-1] + root * w[-1] + x[t, :dense] @ turn.T @ a, y[t])
        push = min(weights[t], loss / (steps @ row**2 * (d @ d))) if d.any() else 0
        w = shrunk - push * np.outer(steps * row, d)
        squares += weights[t] ** 2 * (d @ d) * row**2 / recipe.noise
        if squares_seen is not None:
            squares_seen.append(squares.copy())
        room += weights[t] * loss
        gradient += weights[t] * np.outer(turn @ x[t, :dense], d)
        if basis and (t + 1) % basis.batch == 0:
            dense_squares += (gradient**2).sum(axis=1, keepdims=True) / recipe.noise
            own = recipe.penalty * basis.penalties[:, None]
            step = recipe.eta0 / (np.sqrt(1 + dense_squares) + own * recipe.eta0 * (t + 1))
            cut = min(1, room / (step * gradient**2).sum())
            a, gradient, room = a - step * (cut * gradient + basis.batch * own * a), 0, 0
        yield np.vstack([turn.T @ a, w[:-1], root * w[-1]])


@pytest.mark.parametrize(("loss", "classes"), TASKS)
@pytest.mark.parametrize(("averaged", "start"), AVERAGES)
@pytest.mark.parametrize("schedule", ["decay", "constant"])
def test_uniform_steps(loss, classes, averaged, start, schedule):
    recipe = replace(RECIPE, loss=Loss(loss, 1), schedule=schedule, averaged=averaged, average_start=start, eta0=0.02)
    x, y, weights, outputs = data(classes)
    expected = mean_of(list(uniform_iterates(recipe, x, y, weights, outputs)), recipe)
    np.testing.assert_allclose(learned(UniformSolver(recipe, np.zeros(outputs)), x, y, weights), expected, atol=1e-6)


def test_uniform_steps_through_many_rescalings():
    recipe = replace(RECIPE, schedule="constant", eta0=0.1, penalty=1.0)
    x, y, weights, _ = data(2, rows=3000)
    solver = UniformSolver(recipe, np.zeros(1))
    expected = mean_of(list(uniform_iterates(recipe, x, y, weights, 1)), recipe)
    np.testing.assert_allclose(learned(solver, x, y, weights), expected, atol=1e-8)
    assert solver.scale >= 1e-6  # without rescaling it would be 0.9³⁰⁰⁰


@pytest.mark.parametrize(("loss", "classes"), TASKS)
@pytest.mark.parametrize(("averaged", "start"), AVERAGES)
@pytest.mark.parametrize("penalty", [0, 0.01])
def test_adaptive_steps(loss, classes, averaged, start, penalty):
    recipe = replace(RECIPE, loss=Loss(loss, 1), averaged=averaged, average_start=start, penalty=penalty, eta0=0.1)
    x, y, weights, outputs = data(classes)
    expected = mean_of(list(adaptive_iterates(recipe, x, y, weights, outputs)), recipe)
    result = learned(AdaptiveSolver(recipe, np.zeros(outputs)), x, y, weights)
    # With a penalty, the average dates a feature's shrinkage to the start of each gap between its rows.
    np.testing.assert_allclose(result, expected, atol=5e-3 if averaged and penalty else 2e-5)


@pytest.mark.parametrize("start", [None, 0, 150])
def test_the_penalised_average_dates_shrinkage_to_the_start_of_each_gap(start):
    recipe = replace(RECIPE, average_start=start, penalty=0.1)
    x, y, _, _ = data(2, density=0.05)
    weights, squares = np.ones(len(y)), []
    iterates = np.array(list(adaptive_iterates(recipe, x, y, weights, 1, squares_seen=squares)))
    rate = recipe.penalty * recipe.eta0
    for j in range(x.shape[1]):
        met = np.flatnonzero(x[:, j])
        for t, next_time in zip(met, [*met[1:] + 1, len(x)], strict=True):
            damping = np.sqrt(1 + squares[t][j])
            shrunk = iterates[t, j] * (damping + rate * (t + 1)) / (damping + rate * next_time)
            iterates[t + 1 : next_time - (next_time - 1 in met), j] = shrunk
    result = learned(AdaptiveSolver(recipe, np.zeros(1)), x, y, weights)
    np.testing.assert_allclose(result, mean_of(iterates, recipe), atol=2e-5)


def test_adaptive_steps_with_a_penalty_for_each_feature():
    recipe = replace(RECIPE, averaged=False)
    x, y, weights, _ = data(2)
    solver = AdaptiveSolver(recipe, np.zeros(1))
    solver.penalties = np.geomspace(1e-3, 1e3, x.shape[1]).astype(np.float32)
    *_, expected = adaptive_iterates(recipe, x, y, weights, 1, multiples=solver.penalties)
    np.testing.assert_allclose(learned(solver, x, y, weights), expected, atol=2e-5)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("width", [5, 75])
@pytest.mark.parametrize("whitened", [False, True])
def test_dense_features(classes, width, whitened):
    recipe = replace(RECIPE, eta0=0.05)
    x, y, weights, outputs = data(classes, rows=600, width=width, density=1)
    basis = principal_bases(np.arange(width), x, len(x), None)[whitened]
    expected = mean_of(list(adaptive_iterates(recipe, x, y, weights, outputs, basis=basis)), recipe)
    solver = AdaptiveSolver(recipe, np.zeros(outputs), basis)
    solver.widen(width)
    for picks in np.array_split(np.arange(len(y)), 7):
        solver.learn(as_rows(x, y, weights), picks)
    np.testing.assert_allclose(np.vstack([solver.weights(), solver.intercepts()]), expected, atol=2e-5)


@pytest.mark.parametrize("penalties", [None, np.geomspace(1e-4, 1e4, 6)])
def test_each_basis_decorrelates_and_keeps_the_penalty(penalties):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((5000, 6)) @ (np.eye(6) + 0.5)
    for basis in principal_bases(np.arange(6), x, len(x), penalties):
        np.testing.assert_allclose(np.corrcoef(basis.directions @ x.T), np.eye(6), atol=0.01)
        a = rng.standard_normal(6)
        as_features = (a @ basis.directions) ** 2 * (1 if penalties is None else penalties)
        assert as_features.sum() == pytest.approx(basis.penalties @ a**2, rel=1e-4)


@pytest.mark.parametrize("kind", [AdaptiveSolver, UniformSolver])
def test_the_tally_is_taken_before_each_step(kind):
    solver = kind(replace(RECIPE, schedule="constant"), np.zeros(1))
    solver.widen(1)
    solver.learn(as_rows(np.ones((1, 1)), [1], np.array([2.0])), np.arange(1))
    np.testing.assert_allclose(solver.tally, [[0, 0, 0], [2, 2 * np.log(2), 2]])
