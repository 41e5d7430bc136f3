import gzip
import os
import pty
import subprocess
import sys
import termios
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import CANCER, CANCER_TEST, DATA, SGDTOOL, run, run_json


def table(*words):
    return np.array([line.split(" ") for line in run(*words).stdout.splitlines()], np.float64)


def test_two_classes():
    printed = run("train", CANCER, "-a", "asgd", "--test", CANCER_TEST)
    lines, model = printed.stdout.splitlines(), f"{CANCER.name}.model"
    assert lines[2].split() == ["epoch", "rows", "seconds", "loss", "error", "test_loss", "test_error"]
    assert len(lines) < 13 and not printed.stderr
    labels, score, proba = (
        table("predict", model, CANCER_TEST, "--output", kind) for kind in ("label", "score", "proba")
    )
    np.testing.assert_array_equal(labels, score > 0)
    np.testing.assert_allclose(proba, 1 / (1 + np.exp(-score)), rtol=1e-6)
    assert set(run("predict", model, CANCER_TEST).stdout.split()) == {"0", "1"}
    truth = np.loadtxt(CANCER_TEST, usecols=0, ndmin=2)
    assert run_json("eval", model, CANCER_TEST)[0]["error"] == np.mean(labels != truth) < 0.05
    assert "true \\ predicted" in run("eval", model, CANCER_TEST).stdout


def test_three_classes():
    run("train", DATA / "iris.train.svm", "-o", "m")
    proba = table("predict", "m", DATA / "iris.test.svm", "--output", "proba")
    np.testing.assert_allclose(proba.sum(axis=1), 1, rtol=1e-6)
    assert np.mean(proba.argmax(axis=1) == np.loadtxt(DATA / "iris.test.svm", usecols=0)) > 0.9


def test_regression():
    run("train", DATA / "diabetes.train.svm", "-o", "m", "--loss", "squared")
    assert run_json("eval", "m", DATA / "diabetes.test.svm")[0]["r2"] > 0.3
    assert "rmse" in run("eval", "m", DATA / "diabetes.test.svm").stdout
    assert "no probabilities" in run("predict", "m", DATA / "diabetes.test.svm", "--output", "proba", status=2).stderr


def test_json_has_each_epoch_and_ends_on_the_saved_model():
    epochs = run_json("train", CANCER, "-o", "m", "-e", 3, "--test", CANCER_TEST)
    assert [epoch["epoch"] for epoch in epochs] == [1, 2, 3]
    assert epochs[-1]["test_loss"] == pytest.approx(run_json("eval", "m", CANCER_TEST)[0]["loss"])


def test_a_packed_pipe_gives_the_same_model_quietly():
    run("train", CANCER, "-o", "a", "-e", 2)
    piped = run("train", "-", "-o", "b", "-e", 2, "-q", stdin=gzip.compress(CANCER.read_bytes()))
    assert piped.stdout + piped.stderr == "" and Path("a").read_bytes() == Path("b").read_bytes()


def test_the_printed_options_can_be_passed_back():
    options = run("train", CANCER, "-o", "a").stdout.splitlines()[1].removeprefix("Using ").partition(" (")[0].split()
    run("train", CANCER, "-o", "b", *options)
    first, second = (run_json("eval", name, CANCER)[0]["cost"] for name in "ab")
    assert first == pytest.approx(second, rel=0.05)


def test_label_weight_rows_are_never_guessed_at():
    Path("w.svm").write_text("1:2 1:1\n0:3 2:1\n" * 5)
    run("train", "w.svm", "--weighted", "-o", "m")
    assert run_json("eval", "m", "w.svm")[0]["confusion"] == [[15, 0], [0, 10]]
    assert "--weighted" in run("predict", "m", "w.svm", status=1).stderr
    assert run("predict", "m", "w.svm", "--weighted").stdout == "1\n0\n" * 5
    assert run("predict", "m", "-", "--no-weighted", stdin=b"1:1\n2:1\n").stdout == "1\n0\n"


@pytest.mark.parametrize(
    "words",
    [
        ["train"],
        ["train", "-"],
        ["train", CANCER, CANCER],
        ["train", CANCER, "--lambda", "-1"],
        ["train", CANCER, "--json", "-q"],
        ["train", CANCER, "--class-weight", "heavy"],
        ["train", CANCER, "-o", "-"],
        ["train", "-", "--test", "-", "-o", "m"],
    ],
)
def test_wrong_usage(words):
    assert run(*words, status=2).stderr and not os.listdir()


def test_missing_files_are_named():
    assert "absent.svm: No such file" in run("train", "absent.svm", status=1).stderr
    assert "not a sgdtool model" in run("eval", CANCER, CANCER, status=1).stderr


def test_help_does_not_load_numpy():
    subprocess.run([sys.executable, "-c", "import sys, sgdtool.cli.main; sys.exit('numpy' in sys.modules)"], check=True)
    assert "sgdtool train data.svm" in run("train", "--help").stdout


def test_a_terminal_gets_a_progress_bar():
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    os.set_blocking(screen, False)
    words = [SGDTOOL, "train", "-", "-o", "m", "-e", "1"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=terminal) as job:
        for _ in range(60):
            job.stdin.write(CANCER.read_bytes() * 5)
            time.sleep(0.01)
    assert job.returncode == 0 and b"B/s" in os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)


def test_a_figure_that_overflows_is_null():
    Path("counts").write_text("1 1:1\n3 1:2\n9 1:3\n")
    Path("far").write_text("1 1:2000000\n")
    assert run_json("train", "counts", "-l", "poisson", "--test", "far", "-e", 1)[0]["test_loss"] is None
    assert run_json("eval", "counts.model", "far")[0]["rmse"] is None
    assert "far:1: " in run("predict", "counts.model", "far", status=1).stderr
