"""A run of -a exact: count the rows, settle their units and the penalty, store them, and solve."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, count

import numpy as np

from sgdtool.data.features import FeatureIndex
from sgdtool.data.feed import Feed
from sgdtool.data.rows import Array, Rows, leading
from sgdtool.data.windows import Window
from sgdtool.errors import SgdtoolError
from sgdtool.exact.frame import Frame
from sgdtool.exact.objective import Measure, scores_at
from sgdtool.exact.solver import ExactSolver
from sgdtool.memory import require_room
from sgdtool.model.linear import Model
from sgdtool.scaling.units import Units
from sgdtool.solvers.dense import NO_BASIS
from sgdtool.tasks import Task
from sgdtool.training.calibrating import ENOUGH_ROWS, Calibrator, needs_calibration
from sgdtool.training.job import Job
from sgdtool.training.opening import given_penalty, observe, study
from sgdtool.training.problem import Choice
from sgdtool.training.record import Record
from sgdtool.training.search import FOLDS, Fit, Plan, Trials, rounded
from sgdtool.training.summary import is_imbalanced, sparse_model, summarise

SMALL_TOLERANCE, LARGE_TOLERANCE, MOST_PASSES = 1e-5, 1e-4, 5000
TRIAL_TOLERANCE, TRIAL_PASSES = 3e-3, 60
ROUGH_TOLERANCE = 0.05
TRIAL_WORK = 2e7  # of one pass over every fold, in the units of Traits.row_work
SAMPLE_ENTRIES = 2_000_000


def train_exactly(job: Job) -> Model:
    task, features = job.new_task(), FeatureIndex()
    with closing(job.feed(job.data, features, task.count, [])) as feed:
        return ExactRun(job, task, features, feed).run()


class ExactRun:
    def __init__(self, job: Job, task: Task, features: FeatureIndex, feed: Feed) -> None:
        self._job, self._task, self._features, self._feed = job, task, features, feed
        # One pass may go to finding the units, and another to storing the rows.
        self._unread = feed.first_epoch(epochs=2, count_first=True, strata=task.strata)
        self._first = first = next(self._unread)
        task.balance()
        task.check_complete()
        require_room(features.count, len(task.classes), exact=True)
        order, rows = feed.order(first), task.encode(first.rows)
        self._problem = problem = study(job.settings, task, first, rows, order)
        self._sample = problem.units.scaled(rows, leading(rows, order, SAMPLE_ENTRIES))
        penalty = given_penalty(job.settings, task)
        validated = penalty is None and len(rows) >= FOLDS
        if penalty is None:
            penalty = rounded(problem.traits.natural_penalty(len(rows)))
            penalty = rounded((self._validated(rows, penalty) if validated else penalty) * len(rows) / task.rows)
        self._choice = Choice(0.0, penalty, NO_BASIS)
        job.observer.on_plan(
            summarise(problem, task, Plan(self._choice, 0, validated), counted=True), 0, is_imbalanced(task)
        )

    def run(self) -> Model:
        job, settings, observer, rows = self._job, self._job.settings, self._job.observer, self._task.rows
        solver, record, iterations = self._solver(self._scaled()), Record(job, self._task), count(1)

        def report(measure: Measure) -> None:
            model = partial(self._model, solver, measure)
            record.add_rows(rows, measure.tally, model)
            record.end_epoch(next(iterations), rows, model)

        tolerance = settings.tolerance or (SMALL_TOLERANCE if self._feed.small else LARGE_TOLERANCE)
        most = settings.max_passes or MOST_PASSES
        calibrator = self._calibrator(solver) if job.calibrate and needs_calibration(settings) else None
        (best, excess), passes = solver.solve(self._choice.penalty, tolerance, most, job.threads, report)
        observer.on_last_epoch()
        model = self._model(solver, best)
        model.calibration = calibrator.fitted() if calibrator else None
        if excess <= tolerance:
            observer.on_note(
                f"The cost is {best.cost:.8g}, within {tolerance:g} of the least, after {passes:,} passes."
            )
        else:
            near = f"about {excess:.2g} of itself" if excess < 1 else "an unknown way"
            remedy = "raise --max-passes or --tolerance" if passes >= most else "rounding lets it get no nearer"
            observer.on_shortfall(
                f"stopped short of --tolerance {tolerance:g} after {passes:,} passes: "
                f"the cost, {best.cost:.8g}, is {near} above the least; {remedy}"
            )
        if outliers := self._problem.units.describe_outliers():
            observer.on_note(outliers)
        if settings.l1:
            model = sparse_model(model, observer)
        model.training = record.training(self._choice, self._features.keys, None) | {
            "converged": bool(excess <= tolerance)
        }
        return model

    def _calibrator(self, solver: ExactSolver) -> Calibrator:
        """From rough solutions that each leave out a fold. The last is also a good start for the whole."""
        calibrator, rows = Calibrator(self._problem, self._task), solver.store.rows
        size = max(min(rows // FOLDS, calibrator.most_rows), 1)
        folds = np.random.default_rng([self._job.settings.seed, 3]).permutation(rows) // size
        for fold in range(min(-(-ENOUGH_ROWS // size), FOLDS)):
            held = folds == fold
            point = solver.solve(self._choice.penalty, ROUGH_TOLERANCE, TRIAL_PASSES, self._job.threads, held=held)[
                0
            ].best.point
            for batch in solver.store:
                part = batch.picked(np.flatnonzero(held[batch.numbers]))
                calibrator.add(scores_at(point, part), part.rows.labels, part.rows.weights)
        return calibrator

    def _scaled(self) -> Iterator[Rows]:
        """Every row, encoded and in the problem's units."""
        units = self._problem.units
        windows: Iterable[Window] = chain([self._first], self._unread)
        if type(units) is not Units:  # they learn from the rows, and must be final before any is stored
            for window in self._unread:
                observe(units, window, self._feed.order(window), self._job.settings)
            windows = self._feed.later_epoch()
        unchanged = units.plain and units.shared == 1 and not units.unit_rows
        encoded = (self._task.encode(window.rows) for window in windows)
        return (
            encoded if unchanged else chain.from_iterable(units.blocks(rows, np.arange(len(rows))) for rows in encoded)
        )

    def _solver(self, parts: Iterable[Rows]) -> ExactSolver:
        problem, settings = self._problem, self._job.settings
        frame = Frame(self._sample, problem.units.width, settings.bias, may_mix=not settings.l1)
        return ExactSolver(settings, problem.loss, frame, parts, problem.start, problem.traits.loss)

    def _model(self, solver: ExactSolver, measure: Measure) -> Model:
        weights, bias = solver.frame.weights_at(measure.point)
        if model := self._problem.model(self._task, self._features.keys, weights, bias, self._choice.penalty):
            return model
        raise SgdtoolError("the optimum is too large to represent; the values, targets or penalty may be too extreme")

    def _validated(self, rows: Rows, start: float) -> float:
        """The penalty under which rough solutions for the first window do best on held-out rows."""
        folds = int(np.clip(TRIAL_WORK / (self._problem.traits.row_work * len(rows)), 1, FOLDS))

        def fitter(picks: Array, epochs: int) -> Fit:
            solver = self._solver(self._problem.units.blocks(rows, picks))
            solve = partial(solver.solve, tolerance=TRIAL_TOLERANCE, most_passes=TRIAL_PASSES, threads=threads)
            return lambda choice: solver.frame.weights_at(solve(choice.penalty)[0].best.point)

        threads = max(self._job.threads // folds, 1)
        trials = Trials(self._problem, rows, [NO_BASIS], self._job.threads, fitter)
        return trials.tune_all(Choice(0.0, start, NO_BASIS), folds, epochs=1).penalty
