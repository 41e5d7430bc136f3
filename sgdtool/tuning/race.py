"""Candidates run side by side, fold by fold, and those that fall far behind are dropped."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from sgdtool.data.parallel import map_ahead
from sgdtool.errors import DivergedError, SgdtoolError
from sgdtool.gates import LOWER_IS_BETTER, check_keys
from sgdtool.scoring import evaluate_stored
from sgdtool.settings import Settings
from sgdtool.training.job import Job
from sgdtool.training.loop import train
from sgdtool.tuning.folds import Split

# Behind the leader by more than these shares of its distance from perfect, a candidate is hopeless.
AT_FIRST_SIGHT, WHEN_STEADY = 0.05, 0.002
STANDARD_ERRORS = 3


@dataclass
class Candidate:
    settings: Settings
    figures: list[float] = field(default_factory=list)  # for each fold so far; NaN where it is undefined
    diverged: bool = False

    @property
    def measured(self) -> list[float]:
        return [figure for figure in self.figures if not math.isnan(figure)]

    @property
    def mean(self) -> float | None:
        return float(np.mean(self.measured)) if self.measured and not self.diverged else None

    @property
    def spread(self) -> float | None:
        """The standard deviation over the folds."""
        return float(np.std(self.measured, ddof=1)) if len(self.measured) > 1 and not self.diverged else None


class Race:
    def __init__(
        self, splits: list[Split], metric: str, rows_in_fold: float, threads: int, on_fit: Callable[[], object]
    ) -> None:
        self._splits, self._metric, self._threads, self._on_fit = splits, metric, threads, on_fit
        self._first_margin = AT_FIRST_SIGHT + 5 / math.sqrt(rows_in_fold)
        self._entered: dict[Settings, Candidate] = {}

    def run(self, entrants: Iterable[Settings]) -> bool:
        """Those that have not run yet do so, against all that have. Returns whether there were any."""
        running = fresh = [Candidate(settings) for settings in dict.fromkeys(entrants) if settings not in self._entered]
        self._entered |= {candidate.settings: candidate for candidate in fresh}
        done = 0
        while running and done < len(self._splits):
            # The steps do not follow the threads, so that the same candidates are dropped on any machine.
            folds = range(done, len(self._splits) if len(self._entered) == 1 or done > 1 else done + 1)
            fits = [(candidate, fold) for candidate in running for fold in folds]
            figures = map_ahead(lambda fit: self._measure(*fit), iter(fits), min(self._threads, len(fits)), len(fits))
            for (candidate, _), figure in zip(fits, figures, strict=True):
                candidate.figures.append(figure)
                self._on_fit()
            done = folds.stop
            running = [candidate for candidate in running if not (candidate.diverged or self._hopeless(candidate))]
        return bool(fresh)

    def ranked(self) -> list[Candidate]:
        """Best first: those that ran every fold, then those that were dropped, then those that failed."""

        def place(candidate: Candidate) -> tuple[float, ...]:
            return (1,) if candidate.mean is None else (0, -len(candidate.figures), self._shortfall(candidate.mean))

        ranked = sorted(self._entered.values(), key=place)
        if ranked[0].mean is None:
            cause = (
                "every candidate diverged"
                if all(c.diverged for c in ranked)
                else f"{self._metric} is undefined on these rows"
            )
            raise SgdtoolError(f"no candidate could be measured: {cause}")
        return ranked

    def _shortfall(self, figure: float) -> float:
        return figure if self._metric in LOWER_IS_BETTER else 1 - figure

    def _measure(self, candidate: Candidate, fold: int) -> float:
        (learned, held), settings = self._splits[fold], candidate.settings
        try:
            model = train(Job(learned, settings, threads=1, calibrate=self._metric == "log_loss"))
        except DivergedError:
            candidate.diverged = True
            return math.nan
        figure = evaluate_stored(model, held, depths=check_keys([self._metric], settings.kind))[self._metric]
        return math.nan if figure is None else float(figure)

    def _hopeless(self, candidate: Candidate) -> bool:
        count = len(candidate.figures)
        rivals = [
            other.figures[:count]
            for other in self._entered.values()
            if len(other.figures) >= count and not other.diverged
        ]
        table = np.array([list(map(self._shortfall, figures)) for figures in (candidate.figures, *rivals)])
        table = table[:, ~np.isnan(table).any(axis=0)]
        if not table.size:
            return False
        leader = table[table.mean(axis=1).argmin()]
        deficits = table[0] - leader
        if len(deficits) == 1:
            return bool(deficits[0] > self._first_margin * leader[0] + (self._first_margin - AT_FIRST_SIGHT) ** 2 / 10)
        error = deficits.std(ddof=1) / math.sqrt(len(deficits))
        return bool(deficits.mean() > WHEN_STEADY * leader.mean() + STANDARD_ERRORS * error)
