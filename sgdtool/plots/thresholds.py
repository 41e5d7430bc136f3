"""ROC, precision-recall and calibration curves: each class of a model against the rest."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sgdtool.data.label_sets import LabelSets
from sgdtool.data.reader import Reading
from sgdtool.data.rows import Array
from sgdtool.data.sources import Source, describe
from sgdtool.errors import SgdtoolError, UsageError
from sgdtool.labels import spell_label, spell_labels
from sgdtool.metrics.coverage import Coverage
from sgdtool.metrics.ranking import Ranking
from sgdtool.model.linear import Model
from sgdtool.plots.style import COLOURS, GUIDE, colour, legend_below, panels
from sgdtool.scoring import labelled_scores
from sgdtool.settings import MULTILABEL

CAPACITY = 1 << 16
MOST_POINTS = 2000  # of a drawn curve
CALIBRATION_BINS = 10
AXES = {
    "roc": ("False positive rate", "True positive rate"),
    "pr": ("Recall", "Precision"),
    "calibration": ("Predicted probability", "Observed share"),
}


def draw_thresholds(
    figure: Figure, kind: str, models: list[tuple[str, Model]], sources: list[Source], label: float | None
) -> None:
    """With a `label`, only that class is drawn."""
    (axes,) = panels(figure, 1, 1, (5.2, 5))
    curves = [
        curve for name, model in models for curve in _rankings(name, model, sources, label, kind == "calibration")
    ]
    entries: list[tuple[Any, str]] = []
    for place, (name, ranking) in enumerate(curves):
        if figures := ranking.figures():
            draw = {"roc": _roc, "pr": _precision_recall, "calibration": _calibration}[kind]
            line, note = draw(axes, *ranking.table(), figures, colour(place))
            entries.append((line, f"{name} ({note})"))
    if not entries:
        raise SgdtoolError(f"{describe(sources)}: a curve needs rows both in and out of its class")
    if kind != "pr":
        axes.plot([0, 1], [0, 1], **GUIDE)
    axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), aspect="equal", xlabel=AXES[kind][0], ylabel=AXES[kind][1])
    legend_below(figure, entries)


def _rankings(
    name: str, model: Model, sources: list[Source], label: float | None, calibrated: bool
) -> Iterator[tuple[str, Ranking]]:
    if not len(model.classes):
        raise UsageError(f"{name} has no classes, so it has no such curve")
    if calibrated:
        model.require_probabilities()
    binary = len(model.bias) < len(model.classes)
    labels = [label] if label is not None else model.classes[int(binary) :].tolist()
    if len(labels) > len(COLOURS) or not np.isin(labels, model.classes).all():
        raise UsageError(f"choose one of the classes of {name} with --class: {spell_labels(model.classes)}")
    rankings, sets = [Ranking(CAPACITY) for _ in labels], LabelSets()
    for rows, scores in labelled_scores(
        model, sources, Reading(weighted=model.weighted), model.kind, sets, Coverage(model)
    ):
        ranked = model.probabilities(scores) if calibrated else model.ranked(scores)
        if binary:
            ranked = np.c_[calibrated - ranked, ranked]
        for own, ranking in zip(labels, rankings, strict=True):
            positive = rows.labels == own
            if model.kind == MULTILABEL:
                owners, members = sets.members(rows.labels)
                positive = np.isin(np.arange(len(rows)), owners[members == own])
            ranking.add(ranked[:, np.searchsorted(model.classes, own)], positive, rows.weights.astype("f8"))
    for own, ranking in zip(labels, rankings, strict=True):
        yield (name if binary and label is None else f"{name}, class {spell_label(own)}"), ranking


def _thinned(x: Array, y: Array) -> tuple[Array, Array]:
    """Points evenly spread along the curve."""
    along = np.r_[0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y)))]
    kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], MOST_POINTS)))
    return x[kept], y[kept]


def _roc(axes: Axes, _: Array, yes: Array, no: Array, figures: tuple[float, ...], ink: str) -> tuple[Any, str]:
    rates = (np.r_[0, np.cumsum(side[::-1])] / side.sum() for side in (no, yes))
    return axes.plot(*_thinned(*rates), color=ink)[0], f"AUC {figures[0]:.3f}"


def _precision_recall(
    axes: Axes, _: Array, yes: Array, no: Array, figures: tuple[float, ...], ink: str
) -> tuple[Any, str]:
    found, accepted = np.cumsum(yes[::-1]), np.cumsum((yes + no)[::-1])
    recall, precision = found[accepted > 0] / found[-1], found[accepted > 0] / accepted[accepted > 0]
    axes.axhline(precision[-1], **GUIDE)
    (line,) = axes.plot(*_thinned(np.r_[0, recall], np.r_[precision[0], precision]), color=ink, drawstyle="steps-pre")
    return line, f"average precision {figures[1]:.3f}"


def _calibration(
    axes: Axes, predicted: Array, yes: Array, no: Array, _: tuple[float, ...], ink: str
) -> tuple[Any, str]:
    """Bins of equal width, each with its 95% Wilson interval."""
    bins = np.clip((predicted * CALIBRATION_BINS).astype(np.int64), 0, CALIBRATION_BINS - 1)
    count, hits, sums = (np.bincount(bins, weights) for weights in (yes + no, yes, (yes + no) * predicted))
    count, share, mean = count[count > 0], hits[count > 0] / count[count > 0], sums[count > 0] / count[count > 0]
    z2 = 1.96**2
    middle = (share * count + z2 / 2) / (count + z2)
    reach = np.sqrt(z2 * (share * (1 - share) * count + z2 / 4)) / (count + z2)
    axes.vlines(mean, middle - reach, middle + reach, color=ink, linewidth=1, alpha=0.5)
    (line,) = axes.plot(mean, share, color=ink, marker="o", markersize=4)
    return line, f"mean gap {np.abs(share - mean) @ count / count.sum():.3f}"
