"""The learning problem as the first window shows it: the units, the loss, and how to start a solver on it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from functools import cached_property

import numpy as np

from sgdtool.data.rows import Array, Rows, leading
from sgdtool.kernels.score import score_rows
from sgdtool.losses import Loss
from sgdtool.scaling.auto import AutoUnits
from sgdtool.scaling.named import NamedUnits, WhiteUnits
from sgdtool.scaling.units import BLOCK_ROWS, Units
from sgdtool.settings import Settings
from sgdtool.solvers.adaptive import AdaptiveSolver
from sgdtool.solvers.base import Recipe, Solver
from sgdtool.solvers.dense import NO_BASIS, Basis, batch_rows, principal_bases
from sgdtool.solvers.uniform import UniformSolver
from sgdtool.tasks import Task

MOST_DECORRELATED = 1024
ROWS_FOR_EACH_DECORRELATED = 6
PATIENCE = 6  # a feature's step holds for about this many telling rows
TELLING_ROWS = 100
SAMPLE_ENTRIES = 100_000
SAMPLE_SCORES = 200_000


@dataclass(frozen=True)
class Choice:
    """What is left to choose for a solver."""

    eta0: float
    penalty: float  # λ, in the space where the settings say that it applies
    basis: Basis


def units_for(settings: Settings) -> Units:
    free_bias = settings.bias == "free"
    if settings.scale == "auto":
        # One step size shrinks all weights alike, so it can penalise them as written only if they have one factor.
        return AutoUnits(free_bias, one_factor=settings.penalty_as_written and settings.schedule != "adaptive")
    if settings.scale in ("none", "unit"):
        return Units(unit_rows=settings.scale == "unit")
    return WhiteUnits() if settings.scale == "whiten" else NamedUnits(settings.scale, free_bias)


class Problem:
    def __init__(self, settings: Settings, task: Task, units: Units, rows: Rows, sample: Array, small: bool) -> None:
        """`rows` are encoded, `units` has observed them, and `sample` picks those that may be looked at.

        A `small` input has no other rows.
        """
        self.small = small
        self.settings, self.units, self._rows, self._sample = settings, units, rows, sample
        picked = replace(rows, labels=rows.labels[sample], weights=rows.weights[sample])
        self.loss = Loss.chosen(settings, picked.labels)
        self.start = task.constant(self.loss, picked) * (settings.bias == "free")

        few = sample[: SAMPLE_SCORES // len(self.start)]
        # One more row of each class, in case the sample lacks a rare one.
        extra = np.arange(0 if settings.regression else max(len(task.classes), 2))
        targets, weights = np.r_[rows.labels[few], extra], np.r_[rows.weights[few], np.ones(len(extra))]
        losses, _, slopes = self.loss.assess(np.tile(self.start, (len(targets), 1)), targets)
        self.start_loss = float(np.mean(losses * weights)) or 1.0
        squares = np.square(slopes).sum(axis=1) * weights**2
        self.start_gradient = float(squares.mean()) or 1.0  # squared
        # 1 if all rows have gradients of one size; about 1,000 if one row in 1,000 carries them.
        self.rarity = max(float(np.mean(np.square(squares / self.start_gradient))), 1)

        few = leading(rows, sample, SAMPLE_ENTRIES)
        values = np.concatenate([block.values.astype(np.float64) for block in units.blocks(rows, few)])
        self.size = float(values @ values / len(values)) if values.any() else 1.0  # of a value, squared
        self.row_entries = len(values) / len(few)

    @cached_property
    def bases(self) -> list[Basis]:
        """The ways to decorrelate the dense features, with the likeliest first."""
        dense = self.units.dense
        if not (self.settings.scale == "auto" and self.settings.schedule == "adaptive" and len(dense)):
            return [NO_BASIS]
        slots = dense[:MOST_DECORRELATED]
        few = self._sample[: max(ROWS_FOR_EACH_DECORRELATED * len(slots), 1_000_000 // len(dense))]
        matrix = self.units.dense_matrix(self._rows, few)[:, : len(slots)]
        return principal_bases(slots, matrix, len(self._rows), self._multiples(slots), self.small)

    @property
    def natural_step(self) -> float:
        """The step at which a typical row's loss, were it linear, would fall to 0."""
        return self.start_loss / self.start_gradient / self.size / (self.row_entries + 1)

    def natural_penalty(self, rows: int) -> float:
        """About C = 1 for the log loss and values of size 1, and the same prior in any other units."""
        return 3 * self.size * self.start_gradient / self.start_loss / rows

    @property
    def row_work(self) -> float:
        """The cost of learning a row. The unit is about a nanosecond on a recent core, but no clock is read."""
        outputs = len(self.start)
        width = min(len(self.units.dense), MOST_DECORRELATED)
        turning = 0.15 * outputs * width**2 / batch_rows(width, len(self._rows))
        return 60 + 12 * outputs + self.row_entries * (4 + 0.5 * outputs) + turning

    def rows_for(self, work: float) -> int:
        """As many rows as `work` pays for, or more if too few of those would tell anything."""
        return int(max(work / self.row_work, 500, min(TELLING_ROWS * self.rarity, 200_000)))

    def solver(self, choice: Choice, schedule: str | None = None) -> Solver:
        settings = self.settings
        recipe = Recipe(
            loss=self.loss,
            schedule=schedule or settings.schedule,
            averaged=settings.algorithm == "asgd",
            average_start=settings.average_start,
            eta0=choice.eta0,
            penalty=choice.penalty * self.units.shared**2 if settings.penalty_as_written else choice.penalty,
            bias_rate=0.0 if settings.bias == "none" else self.size,  # as for a feature of typical size
            bias_penalty=choice.penalty if settings.bias == "penalised" else 0.0,
            noise=PATIENCE * self.rarity * self.start_gradient * self.size,
        )
        adaptive = recipe.schedule == "adaptive"
        solver = AdaptiveSolver(recipe, self.start, choice.basis) if adaptive else UniformSolver(recipe, self.start)
        self.fit_to_units(solver)
        return solver

    def fit_to_units(self, solver: Solver) -> None:
        """Bring the solver up to date with the features that the units have seen."""
        solver.widen(self.units.width)
        if isinstance(solver, AdaptiveSolver) and not self.units.plain:
            multiples = self._multiples(slice(self.units.width))
            if multiples is not None:
                solver.penalties = multiples.astype(np.float32)

    def learn(self, solver: Solver, rows: Rows, picks: Array) -> Array:
        """Learn the rows `picks`. Returns their tally, as in `Solver.tally`."""
        solver.tally = np.zeros_like(solver.tally)
        if self.units.plain and not self.units.unit_rows:  # there is no need to copy them
            for start in range(0, len(picks), BLOCK_ROWS):
                solver.learn(rows, picks[start : start + BLOCK_ROWS], self.units.shared)
        else:
            for block in self.units.blocks(rows, picks):
                solver.learn(block, np.arange(len(block)))
        return solver.tally

    def scores(self, weights: Array, bias: Array, rows: Rows, picks: Array) -> Array:
        """Of the rows `picks`, for weights in the solver's units."""
        weights = np.ascontiguousarray(weights, np.float32)
        blocks: Iterator[Rows] = self.units.blocks(rows, picks)
        return np.concatenate([score_rows(b.starts, b.indices, b.values, weights, bias) for b in blocks])

    def penalty_term(self, weights: Array, bias: Array, penalty: float) -> float:
        if not penalty:
            return 0.0
        squares = np.einsum("jk,jk->j", weights, weights, dtype=np.float64)
        if self.settings.penalty_as_written:
            squares *= np.square(self.units.all_factors[:, 0], dtype=np.float64)
        return penalty / 2 * float(squares.sum() + (bias @ bias if self.settings.bias == "penalised" else 0))

    def _multiples(self, slots: Array | slice) -> Array | None:
        """Each feature's penalty over that of a feature with the shared factor, where they may differ."""
        if not self.settings.penalty_as_written:
            return None
        multiples: Array = np.minimum(self.units.factors[slots].astype(np.float64) / self.units.shared, 1e10) ** 2
        return multiples
