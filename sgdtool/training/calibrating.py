"""Gathering scores of rows that the model has not learned, from which a hinge-type model gets its probabilities."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from sgdtool.data.order import differs
from sgdtool.data.rows import Array, Rows
from sgdtool.model.calibration import Calibration, fit_calibration
from sgdtool.model.linear import Model, link_for
from sgdtool.settings import CLASSES, MULTILABEL, Settings
from sgdtool.tasks import Task
from sgdtool.training.problem import Problem
from sgdtool.training.search import FOLDS, fold_picks

MOST_SCORES, MOST_ROWS = 500_000, 20_000
ENOUGH_ROWS = 3000  # no further fold is fitted once this many rows are held out
FEWEST_NEW_ROWS = 500  # with fewer, a resumed model keeps its calibration
GROWTH = 1.2  # a stream is sampled again when its rows have grown by this factor

Weights = tuple[Array, Array]


def needs_calibration(settings: Settings) -> bool:
    return settings.kind in (CLASSES, MULTILABEL) and settings.loss != "log"


class Calibrator:
    def __init__(self, problem: Problem, task: Task, resumed: Model | None = None) -> None:
        self._problem, self._task, self._resumed = problem, task, resumed
        self._parts: list[tuple[Array, Array, Array]] = []  # scores, targets and the rows' own weights
        self._classes, self._next_sample = task.classes, 0.0

    @property
    def most_rows(self) -> int:
        return min(MOST_ROWS, MOST_SCORES // len(self._problem.start))

    def add(self, scores: Array, targets: Array, weights: Array) -> None:
        """The targets and weights are those of encoded rows."""
        if len(self._classes) != len(self._task.classes):
            self._parts, self._classes = [], self._task.classes
        factors = self._task.weight_factors
        self._parts.append((scores, targets, weights / (factors[targets.astype(np.int64)] if len(factors) > 1 else 1)))

    def cross_fit(self, rows: Rows, fit: Callable[[Array], Weights]) -> None:
        """Of an input that is all in `rows`. `fit` learns the rows that it is given."""
        for held in fold_picks(self._problem.settings, rows, FOLDS):
            if 0 < len(held) < len(rows) and self._rows() < ENOUGH_ROWS:
                weights = fit(np.delete(np.arange(len(rows)), held))
                self._add_rows(weights, rows, held[:: 1 + len(held) // self.most_rows])

    def before_window(self, weights: Callable[[], Weights], rows: Rows, order: Array, learned: int) -> None:
        """Of a stream, whose next `rows` have not been learned."""
        if learned >= self._next_sample or len(self._classes) != len(self._task.classes):
            self._add_rows(weights(), rows, order[: self.most_rows])
            self._next_sample = GROWTH * learned
            while self._rows() - len(self._parts[0][0]) >= self.most_rows:  # the latest are most like the final model's
                del self._parts[0]

    def fitted(self) -> Calibration | None:
        task, outputs, old = self._task, len(self._problem.start), self._resumed and self._resumed.calibration
        old = old if old and len(old.offsets) == outputs else None
        if not self._parts or len(self._classes) != len(task.classes):
            return old
        scores, targets, weights = map(np.concatenate, zip(*self._parts, strict=True))
        if not weights.any() or not np.isfinite(scores).all() or (old and not self._like_the_whole(targets)):
            return old
        if old and len(scores) < FEWEST_NEW_ROWS:
            return old
        truth = self._problem.loss.truth(targets, outputs)
        return fit_calibration(
            link_for(self._problem.settings.kind, outputs), scores, truth, weights.astype(np.float64)
        )

    def _like_the_whole(self, targets: Array) -> bool:
        """A resumed run may hold one class only."""
        settings, task = self._problem.settings, self._task
        if settings.multilabel or settings.half_life:
            return True
        whole = np.ceil(task.totals * (task.rows / task.totals.sum())).astype(np.int64).tolist()
        return not differs(Counter(targets.tolist()), Counter(dict(enumerate(whole))))

    def _rows(self) -> int:
        return sum(len(scores) for scores, _, _ in self._parts)

    def _add_rows(self, weights: Weights, rows: Rows, picks: Array) -> None:
        self.add(self._problem.scores(*weights, rows, picks), rows.labels[picks], rows.weights[picks])
