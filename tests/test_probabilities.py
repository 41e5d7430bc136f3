"""Probabilities from every classifier, and the forms of predict."""

from pathlib import Path

import numpy as np
import pytest
from helpers import CANCER, CANCER_TEST, DATA, evaluate, fit, loss_on, problem, run, scores, train, write
from sklearn.metrics import log_loss

from sgdtool.model.calibration import SIGMOID, SOFTMAX, fit_calibration
from sgdtool.model.file import read_model


@pytest.mark.parametrize(("link", "offsets"), [(SIGMOID, [-1.0]), (SIGMOID, [-1.0, 2.0]), (SOFTMAX, [-1.0, 0.0, 1.0])])
def test_a_known_rule_is_recovered(link, offsets):
    rng = np.random.default_rng(0)
    own = 1000 * rng.standard_normal((30_000, len(offsets)))
    logits = 0.002 * own + offsets
    noisy = logits + (rng.logistic if link == SIGMOID else rng.gumbel)(size=own.shape)
    truth = noisy > 0 if link == SIGMOID else noisy == noisy.max(axis=1, keepdims=True)
    found = fit_calibration(link, own, truth, np.ones(len(own)))
    np.testing.assert_allclose([1000 * found.slope, *found.offsets], [2, *offsets], atol=0.07)


def test_scores_that_say_nothing_or_everything():
    own, truth = np.linspace(-1, 1, 20)[:, None], np.arange(20)[:, None] >= 10
    assert 0.01 < fit_calibration(SIGMOID, own, truth, np.ones(20)).probabilities(own).max() < 0.999
    np.testing.assert_allclose(fit_calibration(SIGMOID, -own, truth, np.ones(20)).probabilities(own), 0.5, atol=1e-3)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {"loss": "hinge"},
        {"loss": "hinge", "algorithm": "exact"},
        {"algorithm": "arow"},
        {"loss": "hinge", "class_weight": ((1, 4),)},
        {"class_weight": ((1, 4),)},
    ],
)
def test_as_good_as_the_log_models(settings, large, classes, request):
    if large:
        request.getfixturevalue("tiny_windows")
    x, y = problem(12_000, classes=classes)
    model = fit(x[:8000], y[:8000], **settings)
    own, best = (evaluate(fitted, x[8000:], y[8000:])["log_loss"] for fitted in (model, train("fit.svm", epochs=2)))
    assert own < (1.03 if classes == 2 else 1.08) * best
    assert own == pytest.approx(log_loss(y[8000:], model.probabilities(scores(model, x[8000:]))))


@pytest.mark.parametrize("algorithm", ["asgd", "exact"])
def test_an_overfitted_model_is_not_taken_at_its_word(algorithm):
    x, y = problem(1300, width=400)
    model = fit(x[:300], y[:300], loss="hinge", c=100, algorithm=algorithm)
    assert evaluate(model, x[:300], y[:300])["error"] == 0 and evaluate(model, x[300:], y[300:])["log_loss"] < 0.8


def test_resuming_on_one_class_keeps_the_calibration():
    x, y = problem(4000)
    run("train", write("1.svm", x[:2000], y[:2000]), "-l", "hinge", "-e", 1, "-o", "first")
    run("train", write("2.svm", x[y == 1], y[y == 1]), "--resume", "first", "-o", "skewed")
    run("train", write("3.svm", x[2000:], y[2000:]), "--resume", "first", "-o", "usual")
    first, skewed, usual = (read_model(name).calibration.slope for name in ("first", "skewed", "usual"))
    assert first == skewed != usual


def lines(*words):
    return run("predict", "m", *words).stdout.splitlines()


def test_a_threshold_is_on_the_probability():
    run("train", CANCER, "-l", "hinge", "-o", "m")
    shares = np.array(lines(CANCER_TEST, "--output", "proba"), float)
    assert (
        lines(CANCER_TEST, "--threshold", 0.99) == [str(int(share >= 0.99)) for share in shares] != lines(CANCER_TEST)
    )
    assert [line.split()[0] for line in lines(CANCER_TEST, "--top", 5)] == lines(CANCER_TEST)


def test_top_and_header():
    test = DATA / "iris.test.svm"
    run("train", DATA / "iris.train.svm", "-o", "m")
    head, *rows = lines(test, "--output", "proba", "--header")
    assert head == "proba_0 proba_1 proba_2"
    best = [sorted(enumerate(row.split()), key=lambda pair: -float(pair[1]))[:2] for row in rows]
    expected = [" ".join(f"{label}:{share}" for label, share in pairs) for pairs in best]
    assert lines(test, "--output", "proba", "--top", 2, "--header") == ["top_1 top_2", *expected]
    assert "two classes" in run("predict", "m", test, "--threshold", 0.5, status=2).stderr


def test_comments_stay_with_their_rows_byte_for_byte():
    run("train", write("d.svm", np.array([[1], [-1]] * 5), np.array([1, 0] * 5)), "-o", "m")
    Path("new.svm").write_bytes(b"# heading\r\n1:1 # id=caf\xe9 \r\n1:-1\r\nbad:line # lost\r\n0 1:1#\x0b#x")
    run("predict", "m", "new.svm", "--comments", "--skip-bad-lines", 1, "-o", "out")
    assert Path("out").read_bytes() == b"1 # id=caf\xe9 \n0\nnan\n1 #\x0b#x\n"


def test_a_resumed_model_is_calibrated_as_it_ends_and_not_as_it_began():
    x, y = problem(12_000)
    run("train", write("1.svm", x[:100], y[:100]), "-a", "pa", "-o", "m")
    run("train", write("2.svm", x[100:8000], y[100:8000]), "--resume", "m", "-o", "m")
    model, new = read_model("m"), (x[8000:], y[8000:])
    best = fit_calibration(SIGMOID, scores(model, new[0]), new[1][:, None], np.ones(4000))
    assert evaluate(model, *new)["log_loss"] < 1.03 * log_loss(new[1], best.probabilities(scores(model, new[0])))


@pytest.mark.parametrize("last", [[0], [2]], ids=["one row past the window", "a new class"])
def test_the_last_rows_of_a_stream_do_not_decide_the_calibration(last, tiny_windows):
    x, y = problem(5001)
    rows = 2000 if last == [0] else 5000
    model = fit(x[: rows + 1], np.r_[y[:rows], last], loss="hinge")
    assert evaluate(model, x[:5000], y[:5000])["log_loss"] < 1.25 * loss_on(fit(x, y), x, y)


def test_a_checkpoint_keeps_the_probabilities():
    words = ["train", CANCER, "-l", "hinge", "-e", 4, "-o", "m"]
    run(*words, "--checkpoint", 500, "--test", CANCER, "--require", "error<0", status=3)
    run("train", CANCER, "--resume", "m.checkpoint", "-o", "resumed")
    run(*words)
    assert read_model("resumed").calibration.slope == pytest.approx(read_model("m").calibration.slope)
