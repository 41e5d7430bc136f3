"""Seeded synthetic inputs for the benchmark, in three shapes that linear models often meet.

Labels follow a logistic rule whose weights depend on the shape alone, so another seed gives a test file.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy import sparse

Draw = Callable[[np.random.Generator, int], sparse.csr_array]
ROWS = {"text": 800_000, "dense": 100_000, "clicks": 2_000_000}
TEST_ROWS = 20_000
BATCH_VALUES = 500_000


def occurrences(columns: np.ndarray, lengths: np.ndarray, width: int) -> sparse.csr_array:
    rows = sparse.csr_array((np.ones(len(columns)), columns, np.r_[0, np.cumsum(lengths)]), (len(lengths), width))
    rows.sum_duplicates()
    return rows


def text(rng: np.random.Generator, count: int) -> sparse.csr_array:
    """Unit-length tf-idf rows of about 75 words, from a Zipf vocabulary of 50,000."""
    width = 50_000
    lengths = 5 + rng.geometric(1 / 80, count)
    ranks = (10 * (width / 10 + 1) ** rng.random(lengths.sum()) - 10).astype(np.int64)
    rows = occurrences(ranks, lengths, width)
    rows.data = (1 + np.log(rows.data)) * np.log(2 + rows.indices / 10)
    rows.data /= np.repeat(np.sqrt(rows.power(2).sum(axis=1)), np.diff(rows.indptr))
    rows.indices = (rows.indices.astype(np.int64) * 7919 % width).astype(rows.indices.dtype)
    return rows.sorted_indices()


def dense(rng: np.random.Generator, count: int) -> sparse.csr_array:
    """500 signed features, each correlated with its neighbours."""
    walk = np.cumsum(rng.standard_normal((count, 504)), axis=1)
    return sparse.csr_array((walk[:, 4:] - walk[:, :-4]) / 40)


def clicks(rng: np.random.Generator, count: int) -> sparse.csr_array:
    """40 categorical fields of 10 to a million levels, hashed into 2²⁴ indices."""
    levels = np.geomspace(10, 1e6, 40) ** rng.random((count, 40))
    hashed = (levels.astype(np.int64) * 40 + np.arange(40)) * 2_246_822_519 % ((1 << 24) - 1)
    rows = occurrences(hashed.ravel(), np.full(count, 40), (1 << 24) - 1)
    rows.data[:] = 1
    return rows


# How to draw rows, their usual length, the spread of the hidden weights, and the bias.
SHAPES: dict[str, tuple[Draw, int, float, float]] = {
    "text": (text, 75, 8, 0),
    "dense": (dense, 500, 1.5, 0),
    "clicks": (clicks, 40, 0.3, -3.5),
}


def lines(shape: str, count: int, seed: int) -> Iterator[tuple[int, str]]:
    """Each row's label, and its pairs as text."""
    draw, length, spread, bias = SHAPES[shape]
    rng, hidden = np.random.default_rng(seed), None
    step = BATCH_VALUES // length
    for start in range(0, count, step):
        rows = draw(rng, min(step, count - start))
        if hidden is None:
            hidden = spread * np.random.default_rng(0).standard_normal(rows.shape[1])
        labels = np.where(rows @ hidden + bias + rng.logistic(size=rows.shape[0]) > 0, 1, -1)
        spell = "{}:1".format if shape == "clicks" else "{}:{:.7f}".format
        pairs = list(map(spell, (rows.indices + 1).tolist(), rows.data.tolist()))
        for label, first, end in zip(labels.tolist(), rows.indptr[:-1], rows.indptr[1:], strict=True):
            yield label, " ".join(pairs[first:end])


def written(shape: str, size: float, seed: int = 1) -> Path:
    """The svmlight file, made if need be. The same rows in Vowpal Wabbit's syntax are beside it, as .vw."""
    count = round(ROWS[shape] * size)
    path = Path(f"{shape}-{count}-{seed}.svm")
    if not path.exists():
        partial = path.with_suffix(".partial")
        with open(partial, "w") as plain, open(path.with_suffix(".vw"), "w") as for_vw:
            for label, pairs in lines(shape, count, seed):
                plain.write(f"{label} {pairs}\n")
                for_vw.write(f"{label} | {pairs}\n")
        partial.rename(path)
    return path


def test_file(shape: str) -> Path:
    return written(shape, TEST_ROWS / ROWS[shape], seed=2)


def describe(shape: str, data: Path) -> str:
    return f"{shape}, {data.stat().st_size / 1e6:,.0f} MB"
