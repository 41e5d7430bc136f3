"""What a model predicts over the plane of two features, with the rows as points."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sgdtool.data.reader import Reading, read_blocks
from sgdtool.data.rows import Array, Rows
from sgdtool.data.sources import Source, describe
from sgdtool.errors import SgdtoolError, UsageError
from sgdtool.labels import spell_label
from sgdtool.model.linear import Model
from sgdtool.plots.style import COLOURS, colour, legend_below, panels
from sgdtool.settings import MULTILABEL

MOST_POINTS = 1500  # of each class
GRID = 160
MARKERS = "o^sDvPX<>p"


@dataclass
class Plane:
    indices: Array  # the two features, and then those whose median is not 0
    medians: Array
    points: Array  # (rows, 2)
    labels: Array

    @classmethod
    def of(cls, sources: list[Source], features: tuple[int, int] | None, model: Model) -> "Plane":
        rows = _sample(sources, model)
        indices, columns, counts = np.unique(rows.indices, return_inverse=True, return_counts=True)
        if features is None and len(indices) != 2:
            raise UsageError(f"{describe(sources)} has {len(indices):,} features; choose two with --features I J")
        chosen = indices if features is None else np.array(features, np.uint64)
        if absent := chosen[~np.isin(chosen, indices)].tolist():
            raise SgdtoolError(f"{describe(sources)}: no row has feature {absent[0]}")
        others = np.flatnonzero((2 * counts >= len(rows)) & ~np.isin(indices, chosen))
        wanted = np.r_[np.searchsorted(indices, chosen), others]
        places = np.full(len(indices), len(wanted))
        places[wanted] = np.arange(len(wanted))
        table = np.zeros((len(rows), len(wanted) + 1), np.float32)
        table[np.repeat(np.arange(len(rows)), np.diff(rows.starts)), places[columns]] = rows.values
        return cls(indices[wanted], np.median(table[:, :-1], axis=0), table[:, :2], rows.labels)

    def grid(self) -> tuple[Array, Array]:
        low, high = self.points.min(axis=0).astype(np.float64), self.points.max(axis=0)
        margin = 0.06 * np.where(high > low, high - low, np.abs(high) + 1)
        x, y = np.linspace(low - margin, high + margin, GRID).T
        return x, y

    def scores(self, model: Model) -> Array:
        """At each point of the grid, by y and then by x."""
        (x, y), width = self.grid(), len(self.indices)
        slots = np.tile(model.scorer.features.look_up(self.indices), GRID)
        values, blank, lines = np.tile(self.medians, (GRID, 1)), np.zeros(GRID), []
        for height in y:
            values[:, 0], values[:, 1] = x, height
            rows = Rows(blank, blank.astype(np.float32), np.arange(GRID + 1) * width, slots, values.ravel())
            lines.append(model.scorer.score(rows, slots))
        return np.array(lines)


def _sample(sources: list[Source], model: Model) -> Rows:
    """A random sample with a share for each class, so that a rare one keeps its points."""
    rng, kept, keys = np.random.default_rng(0), Rows.room_for(0, 0, np.uint64), np.zeros(0)
    for block in read_blocks(sources, Reading(weighted=model.weighted), lambda rows: None):
        kept, keys = Rows.joined([kept, block.rows]), np.r_[keys, rng.random(len(block.rows))]
        groups = kept.labels * bool(len(model.classes))
        order = np.lexsort((keys, groups))
        chosen = np.zeros(len(kept), bool)
        chosen[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order]) < MOST_POINTS
        kept, keys = kept.where(chosen), keys[chosen]
        if len(np.unique(groups)) > 2 * len(COLOURS):
            raise SgdtoolError(f"{describe(sources)}: more than {2 * len(COLOURS)} classes, too many to tell apart")
    if not len(kept):
        raise SgdtoolError(f"{describe(sources)}: no rows")
    return kept


def draw_regions(
    figure: Figure,
    models: list[tuple[str, Model]],
    inputs: list[list[Source]],
    features: tuple[int, int] | None,
    columns: int,
) -> None:
    """There is one input for all the panels, or one for each row of them."""
    first = models[0][1]
    if any(bool(len(model.classes)) != bool(len(first.classes)) for _, model in models):
        raise UsageError("classifiers and regressions cannot share a figure")
    if any(model.kind == MULTILABEL for _, model in models):
        raise UsageError("a multilabel model has no one class to colour a region by")
    planes = [Plane.of(sources, features, first) for sources in inputs]
    labels = np.unique(np.concatenate([model.classes for _, model in models] + [plane.labels for plane in planes]))
    for place, axes in enumerate(panels(figure, len(models), columns, (4.6, 4) if len(models) == 1 else (3, 2.7))):
        (name, model), plane = models[place], planes[place // columns % len(planes)]
        if len(model.classes):
            _draw_classes(axes, plane, model, labels)
        else:
            _draw_values(figure, axes, plane, model)
        x, y = plane.grid()
        axes.set(title=name, xlim=x[[0, -1]], ylim=y[[0, -1]])
        axes.grid(False)
        axes.spines[:].set_visible(True)
        axes.set_xlabel(f"Feature {plane.indices[0]}" * (place + columns >= len(models)))
        axes.set_ylabel(f"Feature {plane.indices[1]}" * (place % columns == 0))
    if len(first.classes):
        marks = [Line2D([], [], linestyle="", **_look(place)) for place in range(len(labels))]
        legend_below(figure, [(mark, f"Class {spell_label(label)}") for mark, label in zip(marks, labels, strict=True)])


def _look(place: int) -> dict[str, Any]:
    return {"color": colour(place), "marker": MARKERS[(place + place // len(COLOURS)) % len(MARKERS)]}


def _draw_classes(axes: Axes, plane: Plane, model: Model, labels: Array) -> None:
    scores = plane.scores(model)
    scores = np.concatenate([0 * scores, scores], axis=2) if scores.shape[2] == 1 else scores
    second, best = np.moveaxis(np.sort(scores, axis=2)[:, :, -2:], 2, 0)
    for column in np.unique(scores.argmax(axis=2)):
        own = scores[:, :, column]
        lead = own - np.where(own == best, second, best)  # its contour at 0 is the boundary, finer than the grid
        ink = colour(int(np.searchsorted(labels, model.classes[column])))
        axes.contourf(*plane.grid(), lead, [-1e-300, lead.max() + 1], colors=[ink], alpha=0.16)
        if lead.min() < 0 < lead.max():
            axes.contour(*plane.grid(), lead, [0], colors="0.15", linewidths=1, zorder=4)
    present, counts = np.unique(plane.labels, return_counts=True)
    for at in np.argsort(-counts, kind="stable"):  # the rarest on top
        look = _look(int(np.searchsorted(labels, present[at])))
        size, alpha = (7, 0.6) if counts[at] > 200 else (20, 0.95)
        x, y = plane.points[plane.labels == present[at]].T
        axes.scatter(x, y, size, alpha=alpha, edgecolors="w", linewidths=0.3, **look)


def _draw_values(figure: Figure, axes: Axes, plane: Plane, model: Model) -> None:
    dots = axes.scatter(
        plane.points[:, 0], plane.points[:, 1], s=14, c=plane.labels, edgecolors="w", linewidths=0.3, zorder=3
    )
    values = model.values(plane.scores(model)[:, :, 0])
    axes.contourf(*plane.grid(), values, 12, norm=dots.norm, alpha=0.45)
    figure.colorbar(dots, ax=axes, label="Target")
