"""sgdtool train"""

from contextlib import closing
from typing import Any

import click

from sgdtool.cli.common import (
    PATH,
    Progress,
    cluster_option,
    data_argument,
    skip_option,
    threads_option,
    workers_option,
)
from sgdtool.cli.settings import (
    model_path,
    out_option,
    output_style,
    quiet_option,
    rarer_settings,
    take_settings,
    usual_settings,
)
from sgdtool.errors import UsageError


@click.command(short_help="Learn a model from svmlight files.")
@data_argument
@out_option
@click.option("--test", type=PATH, metavar="FILE", help="Score this file after each epoch.")
@usual_settings(lists=False)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object an epoch, and nothing else.")
@quiet_option
@click.option("--validation", type=PATH, metavar="FILE", help="Stop early, and keep the epoch that does best on FILE.")
@click.option("--holdout", type=float, metavar="SHARE", help="The same, on this share of the rows, such as 0.1.")
@click.option("--patience", type=int, metavar="N", help="Stop after N epochs with no gain.  [default: 3]")
@click.option("--resume", type=PATH, metavar="MODEL", help="Go on from this model or checkpoint, with its settings.")
@click.option("--new-only", is_flag=True, help="With --resume, skip what the model has already learned.")
@click.option("--require", multiple=True, metavar="EXPR", help="Write the model only if, on --test, say 'auc>=0.9'.")
@click.option(
    "--keep-best",
    is_flag=False,
    flag_value="loss",
    metavar="[FIGURE]",
    help="Write the model only if, on --test, it is no worse than the one at -o.  [default figure: loss]",
)
@click.option("--checkpoint", type=click.IntRange(1), metavar="ROWS", help="Save MODEL.checkpoint this often.")
@click.option("--curve", is_flag=True, help="Score --test each time the rows learned double, for `plot curves`.")
@rarer_settings
@cluster_option
@workers_option
@skip_option
@threads_option
def train(data: tuple[str, ...], out: str | None, as_json: bool, quiet: bool, **options: Any) -> None:
    """Learn a linear model from DATA: files, folders of parts, or - for standard input, packed or plain.

    \b
      sgdtool train data.svm
      sgdtool train logs/*.svm.gz -o clicks.model --test held-out.svm
      sgdtool train prices.svm --loss squared
    """
    from sgdtool.cli.epochs import EpochLog
    from sgdtool.data.reader import Reading
    from sgdtool.runs import Request, train_to_file

    if out is None and options["resume"] is not None:
        raise UsageError("--resume needs -o; to update a model in place, name it for both")
    settings = take_settings(options)
    with closing(Progress(not quiet)) as progress:
        log = EpochLog(progress, output_style(as_json, quiet))
        reading = Reading(
            threads=options.pop("threads"),
            skip_bad_lines=options.pop("skip_bad_lines"),
            on_bytes=progress.advance,
            on_warning=log.on_warning,
        )
        train_to_file(Request(data, model_path(out, data), settings, **options), reading, log)
