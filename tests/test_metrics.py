import numpy as np
import pytest
from helpers import evaluate, fit, problem, scores
from sklearn import metrics

from sgdtool.errors import SgdtoolError
from sgdtool.kernels.spell import spell_table
from sgdtool.metrics.ranking import Ranking


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_class_metrics_match_scikit_learn(classes, weighted, tiny_windows):
    x, y = problem(1500, classes=classes)
    x = x.round()  # so that scores tie
    model = fit(x, y, epochs=1)
    weights = np.random.default_rng(0).choice([0.5, 1, 3], len(y)) if weighted else None
    proba, chosen = model.probabilities(scores(model, x)), model.chosen(scores(model, x))
    truth, average = (y, "binary") if classes == 2 else (np.eye(classes)[y], "macro")
    prior = np.tile(np.bincount(y, weights) / np.bincount(y, weights).sum(), (len(y), 1))
    expected = {
        "rows": len(y),
        "loss": metrics.log_loss(y, proba, sample_weight=weights),
        "baseline_loss": metrics.log_loss(y, prior, sample_weight=weights),
        "error": 1 - metrics.accuracy_score(y, chosen, sample_weight=weights),
        "baseline_error": 1 - prior.max(),
        "balanced_error": 1 - metrics.balanced_accuracy_score(y, chosen, sample_weight=weights),
        "auc": metrics.roc_auc_score(truth, proba, sample_weight=weights),
        "average_precision": metrics.average_precision_score(truth, proba, sample_weight=weights),
        "precision": metrics.precision_score(y, chosen, average=average, sample_weight=weights),
        "recall": metrics.recall_score(y, chosen, average=average, sample_weight=weights),
        "f1": metrics.f1_score(y, chosen, average=average, sample_weight=weights),
    }
    report = evaluate(model, x, y, weights)
    assert {key: report[key] for key in expected} == pytest.approx(expected, rel=1e-6)
    np.testing.assert_allclose(report["confusion"], metrics.confusion_matrix(y, chosen, sample_weight=weights))


def test_regression_metrics_match_scikit_learn(tiny_windows):
    x, y = problem(1500, classes=0)
    y += 1e9
    model = fit(x, y, loss="squared", epochs=1)
    predicted, report = scores(model, x)[:, 0], evaluate(model, x, y)
    assert report["rmse"] == report["error"] == pytest.approx(metrics.root_mean_squared_error(y, predicted))
    assert report["mae"] == pytest.approx(metrics.mean_absolute_error(y, predicted))
    assert report["r2"] == pytest.approx(metrics.r2_score(y, predicted))
    assert report["baseline_error"] == pytest.approx(y.std())


@pytest.mark.parametrize(("offset", "spread"), [(0, 1), (-7, 1e-4)])
def test_binned_auc_is_within_its_stated_tolerance(offset, spread):
    rng = np.random.default_rng(0)
    positive = np.sort(rng.random(50_000) < 0.2)
    values = offset + spread * (rng.standard_normal(50_000) + positive)
    ranking = Ranking(capacity=1024)
    for part in np.array_split(np.arange(50_000), 60):
        ranking.add(values[part], positive[part], np.ones(len(part)))
    auc, _, tolerance = ranking.figures()
    assert abs(auc - metrics.roc_auc_score(positive, values)) <= tolerance < 0.02


def test_unseen_labels_and_features_are_reported():
    x, y = problem(300, classes=3)
    model = fit(x, y, epochs=1)
    known = evaluate(model, x[100:], y[100:])
    report = evaluate(model, np.c_[x, x[:, :2]], np.r_[np.full(100, 9), y[100:]])
    assert (report["unseen_label_rows"], report["unseen_labels"], report["unseen_features"]) == (100, [9], 0.2)
    assert report["loss"] == pytest.approx(known["loss"])
    assert report["error"] == pytest.approx((100 + 200 * known["error"]) / 300)


def test_a_two_class_model_refuses_a_third_label():
    x, y = problem(50)
    with pytest.raises(SgdtoolError, match=r"eval\.svm:\d+: .*has 0, 1, and the data has -1, 1"):
        evaluate(fit(x, y, epochs=1), x, 2 * y - 1)


def test_one_class_has_no_auc():
    x, y = problem(50)
    assert evaluate(fit(x, y, epochs=1), x, 0 * y)["auc"] is None


def test_numbers_are_written_to_nine_digits():
    rng = np.random.default_rng(0)
    table = rng.standard_normal((3000, 3)) * 10.0 ** rng.integers(-40, 40, (3000, 3))
    read_back = [[float(cell) for cell in line.split(" ")] for line in spell_table(table).decode().splitlines()]
    np.testing.assert_allclose(read_back, table, rtol=6e-9)
    special = np.array([[0, -0.0, 1, -1, 100, 0.25, 0.99999999999, 1e-7, 999_999_999_999_999, 1e9 + 0.125]])
    assert spell_table(special) == b"0 0 1 -1 100 0.25 1 1e-7 999999999999999 1000000000.125\n"
