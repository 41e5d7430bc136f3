"""What the first window shows of the data's gradients and values. Step sizes and budgets are set from these."""

from dataclasses import dataclass

import numpy as np

from sgdtool.data.rows import Array, Rows, leading
from sgdtool.losses import Loss
from sgdtool.scaling.units import Units
from sgdtool.settings import LOSS_OPTIONS
from sgdtool.solvers.dense import MOST_DECORRELATED, batch_rows

PATIENCE = 6  # a feature's step holds for about this many telling rows
TELLING_ROWS = 100
SAMPLE_ENTRIES = 100_000
SAMPLE_SCORES = 200_000


@dataclass(frozen=True)
class Traits:
    loss: float  # the mean, for a constant prediction
    gradient: float  # its mean square
    rarity: float  # 1 if all rows have gradients of one size; about 1,000 if one row in 1,000 carries them
    size: float  # the mean square of a value
    row_entries: float
    row_work: float  # the cost of learning a row; the unit is about a nanosecond, but no clock is read

    @classmethod
    def of(cls, rows: Rows, sample: Array, units: Units, loss: Loss, constant: Array) -> "Traits":
        outputs = len(constant)
        few = sample[: SAMPLE_SCORES // outputs]
        extra = np.arange(
            0 if loss.regression or loss.members else max(outputs, 2)
        )  # a row of each class, as a rare one may be absent
        targets, weights = np.r_[rows.labels[few], extra], np.r_[rows.weights[few], np.ones(len(extra))]
        losses, _, slopes = loss.assess(np.tile(constant, (len(targets), 1)), targets)
        squares = np.square(slopes).sum(axis=1) * weights**2
        if loss.regression and np.ptp(targets) == 0:  # nothing to measure but rounding
            losses = squares = np.ones(1)
        elif loss.name in LOSS_OPTIONS and losses.any():  # these losses are for targets with outliers
            losses = weights * np.minimum(losses, np.quantile(losses[losses > 0], 0.9))
        else:
            losses = weights * losses
        gradient = float(squares.mean()) or 1.0

        few = leading(rows, sample, SAMPLE_ENTRIES)
        values = np.concatenate([block.values.astype(np.float64) for block in units.blocks(rows, few)])
        entries, width = len(values) / len(few), min(len(units.dense), MOST_DECORRELATED)
        turning = 0.15 * outputs * width**2 / batch_rows(width, len(rows))
        starting = 5 * (outputs + 2) * units.width / len(rows)  # a solver, and reading its weights
        return cls(
            loss=float(losses.mean()) or 1.0,
            gradient=gradient,
            rarity=max(float(np.mean(np.square(squares / gradient))), 1),
            size=float(values @ values / len(values)) if values.any() else 1.0,
            row_entries=entries,
            row_work=60 + 12 * outputs + entries * (4 + 0.5 * outputs) + turning + starting,
        )

    @property
    def noise(self) -> float:
        """The squared gradients that a feature meets before its step starts to fall."""
        return PATIENCE * self.rarity * self.gradient * self.size

    @property
    def natural_step(self) -> float:
        """The step at which a typical row's loss, were it linear, would fall to 0."""
        return self.loss / self.gradient / self.size / (self.row_entries + 1)

    def natural_penalty(self, rows: int) -> float:
        """About C = 1 for the log loss and values of size 1, and the same prior in any other units."""
        return 3 * self.size * self.gradient / self.loss / rows

    def rows_for(self, work: float) -> int:
        """As many rows as `work` pays for, or more if too few of those would tell anything."""
        return int(max(work / self.row_work, 500, min(TELLING_ROWS * self.rarity, 200_000)))
