"""sgdtool predict"""

from contextlib import closing
from dataclasses import replace
from typing import Any

import click

from sgdtool.cli.common import PATH, Progress, data_argument, model_argument, skip_option, threads_option
from sgdtool.data.sources import find_sources
from sgdtool.output import STDOUT, refuse_overwriting, writing


@click.command(short_help="Write a prediction for each row.")
@model_argument
@data_argument
@click.option("-o", "--out", type=PATH, default=STDOUT, metavar="FILE", help="[default: standard output]")
@click.option(
    "--output",
    type=click.Choice(["label", "score", "proba"]),
    default="label",
    show_default=True,
    help="A score or probability is the larger label's, or has a column for each class, labels ascending.",
)
@click.option("--threshold", type=click.FloatRange(0, 1), metavar="P", help="Give a label from this probability up.")
@click.option(
    "--top", type=click.IntRange(1), metavar="K", help="The K best labels; with scores or probabilities, LABEL:X."
)
@click.option("--header", is_flag=True, help="Start with a line that names the columns.")
@click.option("--comments", is_flag=True, help="End each line with its row's # comment.")
@click.option(
    "--weighted/--no-weighted",
    default=None,
    help="Is a row's first A:B label:weight, or a feature? Needed only for a model trained with --weighted.",
)
@skip_option
@threads_option
def predict(
    model_path: str,
    data: tuple[str, ...],
    out: str,
    weighted: bool | None,
    threads: int | None,
    skip_bad_lines: int,
    **form: Any,
) -> None:
    """Write one line for each row of DATA, in order. The rows need no labels.

    \b
      sgdtool predict data.svm.model new.svm
      sgdtool predict data.svm.model new.svm --output proba -o new.proba
    """
    sources = find_sources(data)
    refuse_overwriting(out, sources + find_sources([model_path]))
    with writing(out) as stream, closing(Progress(not stream.isatty())) as progress:
        from sgdtool.model.file import read_model
        from sgdtool.predictions import Form, predict_text, unlabelled_reading

        model = read_model(model_path)
        progress.over_bytes(sources, "predicting")
        reading = replace(
            unlabelled_reading(model, weighted),
            eager=True,
            on_bytes=progress.advance,
            on_warning=progress.warn,
            threads=threads,
            skip_bad_lines=skip_bad_lines,
        )
        for text in predict_text(Form(model, **form), sources, reading):
            stream.write(text)
            stream.flush()
