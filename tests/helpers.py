import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy import sparse

from sgdtool import scoring
from sgdtool.data.reader import Reading, read_blocks
from sgdtool.data.rows import Rows
from sgdtool.data.sources import find_sources
from sgdtool.inputs import Files
from sgdtool.settings import Settings
from sgdtool.training import loop
from sgdtool.training.job import Job

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT / "data"
CANCER, CANCER_TEST = DATA / "breast-cancer.train.svm", DATA / "breast-cancer.test.svm"
SGDTOOL = str(Path(sys.executable).with_name("sgdtool"))


def run(*words, status=0, stdin=b""):
    """Run the installed command, and require the given exit status."""
    done = subprocess.run([SGDTOOL, *map(str, words)], input=stdin, capture_output=True, timeout=60)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr and "internal error" not in done.stderr
    return done


def run_json(*words):
    return [json.loads(line) for line in run(*words, "--json").stdout.splitlines()]


def write(path, x, y, weights=None):
    with open(path, "w") as out:
        for at, (label, row) in enumerate(zip(y.tolist(), np.asarray(x).tolist(), strict=True)):
            cost = [] if weights is None else [f"cost:{weights[at]}"]
            print(label, *cost, *(f"{j}:{value:.9g}" for j, value in enumerate(row, 1) if value), file=out)
    return Path(path)


def read(*paths, **reading):
    """Each row as (label, weight, [(index, value), ...])."""
    found = []
    for block in read_blocks(find_sources(paths), Reading(**reading), lambda rows: None):
        rows = block.rows
        pairs = list(zip(rows.indices.tolist(), rows.values.tolist(), strict=True))
        found += [
            (rows.labels[i], rows.weights[i], pairs[rows.starts[i] : rows.starts[i + 1]]) for i in range(len(rows))
        ]
    return found


def read_text(text, **reading):
    Path("f.svm").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read("f.svm", **reading)


def as_rows(x, y, weights=None, first_index=0, index_type=np.uint32):
    matrix = sparse.csr_array(x)
    return Rows(
        np.asarray(y, np.float64),
        np.ones(len(y), np.float32) if weights is None else weights.astype(np.float32),
        matrix.indptr.astype(np.int64),
        (matrix.indices + first_index).astype(index_type),
        matrix.data.astype(np.float32),
    )


def train(*paths, threads=None, **settings):
    return loop.train(Job(Files(find_sources(paths), Reading(threads=threads)), Settings(**settings), threads or 2))


def fit(x, y, weights=None, **settings):
    return train(write("fit.svm", x, y, weights), **settings)


def scores(model, x):
    rows = as_rows(x, np.zeros(len(x)), first_index=1, index_type=np.uint64)
    return model.scorer.score(rows, model.scorer.features.look_up(rows.indices))


def evaluate(model, x, y, weights=None):
    return scoring.evaluate(model, find_sources([write("eval.svm", x, y, weights)]), Reading())


def loss_on(model, x, y):
    targets = y if model.loss.regression else np.searchsorted(model.classes, y)
    return model.loss.assess(scores(model, x), targets)[0].mean()


def problem(rows, width=8, classes=2, density=1.0, seed=0, strength=2.0):
    """Features, and labels from a noisy linear rule. With `classes=0` the labels are real numbers."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, width)) * (rng.random((rows, width)) < density)
    truth = x @ rng.standard_normal((width, classes or 1)) * strength / np.sqrt(width * density)
    y = (truth + rng.gumbel(size=truth.shape)).argmax(axis=1) if classes else truth[:, 0] + rng.standard_normal(rows)
    return x.astype(np.float32).astype(np.float64), y
