"""Whole training runs: the stated objective, the options, and the paths that large inputs take."""

import gzip
import io
from pathlib import Path

import numpy as np
import pytest
from helpers import evaluate, fit, loss_on, problem, scores, train, write
from scipy.optimize import minimize

from sgdtool.errors import SgdtoolError, UsageError
from sgdtool.model.file import write_model
from sgdtool.settings import CLASS_LOSSES, LOSSES, SCHEDULES, Settings


def optimum(loss, x, targets, weights, outputs, l2, bias):
    """The least cost, by L-BFGS."""
    x = np.c_[x, np.full(len(x), bias != "none")]
    penalised = np.r_[np.ones(x.shape[1] - 1), bias == "penalised"][:, None]

    def cost(flat):
        w = flat.reshape(-1, outputs)
        losses, _, slopes = loss.assess(x @ w, targets)
        shares = weights / weights.sum()
        gradient = x.T @ (slopes * shares[:, None]) + l2 * penalised * w
        return losses @ shares + l2 / 2 * (penalised * w**2).sum(), gradient.ravel()

    return minimize(cost, np.zeros(x.shape[1] * outputs), jac=True, method="L-BFGS-B", tol=1e-12).fun


def assert_near_optimum(x, y, weights=None, slack=0.01, **settings):
    model = fit(x, y, weights, l2=0.01, **settings)
    targets = y if model.loss.regression else np.searchsorted(model.classes, y)
    weights_or_ones = np.ones(len(y)) if weights is None else weights
    best = optimum(model.loss, x, targets, weights_or_ones, len(model.bias), 0.01, settings.get("bias"))
    assert 0.995 * best <= evaluate(model, x, y, weights)["cost"] <= (1 + slack) * best


@pytest.mark.parametrize("schedule", ["adaptive", "decay"])
@pytest.mark.parametrize("loss", [loss for loss in LOSSES if loss != "perceptron"])
def test_every_loss_reaches_its_optimum(loss, schedule):
    x, y = problem(600, classes=2 if loss in CLASS_LOSSES else 0, density=0.4, strength=1)
    y = np.random.default_rng(0).poisson(np.exp(y / 2)) if loss == "poisson" else y
    assert_near_optimum(x, y, loss=loss, schedule=schedule)


@pytest.mark.parametrize("bias", ["free", "penalised", "none"])
@pytest.mark.parametrize("scale", ["auto", "none"])
@pytest.mark.parametrize(("loss", "classes"), [("log", 4), ("squared-hinge", 3), ("squared", 0)])
def test_the_penalty_applies_to_the_features_as_written(bias, scale, loss, classes):
    x, y = problem(600, classes=classes, density=0.7)
    x = x * np.geomspace(0.01, 100, 8) + 0.1 if scale == "auto" else x
    weights = np.random.default_rng(0).choice([1.0, 50, 200], 600)
    assert_near_optimum(x, y + 3, weights, loss=loss, bias=bias, scale=scale)


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_plain_sgd_comes_near_the_optimum(schedule):
    assert_near_optimum(*problem(600), algorithm="sgd", schedule=schedule, slack=0.03)


def test_the_perceptron_separates_what_is_separable():
    x, _ = problem(500)
    x = x[abs(x[:, 0]) > 0.3]
    y = (x[:, 0] > 0).astype(int)
    assert evaluate(fit(x, y, loss="perceptron"), x, y)["error"] == 0


def test_c_is_lambda_over_the_total_weight(tiny_windows):
    x, y = problem(4000)
    assert fit(x, y, np.full(4000, 2.0), c=0.5).training["chosen"]["lambda"] == 1 / 4000


def test_class_weights_are_row_weights():
    x, y = problem(500)
    y[:300] = 0
    fixed = {"l2": 0.01, "eta0": 0.5, "epochs": 3}
    by_rows = fit(x, y, np.where(y, 4, 1), **fixed)
    np.testing.assert_allclose(scores(fit(x, y, class_weight=((1, 4),), **fixed), x), scores(by_rows, x), atol=1e-4)
    balanced = fit(x, y, class_weight="balanced", **fixed)
    np.testing.assert_allclose([weight for _, weight in balanced.class_weights], 250 / np.bincount(y))


def test_unit_rows_are_scaled_again_at_prediction():
    x, y = problem(200)
    model = fit(x, y, scale="unit", epochs=2, l2=0.01)
    np.testing.assert_allclose(scores(model, 100 * x), scores(model, x), atol=1e-5)


