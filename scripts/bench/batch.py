"""The exact solver, tune and the loader, beside the batch tools. The inputs are 0.15 of the usual size."""

import json
import sys
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
import shapes
from timing import SGDTOOL, head, in_turn, measure, output, row

import sgdtool

SHARE = 0.15
# LIBLINEAR's solvers for each loss, with their default tolerances.
SOLVERS = {"log": {0: 0.01, 7: 0.1}, "squared-hinge": {1: 0.1}, "hinge": {3: 0.1}}
EQUAL = 1e-3  # costs that differ by less than this share
LOADING = (
    "import time, scipy.sparse; from {}; start = time.perf_counter(); load('{}'); print(time.perf_counter() - start)"
)


def cost(path: str, data: Path) -> float:
    """At C = 1, with the bias penalised."""
    model = sgdtool.load(path)
    report = sgdtool.evaluate(model, data)
    return (
        report["loss"]
        + float(np.square(model.weights, dtype="f8").sum() + model.bias @ model.bias) / 2 / report["rows"]
    )


def liblinear_at(solver: int, tolerance: float, data: Path, target: float, rounds: int) -> tuple[float, str]:
    """The first tolerance that reaches the target, of the default, a tenth of that and a hundredth."""
    for tighter in (1, 10, 100):
        options = f"-s {solver} -e {tolerance / tighter:g}"
        seconds = in_turn([f"liblinear-train -q {options} -B 1 {data} liblinear"], rounds)[0][0]
        if cost("liblinear", data) <= target:
            return seconds, f"`{options}`"
    return seconds, f"`{options}`, still short"


def run_exact(size: float, rounds: int, chosen: Callable[[str], bool]) -> None:
    head("Input", "Loss", "LIBLINEAR's options", "Seconds", "LIBLINEAR's", "Ratio", left=3)
    for shape, loss in product(filter(chosen, shapes.ROWS), SOLVERS):
        data = shapes.written(shape, SHARE * size)
        command = f"{SGDTOOL} train {data} -o own -a exact -l {loss} -C 1 --bias penalised --tolerance {EQUAL}"
        own = in_turn([command], rounds)[0][0]
        target = (1 + EQUAL) * cost("own", data)
        peer, options = min(liblinear_at(*solver, data, target, rounds) for solver in SOLVERS[loss].items())
        row(shapes.describe(shape, data), loss, options, f"{own:.2f}", f"{peer:.2f}", f"{peer / own:.1f}")


def run_tune(size: float, rounds: int, chosen: Callable[[str], bool]) -> None:
    head("Input", "Seconds", "LIBLINEAR's", "Ratio", "Test error, %", "LIBLINEAR's")
    for shape in filter(chosen, ("text", "dense")):
        data, test = shapes.written(shape, SHARE * size), shapes.test_file(shape)
        own = measure(f"{SGDTOOL} tune {data} -o own")[0]
        search = f"liblinear-train -C -s 2 -B 1 {data} | awk '/Best C/ {{print $4}}'"
        peer = measure(f"liblinear-train -q -s 2 -B 1 -c $({search}) {data} liblinear")[0]
        errors = (
            100 * json.loads(output(f"{SGDTOOL} eval {name} {test} --json"))["error"] for name in ("own", "liblinear")
        )
        row(
            shapes.describe(shape, data),
            f"{own:.1f}",
            f"{peer:.1f}",
            f"{peer / own:.1f}",
            *map("{:.2f}".format, errors),
        )


def run_loader(size: float, rounds: int, chosen: Callable[[str], bool]) -> None:
    head("Input", "`read_svmlight`, seconds", "scikit-learn's", "Ratio")
    for shape in filter(chosen, shapes.ROWS):
        data, loaders = (
            shapes.written(shape, SHARE * size),
            ("sgdtool import read_svmlight", "sklearn.datasets import load_svmlight_file"),
        )
        commands = [f'{sys.executable} -c "{LOADING.format(f"{loader} as load", data)}"' for loader in loaders]
        own, peer = np.median([[float(output(command)) for command in commands] for _ in range(rounds)], axis=0)
        row(shapes.describe(shape, data), f"{own:.3f}", f"{peer:.2f}", f"{peer / own:.0f}")
