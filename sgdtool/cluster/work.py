"""What runs on a worker. Each function reads its own rows, and its result depends on its arguments alone."""

import copy
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from sgdtool.cluster.shares import Share
from sgdtool.data.features import FeatureIndex
from sgdtool.data.feed import Feed, SortedLateError
from sgdtool.data.reader import Reading
from sgdtool.data.rows import Array
from sgdtool.data.sources import describe
from sgdtool.data.windows import fill_windows
from sgdtool.errors import SgdtoolError
from sgdtool.inputs import Files
from sgdtool.kernels.survey import slot_counts
from sgdtool.model.linear import Model
from sgdtool.runs import held_rows
from sgdtool.scaling.units import Units
from sgdtool.settings import Settings
from sgdtool.solvers.adaptive import AdaptiveSolver
from sgdtool.state import State
from sgdtool.tasks import Task
from sgdtool.training.calibrating import Calibrator
from sgdtool.training.job import Job
from sgdtool.training.learning import Learning
from sgdtool.training.loop import train
from sgdtool.training.observer import Observer
from sgdtool.training.opening import begin, observe
from sgdtool.training.problem import units_for
from sgdtool.training.search import Plan


@dataclass
class Reader:
    """How every task reads."""

    settings: Settings
    threads: int | None

    def job(self, share: Share, seed: int | None = None) -> Job:
        """With a `seed`, the slices come in a random order."""
        threadpool_limits(1, "blas")  # or the last digits would follow the worker's cores
        if seed is not None:
            share = [share[at] for at in np.random.default_rng(seed).permutation(len(share))]
        return Job(Files(share, Reading(threads=self.threads)), replace(self.settings, seed=seed or self.settings.seed))

    @contextmanager
    def feed(self, share: Share, features: FeatureIndex, totals: State, seed: int) -> Iterator[tuple[Feed, Task]]:
        """The task has the `totals` of the whole input."""
        job = self.job(share, seed)
        task = job.new_task()
        task.restore(totals)
        with closing(job.feed(job.data, features, lambda rows: task.meet_sets(), [])) as feed:
            yield feed, task


@dataclass
class Totals:
    task: State
    entries: int


@dataclass
class Survey:
    totals: Totals
    keys: Array  # the share's features
    units: Units  # for those, in that order


def open_units(reader: Reader, share: Share) -> tuple[Array, Units]:
    """The units of the features in one window."""
    features, units, job = FeatureIndex(), units_for(reader.settings), reader.job(share, reader.settings.seed)
    for window in fill_windows(job.data.rows(job.settings), features):
        observe(units, window, np.random.default_rng(job.settings.seed).permutation(len(window.rows)), job.settings)
        break
    return features.first_keys(units.width).copy(), units


def survey(reader: Reader, share: Share, opening: tuple[Array, Units]) -> Survey:
    """Count a share's labels, and measure those of its features that the opening window lacked."""
    features, units, job = FeatureIndex.of(opening[0]), copy.deepcopy(opening[1]), reader.job(share)
    task, entries, met = job.new_task(), 0, np.zeros(0, bool)
    for window in fill_windows(job.data.rows(job.settings), features):
        task.count(window.rows)
        observe(units, window, np.random.default_rng(0).permutation(len(window.rows)), job.settings)
        met, entries = np.pad(met, (0, window.width - len(met))), entries + window.rows.entries
        met[window.rows.indices] = True
    met = np.pad(met, (0, features.count - len(met)))
    met[units.dense] = True
    units.keep(np.flatnonzero(met))
    return Survey(Totals(task.state(), entries), features.keys[met], units)


def plan(reader: Reader, share: Share, totals: State) -> tuple[Array, Learning, Plan]:
    """As a single process would plan, on the same window as `open_units` saw."""
    features = FeatureIndex()
    with reader.feed(share, features, totals, reader.settings.seed) as (feed, task):
        task.meet_sets()  # the feed does this only for the windows that it hands on
        learning, chosen = begin(reader.settings, task, feed.first, feed.order(feed.first), 1, small=False)
        return features.first_keys(feed.first.width).copy(), learning, chosen


@dataclass
class Lesson:
    """What a learner brings back."""

    changed: Array  # places among the features that it was given
    counts: Array  # of the rows that held each
    solver: AdaptiveSolver  # for those, with the tally of the share
    timid: bool
    scores: list[tuple[Array, Array, Array]]  # for the calibration


def learn(reader: Reader, share: Share, keys: Array, given: Learning, seed: int, checks: set[str]) -> Lesson:
    try:
        return _learn(reader, share, keys, copy.deepcopy(given), seed, checks, count_first=False)
    except SortedLateError:
        return _learn(reader, share, keys, copy.deepcopy(given), seed, checks, count_first=True)


def _learn(
    reader: Reader, share: Share, keys: Array, learning: Learning, seed: int, checks: set[str], count_first: bool
) -> Lesson:
    counts = np.zeros(len(keys), np.int64)
    features, solver = FeatureIndex.of(keys), learning.solver
    assert isinstance(solver, AdaptiveSolver)
    tally, timid, began = np.zeros_like(solver.tally), False, solver.seen
    with reader.feed(share, features, learning.task.state(), seed) as (feed, task):
        learning.adopt(task)
        calibrator = Calibrator(learning.problem, task)
        for window in feed.first_epoch(epochs=1, strata=task.strata, count_first=count_first, can_reread=True):
            if window.width > len(keys) or not task.knows(window.rows):
                raise SgdtoolError(f"{describe(share)} changed while it was being read; run again")
            rows, order = task.encode(window.rows), feed.order(window)
            counts += slot_counts(rows, np.arange(len(rows)), len(keys))
            if solver.seen == began:
                timid = "step" in checks and learning.timid(rows, order)
                if "calibration" in checks:
                    calibrator.sample(learning.weights(), rows, order[: calibrator.most_rows], 1)
            tally += sum(part for _, part in learning.learn(rows, order, False, partial(len, order)))
            if window.last and "soundness" in checks:
                learning.check_sound(rows, order)
    counts[learning.problem.units.dense] = solver.seen - began  # they are filled in where a row lacks them
    changed = np.flatnonzero(counts)
    solver.catch_up(changed)
    solver.dense.basis = replace(solver.dense.basis, slots=solver.dense.basis.slots[:0], directions=np.zeros((0, 0)))
    solver.keep(changed)
    solver.tally, solver.penalties = tally, solver.penalties[:0]
    return Lesson(changed.astype(np.uint32), counts[changed].astype(np.float32), solver, timid, calibrator.samples())


class Recorder(Observer):
    """Keeps what it is told, to be played back on the client."""

    def __init__(self) -> None:
        self.calls: list[tuple[str, tuple[Any, ...]]] = []
        for name in ("on_plan", "on_note", "on_warning", "on_epoch", "on_last_epoch"):
            setattr(self, name, partial(lambda name, *arguments: self.calls.append((name, arguments)), name))


def train_alone(reader: Reader, sources: Share, tests: Share) -> tuple[Model, list[tuple[str, tuple[Any, ...]]]]:
    job, recorder = reader.job(sources), Recorder()
    job.observer, job.test = recorder, held_rows(Files(tests, Reading()), job.settings) if tests else None
    return train(job), recorder.calls
