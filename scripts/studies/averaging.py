"""How much does averaging buy? See docs/studies/averaging.md."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product

import numpy as np
import public_sets
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter, PercentFormatter, StrMethodFormatter
from running import Trainer, parse_arguments, put_table

from sgdtool.model.file import read_model
from sgdtool.plots.style import COLOURS, drawing, legend_below, panels, rows_on_log_axis

# The one loss that every method has, so that their losses compare.
COMMON = "--loss squared-hinge"
EPOCHS = 3
STEP_FACTORS = (0.1, 0.3, 1, 3, 10)
L1S = (1e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3)
BLUE, RED, GREEN, PINK, ORANGE, SKY, BLACK, *_ = COLOURS
# Options, colour and dashes.
METHODS = {
    "SGD, decay": ("-a sgd --schedule decay", RED, "--"),
    "ASGD, decay, plain mean": ("--schedule decay --average-start 0", SKY, "--"),
    "ASGD, decay": ("--schedule decay", BLUE, "--"),
    "SGD": ("-a sgd", RED, "-"),
    "ASGD, plain mean": ("--average-start 0", SKY, "-"),
    "ASGD": ("-a asgd", BLUE, "-"),
    "FTRL": ("-a ftrl", GREEN, "-"),
    "PA": ("-a pa", ORANGE, "-"),
    "AROW": ("-a arow", PINK, "-"),
}
SPARSE_METHODS = {
    "FOBOS": (f"-a sgd -e {EPOCHS}", RED),
    "Averaged FOBOS": (f"-a asgd -e {EPOCHS}", BLUE),
    "FTRL": (f"-a ftrl -e {EPOCHS}", GREEN),
    "Exact": ("-a exact", BLACK),
}
KEYS = {"test_loss": "Test loss", "test_error": "Test error"}


class Study:
    def __init__(self) -> None:
        arguments = parse_arguments(__doc__)
        self.trainer, self.docs, self.seeds = Trainer(arguments), arguments.docs, range(arguments.seeds)
        self.files = {
            "WordNet (sparse)": public_sets.wordnet(arguments.folder),
            "Fashion-MNIST (dense)": public_sets.fashion(arguments.folder),
        }
        self.exact, self.steps = {}, {}

    def runs(self, data: str, options: str) -> list[tuple]:
        return [(*self.files[data], f"{options} --seed {seed}") for seed in self.seeds]

    def options(self, data: str, method: str) -> str:
        penalty = "" if method in ("PA", "AROW") else f"--scaled-lambda {self.exact[data]['chosen']['lambda']}"
        return f"{COMMON} {METHODS[method][0]} {penalty}"

    def curve_runs(self, data: str, method: str) -> list[tuple]:
        return self.runs(data, f"{self.options(data, method)} -e {EPOCHS} --curve")

    def step_runs(self, data: str, method: str, factor: float) -> list[tuple]:
        return self.runs(data, f"{self.options(data, method)} -e 1 --eta0 {factor * self.steps[data, method]:.3g}")

    def sparse_runs(self, data: str, method: str, l1: float) -> list[tuple]:
        l1 *= 10 if "dense" in data else 1  # where each feature is in every row, it takes more to remove one
        return self.runs(data, f"{SPARSE_METHODS[method][0]} --l1 {l1:g}")[: 1 if method == "Exact" else None]

    def train(self) -> None:
        trainer, cases = self.trainer, list(product(self.files, METHODS))
        exact_runs = {data: (*files, f"{COMMON} -a exact") for data, files in self.files.items()}
        trainer.train_all(exact_runs.values())
        self.exact = {data: trainer.training(*run) for data, run in exact_runs.items()}
        trainer.train_all(run for case in cases for run in self.curve_runs(*case))
        for case in cases:
            self.steps[case] = np.median([training["chosen"]["eta0"] for training in self.finished(*case)])
        trainer.train_all(run for case in cases for factor in STEP_FACTORS for run in self.step_runs(*case, factor))
        trainer.train_all(run for case in product(self.files, SPARSE_METHODS, L1S) for run in self.sparse_runs(*case))

    def finished(self, data: str, method: str) -> list[dict]:
        return [training for run in self.curve_runs(data, method) if (training := self.trainer.training(*run))]

    def figures(self, runs: list[tuple], key: str, epoch: int = 0) -> np.ndarray:
        """For each seed; infinite for a run that diverged."""
        trainings = [self.trainer.training(*run) for run in runs]
        return np.array([training["history"][epoch - 1][key] if training else np.inf for training in trainings])

    def best(self, data: str, key: str) -> float:
        return self.exact[data]["history"][-1][key]

    def sparsity(self, data: str, method: str, l1: float) -> float:
        models = [read_model(str(self.trainer.model(*run))) for run in self.sparse_runs(data, method, l1)]
        return np.median([np.count_nonzero(model.weights) for model in models])

    def tabulate(self) -> None:
        def spread(values: np.ndarray, form: str) -> str:
            sound = values[np.isfinite(values)]
            text = f"{sound.mean():{form}}" + (f" ± {sound.std(ddof=1):{form}}" if len(sound) > 1 else "")
            return text + f", {len(values) - len(sound)} diverged" * (len(sound) < len(values))

        page, rows = self.docs / "averaging.md", []
        for data in self.files:
            loss, error = (self.best(data, key) for key in KEYS)
            rows.append([data, "Exact", "", f"{loss:.4f}", f"{100 * error:.2f}", ""])
            for method in METHODS:
                runs = self.curve_runs(data, method)
                cells = [spread(self.figures(runs, "test_loss", epoch), ".4f") for epoch in (1, EPOCHS)]
                cells.append(spread(100 * self.figures(runs, "test_error"), ".2f"))
                by_step = [np.median(self.figures(self.step_runs(data, method, k), "test_loss")) for k in STEP_FACTORS]
                worst = f"{max(by_step):.3f}" if max(by_step) < 10 else "diverged"
                rows.append([data, method, *cells, f"{min(by_step):.3f} to {worst}"])
        heads = ["Data", "Method", "Loss, 1 epoch", f"Loss, {EPOCHS} epochs", "Error, %", "Loss over the steps"]
        put_table(page, "methods", heads, rows, left=2)
        rows = []
        for data, l1 in product(self.files, L1S):
            rows.append([data, self.sparse_runs(data, "Exact", l1)[0][2].split()[3]])
            for method in SPARSE_METHODS:
                loss = spread(self.figures(self.sparse_runs(data, method, l1), "test_loss"), ".4f")
                rows[-1].append(f"{loss} ({self.sparsity(data, method, l1):,.0f})")
        put_table(page, "sparsity", ["Data", "`--l1`", *SPARSE_METHODS], rows, left=2)

    @contextmanager
    def figure(self, name: str, keys: list[str]) -> Iterator[tuple[Figure, list]]:
        """With a panel for each data set and key."""
        with open(self.docs / name, "wb") as stream, drawing(stream, "png") as figure:
            cases = list(product(self.files, keys))
            every = panels(figure, len(cases), 2, (5, 3.5))
            yield figure, [(axes, *case) for axes, case in zip(every, cases, strict=True)]
            for axes, (data, key) in zip(every, cases, strict=True):
                axes.set(title=data, ylabel=KEYS[key])
                if key == "test_error":
                    axes.yaxis.set_major_formatter(PercentFormatter(1))

    def draw_methods(self, name: str, keys: list[str], points) -> None:
        """`points` gives the x values, and the y values of each seed."""
        with self.figure(name, keys) as (figure, cases):
            for axes, data, key in cases:
                for method, (_, ink, dashes) in METHODS.items():
                    x, y = points(axes, data, method, key)
                    y = np.minimum(y, 10)
                    axes.plot(x, np.median(y, axis=0), color=ink, linestyle=dashes)
                    axes.fill_between(x, y.min(axis=0), y.max(axis=0), color=ink, alpha=0.1, linewidth=0)
                best = self.best(data, key)
                axes.axhline(best, color=BLACK, linewidth=1, linestyle=":")
                axes.set_ylim(0.96 * best, (1.7 if "sparse" in data else 1.35) * best)
            entries = [(Line2D([], [], color=ink, ls=dashes), method) for method, (_, ink, dashes) in METHODS.items()]
            legend_below(figure, [*entries, (Line2D([], [], color=BLACK, lw=1, ls=":"), "Exact")])

    def by_rows(self, axes, data: str, method: str, key: str) -> tuple[list[int], np.ndarray]:
        curves = [training["curve"][6 if "sparse" in data else 4 :] for training in self.finished(data, method)]
        rows_on_log_axis(axes)
        return [point["rows"] for point in curves[0]], np.array([[point[key] for point in curve] for curve in curves])

    def by_step(self, axes, data: str, method: str, key: str) -> tuple[tuple[float, ...], np.ndarray]:
        axes.set(xscale="log", xlabel="First step, over the one chosen")
        axes.set_xticks(STEP_FACTORS, map(str, STEP_FACTORS))
        axes.xaxis.set_minor_formatter(NullFormatter())
        return STEP_FACTORS, np.array([self.figures(self.step_runs(data, method, k), key) for k in STEP_FACTORS]).T

    def draw_sparsity(self) -> None:
        with self.figure("sparsity.png", list(KEYS)) as (figure, cases):
            for axes, data, key in cases:
                entries = []
                for method, (_, ink) in SPARSE_METHODS.items():
                    x = [self.sparsity(data, method, l1) for l1 in L1S]
                    y = np.array([self.figures(self.sparse_runs(data, method, l1), key) for l1 in L1S]).T
                    entries.append((axes.plot(x, np.median(y, axis=0), color=ink, marker="o", ms=3.5)[0], method))
                    axes.fill_between(x, y.min(axis=0), y.max(axis=0), color=ink, alpha=0.1, linewidth=0)
                axes.set(xscale="log" if "sparse" in data else "linear", xlabel="Weights that are not 0")
                axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
                axes.xaxis.set_minor_formatter(NullFormatter())
            legend_below(figure, entries)


if __name__ == "__main__":
    study = Study()
    study.train()
    study.tabulate()
    study.draw_methods("learning.png", list(KEYS), study.by_rows)
    study.draw_methods("steps.png", ["test_loss"], study.by_step)
    study.draw_sparsity()
