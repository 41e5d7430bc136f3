"""With no options, nothing about how the data is laid out may spoil the model."""

import os
import threading

import numpy as np
import pytest
from helpers import evaluate, fit, loss_on, problem, scores, train, write
from sklearn import datasets, preprocessing
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline

from sgdtool.data.spill import Spill
from sgdtool.errors import SgdtoolError
from sgdtool.training import search


def halves(rows, **options):
    x, y = problem(2 * rows, **options)
    return x[:rows], y[:rows], x[rows:], y[rows:]


def loss_for(classes):
    return "log" if classes else "squared"


@pytest.mark.parametrize("load", [datasets.load_breast_cancer, datasets.load_digits])
def test_as_good_as_a_tuned_batch_solver(load):
    x, test_x, y, test_y = train_test_split(*load(return_X_y=True), test_size=0.4, random_state=0)
    batch = make_pipeline(preprocessing.StandardScaler(), LogisticRegression(max_iter=1000))
    tuned = GridSearchCV(batch, {"logisticregression__C": [0.1, 0.3, 1, 3]}, scoring="neg_log_loss", cv=3).fit(x, y)
    assert loss_on(fit(x, y), test_x, test_y) < 1.15 * log_loss(test_y, tuned.predict_proba(test_x))


def test_twelve_rows_give_a_confident_model_but_not_a_certain_one():
    x, y = np.c_[np.arange(150, 198, 4), [60, 55, 70, 58, 66, 62, 80, 75, 90, 72, 85, 95]], np.arange(12) // 6
    model = fit(x, y)
    assert evaluate(model, x, y)["error"] == 0
    assert 0.005 < loss_on(model, x, y) < 0.4


@pytest.mark.parametrize("classes", [2, 5, 0])
@pytest.mark.parametrize("mixed_rows", [0, 6000])
def test_sorted_rows(tiny_windows, classes, mixed_rows):
    x, y, *test = halves(15_000, classes=classes)
    order = np.r_[:mixed_rows, mixed_rows + np.argsort(y[mixed_rows:], kind="stable")]
    mixed = loss_on(fit(x, y, loss=loss_for(classes)), *test)
    assert loss_on(fit(x[order], y[order], loss=loss_for(classes)), *test) < 1.02 * mixed


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(("classes", "share"), [(2, 0.7), (3, 1)])
def test_a_class_appended_at_the_end(tiny_windows, piped, classes, share):
    x, y, *test = halves(15_000, classes=classes)
    order = np.argsort((y == 1) & (np.arange(len(y)) < share * len(y)), kind="stable")
    path = write("late.svm", x[order], y[order])
    if piped:
        os.mkfifo("pipe")
        threading.Thread(target=path.with_name("pipe").write_bytes, args=[path.read_bytes()]).start()
    assert loss_on(train("pipe" if piped else path), *test) < 1.05 * loss_on(fit(x, y), *test)


@pytest.mark.parametrize("classes", [2, 20, 0])
def test_mixed_rows_are_not_spilled(tiny_windows, classes, monkeypatch):
    monkeypatch.setattr(Spill, "__init__", lambda self: pytest.fail("spilled"))
    assert fit(*problem(20_000, classes=classes), loss=loss_for(classes)).training["history"][0]["rows"] == 20_000


@pytest.mark.parametrize("classes", [2, 0])
@pytest.mark.parametrize("density", [1, 0.1])
def test_units_and_offsets(tiny_windows, classes, density):
    x, y, test_x, test_y = halves(8000, width=20, classes=classes, density=density)
    units, offsets = np.geomspace(1e-12, 1e12, 20), np.linspace(0, 3000, 20) * (density == 1)
    plain = loss_on(fit(x, y, loss=loss_for(classes)), test_x, test_y)
    stretch, shift = (1, 0) if classes else (1e6, 1e12)
    model = fit((x + offsets) * units, y * stretch + shift, loss=loss_for(classes))
    assert loss_on(model, (test_x + offsets) * units, test_y * stretch + shift) < 1.02 * plain * stretch**2


@pytest.mark.parametrize("unit", [1e-6, 1e6])
@pytest.mark.parametrize("before", [0, 1e-9])
def test_a_feature_that_appears_or_grows_late(tiny_windows, unit, before):
    x, y, test_x, test_y = halves(30_000, width=4)
    plain = loss_on(fit(x, y), test_x, test_y)
    x[:4000, 0] *= before
    assert loss_on(fit(x * [unit, 1, 1, 1], y), test_x * [unit, 1, 1, 1], test_y) < 1.02 * plain


@pytest.mark.parametrize("classes", [2, 0])
@pytest.mark.parametrize("first_dirty_row", [0, 5000])
def test_outliers_are_taken_as_missing(tiny_windows, classes, first_dirty_row):
    x, y, test_x, test_y = halves(10_000, classes=classes)
    plain = loss_on(fit(x, y, loss=loss_for(classes)), test_x, test_y)
    rng = np.random.default_rng(1)
    for dirty in (x[first_dirty_row:], test_x):
        dirty[rng.random(dirty.shape) < 0.002] = 999_999
    assert loss_on(fit(x, y, loss=loss_for(classes)), test_x, test_y) < 1.04 * plain


