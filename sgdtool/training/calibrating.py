"""Gathering scores of rows that the model has not learned, from which a hinge-type model gets its probabilities."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from sgdtool.data.order import differs
from sgdtool.data.rows import Array, Rows
from sgdtool.data.windows import Window
from sgdtool.model.calibration import Calibration, fit_calibration
from sgdtool.model.linear import Model, link_for
from sgdtool.settings import CLASSES, MULTILABEL, Settings
from sgdtool.tasks import Task
from sgdtool.training.problem import Problem
from sgdtool.training.search import FOLDS, fold_picks

MOST_SCORES, MOST_ROWS = 500_000, 20_000
ENOUGH_ROWS = 3000  # no further fold is fitted once this many rows are held out
FEWEST_NEW_ROWS = 300  # with fewer, an earlier fit stays
GROWTH = 1.2  # a stream is sampled again when its rows have grown by this factor

Weights = tuple[Array, Array]
Sample = tuple[Array, Array, Array]  # scores, the truth, and the rows' own weights


def needs_calibration(settings: Settings) -> bool:
    return settings.kind in (CLASSES, MULTILABEL) and settings.loss != "log"


class Calibrator:
    def __init__(self, problem: Problem, task: Task, resumed: Model | None = None) -> None:
        self._problem, self._task, self._old = problem, task, resumed.calibration if resumed else None
        self._parts: list[Sample] = []
        self._times: list[int] = []  # the rows that had been learned when each part of a stream was scored
        self._outputs = len(problem.start)

    @property
    def most_rows(self) -> int:
        return min(MOST_ROWS, MOST_SCORES // len(self._problem.start))

    def add(self, scores: Array, targets: Array, weights: Array) -> None:
        """The targets and weights are those of encoded rows."""
        if scores.shape[1] != self._outputs:  # a class has appeared
            self._old, self._parts, self._times = self.fitted(), [], []
            self._outputs = scores.shape[1]
        factors = self._task.weight_factors
        truth = self._problem.loss.truth(targets, scores.shape[1])
        self._parts.append((scores, truth, weights / (factors[targets.astype(np.int64)] if len(factors) > 1 else 1)))

    def cross_fit(self, rows: Rows, fit: Callable[[Array], Weights]) -> None:
        """Of an input that is all in `rows`. `fit` learns the rows that it is given."""
        for held in fold_picks(self._problem.settings, rows, FOLDS):
            if 0 < len(held) < len(rows) and self._rows() < ENOUGH_ROWS:
                weights = fit(np.delete(np.arange(len(rows)), held))
                self._add_rows(weights, rows, held[:: 1 + len(held) // self.most_rows])

    def wanted(self, window: Window, learned: int) -> int:
        """How many of a window's last rows to score before they are learned, after `learned` rows of a stream."""
        count = len(window.rows)
        due = window.last or not self._times or learned + count >= GROWTH * self._times[-1]
        return min(self.most_rows, count // FOLDS if count > learned / FOLDS else count) * due

    def sample(self, weights: Weights, rows: Rows, picks: Array, learned: int) -> None:
        self._add_rows(weights, rows, picks)
        self._times.append(learned)
        # The latest are most like the final model's.
        while (later := self._rows() - len(self._parts[0][0])) >= self.most_rows or (
            later >= FEWEST_NEW_ROWS and 2 * self._times[0] < learned
        ):
            del self._parts[0], self._times[0]

    def samples(self) -> list[Sample]:
        return self._parts

    def take(self, samples: list[Sample]) -> None:
        """Those of other processes, until there are enough."""
        for part in samples:
            self._parts += [part] * (self._rows() < self.most_rows)

    def fitted(self) -> Calibration | None:
        """If the sample is small or unlike the whole, an earlier fit stays; with new classes, its slope does."""
        outputs = len(self._problem.start)
        link, old = link_for(self._problem.settings.kind, outputs), self._old
        if self._parts and self._outputs != outputs:
            old = self._fit(link_for(self._problem.settings.kind, self._outputs), old)
        if old and len(old.offsets) != outputs:
            # Two classes share one score, which then counts for one and against the other. A new class is likely rare.
            totals, halved = self._task.totals, old.link != link
            offsets = np.log(np.clip(2 * outputs * totals / totals.sum(), 1e-6, 1)) * np.ones(outputs)
            old = Calibration(link, old.slope / (1 + halved), offsets)
        return self._fit(link, old) if self._parts and self._outputs == outputs else old

    def _fit(self, link: str, old: Calibration | None) -> Calibration | None:
        scores, truth, weights = map(np.concatenate, zip(*self._parts, strict=True))
        unfit = old and (len(scores) < FEWEST_NEW_ROWS or not self._like_the_whole(truth))
        if unfit or not weights.any() or not np.isfinite(scores).all():
            return old
        return fit_calibration(link, scores, truth, weights.astype(np.float64))

    def _like_the_whole(self, truth: Array) -> bool:
        """A resumed run may hold one class only."""
        settings, task = self._problem.settings, self._task
        if settings.multilabel or settings.half_life:
            return True
        whole = task.in_rows(task.totals)
        targets = truth.argmax(axis=1) if truth.shape[1] > 1 else truth[:, 0].astype(np.int64)
        return not differs(Counter(targets.tolist()), Counter(dict(enumerate(whole))))

    def _rows(self) -> int:
        return sum(len(scores) for scores, _, _ in self._parts)

    def _add_rows(self, weights: Weights, rows: Rows, picks: Array) -> None:
        self.add(self._problem.scores(*weights, rows, picks), rows.labels[picks], rows.weights[picks])