@pytest.mark.parametrize("epochs", [1, 3])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_the_same_rows_give_the_same_bytes(tiny_windows, epochs, is_sorted):
    x, y = problem(6000, width=40, density=0.3)
    order = np.argsort(y) if is_sorted else np.arange(len(y))
    lines = write("whole.svm", x[order], y[order]).read_bytes().splitlines(keepends=True)
    Path("a.gz").write_bytes(gzip.compress(b"".join(lines[:1234])))
    Path("b").write_bytes(b"".join(lines[1234:]).replace(b"\n", b" # padding\r\n"))

    def saved(*paths, **options):
        model = train(*paths, epochs=epochs, **options)
        del model.state["sources"]  # the one part that depends on the bytes
        write_model(model, stream := io.BytesIO())
        return stream.getvalue()

    assert saved("whole.svm", threads=1) == saved("a.gz", "b", threads=3) != saved("whole.svm", seed=1)


def test_later_epochs_replay_the_same_rows(tiny_windows):
    x, y = problem(5000, density=0.5)
    fixed = {"scale": "none", "shuffle": False, "eta0": 0.1, "l2": 1e-3}
    twice = train(write("a.svm", x, y), "a.svm", epochs=1, **fixed)
    np.testing.assert_allclose(scores(train("a.svm", epochs=2, **fixed), x), scores(twice, x), atol=1e-5)


@pytest.mark.parametrize("schedule", ["adaptive", "decay"])
@pytest.mark.parametrize("loss", ["log", "hinge"])
@pytest.mark.parametrize("arrivals", [(5, 7, -1, 6), (7, -1, 6, 5)])
def test_classes_are_found_as_they_appear(tiny_windows, schedule, loss, arrivals):
    x, y = problem(12_000, classes=4, strength=6)
    y = np.array([-1, 5, 6, 7])[y]
    for known, start in enumerate((0, 2000, 3000), 1):
        y[start : start + 2000][~np.isin(y[start : start + 2000], arrivals[:known])] = arrivals[0]
    model = fit(x, y, shuffle=False, schedule=schedule, loss=loss, eta0=0.3)
    assert model.classes.tolist() == [-1, 5, 6, 7]
    best = fit(x[5000:], y[5000:], loss=loss)
    assert evaluate(model, x[5000:], y[5000:])["error"] < evaluate(best, x[5000:], y[5000:])["error"] + 0.03


def test_max_rows_is_the_start_of_the_file():
    x, y = problem(300)
    assert loss_on(fit(x, y, max_rows=100, epochs=1), x, y) == loss_on(fit(x[:100], y[:100], epochs=1), x, y)


@pytest.mark.parametrize("eta0", [0.4, 1e3, 1e30])
def test_divergence_is_an_error(eta0):
    with pytest.raises(SgdtoolError, match="diverged"):
        fit(*problem(300, classes=0), loss="squared", schedule="constant", scale="none", eta0=eta0, l2=0)


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_adaptive_steps_survive_any_step_size(loss):
    x, y = problem(2000, classes=0)
    y = np.rint(abs(y))
    assert loss_on(fit(x, y, loss=loss, scale="none", eta0=1e8, epochs=1), x, y) < 3 * y.var()


@pytest.mark.parametrize(
    ("text", "settings", "cause"),
    [
        ("", {}, "no rows"),
        ("1 1:1\n1 2:1\n", {}, "two classes"),
        ("1 cost:0 1:1\n0 cost:0 2:1\n", {}, "weight 0"),
        ("1 1:1\n0.5 2:1\n", {}, "f.svm:2: .*--loss"),
        ("".join(f"{k} 1:1\n" for k in range(5000)), {}, "4096 classes.*--loss"),
        ("1 1:1\n-1 2:1\n", {"loss": "poisson"}, "f.svm:2: .*negative"),
        ("1 1:1\n0 2:1\n", {"class_weight": ((-1, 2),)}, "names -1"),
        ("1 1:1\n0 2:1\n", {"average_start": 2, "epochs": 1}, "--average-start"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_inputs_with_no_sound_model_are_refused(text, settings, cause):
    Path("f.svm").write_text(text)
    with pytest.raises(SgdtoolError, match=cause):
        train("f.svm", **settings)


@pytest.mark.parametrize("scale", ["auto", "none", "unit", "standard", "whiten"])
@pytest.mark.parametrize("schedule", ["adaptive", "decay"])
def test_rows_without_features_give_the_prior(scale, schedule):
    model = fit(np.zeros((400, 1)), np.arange(400) % 4 // 3, scale=scale, schedule=schedule)
    assert model.bias[0] == pytest.approx(np.log(1 / 3), abs=0.05)


@pytest.mark.parametrize(
    "settings",
    [
        {"l2": 1, "c": 1},
        {"l2": float("nan")},
        {"c": 0},
        {"epochs": 0},
        {"algorithm": "sgd", "average_start": 0},
        {"delta": 1},
        {"loss": "quantile", "quantile": 1},
        {"loss": "squared", "class_weight": "balanced"},
    ],
)
def test_undefined_settings_are_usage_errors(settings):
    with pytest.raises(UsageError):
        Settings(**settings)
