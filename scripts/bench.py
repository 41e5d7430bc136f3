"""Time sgdtool beside its peers, from file to model, and print a Markdown table. docs/benchmarks.md has the method."""

import argparse
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapes

ROWS = {"text": 800_000, "dense": 100_000, "clicks": 2_000_000}
TEST_ROWS = 20_000
SGDTOOL = Path(sys.executable).with_name("sgdtool")
VW = [sys.executable, "-m", "vowpalwabbit", "--quiet", "--loss_function", "logistic"]
# A child's peak memory starts at its parent's, so each command is run from a small process of its own.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
SKLEARN = """
import sys, numpy, sklearn.datasets, sklearn.linear_model
x, y = sklearn.datasets.load_svmlight_file(sys.argv[1], zero_based=False)
x.indices, x.indptr = x.indices.astype("i4"), x.indptr.astype("i4")
model = sklearn.linear_model.SGDClassifier(loss="log_loss", random_state=0).fit(x, y)
numpy.save(sys.argv[2], numpy.r_[model.intercept_, model.coef_[0]])
"""


@dataclass
class Tool:
    name: str
    train: list[object]
    test_scores: Callable[[], np.ndarray]
    slow: bool = False  # run it once only


def output(*command: object) -> list[str]:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()


def tools_for(shape: str, data: Path, test: Path, folder: Path) -> list[Tool]:
    own, vw, liblinear, sklearn, scores = (folder / name for name in ("own", "vw", "liblinear", "sk.npy", "scores"))

    def vw_scores() -> np.ndarray:
        output(*VW, "-t", "-i", vw, "-d", test.with_suffix(".vw"), "-p", scores)
        return np.loadtxt(scores)

    def liblinear_scores() -> np.ndarray:
        output("liblinear-predict", "-q", "-b", 1, test, liblinear, scores)
        column = scores.read_text().split("\n", 1)[0].split().index("1")
        positive = np.loadtxt(scores, skiprows=1)[:, column].clip(1e-7, 1 - 1e-7)
        return np.log(positive / (1 - positive))

    def sklearn_scores() -> np.ndarray:
        from sklearn.datasets import load_svmlight_file

        x, weights = load_svmlight_file(test, zero_based=False)[0], np.load(sklearn)
        x.resize(x.shape[0], len(weights) - 1)
        return x @ weights[1:] + weights[0]

    def own_scores() -> np.ndarray:
        return np.loadtxt(output(SGDTOOL, "predict", own, test, "--output", "score"))

    bits = 24 if shape == "clicks" else 18
    tools = [
        Tool("sgdtool", [SGDTOOL, "train", data, "-o", own], own_scores),
        Tool("Vowpal Wabbit", [*VW, "-d", data.with_suffix(".vw"), "-b", bits, "-f", vw], vw_scores),
        Tool("scikit-learn", [sys.executable, "-c", SKLEARN, data, sklearn], sklearn_scores, slow=True),
    ]
    if shutil.which("liblinear-train"):
        command: list[object] = ["liblinear-train", "-q", "-s", 0, "-B", 1, data, liblinear]
        tools.append(Tool("LIBLINEAR", command, liblinear_scores, slow=True))
    else:
        print("LIBLINEAR is left out: install Debian's liblinear-tools to include it.", file=sys.stderr)
    return tools


def race(shape: str, rows: int, rounds: int, folder: Path) -> None:
    data, test = shapes.written(folder, shape, rows, seed=1), shapes.written(folder, shape, TEST_ROWS, seed=2)
    tools = tools_for(shape, data, test, folder)
    runs: dict[str, list[list[float]]] = {tool.name: [] for tool in tools}
    for turn in range(rounds + 1):  # the first only warms the page cache
        for tool in tools:
            if not tool.slow or turn == rounds:
                measured = output(sys.executable, "-c", MEASURE, *tool.train)[0]
                runs[tool.name] += [list(map(float, measured.split()))] * (turn > 0)
    labels, own_seconds = np.loadtxt(test, usecols=0), [seconds for seconds, _ in runs["sgdtool"]]
    for tool in tools:
        seconds, peaks = zip(*runs[tool.name], strict=True)
        ratios = [theirs / ours for theirs, ours in zip(seconds[::-1], own_seconds[::-1], strict=False)]
        spread = f" ({min(ratios):.1f} to {max(ratios):.1f})" if min(ratios) < max(ratios) else ""
        megabytes = max(peaks) / (1 << 20 if sys.platform == "darwin" else 1 << 10)
        loss = np.logaddexp(0, -labels * tool.test_scores()).mean()
        cells = [f"{shape}, {data.stat().st_size / 1e6:,.0f} MB", tool.name, f"{statistics.median(seconds):.2f}"]
        cells += [f"{statistics.median(ratios):.1f}{spread}", f"{megabytes:,.0f}", f"{loss:.4f}"]
        print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", help=f"any of {', '.join(ROWS)}; all by default")
    parser.add_argument("--size", type=float, default=1, help="a multiple of the usual rows")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--folder", type=Path, default=Path("build/bench"), help="for the inputs, which take 5 GB")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    print("| Input | Tool | Seconds | Times sgdtool's | Peak MB | Test loss |\n|---|---|--:|--:|--:|--:|")
    for shape in args.shapes or ROWS:
        race(shape, int(ROWS[shape] * args.size), args.rounds, args.folder)


if __name__ == "__main__":
    main()
