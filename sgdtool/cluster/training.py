"""Training on a cluster: survey the input, plan on a sample of it, then learn in rounds and merge."""

from collections import Counter
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING

import numpy as np

from sgdtool.cluster import work
from sgdtool.cluster.merge import Change, merge
from sgdtool.cluster.shares import Share, deal, shared
from sgdtool.data import windows
from sgdtool.data.features import FeatureIndex
from sgdtool.data.order import Census, differs
from sgdtool.data.rows import Array, lengthened
from sgdtool.data.sources import Source
from sgdtool.errors import UsageError
from sgdtool.memory import require_room
from sgdtool.model.linear import Model
from sgdtool.settings import Settings
from sgdtool.solvers.adaptive import AdaptiveSolver
from sgdtool.state import State
from sgdtool.training.calibrating import Calibrator, needs_calibration
from sgdtool.training.job import Job
from sgdtool.training.learning import Learning
from sgdtool.training.record import Record
from sgdtool.training.resume import state_for
from sgdtool.training.summary import is_imbalanced, summarise

if TYPE_CHECKING:
    from sgdtool.cluster.pool import Pool

ROUNDS, FEWEST_ROUNDS = 16, 8  # in an epoch
SAMPLED_BYTES = 1 << 18  # of each slice
EPOCHS = 2  # unless they are given; a merged pass learns less than a single process's
BOLDEST = 2


def check_mergeable(settings: Settings) -> None:
    if settings.schedule != "adaptive" or settings.l1 is not None:
        raise UsageError("--cluster has a sound merge only for asgd and sgd, with the adaptive schedule and no --l1")
    if settings.rank or not settings.shuffle or settings.max_rows or settings.average_start is not None:
        raise UsageError(
            "a cluster reads rows in no one order, so it takes none of "
            "--rank, --no-shuffle, --half-life, --max-rows and --average-start"
        )


def train_on(pool: "Pool", job: Job, tests: list[Source], threads: int | None) -> Model:
    run = ClusterRun(pool, job, threads)
    if not run.is_small():
        return run.learn()
    job.observer.on_note("The input is small, so one worker learns it all.")
    model, calls = pool.results([pool.submit(work.train_alone, run.reader, run.sources, shared(tests))])[0]
    for name, arguments in calls:
        getattr(job.observer, name)(*arguments)
    assert isinstance(model, Model)
    return model


