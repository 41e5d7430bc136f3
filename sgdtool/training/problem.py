"""The learning problem as the first window shows it: the units, the loss, and how to start a solver on it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sgdtool.data.rows import Array, Rows
from sgdtool.data.windows import LARGE
from sgdtool.kernels.score import score_rows
from sgdtool.losses import Loss
from sgdtool.memory import require_room
from sgdtool.model.linear import Model
from sgdtool.scaling.auto import AutoUnits
from sgdtool.scaling.named import NamedUnits, WhiteUnits
from sgdtool.scaling.units import BLOCK_ROWS, Units
from sgdtool.settings import Settings
from sgdtool.solvers.adaptive import AdaptiveSolver
from sgdtool.solvers.base import Recipe, Solver
from sgdtool.solvers.dense import MOST_DECORRELATED, NO_BASIS, Basis, principal_bases
from sgdtool.tasks import Task
from sgdtool.training.traits import Traits

ROWS_FOR_EACH_DECORRELATED = 6
SAMPLE_ENTRIES = 200_000
# The first pass comes while the other cores are busy parsing. It is cut wherever the count of rows doubles, so it
# has no stretch this long.
ENTRIES_WORTH_A_THREAD = 0.6 * LARGE.entries


@dataclass(frozen=True)
class Choice:
    """What is left to choose for a solver."""

    eta0: float
    penalty: float  # λ, in the space where the settings say that it applies
    basis: Basis


def units_for(settings: Settings) -> Units:
    free_bias = settings.bias == "free"
    if settings.algorithm == "exact" and settings.penalty_as_written:  # it has coordinates of its own
        return Units()
    if settings.scale == "auto":
        # One step size shrinks all weights alike, so it can penalise them as written only if they have one factor.
        return AutoUnits(
            free_bias, one_factor=settings.penalty_as_written and settings.one_step_size, keep_far=settings.rank
        )
    if settings.scale in ("none", "unit"):
        return Units(unit_rows=settings.scale == "unit")
    return WhiteUnits() if settings.scale == "whiten" else NamedUnits(settings.scale, free_bias)


def _rarer_solver(algorithm: str, recipe: Recipe, start: Array) -> Solver:
    """A default run starts sooner for not importing these."""
    from sgdtool.solvers import ftrl, momentum, passive, uniform

    if algorithm == "ftrl":
        return ftrl.FtrlSolver(recipe, start)
    if algorithm in ("pa", "arow"):
        return passive.PassiveSolver(recipe, start, arow=algorithm == "arow")
    return (momentum.MomentumSolver if recipe.momentum else uniform.UniformSolver)(recipe, start)


@dataclass
class Problem:
    settings: Settings
    units: Units
    loss: Loss
    traits: Traits
    start: Array  # of the bias

    @classmethod
    def study(cls, settings: Settings, task: Task, units: Units, rows: Rows, sample: Array) -> "Problem":
        """`rows` are encoded, `units` has observed them, and `sample` picks those that may be looked at."""
        if not task.outputs:
            task.check_complete()
        picked = replace(rows, labels=rows.labels[sample], weights=rows.weights[sample])
        loss = Loss.chosen(settings, picked.labels, task.members)
        start = task.constant(loss, picked)
        require_room(units.width, len(task.classes))
        return cls(settings, units, loss, Traits.of(rows, sample, units, loss, start), start)

    def bases(self, rows: Rows, sample: Array, whole: bool) -> list[Basis]:
        """The ways to decorrelate the dense features, with the likeliest first. `rows` may be the `whole` input."""
        dense, settings = self.units.dense, self.settings
        if settings.l1 or not (settings.scale == "auto" and settings.schedule == "adaptive" and len(dense)):
            return [NO_BASIS]
        slots = dense[:MOST_DECORRELATED]
        few = sample[: max(ROWS_FOR_EACH_DECORRELATED * len(slots), SAMPLE_ENTRIES // len(dense))]
        matrix = self.units.dense_matrix(rows, few)[:, : len(slots)]
        return principal_bases(slots, matrix, len(rows), self._multiples(slots), whole)

    def recipe(self, choice: Choice) -> Recipe:
        settings, l1 = self.settings, self.settings.l1 or 0.0
        unit = self.units.shared if settings.penalty_as_written else 1
        return Recipe(
            loss=self.loss,
            schedule=settings.schedule,
            averaged=settings.algorithm == "asgd",
            average_start=settings.average_start,
            eta0=choice.eta0,
            penalty=choice.penalty * unit**2,
            bias_rate=0.0 if settings.bias == "none" else self.traits.size,  # as for a feature of typical size
            bias_penalty=choice.penalty * (settings.bias == "penalised"),
            noise=self.traits.noise,
            l1=l1 * unit,
            bias_l1=l1 * (settings.bias == "penalised"),
            momentum=settings.momentum or 0.0,
        )

    def solver(self, choice: Choice, adaptive: bool = False) -> Solver:
        """That of the settings, or else the `adaptive` one."""
        recipe = self.recipe(choice)
        solver: Solver
        if adaptive or recipe.schedule == "adaptive":
            solver = AdaptiveSolver(recipe, self.start, choice.basis)
        else:
            solver = _rarer_solver(self.settings.algorithm, recipe, self.start)
        self.fit_to_units(solver)
        return solver

    def steepest_step(self, rows: Rows) -> float:
        """Under a squared loss, a single step size past this lets the longest row throw the weights out."""
        curvature = self.loss.square_curvature
        if not (curvature and self.settings.one_step_size):
            return math.inf
        longest = 0.0
        for block in self.units.blocks(rows, np.arange(len(rows))):
            squares = np.diff(np.r_[0, np.cumsum(np.square(block.values, dtype=np.float64))][block.starts])
            longest = max(longest, ((squares + self.traits.size) * block.weights).max())
        return float(3 / curvature / (longest or 1))

    def fit_to_units(self, solver: Solver) -> None:
        """Bring the solver up to date with the features that the units have seen."""
        solver.widen(self.units.width)
        multiples = None if self.units.plain else self._multiples(slice(self.units.width))
        solver.penalties = np.zeros(0, np.float32) if multiples is None else multiples.astype(np.float32)

    def learn(self, solver: Solver, rows: Rows, picks: Array) -> Array:
        """Learn the rows `picks`. Returns their tally, as in `Solver.tally`."""
        solver.tally = np.zeros_like(solver.tally)
        if self.units.plain and not self.units.unit_rows:  # there is no need to copy them
            for start in range(0, len(picks), BLOCK_ROWS):
                solver.learn(rows, picks[start : start + BLOCK_ROWS], self.units.shared)
        else:
            long = len(picks) * rows.entries > ENTRIES_WORTH_A_THREAD * len(rows)
            for block in self.units.blocks(rows, picks, ahead=2 * long):
                solver.learn(block, np.arange(len(block)))
        return solver.tally

    def scores(self, weights: Array, bias: Array, rows: Rows, picks: Array) -> Array:
        """Of the rows `picks`, for weights in the solver's units."""
        weights = np.ascontiguousarray(weights, np.float32)
        blocks: Iterator[Rows] = self.units.blocks(rows, picks)
        return np.concatenate([score_rows(b.starts, b.indices, b.values, weights, bias) for b in blocks])

    def model(self, task: Task, keys: Array, weights: Array, bias: Array, penalty: float) -> Model | None:
        """For weights in the solver's units, which are overwritten. None if they are not finite."""
        with np.errstate(all="ignore"):
            penalty = self.penalty_term(weights, bias, penalty)
            weights, bias, clipped, bounds = self.units.fold(weights, bias)
        if not (np.isfinite(weights).all() and np.isfinite(bias).all() and np.isfinite(penalty)):
            return None
        return Model(
            kind=self.settings.kind,
            loss=replace(self.loss, members=None),
            classes=task.classes[:0] if self.settings.rank else task.classes,
            indices=keys[: len(weights)],
            weights=np.ascontiguousarray(weights),
            bias=bias,
            clipped=clipped,
            bounds=bounds,
            unit_rows=self.units.unit_rows,
            penalty=penalty,
            class_weights=task.class_weights,
            never_empty=task.never_empty,
            weighted=self.settings.weighted,
        )

    def penalty_term(self, weights: Array, bias: Array, penalty: float) -> float:
        """With λ = `penalty`, and the L1 penalty of the settings."""
        settings, total = self.settings, 0.0
        factors = self.units.all_factors[:, 0].astype(np.float64) if settings.penalty_as_written else 1
        bias = bias * (settings.bias == "penalised")
        if penalty:
            squares = np.einsum("jk,jk->j", weights, weights, dtype=np.float64) * factors**2
            total += penalty / 2 * float(squares.sum() + bias @ bias)
        if settings.l1:
            total += settings.l1 * float(
                (np.abs(weights).sum(axis=1, dtype=np.float64) * factors).sum() + abs(bias).sum()
            )
        return total

    def _multiples(self, slots: Array | slice) -> Array | None:
        """Each feature's penalty over that of a feature with the shared factor, where they may differ."""
        if not self.settings.penalty_as_written:
            return None
        multiples: Array = np.minimum(self.units.factors[slots].astype(np.float64) / self.units.shared, 1e10) ** 2
        return multiples
