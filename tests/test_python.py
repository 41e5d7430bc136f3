"""The Python interface and the estimators."""

import gc
from pathlib import Path

import numpy as np
import pytest
from helpers import CANCER, CANCER_TEST, problem, run, run_json, write
from scipy import sparse
from sklearn.datasets import load_svmlight_file
from sklearn.utils.estimator_checks import parametrize_with_checks

import sgdtool
from sgdtool.data.rows import Rows


@parametrize_with_checks([sgdtool.Classifier(), sgdtool.Classifier("hinge", epochs=10), sgdtool.Regressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_python_and_the_command_agree():
    run("train", CANCER, "-l", "hinge", "--class-weight", "1=2", "-o", "m")
    (x, y), new = sgdtool.read_svmlight(CANCER), sgdtool.read_svmlight(CANCER_TEST)
    expected = np.array(run("predict", "m", CANCER_TEST, "--output", "proba").stdout.split(), float)
    for data in ((CANCER,), (x, y), (x.toarray().tolist(), y.tolist())):
        model = sgdtool.train(*data, loss="hinge", class_weight={1: 2})
        for rows in (CANCER_TEST, new[0]):
            np.testing.assert_allclose(model.predict_proba(rows)[:, 1], expected, rtol=1e-6)
    model.save("saved")
    assert (
        run_json("eval", "saved", CANCER_TEST)
        == [sgdtool.evaluate("m", CANCER_TEST)]
        == [sgdtool.evaluate(model, *new)]
    )
    assert sgdtool.train(CANCER_TEST, resume=model).inspect()["rows_learned"] == model.inspect()["rows_learned"] + 142


def test_read_svmlight_agrees_with_scikit_learn(tiny_windows):
    data = write("d.svm", *problem(3000, width=50, density=0.2, classes=0))
    (x, y), (expected, labels) = (
        sgdtool.read_svmlight(data),
        load_svmlight_file(data, zero_based=True, dtype=np.float32),
    )
    assert (
        sparse.isspmatrix_csr(x)
        and x.shape == expected.shape
        and (x != expected).nnz == 0
        and np.array_equal(y, labels)
    )


def test_read_svmlight_keeps_indices_sets_weights_and_queries():
    Path("d.svm").write_text(f"3,1 qid:9 cost:2 0:1\n qid:9 {2**40}:2\n")
    x, y, weights, queries = sgdtool.read_svmlight("d.svm", multilabel=True, weights=True, queries=True)
    assert (x.indices.tolist(), y, weights.tolist(), queries.tolist()) == ([0, 2**40], [(1, 3), ()], [2, 1], [9, 9])
    with pytest.raises(sgdtool.SgdtoolError, match=r"d\.svm:2: an index is past"):
        sgdtool.read_svmlight("d.svm", multilabel=True, n_features=5)
    with pytest.warns(UserWarning, match="weights=True"):
        sgdtool.read_svmlight("d.svm", multilabel=True)


def test_label_sets_and_queries_from_matrices():
    x, merit = problem(600, classes=0)
    marks = x[:, :3] > 0.5
    sets = [tuple(np.flatnonzero(own).tolist()) for own in marks]
    models = [sgdtool.train(x, labels, multilabel=True, epochs=10) for labels in (marks, sets, sparse.csr_array(marks))]
    assert models[0].predict(x) == models[1].predict(x) == models[2].predict(x)
    assert sgdtool.evaluate(models[0], x, marks)["micro_f1"] > 0.95
    queries = np.arange(600) // 20
    assert (
        sgdtool.evaluate(sgdtool.train(x, merit, queries=queries, rank=True, epochs=2), x, merit, queries=queries)[
            "error"
        ]
        < 0.2
    )


@pytest.mark.parametrize(
    ("x", "y", "options", "cause"),
    [
        ([[1], [np.nan]], [0, 1], {}, "row 1 of the matrix"),
        ([[1], [1e39]], [0, 1], {}, "row 1 of the matrix"),
        ([[1], [2]], [0, 0.5], {}, "row 1 of the matrix: label 0.5"),
        ([[1], [2]], [0, 1], {"weights": [1, -1]}, "weight"),
        ([[1], [2]], [0], {}, "as many labels"),
        ([[1], [2]], [0, 1], {"alpha": 1}, "no setting 'alpha'"),
    ],
)
def test_bad_input_names_its_cause(x, y, options, cause):
    with pytest.raises(sgdtool.SgdtoolError, match=cause):
        sgdtool.train(x, y, **options)


@pytest.mark.parametrize("batch", [1, 200])
def test_partial_fit_comes_near_to_fit(batch):
    x, y = problem(1500 + 10 * batch, classes=3)
    x, names = x * np.geomspace(0.01, 100, 8), np.array(["a", "b", "c"])[y]
    online = sgdtool.Classifier()
    for start in range(1000, len(y), batch):
        online.partial_fit(x[start : start + batch], names[start : start + batch], classes=["c", "b", "a"])
    whole = sgdtool.Classifier().fit(x[1000:], names[1000:])
    assert online.score(x[:1000], names[:1000]) > whole.score(x[:1000], names[:1000]) - 0.03
    np.testing.assert_allclose(x @ whole.coef_.T + whole.intercept_, whole.decision_function(x), atol=1e-4)


def test_a_run_leaves_no_rows_for_the_collector(tiny_windows):
    x, y = problem(5000)
    gc.collect()
    gc.disable()
    try:
        before = sum(type(thing) is Rows for thing in gc.get_objects())
        sgdtool.train(x, y, loss="hinge", epochs=2)
        assert sum(type(thing) is Rows for thing in gc.get_objects()) <= before
    finally:
        gc.enable()


def test_a_matrix_that_counts_from_zero_is_noticed():
    model, (x, _) = sgdtool.train(CANCER, epochs=1), load_svmlight_file(CANCER_TEST)
    with pytest.warns(UserWarning, match="one lower"):
        model.predict(x)


def test_a_class_with_no_weight_keeps_its_column():
    x, y = problem(200, classes=3)
    assert sgdtool.Classifier().fit(x, y, sample_weight=1.0 * (y != 0)).predict_proba(x).shape == (200, 3)


def test_a_row_that_may_be_weighted_or_unlabelled_is_not_guessed_at():
    model = sgdtool.train(CANCER, weighted=True, epochs=1)
    Path("doubtful.svm").write_text("1:20 2:15\n")
    with pytest.raises(sgdtool.SgdtoolError, match=r"doubtful\.svm:1"):
        model.predict("doubtful.svm")
    for weighted, row in ((False, [0, 20, 15]), (True, [0, 0, 15])):
        assert model.decision_function("doubtful.svm", weighted=weighted) == model.decision_function(np.array([row]))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: sgdtool.read_svmlight(iter([CANCER])), "takes a path"),
        (lambda model: sgdtool.read_svmlight([]), "takes a path"),
        (lambda model: model.predict(CANCER, threshold=90), "from 0 to 1"),
        (lambda model: model.predict(CANCER, threshold=np.nan), "from 0 to 1"),
        (lambda model: sgdtool.evaluate(model, CANCER, rank=True, at=[0]), "1 or more"),
        (lambda model: sgdtool.train(CANCER, classes=[0, 1], class_weight={5: 2}), "names 5"),
    ],
)
def test_an_argument_that_can_mean_nothing_is_refused(call, cause):
    with pytest.raises(sgdtool.SgdtoolError, match=cause):
        call(sgdtool.train(CANCER, epochs=1))
