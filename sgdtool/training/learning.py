"""A solver at work on a stream of windows, and the model that it stands for at any moment."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from sgdtool.data.features import FeatureIndex
from sgdtool.data.rows import Array, Rows
from sgdtool.errors import DivergedError
from sgdtool.memory import require_room
from sgdtool.model.linear import Model
from sgdtool.scaling.auto import AutoUnits
from sgdtool.tasks import Task, carry_outputs
from sgdtool.training.outliers import review_far_values
from sgdtool.training.problem import Choice, Problem

CHECK_WORK = 1.5e6
BOLDER = 1.5  # the step is too small if scores this much larger would do better
HORIZON = 4 / math.log(2)  # in half-lives: with the clock held here, t⁴ gives the average that half-life
STRONGEST_PRIOR = 30  # times the natural one; a few first rows must not rule out what many later ones show
RUINED = 100  # a loss this many times that of a constant means divergence


class Learning:
    def __init__(self, problem: Problem, task: Task, choice: Choice) -> None:
        self.problem, self.task, self.choice = problem, task, choice
        self.solver = problem.solver(choice)
        self.classes = task.classes  # those that the solver's outputs stand for
        self._horizon = math.ceil(HORIZON * (problem.settings.half_life or 0))  # 0 if nothing is forgotten
        self._rows_at_penalty = task.rows
        self._check_rows = problem.traits.rows_for(CHECK_WORK)
        # Until the dense features have had a few dozen batches, their weights lag whatever the step.
        self._first_check = max(2 * self._check_rows, 32 * choice.basis.batch)

    def keep_up(self, rows: Rows, shifted: bool) -> None:
        """Make room for the features and classes that have appeared. `rows` are the encoded window.

        If it has `shifted`, its labels are in other shares than those of the rows learned so far.
        """
        problem, solver = self.problem, self.solver
        require_room(problem.units.width, len(self.task.classes))
        problem.fit_to_units(solver)
        new_classes = len(self.task.classes) > len(self.classes)
        if not (new_classes or shifted):
            return
        before, problem.start = problem.start, self.task.constant(problem.loss, rows)
        if new_classes:
            solver.change_outputs(*carry_outputs(self.classes, self.task.classes, problem.loss), problem.start)
            self.classes = self.task.classes
        if shifted and not (new_classes or problem.loss.regression):
            solver.bias += problem.start - before  # new shares of the same classes move only the bias
        elif shifted and problem.settings.average_start is None:
            solver.restart_average()

    def review_outliers(self, rows: Rows) -> None:
        """Before a window, which the units have just observed, is learned."""
        units = self.problem.units
        if isinstance(units, AutoUnits) and len(units.far_rows) and units.entries_before_review <= 0:
            review_far_values(self.problem, units, self.solver, rows, self.task.rows)
            self.problem.fit_to_units(self.solver)

    def dilute_penalty(self) -> None:
        """An automatic penalty stands for a prior, so it counts for less as rows are added."""
        settings = self.problem.settings
        if settings.given_lambda is None and settings.c is None and not settings.one_step_size:
            rows = min(self.task.rows, self._horizon or self.task.rows)
            share = min(self._rows_at_penalty / rows, 1)
            penalty = min(self.choice.penalty * share, STRONGEST_PRIOR * self.problem.traits.natural_penalty(rows))
            self.choice, self._rows_at_penalty = replace(self.choice, penalty=penalty), self.task.rows
            bias_penalty = penalty * (settings.bias == "penalised")
            self.solver.recipe = replace(self.solver.recipe, penalty=penalty, bias_penalty=bias_penalty)

    def as_after_one_pass(self) -> None:
        """After epochs that were only to converge: count each row once, and step as suits rows that are met once."""
        settings, solver = self.problem.settings, self.solver
        if settings.schedule is None:  # the other algorithms' weights depend on their clock and step
            return
        if settings.average_start is None:
            solver.rewind(self.task.rows)
        if not settings.eta0:
            solver.recipe = replace(solver.recipe, eta0=min(solver.recipe.eta0, 3 * self.problem.traits.natural_step))

    def learn(self, rows: Rows, order: Array, raise_step: bool, most: Callable[[], int]) -> Iterator[tuple[int, Array]]:
        """Learn in stretches of at `most` so many rows, and give the count and tally of each.

        With `raise_step`, the step is checked as the rows double.
        """
        solver, half_life = self.solver, self.problem.settings.half_life
        while len(order):
            check = self._first_check << (solver.seen // self._first_check).bit_length() if raise_step else math.inf
            forget = max(self._horizon + half_life // 2 + 1, solver.seen) if half_life else math.inf
            count = int(min(check - solver.seen, forget - solver.seen, len(order), most()))
            tally = self.problem.learn(solver, rows, order[:count])
            if not np.isfinite(tally).all():
                raise self._diverged()
            order = order[count:]
            if solver.seen == check and len(order) and self.timid(rows, order):
                solver.recipe = replace(solver.recipe, eta0=2 * solver.recipe.eta0)
            if solver.seen == forget:
                solver.rewind(self._horizon)
            yield count, tally

    @np.errstate(all="ignore")
    def weights(self) -> tuple[Array, Array]:
        """And the bias, as they would be saved, in the solver's units."""
        return self.solver.weights(), self.solver.intercepts()

    def model(self, features: FeatureIndex) -> Model:
        weights, bias = self.weights()
        model = self.problem.model(self.task, features.first_keys(len(weights)), weights, bias, self.choice.penalty)
        if model is None:
            raise self._diverged()
        if len(model.classes):
            model.classes = self.classes  # the task may have counted further
        return model

    def prune(self) -> Array:
        """Forget the features that L1 has at 0, so that the saved state is small. Returns the slots that are left."""
        wanted = self.solver.live_features()
        wanted[self.problem.units.dense] = wanted[:1] = True  # units with no feature would be chosen anew
        slots = np.flatnonzero(wanted)
        self.problem.units.keep(slots)
        self.solver.keep(slots)
        return slots

    def restricted(self, slots: Array) -> "Learning":
        """For these ascending features alone, which include the dense ones. It shares the rest with this one."""
        part = copy.copy(self)
        part.problem, part.solver = replace(self.problem, units=copy.copy(self.problem.units)), copy.copy(self.solver)
        part.problem.units.keep(slots)
        part.solver.keep(slots)
        return part

    def adopt(self, task: Task) -> None:
        """Go on with another process's copy of the task, whose label sets have their own numbers."""
        self.task, self.problem.loss = task, replace(self.problem.loss, members=task.members)
        self.solver.recipe = replace(self.solver.recipe, loss=self.problem.loss)

    def check_sound(self, rows: Rows, order: Array) -> None:
        """Fail if the weights are finite but absurd on these rows."""
        picks, loss = order[: self._check_rows], self.problem.loss
        with np.errstate(all="ignore"):
            scores = self.problem.scores(*self.weights(), rows, picks)
            own, *constants = (
                float(loss.assess(candidate, rows.labels[picks])[0] @ rows.weights[picks])
                for candidate in (scores, np.tile(self.problem.start, (len(picks), 1)), np.zeros_like(scores))
            )
        bar = max(constants[0] if loss.regression else max(constants), self.problem.traits.loss * len(picks))
        if not own <= RUINED * bar and loss.name != "perceptron":
            raise self._diverged()

    def timid(self, rows: Rows, order: Array) -> bool:
        """Would larger scores clearly lower the cost on these unlearned rows? Then the weights lag behind the data."""
        problem, picks = self.problem, order[: self._check_rows]
        weights, bias = self.weights()
        scores = problem.scores(weights, bias, rows, picks)
        targets, row_weights = rows.labels[picks], rows.weights[picks]
        # Stretching about the curvature-weighted mean cannot stand in for a change of bias.
        nudge = 0.2 * scores.std() * (-1) ** np.arange(scores.shape[1])  # softmax ignores equal nudges
        above, below = (problem.loss.assess(scores + way * nudge, targets)[2] for way in (1, -1))
        curvatures = np.abs(above - below) * row_weights[:, None] + 1e-30
        pivot = np.average(scores, axis=0, weights=curvatures)
        now, bolder = (problem.loss.assess(pivot + k * (scores - pivot), targets)[0] for k in (1, BOLDER))
        gains = (now - bolder) * row_weights
        sure = gains.mean() - gains.std() / np.sqrt(len(gains))
        return bool(sure > 0 and sure > (BOLDER**2 - 1) * problem.penalty_term(weights, bias, self.choice.penalty))

    def _diverged(self) -> DivergedError:
        settings = self.problem.settings
        remedies = [
            remedy
            for remedy, applies in (
                ("a smaller --eta0", settings.eta0 or settings.schedule != "adaptive"),
                ("--schedule adaptive", settings.one_step_size),
                ("--scale auto", settings.scale != "auto"),
            )
            if applies
        ]
        advice = f"try {' or '.join(remedies)}" if remedies else "the values, targets or penalty may be too extreme"
        return DivergedError(f"training diverged with a step of {self.solver.recipe.eta0:g}; {advice}")
