"""Choosing the step size, the penalty and the epochs on the first window, within a budget of work.

The budget is counted in rows and values, so the choices do not depend on the machine. See docs/defaults.md.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from sgdtool.data.parallel import map_ahead
from sgdtool.data.rows import Array, Rows
from sgdtool.data.windows import LARGE
from sgdtool.scaling.units import Units
from sgdtool.settings import PENALISED, Settings
from sgdtool.solvers.dense import Basis
from sgdtool.training.problem import Choice, Problem

# In the units of Traits.row_work.
PROBE_WORK = 1.5e6  # for each trial of a step size for a single pass
LEAST_WORK, WORK_FOR_EACH_VALUE, MOST_WORK = 1.2e9, 1500, 4e9
TRIALS = 10  # that a search usually takes
FOLDS = 5
FEWEST_EPOCHS, ENOUGH_EPOCHS, MOST_EPOCHS = 3, 10, 50
MOST_EPOCHS_TO_CONVERGE = 1000  # under a given penalty there is one right answer, and no overfitting to fear
MOST_SCORES = 4_000_000
STRIDE = 10**0.5
FAINT = 1e-7  # times the natural penalty

Fit = Callable[[Choice], tuple[Array, Array]]  # to weights and a bias
Gains = Callable[[float, float], bool]  # is the first loss enough of a gain on the second?


class Plan(NamedTuple):
    choice: Choice
    epochs: int
    validated: bool = False  # was the penalty chosen on held-out rows?
    probed: bool = False  # was the step chosen on a short pass only?


class Course(NamedTuple):
    teacher: Problem  # whose units are those that these rows still need
    rows: Rows
    picks: Array


def make_plan(
    problem: Problem,
    rows: Rows,
    bases: list[Basis],
    small: bool,
    given_penalty: float | None,
    known_rows: int,
    threads: int,
) -> Plan:
    """`rows` are the first window, which is the whole input if that is `small`."""
    settings = problem.settings
    penalty = given_penalty
    if penalty is None:
        # In one pass over a large input, adaptive steps and averaging regularise enough, and are faster without.
        unneeded = not small and (settings.epochs or 1) == 1 and not settings.one_step_size
        penalty = 0.0 if unneeded else rounded(problem.traits.natural_penalty(known_rows))
    trials = Trials(problem, rows, bases, threads)
    work = min(max(WORK_FOR_EACH_VALUE * rows.entries, LEAST_WORK), MOST_WORK)
    passes = work / (problem.traits.row_work * len(rows))
    one_pass = not small or settings.epochs == 1 or settings.half_life
    if one_pass or passes < TRIALS * FEWEST_EPOCHS / 2:  # or a search would far overrun the budget
        start = Choice(settings.eta0 or trials.one_pass_step, penalty, bases[0])
        epochs = settings.epochs or (1 if one_pass else int(np.clip(passes / 2, 1, MOST_EPOCHS)))
        return Plan(trials.tune_steps(start, trials.probe), epochs, probed=True)

    start = Choice(settings.eta0 or trials.multi_pass_step, penalty, bases[0])
    searched = (given_penalty is None or settings.algorithm not in PENALISED) and len(rows) >= FOLDS
    folds = int(np.clip(passes / (TRIALS * ENOUGH_EPOCHS), 1, FOLDS)) if searched else 1
    most = MOST_EPOCHS if searched else MOST_EPOCHS_TO_CONVERGE
    affordable = int(np.clip(passes / (TRIALS * folds), FEWEST_EPOCHS, most))
    epochs = settings.epochs or affordable
    if searched:
        return Plan(trials.tune_all(start, folds, min(epochs, affordable)), epochs, validated=True)
    return Plan(trials.tune_steps(start, trials.training_cost(min(epochs, affordable))), epochs)


def fold_picks(settings: Settings, rows: Rows, count: int) -> list[Array]:
    """The first `count` of five folds. Each has its share of every label, or for a ranker whole runs of pairs."""
    if settings.rank:  # pairs of one query have rows in common
        return np.array_split(np.arange(len(rows)), FOLDS)[:count]
    shuffled = np.random.default_rng([settings.seed, 1]).permutation(len(rows))
    by_label = shuffled[np.argsort(rows.labels[shuffled], kind="stable")]
    return [np.sort(by_label[fold::FOLDS]) for fold in range(count)]


def rounded(number: float) -> float:
    """Short enough to print in full, so that it can be passed back."""
    return float(f"{number:.2g}")


def descend(measure: Callable[[float], float], start: float, reach: int, gains: Gains) -> float:
    """Walk from `start` by up to `reach` strides while that gains, then fit a parabola."""
    at_stride = cache(lambda strides: measure(rounded(start * STRIDE**strides)))
    best = 0
    while best > -4 * reach and at_stride(best) == math.inf:
        best -= 1
    for way in (-1, 1):
        origin = best
        while abs(best - origin) < reach and gains(at_stride(best + way), at_stride(best)):
            best += way
        if best != origin:
            break
    low, middle, high = (at_stride(best + way) for way in (-1, 0, 1))
    shift = (low - high) / (2 * (low - 2 * middle + high)) if middle < min(low, high) and low + high < math.inf else 0
    return rounded(start * STRIDE ** (best + shift))


class Trials:
    """Trial runs on the first window. Each measure is a mean loss, and is infinite for a run that diverged."""

    def __init__(
        self,
        problem: Problem,
        rows: Rows,
        bases: list[Basis],
        threads: int,
        fitter: Callable[[Array, int], Fit] | None = None,
    ) -> None:
        """`fitter` makes the way to fit some rows in so many epochs, if that is not the problem's own solver."""
        self._fitter = fitter  # not `or self.stepwise_fit`, a cycle that would keep the rows in memory
        self._problem, self._rows, self._bases, self._threads = problem, rows, bases, threads
        self._settings = problem.settings
        self._steepest = rounded(problem.steepest_step(rows))

    @property
    def one_pass_step(self) -> float:
        return min(self._problem.traits.natural_step * (1 - (self._settings.momentum or 0)), self._steepest)

    @property
    def multi_pass_step(self) -> float:
        """Adaptive steps are bounded, and with several passes they do best when bold."""
        return self.one_pass_step * (30 if self._settings.schedule == "adaptive" else 1)

    def tune_steps(self, start: Choice, measure: Callable[[Choice], float], gains: Gains = operator.lt) -> Choice:
        """The step size, unless it is given, and then the basis."""
        if not (eta0 := self._settings.eta0):
            eta0 = min(descend(lambda eta0: measure(replace(start, eta0=eta0)), start.eta0, 4, gains), self._steepest)
        choices = [replace(start, eta0=eta0, basis=basis) for basis in self._bases]
        return min(choices, key=measure) if len(choices) > 1 else choices[0]

    def tune_all(self, start: Choice, folds: int, epochs: int) -> Choice:
        """The penalty and the steps that do best on held-out rows."""
        measure = cache(self.held_out_loss(folds, epochs))

        def gains(new: float, old: float, rows: float = 0.4) -> bool:
            # Less than a share of one row's loss proves nothing, and separable classes would offer it for ever.
            row_loss = new if self._settings.regression else self._problem.traits.loss
            return new < old - rows * row_loss * FOLDS / (folds * len(self._rows))

        def walk(origin: Choice) -> Choice:
            penalty = descend(lambda penalty: measure(replace(origin, penalty=penalty)), origin.penalty, 10, gains)
            return replace(origin, penalty=penalty)

        if not start.penalty:
            return self.tune_steps(start, measure, gains)
        best = walk(start)
        # A signal in the small difference of large features shows only under a far weaker penalty.
        faint = replace(start, penalty=rounded(FAINT * start.penalty), basis=self._bases[-1])
        if gains(measure(faint), measure(best), rows=5):
            best = walk(faint)
        return self.tune_steps(best, measure, gains) if best.eta0 else best

    def probe(self, choice: Choice) -> float:
        """The loss over one short pass, on each row just before it is learned."""
        teacher, rows, picks = self._probe
        _, loss, misses = teacher.learn(self._problem.solver(choice), rows, picks).sum(axis=0)
        # Whitening pays more in a long pass than a short one shows, so it wins a near tie.
        handicap = 1.0 if choice.basis is self._bases[-1] else 1.03
        return handicap * self._judged(loss / len(picks), misses / len(picks))

    def training_cost(self, epochs: int) -> Callable[[Choice], float]:
        """The objective itself, for a penalty that is fixed."""
        every = np.arange(len(self._rows))
        fit = self.stepwise_fit(every, epochs)
        return lambda choice: self._fit_and_measure(choice, fit, every, with_penalty=True)

    def held_out_loss(self, folds: int, epochs: int) -> Callable[[Choice], float]:
        """Cross-validation on the first `folds` of five."""
        held = fold_picks(self._settings, self._rows, folds)
        fits = [
            (self._fitter or self.stepwise_fit)(np.delete(np.arange(len(self._rows)), picks), epochs) for picks in held
        ]

        def measure(choice: Choice) -> float:
            same_prior = replace(choice, penalty=choice.penalty * FOLDS / (FOLDS - 1))
            parts, threads = zip(fits, held, strict=True), min(self._threads, folds)
            return sum(map_ahead(lambda part: self._fit_and_measure(same_prior, *part), parts, threads, folds)) / folds

        return measure

    def stepwise_fit(self, picks: Array, epochs: int) -> Fit:
        order, (teacher, rows, _) = self._order(picks, epochs), self._every_row

        def fit(choice: Choice) -> tuple[Array, Array]:
            solver = self._problem.solver(choice)
            teacher.learn(solver, rows, order)
            return solver.weights(), solver.intercepts()

        return fit

    @cached_property
    def _every_row(self) -> Course:
        return self._course(np.arange(len(self._rows)))

    @cached_property
    def _probe(self) -> Course:
        order = self._order(np.arange(len(self._rows)), epochs=1)
        return self._course(order[: self._problem.traits.rows_for(PROBE_WORK)])

    def _course(self, picks: Array) -> Course:
        """Rows that many trials will learn are scaled once for all of them, unless they would outgrow a window."""
        problem = self._problem
        if problem.units.plain or problem.traits.row_entries * len(picks) > LARGE.entries:
            return Course(problem, self._rows, picks)
        return Course(replace(problem, units=Units()), problem.units.scaled(self._rows, picks), np.arange(len(picks)))

    def _fit_and_measure(self, choice: Choice, fit: Fit, picks: Array, with_penalty: bool = False) -> float:
        problem = self._problem
        picks = picks[:: 1 + len(picks) * len(problem.start) // MOST_SCORES]
        with np.errstate(all="ignore"):
            weights, bias = fit(choice)
            scores = problem.scores(weights, bias, self._rows, picks)
            losses, misses, _ = problem.loss.assess(scores, self._rows.labels[picks])
            penalty = problem.penalty_term(weights, bias, choice.penalty) if with_penalty else 0
            shares = self._rows.weights[picks].astype(np.float64) / len(picks)
            return self._judged(float(losses @ shares) + penalty, float(misses @ shares))

    def _judged(self, loss: float, error: float) -> float:
        if not math.isfinite(loss):
            return math.inf
        # The perceptron's loss is least with no weights at all, so it is judged by its errors.
        return float(error if self._problem.loss.name == "perceptron" else loss)

    def _order(self, picks: Array, epochs: int) -> Array:
        rng = np.random.default_rng([self._settings.seed, 2])
        return np.concatenate([rng.permutation(picks) if self._settings.shuffle else picks for _ in range(epochs)])
