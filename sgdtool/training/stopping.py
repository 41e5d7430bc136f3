"""Early stopping: the rows that are held out, and the epoch that did best on them."""

import copy
import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from sgdtool.data.rows import NO_QUERY, Array, Rows
from sgdtool.errors import SgdtoolError, UsageError
from sgdtool.inputs import Input, OnSource, Stored
from sgdtool.metrics.report import Report
from sgdtool.model.linear import Model
from sgdtool.scoring import HELD_BYTES, evaluate_stored
from sgdtool.settings import CLASSES, Settings
from sgdtool.training.learning import Learning
from sgdtool.training.observer import Observer


class Stopping:
    """On a `share` of the input, or else on the `validation` rows."""

    MOST_EPOCHS, PATIENCE = 50, 3

    def __init__(self, share: float | None, patience: int | None) -> None:
        if share is not None and not 0 < share <= 0.5:
            raise UsageError(f"--holdout must be above 0 and at most 0.5, not {share}")
        if patience is not None and patience < 1:
            raise UsageError(f"--patience must be 1 or more, not {patience}")
        self.share, self.patience = share or 0.0, patience or self.PATIENCE
        self.validation: Stored | None = None


def scrambled(numbers: Array, seed: int) -> Array:
    """Numbers from 0 to 1 that depend only on these integers and the seed (the mixer of SplitMix64)."""
    bits = (numbers.astype(np.uint64) + np.uint64(seed * 0x632BE59BD9B4E019 % 2**64)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray((bits >> np.uint64(11)) / 2**53)


class HeldOut(Input):
    """An input less a share of its rows, which go to `held`. A query stays whole, and each class gives its share."""

    def __init__(self, data: Input, share: float) -> None:
        super().__init__(data.name, data.can_reread, data.sets)
        self.sources, self._data, self._share = data.sources, data, share
        self.held = Stored(f"the rows held out of {data.name}", data.sets, HELD_BYTES)

    def rows(self, settings: Settings, on_source: OnSource | None = None, queries: bool = False) -> Iterator[Rows]:
        met: Counter[float] = Counter()
        for rows in self._data.rows(settings, on_source, queries=True):
            strata = rows.labels if settings.kind == CLASSES else np.zeros(len(rows))
            turns = np.empty(len(rows))
            for stratum in np.unique(strata).tolist():
                places = np.flatnonzero(strata == stratum)
                turns[places] = met[stratum] + np.arange(len(places))
                met[stratum] += len(places)
            # Every 1 / share rows of a class, from a place that the seed sets, and never its first.
            phase = scrambled(np.ones(1), settings.seed)
            due = (turns > 0) & (np.floor((turns + 1) * self._share + phase) > np.floor(turns * self._share + phase))
            due = due if settings.kind == CLASSES else scrambled(turns, settings.seed) < self._share
            held = np.where(rows.query_ids != NO_QUERY, scrambled(rows.query_ids, settings.seed) < self._share, due)
            self.held.add(rows.where(held))
            if not held.all():
                yield rows.where(~held)


class Watch:
    """Follows the epochs of one run."""

    def __init__(self, rows: Stored, patience: int, observer: Observer) -> None:
        self._rows, self._patience, self._warn = rows, patience, observer.on_warning
        self._least, self.best_epoch = math.inf, 0
        self.best: Learning | None = None

    def measure(self, epoch: int, learning: Learning, model: Model) -> dict[str, float]:
        if not self._rows.weight:
            raise SgdtoolError(f"{self._rows.name}: too few to measure; hold out more, or give --validation")
        report: Report = evaluate_stored(model, self._rows, ranking=False, on_warning=None if self.best else self._warn)
        figure = report["error" if model.loss.name == "perceptron" else "loss"]  # its loss is least with no weights
        if self.best is None or (figure is not None and figure < self._least):
            self._least, self.best_epoch = math.inf if figure is None else figure, epoch
            self.best = copy.copy(learning)
            self.best.solver = copy.deepcopy(learning.solver)
        return {f"validation_{key}": report[key] for key in ("loss", "error")}

    def run_out(self, epoch: int) -> bool:
        return epoch - self.best_epoch >= self._patience
