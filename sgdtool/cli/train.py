"""sgdtool train"""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import fields
from typing import Any, TypeVar

import click

from sgdtool import settings as known
from sgdtool.cli.common import PATH, Progress, data_argument, skip_option, threads_option
from sgdtool.data.sources import STDIN
from sgdtool.errors import UsageError
from sgdtool.gates import HIGHER_IS_BETTER, LOWER_IS_BETTER
from sgdtool.settings import BALANCED, Settings

Command = TypeVar("Command", bound=Callable[..., Any])


def choice_option(*names: str, choices: tuple[str, ...], text: str) -> Callable[[Command], Command]:
    """The first choice is the default."""
    listed = ", ".join([f"{choices[0]} (default)", *choices[1:]])
    return click.option(*names, type=click.Choice(choices), metavar="NAME", help=f"{text}: {listed}.")


def parse_class_weights(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    if not given or given == (BALANCED,):
        return BALANCED if given else None
    try:
        pairs = [pair.split("=") for text in given for pair in text.split(",")]
        return tuple(sorted((float(label), float(weight)) for label, weight in pairs))
    except ValueError:
        raise click.BadParameter(f"write {BALANCED}, or LABEL=WEIGHT as in 1=20") from None


@click.command(short_help="Learn a model from svmlight files.")
@data_argument
@click.option("-o", "--out", type=PATH, metavar="MODEL", help="The model file.  [default: NAME.model, for one input]")
@choice_option("-a", "--algorithm", choices=known.ALGORITHMS, text="The solver")
@choice_option("-l", "--loss", choices=known.LOSSES, text="From squared on, it is a regression")
@click.option("--test", type=PATH, metavar="FILE", help="Score this file after each epoch.")
@click.option("--curve", is_flag=True, help="Also score it each time the rows learned double, for `plot curves`.")
@click.option("-e", "--epochs", type=int, metavar="N", help="Exactly N passes.  [default: 1; more for a small input]")
@click.option("--lambda", "l2", type=float, metavar="X", help="The L2 penalty.  [default: chosen on the data]")
@click.option("-C", "c", type=float, metavar="X", help="The same, as in LIBLINEAR: lambda = 1 / (C * rows).")
@click.option("--l1", type=float, metavar="X", help="The L1 penalty, for a sparse model.")
@click.option("--scaled-lambda", type=float, metavar="X", help="The L2 penalty on the scaled features.")
@choice_option("--scale", choices=known.SCALINGS, text="How features are scaled")
@click.option(
    "--class-weight", multiple=True, callback=parse_class_weights, metavar="balanced|LABEL=W", help="May be repeated."
)
@click.option("--weighted", is_flag=True, default=None, help="Rows may start with label:weight.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object an epoch, and nothing else.")
@click.option("-q", "--quiet", is_flag=True, help="Print nothing on success.")
@click.option("--resume", type=PATH, metavar="MODEL", help="Go on from this model or checkpoint, with its settings.")
@click.option("--new-only", is_flag=True, help="With --resume, skip what the model has already learned.")
@click.option("--require", multiple=True, metavar="EXPR", help="Write the model only if, on --test, say 'auc>=0.9'.")
@click.option(
    "--keep-best",
    is_flag=False,
    flag_value="loss",
    type=click.Choice(LOWER_IS_BETTER + HIGHER_IS_BETTER),
    metavar="[FIGURE]",
    help="Write the model only if, on --test, it is no worse than the one at -o.  [default figure: loss]",
)
@click.option("--half-life", type=int, metavar="ROWS", help="Follow drift: keep the order, and forget old rows.")
@click.option("--checkpoint", type=click.IntRange(1), metavar="ROWS", help="Save MODEL.checkpoint this often.")
@choice_option("--bias", choices=known.BIASES, text="The intercept")
@choice_option("--schedule", choices=known.SCHEDULES, text="Step sizes")
@click.option("--eta0", type=float, metavar="X", help="The first step size.  [default: found on the data]")
@click.option("--momentum", type=float, metavar="X", help="Such as 0.9, with --schedule decay or constant.")
@click.option(
    "--tolerance", type=float, metavar="X", help="How far above the least cost -a exact may stop, as a share."
)
@click.option("--max-passes", type=int, metavar="N", help="When -a exact gives up.")
@click.option("--average-start", type=int, metavar="ROW", help="Take the plain mean of the iterates after ROW rows.")
@click.option("--delta", type=float, metavar="X", help="Where huber turns linear.  [default: the targets' spread]")
@click.option("--epsilon", type=float, metavar="X", help="For epsilon-insensitive.  [default: a tenth of the spread]")
@click.option("--quantile", type=float, metavar="Q", help="For the quantile loss.  [default: 0.5]")
@click.option("--no-shuffle", "shuffle", flag_value=False, default=None, help="Learn the rows in their given order.")
@click.option("--seed", type=int, metavar="N", help="For shuffling.  [default: 0]")
@click.option("--max-rows", type=int, metavar="N", help="Read only the first N rows.")
@skip_option
@threads_option
def train(data: tuple[str, ...], out: str | None, as_json: bool, quiet: bool, **options: Any) -> None:
    """Learn a linear model from DATA: files, folders of parts, or - for standard input, packed or plain.

    \b
      sgdtool train data.svm
      sgdtool train logs/*.svm.gz -o clicks.model --test held-out.svm
      sgdtool train prices.svm --loss squared
    """
    from sgdtool.api import Request, train_to_file
    from sgdtool.cli.epochs import EpochLog
    from sgdtool.data.reader import Reading

    if as_json and quiet:
        raise UsageError("--json and -q do not go together")
    if out is None and options["resume"] is not None:
        raise UsageError("--resume needs -o; to update a model in place, name it for both")
    settings = {field.name: value for field in fields(Settings) if (value := options.pop(field.name)) is not None}
    with closing(Progress(not quiet)) as progress:
        log = EpochLog(progress, "json" if as_json else "none" if quiet else "table")
        reading = Reading(
            threads=options.pop("threads"),
            skip_bad_lines=options.pop("skip_bad_lines"),
            on_bytes=progress.advance,
            on_warning=log.on_warning,
        )
        train_to_file(
            Request(data, _default_model_path(data) if out is None else out, settings, **options), reading, log
        )


def _default_model_path(data: tuple[str, ...]) -> str:
    if len(data) > 1 or data[0] == STDIN or data[0].startswith("/dev/fd/"):
        raise UsageError("name the model with -o when there are several inputs, or a pipe")
    return os.path.basename(os.path.abspath(data[0])) + ".model"
