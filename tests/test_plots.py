"""The figures hold the numbers that they should."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import CANCER, CANCER_TEST, DATA, fit, problem, run, scores, write
from matplotlib.figure import Figure
from sklearn import metrics

from sgdtool.data.sources import find_sources
from sgdtool.model.file import read_model
from sgdtool.plots.learning import draw_learning
from sgdtool.plots.regions import draw_regions
from sgdtool.plots.thresholds import draw_thresholds


@pytest.fixture
def drawn():
    x, y = problem(3000, width=2)
    model, figure = fit(x, y, epochs=1), Figure(layout="constrained")
    return figure, [("m", model)], find_sources(["fit.svm"]), scores(model, x)[:, 0], y


def test_roc(drawn):
    figure, models, sources, own, y = drawn
    draw_thresholds(figure, "roc", models, sources, None)
    assert metrics.auc(*figure.axes[0].lines[0].get_data()) == pytest.approx(metrics.roc_auc_score(y, own), abs=1e-3)


def test_precision_and_recall_of_the_smaller_label(drawn):
    figure, models, sources, own, y = drawn
    draw_thresholds(figure, "pr", models, sources, 0)
    recall, precision = figure.axes[0].lines[1].get_data()
    assert np.diff(recall) @ precision[1:] == pytest.approx(metrics.average_precision_score(1 - y, -own), abs=2e-3)


def test_calibration(drawn):
    from sklearn.calibration import calibration_curve

    figure, models, sources, own, y = drawn
    draw_thresholds(figure, "calibration", models, sources, None)
    expected = calibration_curve(y, 1 / (1 + np.exp(-own)), n_bins=10)
    np.testing.assert_allclose(figure.axes[0].lines[0].get_data(), expected[::-1], atol=1e-6)


def test_the_drawn_boundary_is_the_models(drawn):
    figure, models, sources, *_ = drawn
    draw_regions(figure, models, [sources], None, 1)
    boundary = figure.axes[0].collections[1].get_paths()[0].vertices
    assert len(boundary) > 20 and np.abs(scores(models[0][1], boundary)).max() < 1e-4


def test_the_learning_curve_doubles_and_goes_on_after_resuming():
    run("train", CANCER, "--test", CANCER_TEST, "--curve", "-e", 1, "-o", "m")
    run("train", CANCER, "--test", CANCER_TEST, "--resume", "m", "-o", "m")
    model, figure = read_model("m"), Figure(layout="constrained")
    draw_learning(figure, [("m", model)])
    rows, losses = figure.axes[0].lines[0].get_data()
    assert list(rows) == [64, 128, 256, 427, 854] and losses[-1] == model.training["history"][-1]["test_loss"]


def test_names_stay_text_and_the_file_repeats():
    run("train", DATA / "iris.train.svm", "-o", "m")
    name = r"_$\frac$ <b>&"
    for out in ("1.svg", "2.svg", "3.png"):
        run("plot", "roc", "m", "--data", DATA / "iris.test.svm", "--name", name, "--title", name, "-o", out)
    texts = list(ElementTree.parse("1.svg").getroot().itertext())
    assert name in texts and f"{name}, class 0 (AUC 1.000)" in texts
    assert Path("1.svg").read_bytes() == Path("2.svg").read_bytes() and Path("3.png").read_bytes()[1:4] == b"PNG"


def test_a_regression_has_regions_and_no_roc():
    data = write("d.svm", *problem(200, width=3, classes=0))
    run("train", data, "-l", "squared", "-o", "m")
    assert "--features" in run("plot", "regions", "m", "--data", data, "-o", "p.png", status=2).stderr
    assert "no classes" in run("plot", "roc", "m", "--data", data, "-o", "p.png", status=2).stderr
    assert ".png or .svg" in run("plot", "curves", "m", "-o", "m", status=2).stderr
    assert not Path("p.png").exists()
    run("plot", "regions", "m", "--data", data, "--features", 1, 3, "-o", "p.png")
    assert Path("p.png").exists()
