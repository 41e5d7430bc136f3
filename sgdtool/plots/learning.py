"""Learning curves, from the figures that models store."""

from itertools import pairwise
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from sgdtool.errors import SgdtoolError, UsageError
from sgdtool.model.linear import Model
from sgdtool.plots.style import colour, legend_below, panels, rows_on_log_axis

Points = list[tuple[int, float]]
KINDS: dict[str, tuple[str, Any]] = {
    "test_": ("on the test file", "-"),
    "": ("on each row before it is learned", (0, (3, 1.5))),
}


def draw_learning(figure: Figure, models: list[tuple[str, Model]]) -> None:
    regression = models[0][1].loss.regression
    for name, model in models:
        if model.loss.regression != regression:
            raise UsageError("the errors of a classifier and of a regression cannot share an axis")
        if not model.training.get("curve"):
            raise SgdtoolError(f"{name}: the model holds no learning curve")
    losses = sorted({model.loss.name for _, model in models})
    titles = {"loss": f"Loss ({', '.join(losses)})", "error": "RMSE" if regression else "Error"}
    drawn = {}
    for axes, (key, title) in zip(panels(figure, 2, 2, (4.6, 3.5)), titles.items(), strict=True):
        for place, (_, model) in enumerate(models):
            tested, untested = (_points(model, prefix + key) for prefix in KINDS)
            if len(tested) > 2 and len(models) > 1:  # both kinds would crowd the picture
                untested = []
            for (kind, dashes), points in zip(KINDS.values(), (tested, _well_measured(untested)), strict=True):
                if points:
                    drawn[kind] = dashes
                    marker = "o" if len(points) <= 30 and points is tested else ""
                    axes.plot(*zip(*points, strict=True), color=colour(place), linestyle=dashes, marker=marker, ms=3.5)
        rows_on_log_axis(axes)
        axes.set_ylabel(title)
        if key == "error" and not regression:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    entries = [(Line2D([], [], color=colour(place)), name) for place, (name, _) in enumerate(models)]
    entries += [(Line2D([], [], color="0.4", linestyle=dashes), kind) for kind, dashes in drawn.items()]
    legend_below(figure, entries)


def _points(model: Model, key: str) -> Points:
    return [(point["rows"], point[key]) for point in model.training["curve"] if point.get(key) is not None]


def _well_measured(points: Points) -> Points:
    """Each is a mean since the one before, and an epoch may end only a few rows from a doubling."""
    spans = [later - earlier for earlier, later in pairwise([0, *(rows for rows, _ in points)])]
    return [point for point, span, before in zip(points, spans, [0, *spans], strict=False) if 4 * span >= before]
