"""Each algorithm through a whole run: its options, its model file, and resuming it."""

import os
from pathlib import Path

import numpy as np
import pytest
from helpers import CANCER, CANCER_TEST, evaluate, fit, problem, run, run_json, scores, train, write

from sgdtool.model.file import read_model

STEPWISE = [
    "-a ftrl",
    "-a ftrl --l1 1e-3",
    "-a pa",
    "-a arow",
    "--schedule decay --momentum 0.9",
    "-a sgd --schedule constant --momentum 0.5",
    "--l1 1e-3",
    "-a sgd --l1 1e-3 --lambda 1e-4",
    "--schedule decay --l1 1e-3",
]


@pytest.mark.parametrize("options", [*STEPWISE, "-a exact", "-a exact -l hinge"])
def test_it_learns_with_no_other_option(options):
    epochs = run_json("train", CANCER, "--test", CANCER_TEST, "-o", "m", *options.split())
    assert [epoch["epoch"] for epoch in epochs] == list(range(1, len(epochs) + 1))
    assert run_json("eval", "m", CANCER_TEST)[0]["error"] == epochs[-1]["test_error"] < 0.1


@pytest.mark.parametrize("options", [options for options in STEPWISE if "--l1" not in options or "ftrl" in options])
def test_two_runs_learn_what_one_does(options):
    x, y = problem(3000, width=300, density=0.05)
    x, fixed = np.sign(x), [*options.split(), "--scale", "none", "--no-shuffle", "-e", 1, "--eta0", 0.01]
    fixed += ["--lambda", 1e-4] * ("-a pa" not in options and "arow" not in options)
    first, second = write("1.svm", x[:2000], y[:2000]), write("2.svm", x[2000:], y[2000:])
    run("train", first, second, "-o", "whole", *fixed)
    run("train", first, "-o", "parts", *fixed)
    run("train", second, "--resume", "parts", "-o", "parts")
    np.testing.assert_allclose(*(scores(read_model(name), x) for name in ("whole", "parts")), atol=1e-5)


@pytest.mark.parametrize("options", STEPWISE)
def test_a_resumed_run_takes_new_features_and_classes(options):
    x, y = problem(9000, width=150, classes=3, density=0.1, strength=6)
    early = (y < 2) & (np.arange(len(y)) < 1000)
    run("train", write("1.svm", x[early, :40], y[early]), "-o", "m", "-e", 1, *options.split())
    run("train", write("2.svm", x[1000:8000], y[1000:8000]), "--resume", "m", "-o", "m", "-e", 3)
    assert evaluate(read_model("m"), x[8000:], y[8000:])["error"] < 0.22


@pytest.mark.parametrize("algorithm", ["sgd", "asgd", "ftrl", "exact"])
@pytest.mark.parametrize(("width", "density"), [(40, 1), (3000, 0.01)])
def test_l1_keeps_the_features_that_matter(algorithm, width, density):
    x, y = problem(4000, width=4, strength=4)
    x = np.c_[x, problem(4000, width, density=density, seed=1)[0]]
    model, best = (fit(x, y, algorithm=name, l1=0.02) for name in (algorithm, "exact"))
    used = set(model.indices[model.weights[:, 0] != 0].tolist())
    assert set(best.indices.tolist()) <= used and len(used) <= 8
    assert evaluate(model, x, y)["cost"] < 1.01 * evaluate(best, x, y)["cost"]


def test_a_sparse_model_is_small_and_raises_no_false_alarm():
    data = write("wide.svm", *problem(3000, width=5000, density=0.004))
    run("train", data, "-o", "dense", "-e", 3)
    assert "of 5,000 features have a weight" in run("train", data, "-o", "sparse", "-e", 3, "--l1", 2e-3).stdout
    assert os.path.getsize("sparse") < os.path.getsize("dense") / 2
    assert (
        run("predict", "sparse", data).stderr == "" and run_json("eval", "sparse", data)[0]["unseen_features"] is None
    )


def test_one_long_row_does_not_throw_out_a_single_step_size():
    x, y = problem(20_000, classes=0)
    x[-50:] *= 30
    assert evaluate(fit(x, y, loss="squared", schedule="constant", scale="none", epochs=1), x, y)["rmse"] < y.std()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--momentum 0.9", "--schedule decay or constant"),
        ("--momentum 0.9 --schedule decay --l1 1e-3", "--l1"),
        ("--momentum 1 --schedule decay", "below 1"),
        ("--l1 1e-3 --scaled-lambda 1", "use --lambda"),
        ("-a pa -C 1", "--eta0"),
        ("-a arow -l log", "squared-hinge"),
        ("-a pa --bias penalised", "no penalty"),
        ("-a ftrl --schedule adaptive", "-a asgd or sgd"),
        ("-a exact -e 3", "--max-passes"),
        ("-a exact --eta0 1", "--eta0"),
        ("-a exact -l perceptron", "hinge"),
        ("-a exact --checkpoint 5", "resumed"),
        ("--tolerance 1e-3", "-a exact"),
        ("--curve", "--test"),
    ],
)
def test_what_is_not_defined_is_refused(options, cause):
    assert cause in run("train", CANCER, *options.split(), status=2).stderr


def test_an_exact_model_cannot_be_resumed():
    run("train", CANCER, "-a", "exact", "-C", 1, "-o", "m")
    assert "all the rows" in run("train", CANCER, "--resume", "m", "-o", "m", status=2).stderr


@pytest.mark.parametrize("algorithm", ["asgd", "ftrl"])
def test_features_that_come_after_a_kept_outlier_have_their_penalty(algorithm, tiny_windows):
    rng = np.random.default_rng(0)
    rows = (f"{at % 2} {rng.integers(1, 300 if at < 4000 else 9000)}:{30 if at == 2500 else 1}" for at in range(8000))
    Path("d.svm").write_text("\n".join(rows))
    assert np.abs(train("d.svm", algorithm=algorithm, l1=1e-6).weights).max() < 5


def test_a_model_with_no_weight_left_says_so_and_can_still_learn():
    x, y = problem(3000, width=200, density=0.03, strength=6)
    done = run("train", write("1.svm", 100 * x[:40], y[:40]), "--l1", 0.3, "-e", 1, "-o", "m", "-q", "--eta0", 0.1)
    run("train", write("2.svm", 100 * x, y), "--resume", "m", "-o", "m", "-e", 5)
    assert "every weight" in run("train", CANCER, "--l1", 1e6, "-q").stderr and not done.stdout
    assert evaluate(read_model("m"), 100 * x, y)["error"] < 0.3


def test_shifted_indices_are_noticed_wherever_a_model_meets_other_rows():
    x, y = problem(500)
    data, shifted = write("d.svm", np.c_[0 * y, x], y), write("s.svm", x, y)
    run("train", data, "-o", "m", "-e", 1)
    for words in ((data, "--test", shifted), (data, "--validation", shifted), (shifted, "--resume", "m")):
        assert run("train", *words, "-o", "n", "-e", 2).stderr.count("s.svm: the indices look one lower") == 1
