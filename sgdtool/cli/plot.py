"""sgdtool plot"""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from sgdtool.cli.common import PATH, Progress
from sgdtool.data.sources import Source, find_sources
from sgdtool.errors import UsageError, needing_extra, printable
from sgdtool.output import refuse_overwriting, writing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from sgdtool.model.linear import Model

THRESHOLD_PLOTS = {
    "roc": "True against false positive rate.",
    "pr": "Precision against recall.",
    "calibration": "How often a class came true, against its predicted probability.",
}


@click.group(short_help="Draw learning curves, decision regions, ROC and more.")
def plot() -> None:
    """Draw one or more models, as PNG or SVG.

    \b
      sgdtool plot curves sgd.model asgd.model -o learning.png
      sgdtool plot regions data.svm.model --data data.svm --features 1 2 -o regions.svg
      sgdtool plot roc data.svm.model --data test.svm -o roc.png
    """


def with_common_options(command: Callable[..., None]) -> Callable[..., None]:
    for decorate in (
        click.option("--title", metavar="TEXT", help="Above the figure."),
        click.option("--name", "names", multiple=True, metavar="TEXT", help="For each model, in place of its file's."),
        click.option("-o", "--out", type=PATH, required=True, metavar="FILE", help="It must end in .png or .svg."),
        click.argument("paths", metavar="MODEL...", nargs=-1, required=True, type=PATH),
    ):
        command = decorate(command)
    return command


@contextmanager
def figure_of(
    inputs: list[Source], paths: Sequence[str], out: str, names: Sequence[str], title: str | None
) -> Iterator[tuple["Figure", list[tuple[str, "Model"]]]]:
    kind = os.path.splitext(out)[1][1:].lower()
    if kind not in ("png", "svg"):
        raise UsageError("the name after -o must end in .png or .svg")
    if names and len(names) != len(paths):
        raise UsageError(f"give --name once for each of the {len(paths)} models, or not at all")
    refuse_overwriting(out, inputs + find_sources(paths))
    with needing_extra("plot"):
        from sgdtool.plots.style import drawing
    from sgdtool.model.file import read_model

    short = [os.path.basename(path).removesuffix(".model") for path in paths]
    names = names or (short if len(set(short)) == len(short) else paths)
    models = [
        ("\n".join(map(printable, name.split("\n"))), read_model(path)) for name, path in zip(names, paths, strict=True)
    ]
    with (
        warnings.catch_warnings(record=True) as complaints,
        writing(out) as stream,
        drawing(stream, kind, title and printable(title)) as figure,
    ):
        yield figure, models
    for complaint in complaints[:1]:  # such as a character that the font lacks
        Progress(wanted=False).warn(str(complaint.message))


@plot.command(short_help="Loss and error against the rows learned.")
@with_common_options
def curves(**common: Any) -> None:
    """Loss and error against the rows learned. Train with --test FILE --curve to have them on a test file too."""
    with figure_of([], **common) as (figure, models):
        from sgdtool.plots.learning import draw_learning

        draw_learning(figure, models)


@plot.command(short_help="What is predicted over the plane of two features.")
@with_common_options
@click.option(
    "--data", type=PATH, multiple=True, required=True, help="The points; once, or once for each row of panels."
)
@click.option("--features", nargs=2, type=click.IntRange(0, 2**64 - 1), metavar="I J", help="Needed if there are more.")
@click.option("--columns", type=click.IntRange(1, 20), metavar="N", help="Panels in a row.  [default: up to 4]")
def regions(data: tuple[str, ...], features: tuple[int, int] | None, columns: int | None, **common: Any) -> None:
    """What each model predicts over the plane of two features, with the others held at their medians."""
    count, inputs = len(common["paths"]), [find_sources([path]) for path in data]
    columns = min(columns or (-(-count // len(data)) if len(data) > 1 else 4), count)
    if len(data) not in (1, -(-count // columns)):
        raise UsageError(f"give --data once, or once for each of the {-(-count // columns)} rows of panels")
    if features and features[0] == features[1]:
        raise UsageError("--features takes two different indices")
    with figure_of([source for sources in inputs for source in sources], **common) as (figure, models):
        from sgdtool.plots.regions import draw_regions

        draw_regions(figure, models, inputs, features, columns)


def add_threshold_plot(kind: str, summary: str) -> None:
    @plot.command(kind, help=summary, short_help=summary)
    @with_common_options
    @click.option("--data", type=PATH, multiple=True, required=True, help="Labelled rows. May be repeated.")
    @click.option("--class", "label", type=float, metavar="LABEL", help="[default: the larger of two, or else each]")
    def command(data: tuple[str, ...], label: float | None, **common: Any) -> None:
        sources = find_sources(data)
        if len(common["paths"]) > 1 and not all(source.can_reread for source in sources):
            raise UsageError("--data is read once for each model, so it must be a file and not a pipe")
        with figure_of(sources, **common) as (figure, models):
            from sgdtool.plots.thresholds import draw_thresholds

            draw_thresholds(figure, kind, models, sources, label)


for kind_and_summary in THRESHOLD_PLOTS.items():
    add_threshold_plot(*kind_and_summary)
