"""The lines around the epoch table: what the data is, and what was done about it."""

from collections.abc import Iterator

import numpy as np

from sgdtool.data.feed import Feed
from sgdtool.data.order import Strata
from sgdtool.labels import spell_labels
from sgdtool.model.linear import Model
from sgdtool.scaling.auto import AutoUnits
from sgdtool.scaling.units import Units
from sgdtool.settings import CLASSES, LOSS_OPTIONS, MULTILABEL, PENALISED, RANK
from sgdtool.tasks import Task
from sgdtool.training.observer import Observer
from sgdtool.training.problem import Problem
from sgdtool.training.search import Plan

IMBALANCED = 0.8  # with this share in one class, a low error says little
UNEVEN = 100


def is_imbalanced(task: Task) -> bool:
    return len(task.totals) > 1 and bool(task.totals.max() > IMBALANCED * task.totals.sum())


def summarise(problem: Problem, task: Task, plan: Plan, counted: bool, was_sorted: bool = False) -> list[str]:
    settings, choice = problem.settings, plan.choice
    rows = f"{'First ' * (not counted)}{task.rows:,} {'pairs' if settings.rank else 'rows'}"
    if was_sorted:
        rows += ", sorted, so shuffled on disk"
    count = len(task.classes)
    kinds = {
        CLASSES: f"{count} class{'es' * (count > 1)}",
        MULTILABEL: f"{count} label{'s' * (count > 1)}",
        RANK: "ranking",
    }
    kind = kinds.get(settings.kind, settings.kind)
    penalty = "--scaled-lambda" if settings.scale == "auto" and not settings.penalty_as_written else "--lambda"
    options = [f"-a {settings.algorithm}", f"--loss {settings.loss}"]
    if settings.loss in LOSS_OPTIONS:
        options.append(f"--{LOSS_OPTIONS[settings.loss]} {problem.loss.parameter:g}")
    if settings.algorithm in PENALISED:
        options.append(f"{penalty} {choice.penalty:g}")
    if settings.l1:
        options.append(f"--l1 {settings.l1:g}")
    if settings.algorithm != "exact":
        options += [f"--eta0 {choice.eta0:g}", f"--epochs {plan.epochs}"]
    validated = " (cross-validated)" if plan.validated else ""
    return [f"{rows}; {kind}; {problem.units.describe()}", f"Using {' '.join(options)}{validated}"]


def sparse_model(model: Model, observer: Observer) -> Model:
    sparse = model.without_zeros()
    observer.on_note(f"{len(sparse.indices):,} of {len(model.indices):,} features have a weight.")
    if not len(sparse.indices):
        observer.on_shortfall("--l1 has set every weight to 0, so the model predicts a constant; try a smaller one")
    return sparse


def closing_notes(units: Units, feed: Feed) -> Iterator[str]:
    if outliers := units.describe_outliers():
        yield outliers
    if feed.sorted_from and not feed.misled:
        yield f"The labels shift after row {feed.sorted_from:,}, so the rest was shuffled on disk."


def closing_warnings(problem: Problem, task: Task, feed: Feed, resumed: Model | None) -> Iterator[str]:
    settings = problem.settings
    if isinstance(problem.units, AutoUnits) and problem.units.unevenness > UNEVEN:
        yield (
            f"the features differ in size {problem.units.unevenness:,.0f}-fold, which one step size learns poorly with "
            "the penalty on them as written; try --scale standard, or --schedule adaptive"
        )
    if feed.misled:
        yield (
            f"the labels shift after row {feed.sorted_from:,}, and the rows before could not be read again; "
            "the model would be better from a file, or with --epochs 2"
        )
    if resumed and not settings.rank and len(task.classes) > len(resumed.classes):
        added = spell_labels(task.classes[~np.isin(task.classes, resumed.classes)])
        yield f"the model had the classes {spell_labels(resumed.classes)}, and now also has {added}"
    labels = feed.first.rows.labels
    if not (resumed or settings.shuffle) and settings.kind == CLASSES and len(labels) >= 100:
        changes = np.count_nonzero(labels[1:] != labels[:-1])
        if changes < len(task.classes) and not Strata().mixed(labels):
            yield "the rows look sorted by label, and their order was kept, so the model favours the last class"