class ClusterRun:
    def __init__(self, pool: "Pool", job: Job, threads: int | None) -> None:
        self._pool, self._job = pool, job
        self.reader, self.sources = work.Reader(job.settings, threads), shared(job.data.sources)
        self._shares = deal(self.sources, pool.learners * ROUNDS)
        self._survey()
        if (
            self._skewed
            and not self.is_small()
            and (mixed := deal(self.sources, pool.learners * ROUNDS, True)) != self._shares
        ):
            job.observer.on_note("The packed files may differ in their labels, so every share draws on many of them.")
            self._shares = mixed
            self._survey()

    def is_small(self) -> bool:
        return self._task.rows <= windows.LARGE.rows and sum(t.entries for t in self._totals) <= windows.LARGE.entries

    def learn(self) -> Model:
        job, pool, task = self._job, self._pool, self._task
        task.balance()
        task.check_complete()
        live = [place for place, totals in enumerate(self._totals) if totals.task["rows"]]
        self._learners = learners = int(np.clip(len(live) // FEWEST_ROUNDS, 1, pool.learners))
        count = -(-len(live) // learners)
        if task.by_class and self._skewed:
            job.observer.on_warning("the shares differ in their labels; the model would be better from unpacked files")
        planner = replace(self.reader, settings=replace(job.settings, epochs=job.settings.epochs or EPOCHS))
        learning: Learning
        keys, learning, plan = pool.results([pool.submit(work.plan, planner, self._slices, task.state())])[0]
        learning.adopt(task)
        self._learning, self._features, self._record = learning, FeatureIndex.of(keys), Record(job, task)
        self._calibrator = Calibrator(learning.problem, task) if needs_calibration(job.settings) else None
        self._slowing = np.zeros(0, np.float32)  # see `_fit_penalties`
        if not job.settings.eta0:  # the mean over the learners is less noisy than one learner, and bears a larger step
            recipe = learning.solver.recipe
            learning.solver.recipe = replace(recipe, eta0=recipe.eta0 * min(learners**0.5, BOLDEST))
        summary = summarise(learning.problem, task, plan, counted=True)
        job.observer.on_plan(
            [*summary, f"{learners} shares at a time, in {count} rounds an epoch"], plan.epochs, is_imbalanced(task)
        )
        for epoch in range(1, plan.epochs + 1):
            order = np.random.default_rng([job.settings.seed, epoch]).permutation(live)
            rounds = np.array_split(order, count)
            for number, places in enumerate(rounds):
                checks = {
                    "step": epoch == 1 and number.bit_count() == 1 and not job.settings.eta0,
                    "calibration": epoch == 1 and number == len(rounds) - 1 and self._calibrator,
                    "soundness": epoch == plan.epochs and number == len(rounds) - 1,
                }
                self._round(places.tolist(), epoch, {name for name, due in checks.items() if due})
            self._record.end_epoch(epoch, task.rows, partial(learning.model, self._features))
        job.observer.on_last_epoch()
        if outliers := learning.problem.units.describe_outliers():
            job.observer.on_note(outliers)
        self._solver.catch_up(np.arange(self._solver.width))
        model: Model = learning.model(self._features)
        model.calibration = self._calibrator.fitted() if self._calibrator else None
        model.training = self._record.training(learning.choice, self._features.keys, plan.epochs) | {
            "cluster": learners
        }
        model.state = state_for(learning, [])
        return model

    @property
    def _slices(self) -> Share:
        """The start of each. Read in a random order, their first window is a sample of the whole."""
        return [
            replace(part, span=part.span and (part.span[0], min(part.span[1], part.span[0] + SAMPLED_BYTES)))
            for share in self._shares
            for part in share
        ]

    @property
    def _solver(self) -> AdaptiveSolver:
        assert isinstance(self._learning.solver, AdaptiveSolver)
        return self._learning.solver

    def _survey(self) -> None:
        """Each share's features stay on the cluster until its round."""
        pool = self._pool
        opening = pool.submit(work.open_units, self.reader, self._slices)
        self._surveys = [pool.submit(work.survey, self.reader, share, opening) for share in self._shares]
        self._totals: list[work.Totals] = pool.results(
            [pool.submit(attrgetter("totals"), own) for own in self._surveys]
        )
        self._task = self._job.new_task()
        for totals in self._totals:
            self._task.merge(totals.task)
        self._skewed = not (self._task.by_class and self._shares_alike())  # only classes can show them alike

    def _shares_alike(self) -> bool:
        def census(state: State) -> Census:
            return Counter(dict(zip(state["classes"].tolist(), self._task.in_rows(state["totals"]), strict=True)))

        if not self._task.totals.any():
            return True
        whole = census(self._task.state())
        return not any(differs(+census(totals.task), whole) for totals in self._totals)

    def _round(self, places: list[int], epoch: int, checks: set[str]) -> None:
        pool, learning, solver = self._pool, self._learning, self._solver
        slots_of = [self._admit(found) for found in pool.results([self._surveys[place] for place in places])]
        self._fit_penalties()
        handles = []
        for place, slots in zip(places, slots_of, strict=True):
            seed = int(np.random.default_rng([self._job.settings.seed, epoch, place]).integers(1, 1 << 62))
            keys, part = self._features.keys[slots], learning.restricted(slots)
            handles.append(pool.submit(work.learn, self.reader, self._shares[place], keys, part, seed, checks))
        lessons: list[work.Lesson] = pool.results(handles)

        count = sum(lesson.solver.seen - solver.seen for lesson in lessons)
        changes = [
            Change(slots[own.changed], own.counts, own.solver) for slots, own in zip(slots_of, lessons, strict=True)
        ]
        changed, parts = merge(solver, changes, 1 / (2 * learning.problem.traits.loss))
        self._slowing[changed] = 1 - parts
        if 2 * sum(lesson.timid for lesson in lessons) > len(lessons):
            solver.recipe = replace(solver.recipe, eta0=2 * solver.recipe.eta0)
        if self._calibrator:
            self._calibrator.take([part for lesson in lessons for part in lesson.scores])
        self._record.add_round(count, np.sum([lesson.solver.tally for lesson in lessons], axis=0))
        self._job.observer.on_rows(count, self._task.rows)

    def _admit(self, found: work.Survey) -> Array:
        """The slots of a share's features, ascending. A new one takes the unit that this share gave it."""
        units, known = self._learning.problem.units, self._features.count
        slots = np.empty(len(found.keys), np.uint32)
        self._features.add(found.keys, slots)
        require_room(self._features.count, len(self._task.classes))
        units.absorb(found.units, slots, known, self._features.count)
        wanted = np.zeros(self._features.count, bool)
        wanted[slots] = wanted[units.dense] = True
        return np.flatnonzero(wanted)

    def _fit_penalties(self) -> None:
        """The clock counts one learner's rows, and a feature moves by some c times the gradients of all the learners.

        So that the penalty keeps its balance with those, each feature's is multiplied by c times the learners.
        """
        solver, problem = self._solver, self._learning.problem
        problem.fit_to_units(solver)
        self._slowing = lengthened(self._slowing, solver.width)
        if solver.recipe.penalty:
            own = solver.penalties if len(solver.penalties) else 1
            solver.penalties = (own * self._learners * (1 - self._slowing)).astype(np.float32)
