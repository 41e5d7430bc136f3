"""sgdtool tune"""

import json
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from sgdtool.cli.common import PATH, Progress, align, data_argument, figure_cell, say, skip_option, threads_option
from sgdtool.cli.settings import (
    model_path,
    out_option,
    output_style,
    quiet_option,
    rarer_settings,
    take_settings,
    usual_settings,
)
from sgdtool.data.sources import find_sources
from sgdtool.errors import SgdtoolError, printable
from sgdtool.output import refuse_overwriting, writing
from sgdtool.settings import as_options

if TYPE_CHECKING:
    from sgdtool.tuning.tune import Outcome

SHOWN = 12


@click.command(short_help="Find the best settings, and train with them.")
@data_argument
@out_option
@click.option("--metric", metavar="FIGURE", help="One of eval's.  [default: log_loss, rmse, micro_f1 or ndcg_at_10]")
@click.option("--folds", type=int, metavar="K", help="For cross-validation.  [default: 5]")
@click.option("--validation", type=PATH, metavar="FILE", help="Measure on this file instead.")
@usual_settings(lists=True)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each candidate, best first.")
@quiet_option
@rarer_settings
@skip_option
@threads_option
def tune(
    data: tuple[str, ...], out: str | None, validation: str | None, as_json: bool, quiet: bool, **options: Any
) -> None:
    """Search the penalty, step size and loss, and write the winner trained on all of DATA.

    Give a penalty to try only what you list. With one candidate, this is plain cross-validation.

    \b
      sgdtool tune data.svm --metric auc
      sgdtool tune data.svm -C 0.1,1,10 --loss log,hinge
      sgdtool tune data.svm -C 1 --folds 10
    """
    from sgdtool.cli.epochs import EpochLog
    from sgdtool.data.parallel import default_threads
    from sgdtool.data.reader import Reading
    from sgdtool.inputs import Files
    from sgdtool.model.file import write_model
    from sgdtool.tuning import tune as tuning

    out, style, given = model_path(out, data), output_style(as_json, quiet), take_settings(options)
    refuse_overwriting(out, find_sources([*data, *[validation or ""] * bool(validation)]))
    with closing(Progress(not quiet)) as progress, writing(out) as stream:
        log, threads = EpochLog(progress, style), options["threads"] or default_threads()
        reading = Reading(threads=threads, skip_bad_lines=options["skip_bad_lines"], on_warning=log.on_warning)
        rows = Files(find_sources(data), replace(reading, on_bytes=progress.advance))
        held = Files(find_sources([validation]), reading) if validation else None
        outcome = tuning.tune(rows, given, options["metric"], options["folds"], held, threads, log)
        write_model(outcome.model, stream)
        log.on_commit()
    with suppress(BrokenPipeError, SgdtoolError):  # the model is in place, so the status must stay 0
        for line in () if quiet else _objects(outcome) if as_json else _table(outcome, out):
            say(line)


def _objects(outcome: "Outcome") -> Iterator[str]:
    for place, candidate in enumerate(outcome.ranked, 1):
        facts = {"rank": place, "metric": outcome.metric, "mean": candidate.mean, "spread": candidate.spread}
        facts |= {
            "folds": candidate.measured,
            "dropped": len(candidate.figures) < outcome.folds,
            "diverged": candidate.diverged,
        }
        yield json.dumps(facts | {"options": as_options(vars(candidate.settings))})


def _table(outcome: "Outcome", out: str) -> Iterator[str]:
    metric, ranked = outcome.metric, outcome.ranked
    options = [as_options(vars(candidate.settings)) for candidate in ranked]
    regression = ranked[0].settings.regression
    rows = [["rank", metric, "spread", "folds", "behind"]]
    for place, (candidate, behind) in enumerate(zip(ranked[:SHOWN], outcome.behind, strict=False), 1):
        finished = len(candidate.figures) == outcome.folds
        mean = figure_cell(metric, candidate.mean, regression) if finished else "dropped"
        spread = figure_cell(metric, candidate.spread, regression, digits=4) if finished else ""
        gap = f"{behind:.1%}" if place > 1 and candidate.mean is not None else ""
        rows.append([str(place), "diverged" if candidate.diverged else mean, spread, str(len(candidate.figures)), gap])
    lines = align(row if outcome.folds > 1 else row[:2] for row in rows)
    yield from (
        f"{line:{len(lines[0])}}  {' '.join(words)}"
        for line, words in zip(lines, [["options"], *options], strict=False)
    )
    if len(ranked) > SHOWN:
        yield f"and {len(ranked) - SHOWN} more, which --json lists"
    yield f"The first, trained on all the rows, is in {printable(out)}."
