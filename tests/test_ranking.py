"""--rank"""

from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from helpers import problem, run, run_json, scores, train
from sklearn import metrics
from sklearn.svm import LinearSVC

from sgdtool.data.queries import PAIRS_FOR_EACH_ROW, graded_pairs
from sgdtool.model.file import read_model


def searches(rows, size=10):
    """Each query has its own offset in the first feature and in the grades, which misleads a regression."""
    x, merit = problem(rows, classes=0, density=0.7)
    queries = np.arange(rows) // size
    shift = np.random.default_rng(1).integers(0, 3, rows)[queries]
    x[:, 0] = np.round(x[:, 0] + 4 * shift, 3)
    return x, np.digitize(merit, [1.5, 3]) + shift * (shift > 1), queries


def write_queries(path, x, grades, queries):
    with open(path, "w") as out:
        for row, grade, query in zip(x, grades, queries, strict=True):
            print(grade, f"qid:{query}", *(f"{j}:{value:.9g}" for j, value in enumerate(row, 1) if value), file=out)
    return path


def test_the_hinge_is_ranksvm():
    x, grades, queries = searches(300)
    pairs = np.array(
        [x[i] - x[j] for i, j in permutations(range(300), 2) if queries[i] == queries[j] and grades[i] > grades[j]]
    )
    signs = (-1) ** np.arange(len(pairs))
    peer = LinearSVC(loss="hinge", C=0.1, fit_intercept=False, tol=1e-8, max_iter=10**6).fit(
        pairs * signs[:, None], signs
    )
    model = train(write_queries("d.svm", x, grades, queries), rank=True, loss="hinge", c=0.1, algorithm="exact")
    np.testing.assert_allclose(scores(model, x)[:, 0], x @ peer.coef_[0], atol=0.03)


def test_a_large_query_is_sampled_fairly():
    grades = np.random.default_rng(0).integers(0, 4, 2000)
    better, worse, weights = graded_pairs(np.zeros(2000), grades, np.ones(2000))
    assert len(better) <= (PAIRS_FOR_EACH_ROW + 1) * 2000 and (grades[better] > grades[worse]).all()
    counts = np.bincount(grades)
    np.testing.assert_allclose(
        np.bincount(grades[worse], weights), (counts * (2000 - np.cumsum(counts)))[:3], rtol=0.01
    )


@pytest.mark.parametrize("ties", [False, True])
def test_the_figures_are_scikit_learns(ties):
    x, grades, queries = searches(1000)
    x = np.sign(x[:, 1:3]) if ties else x
    data = write_queries("d.svm", x, grades, queries)
    run("train", data, "--rank", "-o", "m", "-e", 3)
    (report,), own = run_json("eval", "m", data, "--at", 7), scores(read_model("m"), x)[:, 0]
    judged = [queries == query for query in range(100) if grades[queries == query].any()]
    assert report["queries"] == 100 > report["relevant_queries"] == len(judged)
    assert report["ndcg_at_7"] == pytest.approx(
        np.mean([metrics.ndcg_score([2.0 ** grades[q] - 1], [own[q]], k=7) for q in judged])
    )
    assert report["map"] == pytest.approx(
        np.mean([metrics.average_precision_score(grades[q] > 0, own[q]) for q in judged])
    )


def test_it_beats_a_regression_that_queries_mislead():
    data = write_queries("d.svm", *searches(3000))
    run("train", data, "--rank", "-o", "rank", "-e", 3, "--test", data, "--require", "ndcg@4>0.8")
    run("train", data, "-l", "squared", "-o", "regression", "-e", 3)
    assert run_json("eval", "rank", data)[0]["error"] < run_json("eval", "regression", data, "--rank")[0]["error"]


def test_where_blocks_and_files_end_changes_nothing(request):
    x, grades, queries = searches(1900, size=300)
    whole = train(write_queries("d.svm", x, grades, queries), rank=True, epochs=1)
    first, second = write_queries("1.svm", x[:1000], grades[:1000], queries[:1000]), "2.svm"
    write_queries(second, x[1000:], grades[1000:], np.where(queries > 3, queries - 4, queries)[1000:])
    request.getfixturevalue("monkeypatch").setattr("sgdtool.data.chunks.CHUNK_BYTES", 1 << 12)
    assert np.array_equal(train(first, second, rank=True, epochs=1).weights, whole.weights)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 qid:1 1:1\n0 qid:2 1:2\n0 qid:1 1:3\n", "d.svm:3: qid:1 was met before"),
        ("1 qid:1 1:1\n0 1:2\n", "d.svm:2: the row has no qid"),
        ("1 qid:1 1:1\n1 qid:1 1:2\n0 qid:2 1:1\n", "two grades"),
    ],
)
def test_what_cannot_be_ranked_is_refused(text, cause):
    Path("d.svm").write_text(text)
    assert cause in run("train", "d.svm", "--rank", status=1).stderr
