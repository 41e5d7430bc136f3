"""tune, and early stopping."""

from pathlib import Path

import numpy as np
import pytest
from helpers import CANCER, evaluate, problem, run, run_json, write
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from sgdtool.data.reader import Reading
from sgdtool.data.sources import find_sources
from sgdtool.inputs import Files, Stored
from sgdtool.model.file import read_model
from sgdtool.settings import Settings
from sgdtool.training.stopping import HeldOut
from sgdtool.tuning.folds import split_folds


def files(path):
    return Files(find_sources([path]), Reading())


def column(blocks, name):
    return np.concatenate([getattr(rows, name).copy() for rows in blocks])


def folds_of(path):
    return split_folds(Stored.of(files(path), Settings(), queries=True), 5, Settings())


def test_folds_are_stratified_and_disjoint():
    splits = folds_of(write("d.svm", np.arange(1, 201)[:, None], (np.arange(200) % 20 == 0).astype(int)))
    assert sorted(column((rows for _, held in splits for rows in held.blocks()), "values")) == list(range(1, 201))
    for learned, held in splits:
        assert column(held.blocks(), "labels").sum() == 2 and len(column(learned.blocks(), "labels")) == 160
        assert not set(column(held.blocks(), "values")) & set(column(learned.blocks(), "values"))


def test_a_query_stays_whole_in_folds_and_in_a_held_out_share():
    Path("d.svm").write_text("".join(f"{row % 2} qid:{row * 7 % 41} 1:{row + 1}\n" for row in range(400)))
    holding = HeldOut(files("d.svm"), 0.3)
    parts = [(list(learned.blocks()), held) for learned, held in folds_of("d.svm")]
    for learned, held in [*parts, (list(holding.rows(Settings())), holding.held)]:
        assert not set(column(learned, "queries")) & set(column(held.blocks(), "queries"))


def test_one_candidate_is_plain_cross_validation():
    x, y = problem(300)
    data = write("d.svm", x, y)
    (result,), expected = run_json("tune", data, "-a", "exact", "-C", 0.1), []
    for _, held in folds_of(data):
        mask = np.isin(x[:, 0], column(held.blocks(), "values")[::8])
        expected.append(log_loss(y[mask], LogisticRegression(C=0.1).fit(x[~mask], y[~mask]).predict_proba(x[mask])))
    np.testing.assert_allclose(result["folds"], expected, rtol=2e-3)
    assert result["spread"] == pytest.approx(np.std(expected, ddof=1), rel=0.05)


def test_the_hopeless_are_dropped_and_the_winner_is_what_train_gives():
    data = write("d.svm", *problem(3000))
    options = ["--lambda", "100,1e-4", "--lambda", 1e-3, "--eta0", 0.1, "-e", 3, "--metric", "log_loss"]
    ranked = run_json("tune", data, *options, "-o", "tuned", "--threads", 3)
    assert ranked == run_json("tune", data, *options, "--threads", 1)
    assert [(len(c["folds"]), c["dropped"]) for c in ranked][::2] == [(5, False), (1, True)] and "100" in ranked[2][
        "options"
    ]
    run("train", data, *ranked[0]["options"], "-o", "trained")
    assert Path("tuned").read_bytes() == Path("trained").read_bytes()


def test_the_automatic_search_finds_a_strong_penalty_where_one_is_needed():
    x, y = problem(2400, width=300, strength=1)
    data = write("d.svm", x[:400], y[:400])
    ranked = run_json("tune", data, "-o", "m", "-e", 10)
    assert {c["options"][1] for c in ranked} == {"log", "squared-hinge"}
    best = min(
        log_loss(y[400:], LogisticRegression(C=c).fit(x[:400], y[:400]).predict_proba(x[400:]))
        for c in (0.003, 0.01, 0.03)
    )
    assert evaluate(read_model("m"), x[400:], y[400:])["log_loss"] < 1.03 * best


def test_a_validation_file_and_a_candidate_that_diverges():
    x, y = problem(900, classes=0)
    data, held = write("d.svm", x[:600], y[:600]), write("v.svm", x[600:], y[600:])
    options = [
        "-l",
        "squared",
        "--schedule",
        "constant",
        "--lambda",
        0,
        "--eta0",
        "100,0.01",
        "-e",
        3,
        "--metric",
        "r2",
    ]
    best, worst = run_json("tune", data, "--validation", held, *options, "-o", "m")
    assert worst["diverged"] and best["mean"] == pytest.approx(run_json("eval", "m", held)[0]["r2"])


@pytest.mark.parametrize(
    "options", ["-l log,squared", "-l log,hinge --metric loss", "--metric rmse", "--folds 1", "-C 1,x"]
)
def test_wrong_usage_of_tune(options):
    run("tune", CANCER, *options.split(), status=2)


@pytest.mark.parametrize("how", [("--validation", "v.svm"), ("--holdout", 0.3)])
def test_early_stopping_keeps_the_best_epoch(how):
    x, y = problem(700, width=200, strength=1.5)
    data, held = write("d.svm", x[:400], y[:400]), write("v.svm", x[400:], y[400:])
    epochs = run_json("train", data, *how, "--test", held, "--lambda", 0, "--eta0", 0.03, "--patience", 2, "-o", "m")
    best = min(epochs, key=lambda epoch: epoch["validation_loss"])
    assert 1 < best["epoch"] == len(epochs) - 2 and epochs[0]["rows"] == pytest.approx(
        280 if "--holdout" in how else 400, abs=2
    )
    assert run_json("eval", "m", held)[0]["loss"] == best["test_loss"]
    assert len(run_json("train", held, "--resume", "m", "-o", "m")) == 1


def test_tune_passes_on_what_is_wrong_with_the_winner():
    assert "max-passes" in run("tune", CANCER, "-a", "exact", "-C", 100, "--max-passes", 3, "-o", "m").stderr


def test_the_best_epoch_may_come_before_the_average_starts():
    done = run("train", CANCER, "--holdout", 0.2, "--average-start", 1000, "-o", "m")
    assert "Keeping the weights of epoch 2" in done.stdout
