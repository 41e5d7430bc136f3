"""Training from start to end: read, plan on the first window, and run the epochs."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import chain

import numpy as np

from sgdtool.data.features import FeatureIndex
from sgdtool.data.feed import Feed, SortedLateError
from sgdtool.data.parallel import default_threads
from sgdtool.data.reader import Reading
from sgdtool.data.rows import Array, Rows
from sgdtool.data.sources import Prefix, Source, describe
from sgdtool.data.windows import Window
from sgdtool.errors import UsageError
from sgdtool.model.linear import Model
from sgdtool.settings import BALANCED, Settings
from sgdtool.tasks import Task, read_windows
from sgdtool.training import resume
from sgdtool.training.checkpoint import Place, Trail, digest_of, other_input
from sgdtool.training.figures import Progressive, TestSet
from sgdtool.training.learning import Learning
from sgdtool.training.observer import Observer
from sgdtool.training.opening import begin, observe
from sgdtool.training.summary import closing_notes, closing_warnings, is_imbalanced, summarise

KEPT_HISTORY = 1000  # epochs; a model may be resumed for years


@dataclass
class Job:
    sources: list[Source]
    settings: Settings
    reading: Reading = field(default_factory=Reading)
    observer: Observer = field(default_factory=Observer)
    test: TestSet | None = None
    resumed: Model | None = None  # with its state
    checkpoint_rows: int | None = None
    save_checkpoint: Callable[[Model], object] = lambda model: None
    began: float = field(default_factory=time.perf_counter)


def train(job: Job) -> Model:
    try:
        with closing(Training(job, count_first=False)) as training:
            return training.run()
    except SortedLateError:
        job.observer.on_note("The later rows are unlike the earlier ones; starting again, shuffled on disk.")
    if job.resumed and (place := resume.checkpoint_place(job.resumed)) and place.first_digest == training.first_digest:
        job = replace(job, resumed=None)  # the checkpoint is of the attempt that was just given up
    with closing(Training(job, count_first=True)) as training:
        return training.run()


class Training:
    def __init__(self, job: Job, count_first: bool) -> None:
        settings, resumed = job.settings, job.resumed
        self._job, self._task = job, Task(settings, describe(job.sources))
        self._restored = resumed and resume.restore_learning(resumed, settings, self._task)
        self._features = FeatureIndex.of(resumed.indices) if resumed else FeatureIndex()
        self._history = list(resumed.training["history"]) if resumed else []
        self._learned_before = resume.learned_sources(resumed) if resumed else []
        self._probed = True
        self._read: list[Prefix] = []
        self._rows = self._since_checkpoint = self._epochs = 0

        reading = replace(
            job.reading, max_rows=settings.max_rows, weighted=settings.weighted, on_source=self._read.append
        )
        job.observer.on_reading(job.sources, settings)
        windows = read_windows(job.sources, reading, settings.loss, self._features)
        self._feed = Feed(windows, self._count, np.random.default_rng(settings.seed) if settings.shuffle else None)

        place = resume.checkpoint_place(resumed) if resumed else None
        if place and place.first_digest != self.first_digest:
            job.observer.on_warning("this is not the input that the checkpoint was reading, so all of it is learned")
            place = None
        self._trail = Trail(place)
        self._from_scratch = place.from_scratch if place else not resumed
        self._count_first = count_first or bool(place and place.count_first)

    @cached_property
    def first_digest(self) -> int:
        return digest_of(self._feed.first.rows)

    def close(self) -> None:
        self._feed.close()

    def run(self) -> Model:
        job, feed = self._job, self._feed
        windows = self._first_epoch()
        first = next(windows)
        order = feed.order(first.rows)
        learning, self._epochs = self._begin(first, order)
        for epoch in range(1, self._epochs + 1):
            later = ((window, feed.order(window.rows)) for window in (windows if epoch == 1 else feed.later_epoch()))
            progress = self._epoch(learning, chain([(first, order)], later) if epoch == 1 else later, epoch)
            if self._trail.passed_over_last:
                continue
            figures = {"epoch": epoch, "rows": self._rows, "seconds": 0.0} | progress
            if job.test or epoch == self._epochs:
                model = learning.model(self._features)
            if job.test:
                report = job.test.report(model)
                figures |= {f"test_{key}": report[key] for key in ("loss", "error", "balanced_error") if key in report}
            job.observer.on_epoch(figures | {"seconds": time.perf_counter() - job.began})
            self._history.append({key: value for key, value in figures.items() if key != "seconds"})
        if self._trail.passed_over_last:
            raise other_input()
        if feed.small and not job.settings.epochs and self._epochs > 1:
            learning.as_after_one_pass()
        for note in closing_notes(learning.problem.units, feed):
            job.observer.on_note(note)
        for warning in closing_warnings(job.settings, self._task, feed, job.resumed):
            job.observer.on_warning(warning)
        return self._completed(model, learning, self._read)

    def _count(self, rows: Rows) -> None:
        self._rows += len(rows)
        if not self._trail.target or self._rows > self._trail.target.counted:
            self._task.count(rows)

    def _first_epoch(self) -> Iterator[Window]:
        settings, place = self._job.settings, self._trail.target
        several = (settings.epochs or 1) > 1
        penalty_needs_count = settings.c is not None or (several and settings.given_lambda is None)
        self._count_first |= not self._restored and (penalty_needs_count or settings.class_weight == BALANCED)
        return self._feed.first_epoch(
            keep=several,
            count_first=self._count_first,
            regression=settings.regression,
            can_reread=all(source.can_reread for source in self._job.sources) and (not place or place.from_scratch),
        )

    def _begin(self, first: Window, order: Array) -> tuple[Learning, int]:
        job, task, feed = self._job, self._task, self._feed
        if self._restored:
            place = self._trail.target
            learning, epochs = self._restored, place.epochs if place else job.settings.epochs or 1
            summary = [f"Resuming {'from a checkpoint' if place else f'a model of {task.rows - self._rows:,} rows'}"]
        else:
            task.balance()
            if feed.counted:
                task.check_complete()
            learning, plan = begin(
                job.settings, task, first, order, job.reading.threads or default_threads(), feed.small
            )
            self._probed = plan.probed
            epochs, summary = plan.epochs, summarise(learning.problem, task, plan, feed)
        job.observer.on_plan(summary, epochs, is_imbalanced(task))
        return learning, epochs

    def _epoch(self, learning: Learning, windows: Iterator[tuple[Window, Array]], epoch: int) -> dict[str, float]:
        job, feed, task, solver = self._job, self._feed, self._task, learning.solver
        settings, replayed, last_epoch = job.settings, feed.counted, epoch == self._epochs
        raise_step = epoch == 1 and self._probed and settings.schedule == "adaptive" and not settings.eta0
        progressive = Progressive(settings.regression)
        for window, order in windows:
            if (job.checkpoint_rows or self._trail.target) and self._trail.passes_over(window):
                continue
            unobserved = epoch == 1 and solver.seen > 0
            if unobserved:
                observe(learning.problem.units, window, order, settings)
            rows = task.encode(window.rows)
            learning.keep_up(rows, window.shifted)
            if unobserved:
                learning.review_outliers(rows)
            if not self._from_scratch:
                learning.dilute_penalty()
            progressive.add(task, learning.learn(rows, order, raise_step))
            if replayed:
                job.observer.on_rows(len(rows), self._rows)
            if window.last and last_epoch:
                task.check_complete()
                learning.check_sound(rows, order)
            else:
                self._checkpoint(learning, len(rows))
        task.check_complete()
        if last_epoch and settings.average_start is not None and settings.average_start >= solver.seen:
            raise UsageError(
                f"--average-start {settings.average_start} is past the {solver.seen} rows learned in all epochs"
            )
        return progressive.figures()

    def _checkpoint(self, learning: Learning, rows: int) -> None:
        """Hand one over, if it is due after `rows` more."""
        self._since_checkpoint += rows
        due = self._job.checkpoint_rows and self._since_checkpoint >= self._job.checkpoint_rows
        if due and len(learning.classes) != 1:
            self._since_checkpoint = 0
            model = self._completed(learning.model(self._features), learning, [])
            place = Place(
                *self._trail.position,
                self.first_digest,
                self._rows,
                self._count_first,
                self._epochs,
                self._from_scratch,
            )
            model.training["checkpoint"] = asdict(place)
            self._job.save_checkpoint(model)

    def _completed(self, model: Model, learning: Learning, read: list[Prefix]) -> Model:
        chosen = {"eta0": learning.choice.eta0, "lambda": learning.choice.penalty}
        history = self._history[-KEPT_HISTORY:]
        model.training = {"settings": asdict(self._job.settings), "chosen": chosen, "history": history}
        model.state = resume.state_for(learning, self._learned_before + read)
        return model
