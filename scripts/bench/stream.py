"""Ten gigabytes through a pipe: the rate, the memory, and the drift of float32 from a twin in float64."""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import shapes
import variants
from timing import SGDTOOL, head, output, row

import sgdtool
from sgdtool.solvers.adaptive import AdaptiveSolver

BYTES, TENTHS = 10.5e9, 10
MOST_FEATURES = 100_000


def rates_and_memory(data: Path, repeats: int) -> tuple[list[float], list[float]]:
    """In each tenth of the run: GB a second, and resident MB."""
    rates, memory = [], []
    with subprocess.Popen([SGDTOOL, "train", "-", "-o", "own", "-q"], stdin=subprocess.PIPE) as training:
        for _ in range(TENTHS):
            start = time.perf_counter()
            subprocess.run(["cat", *[data] * (repeats // TENTHS)], stdout=training.stdin, check=True)
            rates.append(repeats // TENTHS * data.stat().st_size / 1e9 / (time.perf_counter() - start))
            memory.append(psutil.Process(training.pid).memory_info().rss / 2**20)
    assert training.returncode == 0
    return rates, memory


def drift(data: Path, repeats: int) -> tuple[int, float]:
    """The rows, and the distance between the two averages over their length. The twin is shown the same steps."""
    shutil.copy(Path(__file__).with_name("float64_twin.py"), "compiled_twin.py")
    output(f"{Path(sys.executable).with_name('cythonize')} -iq compiled_twin.py 2>&1")
    sys.path.append(".")
    import compiled_twin

    learn, tables = AdaptiveSolver.learn, {}

    def learn_twice(solver: AdaptiveSolver, rows, picks: np.ndarray, factor: float = 1) -> None:
        if solver not in tables:
            tables[solver] = np.zeros((MOST_FEATURES, 3))
            tables[solver][-1, 1] = solver.bias[0]
        compiled_twin.learn(tables[solver], solver, rows, picks, factor)
        learn(solver, rows, picks, factor)

    with mock.patch.object(AdaptiveSolver, "learn", learn_twice):
        sgdtool.train([data] * repeats)
    solver = max(tables, key=lambda solver: solver.seen)
    _, latest, lag = tables[solver][: solver.width].T
    twin = latest - lag / solver.mass
    return solver.seen, np.linalg.norm(solver.weights()[:, 0] - twin) / np.linalg.norm(twin)


def run(size: float, rounds: int, chosen: Callable[[str], bool]) -> None:
    head("Input", "GB", "Rows", "GB a second, by tenth", "MB, by tenth", "Drift")
    inputs = {
        "text": shapes.written("text", 0.15),
        "rows of 3 features": variants.random_rows("noisy", 500_000, 3, 3000, 4),
    }
    for name in filter(chosen, inputs):
        data = inputs[name]
        repeats = TENTHS * int(np.ceil(size * BYTES / data.stat().st_size / TENTHS))
        (rates, memory), (rows, distance) = rates_and_memory(data, repeats), drift(data, repeats)
        spans = f"{min(rates):.2f} to {max(rates):.2f}", f"{min(memory):.0f} to {max(memory):.0f}"
        row(name, f"{repeats * data.stat().st_size / 1e9:.1f}", f"{rows:,}", *spans, f"{distance:.1e}")
