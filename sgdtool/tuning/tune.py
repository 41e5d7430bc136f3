"""A search from start to end: parse once, race the candidates, and train the winner on all the rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sgdtool.data.rows import Array
from sgdtool.errors import SgdtoolError, UsageError
from sgdtool.gates import check_keys, report_key
from sgdtool.inputs import Input, Stored
from sgdtool.model.linear import Model
from sgdtool.runs import held_rows
from sgdtool.scoring import evaluate_stored
from sgdtool.settings import CLASSES, MULTILABEL, RANK, REGRESSION
from sgdtool.tasks import MOST_CLASSES
from sgdtool.training.job import Job
from sgdtool.training.loop import train
from sgdtool.training.observer import Observer, OnlyWarnings
from sgdtool.training.search import FOLDS
from sgdtool.tuning.folds import split_folds
from sgdtool.tuning.race import WORTH_HAVING, Candidate, Race
from sgdtool.tuning.space import Space

DEFAULT_METRICS = {CLASSES: "log_loss", REGRESSION: "rmse", MULTILABEL: "micro_f1", RANK: "ndcg_at_10"}
MOST_REFINEMENTS = 8


@dataclass
class Outcome:
    metric: str
    folds: int  # 1 for a validation file
    ranked: list[Candidate]
    behind: list[float]  # as in `Race.behind`
    model: Model


def tune(
    data: Input,
    given: Mapping[str, Any],
    metric: str | None,
    folds: int | None,
    validation: Input | None,
    threads: int,
    observer: Observer,
) -> Outcome:
    if folds is not None and (validation or folds < 2):
        raise UsageError("--folds must be 2 or more, and does not go with --validation")
    space = Space(given, metric)
    first = min(space.grid, key=lambda settings: settings.loss != "poisson")  # which allows the fewest labels
    metric = report_key(metric or DEFAULT_METRICS[first.kind])
    check_keys([metric], first.kind, merits_only=True)
    held = held_rows(validation, first) if validation else None
    observer.on_reading(data.sources, first)
    rows = Stored.of(data, first, queries=True)
    if not rows.count:
        raise SgdtoolError(f"{data.name}: no rows")
    splits = [(rows, held)] if held else split_folds(rows, folds or FOLDS, first)

    fold_rows = held.count if held else rows.count / len(splits)
    race = Race(
        splits, _classes(rows) if first.kind == CLASSES else None, metric, fold_rows, threads, space.automatic, observer
    )
    observer.on_fits(0)
    race.run(space.opening(rows, threads))
    if space.automatic:
        _refine(race, space)
    race.finish()
    ranked = race.ranked()
    model = train(Job(rows, ranked[0].settings, threads, OnlyWarnings(observer.on_warning, observer.on_shortfall)))
    if held:
        evaluate_stored(model, held, ranking=False, on_warning=observer.on_warning)
    if not first.epochs and space.automatic:
        # The epochs were only to converge, and a resumed run should not repeat them.
        model.training["settings"] = vars(replace(ranked[0].settings, epochs=None))
    return Outcome(metric, len(splits), ranked, list(map(race.behind, ranked)), model)


def _classes(rows: Stored) -> Array | None:
    """So that a fold that lacks a rare one still has it."""
    classes = np.unique(np.concatenate([np.unique(block.labels) for block in rows.blocks()]))
    return classes if 2 < len(classes) <= MOST_CLASSES else None


def _refine(race: Race, space: Space) -> None:
    """Each loss in the running is refined once, as a coarse grid may have missed its best. Then the leader is."""
    race.run(near for leader in race.contenders() for near in space.neighbours(leader))
    for _ in range(MOST_REFINEMENTS):
        leader = race.ranked()[0]
        race.run(space.neighbours(leader.settings))
        if race.behind(leader) <= WORTH_HAVING:
            break
    race.run(longer for leader in race.contenders() for longer in space.longer(leader))
