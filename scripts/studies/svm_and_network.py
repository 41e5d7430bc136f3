"""Why does an SVM solver often beat a one-layer network with the same loss? See docs/studies/svm-and-network.md."""

from itertools import product
from pathlib import Path

import numpy as np
from running import ROOT, Trainer, parse_arguments, put_table, sgdtool, write_rows

SKEWS = {"balanced": (500, 500), "skewed": (950, 50), "very skewed": (990, 10)}
CS = (0.1, 1, 10, 100)
LOSSES = ("hinge", "squared-hinge", "log")
NETWORK = "-a sgd --schedule decay --momentum 0.9 --eta0 0.002 --epochs 50 --scale whiten --bias penalised"
# {decay} is 1/C.
METHODS = {
    **{f"exact, {loss}": f"-a exact -l {loss} -C {{c}}" for loss in LOSSES},
    **{f"network 1/C, {loss}": f"{NETWORK} -l {loss} --lambda {{decay}}" for loss in LOSSES[1:]},
    **{f"network 1/(Cn), {loss}": f"{NETWORK} -l {loss} -C {{c}}" for loss in LOSSES[1:]},
    **{f"ASGD, {loss}": f"-l {loss} -C {{c}}" for loss in LOSSES},
}
DRAWN = ["exact, hinge", "exact, squared-hinge", "network 1/C, squared-hinge", "network 1/C, log"]
DRAWN += ["network 1/(Cn), squared-hinge", "ASGD, log"]
DECAYS = {"1/(Cn)": "-C {c}", "1/C": "--lambda {decay}"}
CAUSES = {
    (decay, scale, bias, "exact"): f"-a exact -l squared-hinge {DECAYS[decay]} --scale {scale} --bias {bias}"
    for decay, scale, bias in product(DECAYS, ("none", "whiten"), ("free", "penalised"))
} | {(decay, "whiten", "penalised", "momentum"): METHODS[f"network {decay}, squared-hinge"] for decay in DECAYS}


def write_clouds(path: Path, counts: tuple[int, int], seed: int) -> Path:
    """Two Gaussian clouds, four standard deviations apart, stretched and moved off the origin."""
    labels = np.repeat([0, 1], counts)
    points = np.random.default_rng([seed, *counts]).standard_normal((len(labels), 2)) + np.outer(labels, [2.4, 3.2])
    points = points @ np.array([[3.0, 0.6], [0, 1.0]]) + [10, 5]
    return write_rows(path, labels.tolist(), (enumerate(point, 1) for point in points.tolist()))


def write_iris(path: Path) -> Path:
    """All 150 flowers, by the length and width of their sepals."""
    lines = [line for part in ("train", "test") for line in (ROOT / f"data/iris.{part}.svm").read_text().splitlines()]
    path.write_text("".join(" ".join(line.split()[:3]) + "\n" for line in lines))
    return path


class Study:
    def __init__(self) -> None:
        arguments = parse_arguments(__doc__)
        folder, self.docs, self.seeds = arguments.folder, arguments.docs, range(arguments.seeds)
        self.trainer, self.page = Trainer(arguments), arguments.docs / "svm-and-network.md"
        test, iris = write_clouds(folder / "clouds.svm", (5000, 5000), 0), write_iris(folder / "iris.svm")
        self.files = {
            name: [(write_clouds(folder / f"clouds-{counts[1]}-{seed}.svm", counts, seed), test) for seed in self.seeds]
            for name, counts in SKEWS.items()
        } | {"Iris": [(iris, iris) for _ in self.seeds]}

    def runs(self, data: str, options: str, c: float) -> list[tuple[Path, Path, str]]:
        options = options.format(c=c, decay=1 / c)
        return [(*self.files[data][seed], f"{options} --seed {seed}") for seed in self.seeds]

    def errors(self, data: str, options: str, c: float) -> np.ndarray:
        """The balanced error of each seed, in percent."""
        trainings = [self.trainer.training(*run) for run in self.runs(data, options, c)]
        return 100 * np.array([training["history"][-1]["test_balanced_error"] for training in trainings])

    def cells(self, data: str, options: str) -> list[str]:
        errors = [self.errors(data, options, c) for c in CS]
        return [f"{np.median(error):.1f} ({error.min():.1f}–{error.max():.1f})" for error in errors]

    def train(self) -> None:
        cases = [*product(self.files, METHODS.values(), CS), *product(["very skewed"], CAUSES.values(), CS)]
        self.trainer.train_all(run for case in cases for run in self.runs(*case))

    def tabulate(self) -> None:
        heads = [f"C = {c}" for c in CS]
        rows = [[data, name, *self.cells(data, METHODS[name])] for data, name in product(self.files, METHODS)]
        put_table(self.page, "methods", ["Data", "Method", *heads], rows, left=2)
        rows = [[*cause, *self.cells("very skewed", options)] for cause, options in CAUSES.items()]
        put_table(self.page, "causes", ["Decay", "Scaling", "Bias", "Solver", *heads], rows, left=4)
        rows = [[loss, *(f"{self.widest_gap(data, loss):.2f}" for data in self.files)] for loss in LOSSES]
        put_table(self.page, "gaps", ["Loss", *self.files], rows)

    def widest_gap(self, data: str, loss: str) -> float:
        own, exact = METHODS[f"ASGD, {loss}"], METHODS[f"exact, {loss}"]
        return max(np.abs(self.errors(data, own, c) - self.errors(data, exact, c)).max() for c in CS)

    def draw(self, name: str, cases: list[tuple[str, float]]) -> None:
        """A row of panels for each case, from the first seed."""
        words: list[object] = []
        for data, c in cases:
            words += ["--data", self.files[data][0][0]]
            for method in DRAWN:
                words += [
                    self.trainer.model(*self.runs(data, METHODS[method], c)[0]),
                    "--name",
                    f"{method}\n{data}, C = {c}",
                ]
        sgdtool("plot", "regions", *words, "-o", self.docs / name)


if __name__ == "__main__":
    study = Study()
    study.train()
    study.tabulate()
    study.draw("regions-by-data.png", [(data, 1) for data in study.files])
    study.draw("regions-by-c.png", [("very skewed", c) for c in CS])