def test_a_heavy_tail_that_the_targets_follow_is_kept():
    rng = np.random.default_rng(0)
    x = np.exp(2 * rng.standard_normal((3000, 3)))
    model = fit(x, x @ [1, 2, -1] + rng.standard_normal(3000), loss="squared")
    np.testing.assert_allclose(model.weights[:, 0], [1, 2, -1], atol=0.01)
    assert not len(model.clipped)


def test_correlated_features_converge_in_one_pass(tiny_windows):
    x, y, test_x, test_y = halves(20_000, width=10)
    mix = np.eye(10) + 100
    assert loss_on(fit(x @ mix, y), test_x @ mix, test_y) < 1.02 * loss_on(fit(x, y), test_x, test_y)


@pytest.mark.parametrize("seed", range(3))
def test_one_positive_in_a_thousand(seed):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((60_000, 3)).round(2)
    chances = 1 / (1 + np.exp(8 - x @ [1, -1, 0.5]))
    y = (rng.random(len(x)) < chances).astype(int)
    batch = log_loss(y, LogisticRegression(tol=1e-8).fit(x, y).predict_proba(x))
    assert loss_on(fit(x, y, seed=seed, epochs=1), x, y) < 1.03 * batch


def test_large_weights_do_not_upset_the_steps():
    x, y = problem(3000)
    weights = np.random.default_rng(0).choice([1e-3, 1e9], 3000, p=[0.8, 0.2])
    heavy = weights > 1
    assert loss_on(fit(x, y, weights), x[heavy], y[heavy]) < 1.02 * loss_on(fit(x[heavy], y[heavy]), x[heavy], y[heavy])


@pytest.mark.parametrize("bias", ["free", "none"])
@pytest.mark.parametrize(
    ("scale", "scaler"),
    [
        ("maxabs", preprocessing.MaxAbsScaler()),
        ("minmax", preprocessing.MinMaxScaler()),
        ("standard", preprocessing.StandardScaler()),
        ("whiten", PCA(whiten=True)),
    ],
)
def test_named_scalings_penalise_the_scaled_features(scale, scaler, bias):
    x, y = problem(500, width=5, classes=0, density=0.8)
    x[:, 0] *= np.arange(500) % 5 == 0
    x = x * [1, 10, 100, 0.1, 1] + [0, 0, 500, 0, 0] + np.outer(x[:, 1], [0, 0, 0, 0, 1])
    batch = make_pipeline(scaler, Ridge(alpha=0.1 * 500, fit_intercept=bias == "free")).fit(x, y + 2)
    model = fit(x, y + 2, loss="squared", scale=scale, bias=bias, l2=0.1)
    np.testing.assert_allclose(scores(model, x)[:, 0], batch.predict(x), atol=0.02)


def test_whitening_refuses_wide_data():
    with pytest.raises(SgdtoolError, match="up to 2,048 features"):
        fit(*problem(4, width=2049), scale="whiten")


@pytest.mark.parametrize("loss", ["huber", "quantile", "epsilon-insensitive"])
def test_a_wild_target_does_not_upset_a_robust_loss(loss):
    x, y = problem(1000, classes=0)
    clean = evaluate(fit(x, y, loss=loss), x, y)["rmse"]
    assert evaluate(fit(x, np.r_[1e9, y[1:]], loss=loss), x, y)["rmse"] < 1.02 * clean


def test_an_exact_line_is_found():
    x = np.arange(1.0, 101)[:, None]
    np.testing.assert_allclose(scores(fit(x, 2 * x[:, 0] + 1, loss="squared"), x), 2 * x + 1, atol=0.01)


@pytest.mark.parametrize("loss", ["squared", "poisson", "quantile"])
def test_constant_targets(loss):
    x = np.arange(1.0, 51)[:, None]
    assert evaluate(fit(x, np.full(50, 5), loss=loss), x, np.full(50, 5))["rmse"] < 0.05


def test_a_signal_in_the_difference_of_large_features():
    x, y = problem(2000, width=2)
    mixed = np.c_[1000 * x[:, 0], 1000 * x[:, 0] + x[:, 1]]
    assert loss_on(fit(mixed, y), mixed, y) < 1.02 * loss_on(fit(x, y), x, y)


def test_a_feature_that_is_constant_at_first(tiny_windows):
    x, _ = problem(30_000, width=2)
    x[:, 1] = 2023 + (np.arange(len(x)) > 4000) * (x[:, 1] > 0)
    y = x @ [1, 0.3] + np.random.default_rng(1).standard_normal(len(x))
    assert fit(x, y, loss="squared", shuffle=False).weights[1, 0] == pytest.approx(0.3, abs=0.05)


def test_real_far_values_that_come_late_are_kept(tiny_windows):
    x, _ = problem(20_000, width=3)
    x[5000::300, 0] *= 50
    y = x @ [1, 2, -1] + np.random.default_rng(1).standard_normal(len(x))
    assert evaluate(fit(x, y, loss="squared"), x, y)["rmse"] < 1.03


@pytest.mark.parametrize("least_work", [1e5, 1e8])
def test_the_search_keeps_to_its_budget(least_work, monkeypatch):
    for name, value in {"LEAST_WORK": least_work, "WORK_FOR_EACH_VALUE": 0, "MOST_SCORES": 500}.items():
        monkeypatch.setattr(search, name, value)
    x, y = problem(2000, classes=5)
    model = fit(x, y)
    assert (len(model.training["history"]) == 1) == (least_work == 1e5)
    assert loss_on(model, x, y) < 1.02 * log_loss(y, LogisticRegression().fit(x, y).predict_proba(x))
