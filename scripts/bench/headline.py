"""The default run on three shapes, beside three peers, with the test loss of each."""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import shapes
from timing import SGDTOOL, VW, head, in_turn, output, row

SKLEARN = """
import sys, numpy, sklearn.datasets, sklearn.linear_model
x, y = sklearn.datasets.load_svmlight_file(sys.argv[1], zero_based=False)
x.indices, x.indptr = x.indices.astype("i4"), x.indptr.astype("i4")
model = sklearn.linear_model.SGDClassifier(loss="log_loss", random_state=0).fit(x, y)
numpy.save(sys.argv[2], numpy.r_[model.intercept_, model.coef_[0]])
"""


def tools_for(shape: str, data: Path, test: Path) -> dict[str, tuple[str, Callable[[], np.ndarray]]]:
    """How each trains, and how it then scores the test file."""

    def own_scores() -> np.ndarray:
        return np.loadtxt(output(f"{SGDTOOL} predict own {test} --output score").splitlines())

    def vw_scores() -> np.ndarray:
        output(f"{VW} -t -i vw -d {test.with_suffix('.vw')} -p scores")
        return np.loadtxt("scores")

    def liblinear_scores() -> np.ndarray:
        return np.loadtxt(output(f"{SGDTOOL} predict liblinear {test} --output score").splitlines())

    def sklearn_scores() -> np.ndarray:
        from sklearn.datasets import load_svmlight_file

        x, weights = load_svmlight_file(test, zero_based=False)[0], np.load("sk.npy")
        x.resize(x.shape[0], len(weights) - 1)
        return x @ weights[1:] + weights[0]

    vw = f"{VW} --loss_function logistic -d {data.with_suffix('.vw')} -b {24 if shape == 'clicks' else 18} -f vw"
    return {
        "sgdtool": (f"{SGDTOOL} train {data} -o own", own_scores),
        "Vowpal Wabbit": (vw, vw_scores),
        "scikit-learn": (f"{sys.executable} -c {shlex.quote(SKLEARN)} {data} sk.npy", sklearn_scores),
        "LIBLINEAR": (f"liblinear-train -q -s 0 -B 1 {data} liblinear", liblinear_scores),
    }


def run(size: float, rounds: int, chosen: Callable[[str], bool]) -> None:
    head("Input", "Tool", "Seconds", "Times sgdtool's", "Peak MB", "Test loss", left=2)
    for shape in filter(chosen, shapes.ROWS):
        data, test = shapes.written(shape, size), shapes.test_file(shape)
        tools, labels = tools_for(shape, data, test), np.loadtxt(test, usecols=0)
        results = in_turn([command for command, _ in tools.values()], rounds)
        for (name, (_, scores)), (seconds, peak) in zip(tools.items(), results, strict=True):
            loss, ratio = np.logaddexp(0, -labels * scores()).mean(), seconds / results[0][0]
            row(shapes.describe(shape, data), name, f"{seconds:.2f}", f"{ratio:.1f}", f"{peak:,.0f}", f"{loss:.4f}")
