"""A loss with its parameter. The formulas are in `kernels/losses.py`."""

from dataclasses import dataclass, field

import numpy as np

from sgdtool.data.label_sets import Members
from sgdtool.data.rows import Array
from sgdtool.kernels.losses import Judge
from sgdtool.settings import LOSS_OPTIONS, REGRESSION_LOSSES, Settings


@dataclass(frozen=True)
class Loss:
    name: str
    parameter: float = 0.0  # δ, ε or the quantile
    members: Members | None = field(default=None, compare=False)  # if the targets are the numbers of label sets

    @classmethod
    def chosen(cls, settings: Settings, targets: Array, members: Members | None = None) -> "Loss":
        """Unless they are given, δ and ε follow the spread of the targets, so that their unit does not matter."""
        if settings.loss not in LOSS_OPTIONS:
            return cls(settings.loss, members=members)
        given = getattr(settings, LOSS_OPTIONS[settings.loss])
        deviations = np.abs(targets - np.median(targets))
        spread = float(np.median(deviations) or deviations.mean() or 1)
        default = {"huber": spread, "epsilon-insensitive": spread / 10, "quantile": 0.5}[settings.loss]
        return cls(settings.loss, default if given is None else given)

    @property
    def regression(self) -> bool:
        return self.name in REGRESSION_LOSSES

    @property
    def square_curvature(self) -> float:
        """The second derivative of a loss that grows as a square, and 0 for any other."""
        return {"squared-hinge": 2, "squared": 1}.get(self.name, 0)

    def is_softmax(self, outputs: int) -> bool:
        return self.name == "log" and outputs > 1 and not self.members

    def empty_tally(self, outputs: int) -> Array:
        """For each class, or for all rows if they have no one class: their weight, weighted loss and misses."""
        return np.zeros((1 if self.regression or self.members else max(outputs, 2), 3))

    def truth(self, targets: Array, outputs: int) -> Array:
        """For each row, a mark for each output that should be positive."""
        if self.members:
            return self.members.table(targets)
        return np.asarray(targets[:, None] == (np.arange(outputs) if outputs > 1 else 1))

    def assess(self, scores: Array, targets: Array) -> tuple[Array, Array, Array]:
        """Each row's loss, its miss (1 for a wrong class, or the squared residual), and its slopes."""
        judge = Judge(self, scores.shape[1])
        table = judge.assess_rows(np.ascontiguousarray(scores), np.ascontiguousarray(targets, np.float64))
        return table[:, 0], table[:, 1], table[:, 2:]

    def curvatures(self, scores: Array, slopes: Array, targets: Array) -> Array:
        """About the second derivative of a smooth loss in each score, and never 0."""
        if self.name == "log":
            return np.asarray(np.abs(slopes) * (1 - np.abs(slopes)) + 1e-9)
        if self.name == "poisson":
            return np.asarray(np.exp(scores) + 1e-9 * targets[:, None] + 1e-30)
        if self.regression:
            return np.asarray(1 / np.maximum(np.abs(scores - targets[:, None]) / (self.parameter or np.inf), 1))
        return np.asarray(((slopes != 0) + 1e-3) * (1 if self.name == "smooth-hinge" else 2))

    def constant_for_shares(self, shares: Array) -> Array:
        """Scores that do well with no features, given each class's share of the rows."""
        if self.name == "log":
            logs = np.log(shares)
            scores: Array = logs - (logs[0] if len(shares) == 2 else logs.mean())
        else:
            scores = (2 * shares - 1) * (self.name != "perceptron")
        return scores[1:] if len(shares) == 2 else scores

    def constant_for_targets(self, targets: Array, weights: Array) -> Array:
        """The like, for a regression."""
        mean = np.average(targets, weights=weights)
        if self.name == "squared":
            return np.array([mean])
        if self.name == "poisson":
            return np.log([mean or 1 / len(targets)])
        share = self.parameter if self.name == "quantile" else 0.5
        return np.array([np.quantile(targets, share, weights=weights, method="inverted_cdf")])
