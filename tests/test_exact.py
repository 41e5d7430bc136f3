"""-a exact against scikit-learn's and SciPy's solvers."""

import numpy as np
import pytest
from helpers import CANCER, evaluate, fit, problem, run, scores, train, write
from scipy.optimize import linprog
from sklearn import linear_model, svm

from sgdtool.data import shelf
from sgdtool.exact import store

TIGHT = {"algorithm": "exact", "tolerance": 1e-9}


def unscaled(rows=300, classes=2, width=6, density=1.0):
    x, y = problem(rows, width, classes, density)
    return (x * np.geomspace(0.3, 5, width) + 2 * (x != 0)).astype(np.float32).astype(np.float64), y


@pytest.mark.parametrize("scale", ["auto", "none"])
@pytest.mark.parametrize("c", [0.01, 1, 10])
@pytest.mark.parametrize("density", [1, 0.05])
def test_the_hinge_finds_what_smo_finds(scale, c, density):
    x, y = unscaled(width=6 if density == 1 else 200, density=density)
    weights = np.random.default_rng(0).choice([0.5, 1, 3], len(y))
    smo = svm.SVC(kernel="linear", C=c, tol=1e-7).fit(x, y, sample_weight=weights)
    model = fit(x, y, weights, loss="hinge", c=c, scale=scale, algorithm="exact", tolerance=1e-7)
    assert model.training["converged"]
    np.testing.assert_allclose(scores(model, x)[:, 0], smo.decision_function(x), atol=5e-3)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("density", [1, 0.05])
@pytest.mark.parametrize("bias", ["free", "none"])
def test_the_log_loss_agrees_with_logistic_regression(classes, density, bias):
    x, y = unscaled(classes=classes, width=6 if density == 1 else 200, density=density)
    options = {"C": 0.5, "class_weight": "balanced", "solver": "newton-cholesky", "tol": 1e-10}
    expected = linear_model.LogisticRegression(fit_intercept=bias == "free", **options).fit(x, y).predict_proba(x)
    expected *= np.bincount(y)  # our probabilities are corrected for the class weights
    expected /= expected.sum(axis=1, keepdims=True)
    model = fit(x, y, c=0.5, class_weight="balanced", bias=bias, algorithm="exact")
    np.testing.assert_allclose(model.probabilities(scores(model, x)), expected[:, int(classes == 2) :], atol=2e-3)


@pytest.mark.parametrize("loss", ["hinge", "squared-hinge"])
def test_a_penalised_bias_and_several_classes_are_liblinears(loss):
    x, y = problem(300, classes=3)
    peer = svm.LinearSVC(loss=loss.replace("-", "_"), C=0.3, tol=1e-9, max_iter=10**6, random_state=0).fit(x, y)
    model = fit(x, y, loss=loss, c=0.3, bias="penalised", **TIGHT)
    np.testing.assert_allclose(scores(model, x), peer.decision_function(x), atol=1e-3)


@pytest.mark.parametrize(
    ("settings", "peer"),
    [
        ({"loss": "squared", "l2": 0.1}, linear_model.Ridge(0.1 * 300)),
        ({"loss": "squared", "l1": 0.3}, linear_model.Lasso(0.3, tol=1e-10)),
        ({"loss": "squared", "l1": 0.3, "l2": 0.1}, linear_model.ElasticNet(0.4, l1_ratio=0.75, tol=1e-10)),
        ({"loss": "poisson", "l2": 0.1}, linear_model.PoissonRegressor(alpha=0.1, tol=1e-10, solver="newton-cholesky")),
        ({"loss": "epsilon-insensitive", "epsilon": 0.5, "c": 1}, svm.SVR(kernel="linear", epsilon=0.5, tol=1e-7)),
        ({"loss": "quantile", "quantile": 0.8, "l1": 0.05}, linear_model.QuantileRegressor(quantile=0.8, alpha=0.05)),
    ],
)
def test_regressions(settings, peer):
    x, y = unscaled(classes=0)
    y = np.round(np.exp(y / 3)) if settings["loss"] == "poisson" else y
    model = fit(x, y, **settings, **TIGHT)
    np.testing.assert_allclose(model.values(scores(model, x))[:, 0], peer.fit(x, y).predict(x), atol=2e-3)
    assert np.count_nonzero(model.weights) == np.count_nonzero(np.abs(peer.coef_) > 1e-9)


def test_the_hinge_under_l1_alone_solves_the_linear_programme():
    x, y = problem(200, width=20)
    signed = (2 * y - 1)[:, None] * np.c_[x, np.ones(len(y))]
    prices = np.r_[np.tile(np.r_[np.full(20, 0.05), 0], 2), np.full(200, 1 / 200)]
    least = linprog(prices, -np.c_[signed, -signed, np.eye(200)], -np.ones(200)).fun
    model = fit(x, y, loss="hinge", l1=0.05, algorithm="exact")
    assert evaluate(model, x, y)["cost"] == pytest.approx(least, rel=2e-5)
    assert 0 < len(model.indices) < 20


@pytest.mark.parametrize("loss", ["smooth-hinge", "modified-huber", "huber"])
def test_no_small_change_lowers_the_cost(loss):
    x, y = unscaled(classes=0 if loss == "huber" else 2)
    model = fit(x, y, loss=loss, l2=0.01, **TIGHT)
    slopes = model.loss.assess(scores(model, x), y)[2][:, 0]
    assert np.abs(np.r_[x.T @ slopes / len(y) + 0.01 * model.weights[:, 0], slopes.mean()]).max() < 1e-4


@pytest.mark.parametrize("loss", ["log", "hinge"])
def test_spilling_and_threads_change_nothing(loss, tiny_windows, monkeypatch):
    monkeypatch.setattr(store, "BATCH_CELLS", 3000)
    x, y = problem(7000, width=200, density=0.05)
    path = write("sorted.svm", x[np.argsort(y)], np.sort(y))
    settings = {"algorithm": "exact", "loss": loss, "c": 0.1}
    in_memory, reads = train(path, threads=1, **settings), []
    read = shelf.ScratchFile.read
    monkeypatch.setattr(shelf.ScratchFile, "read", lambda *given: (reads.append(1), read(*given)))
    train(path, threads=1, **settings)
    reads_without = len(reads)
    monkeypatch.setattr(shelf, "MEMORY_SHARE", 0)
    spilled = train(path, threads=3, **settings)
    assert len(reads) > 2 * reads_without and np.array_equal(spilled.weights, in_memory.weights)
    peer = svm.SVC(kernel="linear", C=0.1) if loss == "hinge" else linear_model.LogisticRegression(C=0.1, tol=1e-8)
    np.testing.assert_allclose(scores(spilled, x)[:, 0], peer.fit(x, y).decision_function(x), atol=0.06)


@pytest.mark.parametrize("loss", ["log", "hinge"])
def test_stopping_short_is_said_even_when_quiet(loss):
    done = run("train", CANCER, "-a", "exact", "-l", loss, "-C", 100, "--max-passes", 2, "--tolerance", 1e-12, "-q")
    assert "stopped short of --tolerance 1e-12" in done.stderr and "--max-passes" in done.stderr


def test_with_no_penalty_given_one_is_chosen_that_generalises():
    x, y = problem(1300, width=150)
    chosen, faint = (fit(x[:300], y[:300], algorithm="exact", **given) for given in ({}, {"l2": 1e-6}))
    assert evaluate(chosen, x[300:], y[300:])["loss"] < min(0.6, evaluate(faint, x[300:], y[300:])["loss"] / 2)
