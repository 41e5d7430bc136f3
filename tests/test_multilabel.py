"""--multilabel"""

from pathlib import Path

import numpy as np
import pytest
from helpers import problem, run, run_json, scores, train
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from sgdtool.model.file import read_model

LABELS = np.array([-2, 0, 7, 11])


def label_sets(rows, labels=4):
    x, rng = problem(rows)[0], np.random.default_rng(1)
    return x, x @ rng.standard_normal((8, labels)) * 2 + rng.logistic(size=(rows, labels)) > 2


def write_sets(path, x, marks, labels=LABELS):
    rows = (
        ",".join(map(str, labels[: len(own)][own])) + "".join(f" {j}:{v:.9g}" for j, v in enumerate(row, 1))
        for row, own in zip(x, marks, strict=True)
    )
    Path(path).write_text("\n".join(rows) + "\n")
    return path


@pytest.mark.parametrize("labels", [1, 2, 4])
@pytest.mark.parametrize("loss", ["log", "hinge"])
def test_each_label_is_its_own_two_class_problem(labels, loss):
    x, marks = label_sets(300, labels)
    model = train(write_sets("d.svm", x, marks), multilabel=True, algorithm="exact", c=1, loss=loss, tolerance=1e-7)
    peer = LogisticRegression(tol=1e-9) if loss == "log" else SVC(kernel="linear", tol=1e-6)
    expected = np.transpose([peer.fit(x, own).decision_function(x) for own in marks.T])
    np.testing.assert_allclose(scores(model, x), expected, atol=0.02)


@pytest.mark.parametrize("options", ["", "-a ftrl", "-a arow", "-l hinge", "--l1 1e-4", "--holdout 0.1"])
def test_the_figures_are_scikit_learns(options):
    x, marks = label_sets(1500)
    run("train", write_sets("d.svm", x[:1000], marks[:1000]), "--multilabel", "-o", "m", "-e", 5, *options.split())
    test, truth = write_sets("t.svm", x[1000:], marks[1000:]), marks[1000:]
    lines = run("predict", "m", test).stdout.splitlines()
    called = np.array([[str(label) in line.split(",") for label in LABELS] for line in lines])
    (report,), best = run_json("eval", "m", test, "--at", 2), np.argsort(-scores(read_model("m"), x[1000:]))[:, :2]
    assert "" in lines and report["micro_f1"] > 0.8
    for average in ("micro", "macro"):
        assert report[f"{average}_f1"] == pytest.approx(metrics.f1_score(truth, called, average=average))
    assert report["error"] == pytest.approx(1 - metrics.accuracy_score(truth, called))
    assert report["precision_at_2"] == pytest.approx(np.take_along_axis(truth, best, 1).mean())


def test_where_every_row_had_a_label_so_has_every_prediction():
    x, marks = label_sets(1000)
    some = marks.any(axis=1)
    run("train", write_sets("d.svm", x[some], marks[some]), "--multilabel", "-o", "m", "-e", 3)
    test = write_sets("t.svm", x, marks)
    assert "" not in run("predict", "m", test).stdout.splitlines()
    assert "" in run("predict", "m", test, "--threshold", 0.5).stdout.splitlines()


def test_spelling_changes_nothing():
    Path("a.svm").write_text("1,2 1:1\n2 2:1\n 1:1 2:2\n1\n" * 5)
    Path("b.svm").write_bytes(b"20 2 2\r\n" + b"2,+1.0,2\t1:1\r\n2 2:1 # c\r\n1:1 2:2\r\n1 cost:1\r\n" * 5)
    assert np.array_equal(*(train(name, multilabel=True).weights for name in ("a.svm", "b.svm")))


@pytest.mark.parametrize("bad", ["1,,2 1:1", "1, 1:1", "1.5 1:1", "a,b 1:1", "1;2 1:1", "1:x"])
def test_a_bad_set_is_refused_with_its_place(bad):
    Path("d.svm").write_text(f"1,2 1:1\n{bad}\n")
    assert "d.svm:2: " in run("train", "d.svm", "--multilabel", status=1).stderr


def test_a_label_that_comes_late_or_on_resuming(tiny_windows):
    x, marks = label_sets(9000)
    order = np.argsort(marks[:, 0], kind="stable")
    write_sets("sorted.svm", x[order], marks[order])
    run("train", write_sets("early.svm", x[order[:500]], marks[order[:500]]), "--multilabel", "-o", "m", "-e", 1)
    assert run_json("eval", "m", "sorted.svm")[0]["unseen_labels"] == [-2]
    run("train", "sorted.svm", "--resume", "m", "-o", "m")
    for model in (read_model("m"), train("sorted.svm", multilabel=True)):
        assert metrics.f1_score(marks, scores(model, x) > 0, average=None).min() > 0.78


def test_a_checkpoint_is_resumed_to_the_same_weights():
    data = write_sets("d.svm", *label_sets(500))
    words = ["train", data, "--multilabel", "-e", 4, "-o", "m"]
    run(*words, "--checkpoint", 600, "--test", data, "--require", "error<0", status=3)
    run("train", data, "--resume", "m.checkpoint", "-o", "resumed")
    run(*words)
    assert np.array_equal(read_model("resumed").weights, read_model("m").weights)
