"""The options that `train` and `tune` share. Each is a field of `Settings`."""

import os
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any, TypeVar

import click

from sgdtool import settings as known
from sgdtool.cli.common import PATH
from sgdtool.data.sources import STDIN
from sgdtool.errors import UsageError
from sgdtool.output import is_stdout
from sgdtool.settings import BALANCED, Settings

Command = TypeVar("Command", bound=Callable[..., Any])


def _choice_option(*names: str, choices: tuple[str, ...], text: str, make: Any = click.option) -> Any:
    """The first choice is the default."""
    listed = ", ".join([f"{choices[0]} (default)", *choices[1:]])
    return make(*names, type=click.Choice(choices), metavar="NAME", help=f"{text}: {listed}.")


def _list_option(*names: str, type: Any, metavar: str, help: str) -> Any:
    """It may be repeated, or have its values joined by commas."""
    kind = click.types.convert_type(type)

    def split(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> tuple[Any, ...] | None:
        return tuple(kind.convert(part.strip(), option, context) for text in given for part in text.split(",")) or None

    return click.option(*names, multiple=True, callback=split, metavar=f"{metavar},...", help=help)


def _class_weights(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    if not given or given == (BALANCED,):
        return BALANCED if given else None
    try:
        pairs = [pair.split("=") for text in given for pair in text.split(",")]
        return tuple(sorted((float(label), float(weight)) for label, weight in pairs))
    except ValueError:
        raise click.BadParameter(f"write {BALANCED}, or LABEL=WEIGHT as in 1=20") from None


def _together(*options: Any) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def usual_settings(lists: bool) -> Callable[[Command], Command]:
    """With `lists`, those that can be searched take several values."""
    searched: Any = _list_option if lists else click.option
    number, flag = partial(searched, type=float, metavar="X"), partial(click.option, is_flag=True, default=None)
    return _together(
        _choice_option("-a", "--algorithm", choices=known.ALGORITHMS, text="The solver"),
        _choice_option("-l", "--loss", choices=known.LOSSES, text="From squared on, it is a regression", make=searched),
        click.option("-e", "--epochs", type=int, metavar="N", help="Exactly N passes.  [default: by the input's size]"),
        number("--lambda", "l2", help="The L2 penalty.  [default: chosen on the data]"),
        number("-C", "c", help="The same, as in LIBLINEAR: lambda = 1 / (C * rows)."),
        number("--scaled-lambda", help="The L2 penalty on the scaled features."),
        number("--l1", help="The L1 penalty, for a sparse model."),
        number("--eta0", help="The first step size.  [default: found on the data]"),
        _choice_option("--scale", choices=known.SCALINGS, text="How features are scaled"),
        click.option(
            "--class-weight",
            multiple=True,
            callback=_class_weights,
            metavar="balanced|LABEL=W",
            help="May be repeated.",
        ),
        flag("--weighted", help="Rows may start with label:weight."),
        flag("--multilabel", help="Rows have sets of labels, as in 3,17."),
        flag("--rank", help="Learn to order the rows of each qid by their labels."),
    )


_number, _count = partial(click.option, type=float, metavar="X"), partial(click.option, type=int, metavar="N")
rarer_settings = _together(
    _choice_option("--bias", choices=known.BIASES, text="The intercept"),
    _choice_option("--schedule", choices=known.SCHEDULES, text="Step sizes"),
    _number("--momentum", help="Such as 0.9, with --schedule decay or constant."),
    _count("--average-start", metavar="ROW", help="Take the plain mean of the iterates after ROW rows."),
    _count("--half-life", metavar="ROWS", help="Follow drift: keep the order, and forget old rows."),
    _number("--tolerance", help="How far above the least cost -a exact may stop, as a share."),
    _count("--max-passes", help="When -a exact gives up."),
    _number("--delta", help="Where huber turns linear.  [default: the targets' spread]"),
    _number("--epsilon", help="For epsilon-insensitive.  [default: a tenth of the spread]"),
    _number("--quantile", metavar="Q", help="For the quantile loss.  [default: 0.5]"),
    click.option(
        "--no-shuffle", "shuffle", flag_value=False, default=None, help="Learn the rows in their given order."
    ),
    _count("--seed", help="For shuffling.  [default: 0]"),
    _count("--max-rows", help="Read only the first N rows."),
)
out_option = click.option(
    "-o", "--out", type=PATH, metavar="MODEL", help="The model file.  [default: NAME.model, for one input]"
)
quiet_option = click.option("-q", "--quiet", is_flag=True, help="Print nothing on success.")


def take_settings(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the settings from `options`, and return those that were given."""
    return {field.name: value for field in fields(Settings) if (value := options.pop(field.name)) is not None}


def output_style(as_json: bool, quiet: bool) -> str:
    if as_json and quiet:
        raise UsageError("--json and -q do not go together")
    return "json" if as_json else "none" if quiet else "table"


def model_path(out: str | None, data: tuple[str, ...]) -> str:
    if out is not None and is_stdout(out):
        raise UsageError("a model cannot go to standard output; give -o a file")
    if out is not None:
        return out
    if len(data) > 1 or data[0] == STDIN or data[0].startswith("/dev/fd/"):
        raise UsageError("name the model with -o when there are several inputs, or a pipe")
    return os.path.basename(os.path.abspath(data[0])) + ".model"
