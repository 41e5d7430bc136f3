"""Training from start to end: read, plan on the first window, and run the epochs."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from itertools import chain

import numpy as np

from sgdtool.data.features import FeatureIndex
from sgdtool.data.feed import Feed
from sgdtool.data.parallel import default_threads, made_ahead
from sgdtool.data.reader import Reading, read_blocks
from sgdtool.data.rows import Array, Rows
from sgdtool.data.sources import Source, describe
from sgdtool.data.windows import AHEAD, Window, fill_windows
from sgdtool.errors import SgdtoolError, UsageError
from sgdtool.model.linear import Model
from sgdtool.scaling.auto import AutoUnits
from sgdtool.settings import BALANCED, Settings
from sgdtool.tasks import Task, check_labels
from sgdtool.training.figures import Progressive, TestSet
from sgdtool.training.learning import Learning
from sgdtool.training.outliers import choose_treatment
from sgdtool.training.problem import Problem, units_for
from sgdtool.training.search import Plan, make_plan
from sgdtool.training.summary import is_imbalanced, summarise

UNSHUFFLED_SAMPLE = 1000  # with --no-shuffle, the rows that set the solver's constants


class Observer:
    """Told of what training does. This one ignores it."""

    def on_plan(self, summary: list[str], epochs: int, imbalanced: bool) -> None:
        """The first window has been studied."""

    def on_note(self, note: str) -> None:
        """Something happened that a person would want to know."""

    def on_rows(self, count: int, total: int) -> None:
        """`count` more rows were replayed, of the `total` in this epoch."""

    def on_epoch(self, figures: dict[str, float]) -> None:
        """An epoch has ended."""


def read_windows(sources: list[Source], reading: Reading, loss: str, features: FeatureIndex) -> Iterator[Window]:
    """At least one window, read ahead of its use."""

    def checked() -> Iterator[Rows]:
        block = None
        for block in read_blocks(sources, reading, lambda rows: None):
            check_labels(block, loss)
            yield block.rows
        if block is None:
            raise SgdtoolError(f"{describe(sources)}: no rows")

    return made_ahead(fill_windows(checked(), features), AHEAD)


def train(
    sources: list[Source], settings: Settings, reading: Reading, tests: list[Source], observer: Observer
) -> Model:
    with ExitStack() as stack:
        reading = replace(reading, weighted=settings.weighted)
        test = None
        if tests:
            features = FeatureIndex()
            windows = read_windows(tests, replace(reading, on_bytes=lambda count: None), settings.loss, features)
            test = stack.enter_context(closing(TestSet(describe(tests), windows, features)))
        return stack.enter_context(closing(Training(sources, settings, reading, observer))).run(test)


class Training:
    def __init__(self, sources: list[Source], settings: Settings, reading: Reading, observer: Observer) -> None:
        self._began = time.perf_counter()
        self._settings, self._observer = settings, observer
        self._threads = reading.threads or default_threads()
        self._features, self._task = FeatureIndex(), Task(settings, describe(sources))
        self._units = units_for(settings)
        windows = read_windows(sources, replace(reading, max_rows=settings.max_rows), settings.loss, self._features)
        rng = np.random.default_rng(settings.seed) if settings.shuffle else None
        self._feed = Feed(next(windows), windows, self._task.count, rng)

    def close(self) -> None:
        self._feed.close()

    def run(self, test: TestSet | None) -> Model:
        settings, feed, task = self._settings, self._feed, self._task
        several = (settings.epochs or 1) > 1
        unpenalised = settings.l2 is None and settings.scaled_lambda is None
        count_first = settings.c is not None or settings.class_weight == BALANCED or (several and unpenalised)
        windows = feed.first_epoch(settings.regression, count_first, keep=several)
        first = next(windows)
        if feed.counted:
            task.check_complete()
        task.balance()
        order = feed.order(first.rows)
        learning, plan = self._start(first, order)
        history = []
        for epoch in range(1, plan.epochs + 1):
            later = ((window, feed.order(window.rows)) for window in (windows if epoch == 1 else feed.later_epoch()))
            passing = chain([(first, order)], later) if epoch == 1 else later
            figures = {"epoch": epoch, "rows": 0, "seconds": 0.0} | self._epoch(learning, passing, epoch, plan.epochs)
            if test or epoch == plan.epochs:
                model = learning.model(self._features.keys)
            if test:
                report = test.report(model)
                figures |= {f"test_{key}": report[key] for key in ("loss", "error", "balanced_error") if key in report}
            self._observer.on_epoch(figures | {"seconds": time.perf_counter() - self._began})
            history.append({key: value for key, value in figures.items() if key != "seconds"})
        chosen = {"eta0": plan.choice.eta0, "lambda": plan.choice.penalty, "epochs": plan.epochs}
        model.training = {"settings": asdict(settings), "chosen": chosen, "history": history}
        return model

    def _start(self, first: Window, order: Array) -> tuple[Learning, Plan]:
        settings, task, feed = self._settings, self._task, self._feed
        self._observe(first, order)
        rows = task.encode(first.rows)
        sample = order if settings.shuffle else order[:UNSHUFFLED_SAMPLE]
        problem = Problem(settings, task, self._units, rows, sample, feed.small)
        if isinstance(self._units, AutoUnits) and len(self._units.far_rows):
            self._units.treat_far_values(choose_treatment(problem, self._units, rows, order))
        penalty = settings.scaled_lambda if settings.l2 is None else settings.l2
        if settings.c is not None:
            penalty = 1 / (settings.c * float(task.weighted_totals.sum()))
        plan = make_plan(problem, rows, penalty, task.rows, self._threads)
        self._observer.on_plan(summarise(problem, task, plan, feed), plan.epochs, is_imbalanced(task))
        return Learning(problem, task, problem.solver(plan.choice), plan.choice.penalty), plan

    def _observe(self, window: Window, order: Array) -> None:
        if not self._settings.shuffle:
            order = np.random.default_rng(0).permutation(order)
        self._units.observe(window.rows, window.width, order)

    def _epoch(
        self, learning: Learning, windows: Iterator[tuple[Window, Array]], epoch: int, epochs: int
    ) -> dict[str, float]:
        settings, task, solver = self._settings, self._task, learning.solver
        sorted_from, replayed = self._feed.sorted_from, self._feed.counted
        searched_over_epochs = self._feed.small and epochs > 1
        raise_step = epoch == 1 and not searched_over_epochs and settings.schedule == "adaptive" and not settings.eta0
        progressive = Progressive(settings.regression)
        for window, order in windows:
            if epoch == 1 and solver.seen:
                self._observe(window, order)
            rows = task.encode(window.rows)
            learning.keep_up(rows)
            if window.fresh_start and settings.average_start is None:
                solver.restart_average()
            progressive.add(task, learning.learn(rows, order, raise_step))
            if replayed:
                self._observer.on_rows(len(rows), task.rows)
        task.check_complete()
        if self._feed.sorted_from != sorted_from:
            self._observer.on_note(
                f"The labels shift near row {self._feed.sorted_from:,}; the rest was shuffled on disk."
            )
        if epoch == epochs:
            if settings.average_start is not None and settings.average_start >= solver.seen:
                raise UsageError(f"--average-start {settings.average_start} is past the {solver.seen} rows learned")
            learning.check_sound(rows, order)
        return {"rows": task.rows} | progressive.figures()
