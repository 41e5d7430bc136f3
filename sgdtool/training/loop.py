"""Training from start to end: read, plan on the first window, and run the epochs."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, replace
from functools import cache, cached_property, partial
from itertools import chain

from sgdtool.data.features import FeatureIndex
from sgdtool.data.feed import SortedLateError
from sgdtool.data.rows import Array, Rows
from sgdtool.data.sources import Prefix
from sgdtool.data.windows import Window
from sgdtool.errors import UsageError
from sgdtool.metrics.coverage import SAMPLE_ENTRIES, Coverage
from sgdtool.model.linear import Model
from sgdtool.settings import BALANCED
from sgdtool.training import resume
from sgdtool.training.calibrating import Calibrator, needs_calibration
from sgdtool.training.checkpoint import Place, Trail, digest_of, other_input
from sgdtool.training.job import Job
from sgdtool.training.learning import Learning
from sgdtool.training.opening import begin, observe
from sgdtool.training.record import Record
from sgdtool.training.search import Trials
from sgdtool.training.stopping import HeldOut, Watch
from sgdtool.training.summary import closing_notes, closing_warnings, is_imbalanced, sparse_model, summarise


def train(job: Job) -> Model:
    if job.settings.algorithm == "exact":
        from sgdtool.training.exact import train_exactly

        return train_exactly(job)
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
        self._job, self._task = job, job.new_task()
        self._restored = resumed and resume.restore_learning(resumed, settings, self._task)
        self._features = FeatureIndex.of(resume.learned_keys(resumed)) if resumed else FeatureIndex()
        self._record = Record(job, self._task)
        self._learned_before = resume.learned_sources(resumed) if resumed else []
        self._probed = True
        self._read: list[Prefix] = []
        self._rows = self._since_checkpoint = self._epochs = 0
        data, self._watch = job.data, None
        if stopping := job.stopping:
            if not (held := stopping.validation):
                data = HeldOut(data, stopping.share)
                held = data.held
            self._watch = Watch(held, stopping.patience, job.observer)
        self._calibrator: Calibrator | None = None
        self._feed = job.feed(data, self._features, self._count, self._read)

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

    @property
    def _cross_fits(self) -> bool:
        """Can the model be fitted again without some rows?"""
        return self._feed.small and self._from_scratch

    def close(self) -> None:
        self._feed.close()

    def run(self) -> Model:
        job, feed = self._job, self._feed
        windows = self._first_epoch()
        first = next(windows)
        order = feed.order(first)
        learning, self._epochs = self._begin(first, order)
        for epoch in range(1, self._epochs + 1):
            later = ((window, feed.order(window)) for window in (windows if epoch == 1 else feed.later_epoch()))
            self._epoch(learning, chain([(first, order)], later) if epoch == 1 else later, epoch)
            if not self._trail.passed_over_last:
                current = cache(partial(learning.model, self._features))
                watched = self._watch.measure(epoch, learning, current()) if self._watch else {}
                self._record.end_epoch(epoch, self._rows, current, watched)
            if self._watch and self._watch.run_out(epoch):
                break
        if self._trail.passed_over_last:
            raise other_input()
        job.observer.on_last_epoch()
        if (start := job.settings.average_start) is not None and start >= learning.solver.seen:
            raise UsageError(f"--average-start {start} is past the {learning.solver.seen} rows learned in all epochs")
        if self._watch and self._watch.best:
            learning = self._watch.best
            self._epochs = self._watch.best_epoch
            job.observer.on_note(f"Keeping the weights of epoch {self._epochs}, which did best on the held-out rows.")
        model = learning.model(self._features)
        if self._calibrator and self._cross_fits:
            rows = self._task.encode(first.rows)
            trials = Trials(learning.problem, rows, [], job.threads)
            self._calibrator.cross_fit(rows, lambda picks: trials.stepwise_fit(picks, self._epochs)(learning.choice))
        if feed.small and not job.settings.epochs and self._epochs > 1:
            learning.as_after_one_pass()
        keys = None
        if job.settings.l1:
            keys = model.indices[learning.prune()]
            model = sparse_model(model, job.observer)
        for note in closing_notes(learning.problem.units, feed):
            job.observer.on_note(note)
        for warning in closing_warnings(learning.problem, self._task, feed, job.resumed):
            job.observer.on_warning(warning)
        return self._completed(model, learning, self._read, keys)

    def _count(self, rows: Rows) -> None:
        self._rows += len(rows)
        if not self._trail.target or self._rows > self._trail.target.counted:
            self._task.count(rows)
        self._task.meet_sets()

    def _first_epoch(self) -> Iterator[Window]:
        settings, place = self._job.settings, self._trail.target
        several = (settings.epochs or 1) > 1
        penalty_needs_count = settings.c is not None or (several and settings.given_lambda is None)
        self._count_first |= not self._restored and (penalty_needs_count or settings.class_weight == BALANCED)
        return self._feed.first_epoch(
            epochs=settings.epochs or 1,
            count_first=self._count_first,
            strata=self._task.strata,
            can_reread=self._job.data.can_reread and (not place or place.from_scratch),
        )

    def _begin(self, first: Window, order: Array) -> tuple[Learning, int]:
        job, task, feed = self._job, self._task, self._feed
        if self._restored and job.resumed:
            coverage, rows = Coverage(job.resumed), first.rows
            sample = self._features.keys[rows.indices[:SAMPLE_ENTRIES]]
            coverage.add(sample, 0)
            if warning := coverage.shift_warning():
                job.observer.on_warning(f"{job.data.name}: {warning}")
            place = self._trail.target
            learning, epochs = self._restored, place.epochs if place else job.settings.epochs or 1
            summary = [f"Resuming {'from a checkpoint' if place else f'a model of {task.rows - self._rows:,} rows'}"]
        else:
            task.balance()
            if feed.counted:
                task.check_complete()
            learning, plan = begin(job.settings, task, first, order, job.threads, feed.small)
            self._probed = plan.probed
            epochs, summary = (
                plan.epochs,
                summarise(learning.problem, task, plan, feed.counted, feed.sorted_from is not None),
            )
        if job.calibrate and needs_calibration(job.settings):
            self._calibrator = Calibrator(learning.problem, task, job.resumed)
        job.observer.on_plan(summary, epochs, is_imbalanced(task))
        return learning, epochs

    def _epoch(self, learning: Learning, windows: Iterator[tuple[Window, Array]], epoch: int) -> None:
        job, feed, task, solver = self._job, self._feed, self._task, learning.solver
        settings, replayed, last_epoch = job.settings, feed.counted, epoch == self._epochs
        raise_step = epoch == 1 and self._probed and settings.schedule == "adaptive" and not settings.eta0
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
            calibrator = self._calibrator if epoch == 1 and not self._cross_fits else None
            self._learn(learning, rows, order, raise_step, calibrator.wanted(window, solver.seen) if calibrator else 0)
            if replayed:
                job.observer.on_rows(len(rows), self._rows)
            if window.last and (last_epoch or self._watch):
                task.check_complete()
                learning.check_sound(rows, order)
            else:
                self._checkpoint(learning, len(rows))
        task.check_complete()

    def _learn(self, learning: Learning, rows: Rows, order: Array, raise_step: bool, scored: int) -> None:
        """The last `scored` rows are shown to the calibrator just before their turn."""
        left = len(order)

        def stretch() -> int:
            if self._calibrator and left == scored:
                self._calibrator.sample(learning.weights(), rows, order[-left:], learning.solver.seen)
            return min(self._record.rows_to_next_point(), left - scored if left > scored else left)

        for count, tally in learning.learn(rows, order, raise_step, stretch):
            self._record.add_rows(count, tally, partial(learning.model, self._features))
            left -= count

    def _checkpoint(self, learning: Learning, rows: int) -> None:
        """Hand one over, if it is due after `rows` more."""
        self._since_checkpoint += rows
        due = self._job.checkpoint_rows and self._since_checkpoint >= self._job.checkpoint_rows
        if due and (len(learning.classes) != 1 or self._job.settings.multilabel):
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

    def _completed(self, model: Model, learning: Learning, read: list[Prefix], keys: Array | None = None) -> Model:
        model.calibration = self._calibrator.fitted() if self._calibrator else None
        model.training = self._record.training(learning.choice, self._features.keys, self._epochs)
        model.state = resume.state_for(learning, self._learned_before + read, keys)
        return model
