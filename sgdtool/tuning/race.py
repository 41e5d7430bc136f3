"""Candidates run side by side, fold by fold, and those that fall far behind are dropped."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from sgdtool.data.parallel import map_ahead
from sgdtool.data.rows import Array
from sgdtool.data.shelf import MEMORY_SHARE
from sgdtool.errors import DivergedError, SgdtoolError
from sgdtool.gates import LOWER_IS_BETTER, check_keys
from sgdtool.memory import total_memory
from sgdtool.scoring import evaluate_stored
from sgdtool.settings import Settings
from sgdtool.training.job import Job
from sgdtool.training.loop import train
from sgdtool.training.observer import Observer
from sgdtool.tuning.folds import Split

# Behind the leader by more than these shares of its distance from perfect, a candidate is hopeless.
AT_FIRST_SIGHT, WHEN_STEADY = 0.05, 0.002
ENOUGH_ROWS, FINALISTS = 5000, 3
IN_THE_RUNNING = 0.03
STANDARD_ERRORS = 2
WORTH_HAVING = 0.001  # in an automatic search, a candidate is also dropped if it cannot gain this share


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
    """An `automatic` search is thriftier: it measures on fewer folds until `finish`, and drops those that only tie."""

    def __init__(
        self,
        splits: list[Split],
        classes: Array | None,
        metric: str,
        rows_in_fold: float,
        threads: int,
        automatic: bool,
        observer: Observer,
    ) -> None:
        self._splits, self._metric, self._threads, self._observer = splits, metric, threads, observer
        self._classes = classes
        self._first_margin = AT_FIRST_SIGHT + 5 / math.sqrt(rows_in_fold)
        self._later_margin = -WORTH_HAVING if automatic else WHEN_STEADY
        self._depth = min(max(2, math.ceil(ENOUGH_ROWS / rows_in_fold)), len(splits)) if automatic else len(splits)
        self._entered: dict[Settings, Candidate] = {}

    def run(self, entrants: Iterable[Settings]) -> None:
        """Those that have not run yet do so, against all that have."""
        running = [Candidate(settings) for settings in dict.fromkeys(entrants) if settings not in self._entered]
        self._entered |= {candidate.settings: candidate for candidate in running}
        # The steps do not follow the threads, so that the same candidates are dropped on any machine.
        for depth in (1, 2, self._depth) if len(running) > 2 else (2, self._depth):
            self._fit(running, min(depth, self._depth))
            running = [candidate for candidate in running if not self._hopeless(candidate)]

    def finish(self) -> None:
        """The best run every fold."""
        finalists = [c for c in self.ranked() if len(c.figures) == self._depth and not self._hopeless(c)]
        self._fit(finalists[:FINALISTS], len(self._splits))

    def _fit(self, candidates: list[Candidate], depth: int) -> None:
        fits = [(candidate, fold) for candidate in candidates for fold in range(len(candidate.figures), depth)]
        if fits:
            figures = map_ahead(lambda fit: self._measure(*fit), iter(fits), min(self._threads, len(fits)), len(fits))
            for (candidate, _), figure in zip(fits, figures, strict=True):
                candidate.figures.append(figure)
                self._observer.on_fits(1)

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

    def behind(self, candidate: Candidate) -> float:
        """How far it is behind the leader on the folds that it ran, over the leader's distance from perfect."""
        pairs = np.array(
            [
                list(map(self._shortfall, pair))
                for pair in zip(candidate.figures, self.ranked()[0].figures, strict=False)
            ]
        )
        own, best = pairs[~np.isnan(pairs).any(axis=1)].sum(axis=0)
        return math.inf if candidate.mean is None else float((own - best) / (best or 1))

    def contenders(self) -> list[Settings]:
        """The best of each loss, if it is near the leader."""
        best: dict[str, Candidate] = {}
        for candidate in sorted(self.ranked(), key=self.behind):
            best.setdefault(candidate.settings.loss, candidate)
        return [candidate.settings for candidate in best.values() if self.behind(candidate) <= IN_THE_RUNNING]

    def _shortfall(self, figure: float) -> float:
        return figure if self._metric in LOWER_IS_BETTER else 1 - figure

    def _measure(self, candidate: Candidate, fold: int) -> float:
        (learned, held), settings = self._splits[fold], candidate.settings
        room = MEMORY_SHARE * total_memory() / self._threads
        try:
            model = train(
                Job(
                    learned,
                    settings,
                    threads=1,
                    calibrate=self._metric == "log_loss",
                    spill_room=room,
                    classes=self._classes,
                )
            )
        except DivergedError:
            candidate.diverged = True
            return math.nan
        figure = evaluate_stored(model, held, depths=check_keys([self._metric], settings.kind))[self._metric]
        return math.nan if figure is None else float(figure)

    def _hopeless(self, candidate: Candidate) -> bool:
        if candidate.diverged:
            return True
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
        if not (best := table.mean(axis=1).argmin()):
            return False
        leader = table[best]
        deficits = table[0] - leader
        if len(deficits) == 1:
            return bool(deficits[0] > self._first_margin * leader[0] + (self._first_margin - AT_FIRST_SIGHT) ** 2 / 10)
        error = deficits.std(ddof=1) / math.sqrt(len(deficits))
        return bool(deficits.mean() > self._later_margin * leader.mean() + STANDARD_ERRORS * error)
