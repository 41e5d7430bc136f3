"""A solver at work on a stream of windows, and the model that it stands for at any moment."""

from dataclasses import replace

import numpy as np

from sgdtool.data.rows import Array, Rows
from sgdtool.errors import SgdtoolError
from sgdtool.model.linear import Model
from sgdtool.solvers.base import Solver
from sgdtool.tasks import Task, carry_outputs
from sgdtool.training.problem import Problem

CHECK_WORK = 1.5e6
BOLDER = 1.5  # the step is too small if scores this much larger would do better
RUINED = 100  # a loss this many times that of a constant means divergence


class Learning:
    def __init__(self, problem: Problem, task: Task, solver: Solver, penalty: float) -> None:
        self.problem, self.task, self.solver, self.penalty = problem, task, solver, penalty
        self.classes = task.classes  # those that the solver's outputs stand for
        self._check_rows = problem.rows_for(CHECK_WORK)

    def keep_up(self, rows: Rows) -> None:
        """Make room for the features and classes that have appeared. `rows` are the encoded window."""
        self.problem.fit_to_units(self.solver)
        if len(self.task.classes) > len(self.classes):
            sources, factors = carry_outputs(self.classes, self.task.classes, self.problem.loss)
            self.problem.start = self.task.constant(self.problem.loss, rows) * (self.problem.settings.bias == "free")
            self.solver.change_outputs(sources, factors, self.problem.start)
            self.classes = self.task.classes

    def learn(self, rows: Rows, order: Array, raise_step: bool) -> Array:
        """Returns the rows' tally. With `raise_step`, the step is checked as the rows double."""
        tally = np.zeros_like(self.solver.tally)
        while len(order):
            seen = self.solver.seen
            due = self._check_rows << max((seen // self._check_rows).bit_length(), 1) if raise_step else np.inf
            count = int(min(due - seen, len(order)))
            tally += self.problem.learn(self.solver, rows, order[:count])
            order = order[count:]
            if len(order) and self._timid(rows, order[: self._check_rows]):
                self.solver.recipe = replace(self.solver.recipe, eta0=2 * self.solver.recipe.eta0)
        if not np.isfinite(tally).all():
            raise self._diverged()
        return tally

    def model(self, indices: Array) -> Model:
        problem = self.problem
        with np.errstate(all="ignore"):
            weights, bias = self.solver.weights(), self.solver.intercepts()
            penalty = problem.penalty_term(weights, bias, self.penalty)
            weights, bias, clipped, bounds = problem.units.fold(weights, bias)
        if not (np.isfinite(weights).all() and np.isfinite(bias).all() and np.isfinite(penalty)):
            raise self._diverged()
        return Model(
            loss=problem.loss,
            classes=self.classes,
            indices=indices[: len(weights)],
            weights=np.ascontiguousarray(weights),
            bias=bias,
            clipped=clipped,
            bounds=bounds,
            unit_rows=problem.units.unit_rows,
            penalty=penalty,
            class_weights=self.task.class_weights,
            weighted=problem.settings.weighted,
        )

    def check_sound(self, rows: Rows, order: Array) -> None:
        """Fail if the weights are finite but absurd on these rows."""
        picks, loss = order[: self._check_rows], self.problem.loss
        with np.errstate(all="ignore"):
            scores = self.problem.scores(self.solver.weights(), self.solver.intercepts(), rows, picks)
            own, *constants = (
                float(loss.assess(candidate, rows.labels[picks])[0] @ rows.weights[picks])
                for candidate in (scores, np.tile(self.problem.start, (len(picks), 1)), np.zeros_like(scores))
            )
        bar = max(constants[0] if loss.regression else max(constants), self.problem.start_loss * len(picks))
        if not own <= RUINED * bar and loss.name != "perceptron":
            raise self._diverged()

    def _timid(self, rows: Rows, picks: Array) -> bool:
        """Would larger scores clearly lower the cost on these unlearned rows? Then the weights lag behind the data."""
        problem = self.problem
        weights, bias = self.solver.weights(), self.solver.intercepts()
        scores = problem.scores(weights, bias, rows, picks)
        targets, row_weights = rows.labels[picks], rows.weights[picks]
        # Stretching about the curvature-weighted mean cannot stand in for a change of bias.
        nudge = 0.2 * scores.std() * (-1) ** np.arange(scores.shape[1])  # softmax ignores equal nudges
        above, below = (problem.loss.assess(scores + way * nudge, targets)[2] for way in (1, -1))
        curvatures = np.abs(above - below) * row_weights[:, None] + 1e-30
        pivot = np.average(scores, axis=0, weights=curvatures)
        now, bolder = (problem.loss.assess(pivot + k * (scores - pivot), targets)[0] for k in (1, BOLDER))
        gains = (now - bolder) * row_weights
        price = (BOLDER**2 - 1) * problem.penalty_term(weights, bias, self.penalty)
        return bool(gains.mean() - price > gains.std() / np.sqrt(len(gains)))

    def _diverged(self) -> SgdtoolError:
        settings = self.problem.settings
        remedies = [
            remedy
            for remedy, applies in (
                ("a smaller --eta0", True),
                ("--schedule adaptive", settings.schedule != "adaptive"),
                ("--scale auto", settings.scale != "auto"),
            )
            if applies
        ]
        return SgdtoolError(
            f"training diverged with a step of {self.solver.recipe.eta0:g}; try {' or '.join(remedies)}"
        )
