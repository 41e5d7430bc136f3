"""How every figure looks, and how it is saved."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter

# Okabe and Ito's colours, which readers with colour blindness can tell apart, and three more.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C613C", "#7F7F7F", "#5D3A9B"]
GUIDE: dict[str, Any] = {"color": "0.55", "linewidth": 1, "linestyle": (0, (2, 2)), "zorder": 1}
STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10.5,
    "figure.constrained_layout.use": True,
    "font.size": 10,
    "grid.color": "0.92",
    "legend.frameon": False,
    "lines.linewidth": 1.7,
    "savefig.dpi": 160,
    "svg.fonttype": "none",
    "svg.hashsalt": "sgdtool",  # or the same figure would not give the same bytes
    "text.parse_math": False,  # a name with dollar signs is not a formula
}


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


@contextmanager
def drawing(stream: BinaryIO, kind: str, title: str | None = None) -> Iterator[Figure]:
    """A figure that is written, as `png` or `svg`, when the block ends."""
    with mpl.rc_context(STYLE):
        figure = Figure()
        yield figure
        if title:
            figure.suptitle(title, fontsize=12)
        figure.savefig(stream, format=kind, metadata={"Date": None} if kind == "svg" else {})


def panels(figure: Figure, count: int, columns: int, size: tuple[float, float]) -> list[Axes]:
    """`size` is that of one, in inches."""
    rows = math.ceil(count / columns)
    figure.set_size_inches(size[0] * columns, size[1] * rows + 0.4)
    return [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def rows_on_log_axis(axes: Axes) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlabel("Rows learned")


def legend_below(figure: Figure, entries: list[tuple[Any, str]]) -> None:
    longest = max(len(name) for _, name in entries)
    columns = max(1, min(len(entries), int(figure.get_figwidth() / (0.7 + 0.08 * longest))))
    figure.set_figheight(figure.get_figheight() + 0.22 * (math.ceil(len(entries) / columns) - 1))
    figure.legend(
        [mark for mark, _ in entries], [name for _, name in entries], loc="outside lower center", ncols=columns
    )
