"""sgdtool inspect"""

import json
from collections.abc import Iterator
from typing import Any

import click

from sgdtool.cli.common import PATH, align, figure_cell, model_argument, say
from sgdtool.errors import printable
from sgdtool.settings import REGRESSION, as_options

SHOWN_EPOCHS, SHOWN_LABELS = 6, 20


@click.command(short_help="Show what a model is, and its heaviest weights.")
@model_argument
@click.option(
    "--top", type=click.IntRange(0), default=10, show_default=True, metavar="N", help="Weights for each class."
)
@click.option("--names", type=PATH, metavar="FILE", help="A name on each line, or lines of INDEX NAME.")
@click.option(
    "--first-index", type=click.IntRange(0), metavar="N", help="Of the first name.  [default: 1; 0 if the model has it]"
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with the whole history.")
def inspect(model_path: str, top: int, names: str | None, first_index: int | None, as_json: bool) -> None:
    """Show MODEL's settings, history, labels and heaviest weights, which are for features as they are written.

    \b
      sgdtool inspect data.svm.model --names vocabulary.txt
    """
    from sgdtool.inspection import describe_model, read_names
    from sgdtool.model.file import read_model

    if first_index is not None and names is None:
        raise click.UsageError("--first-index needs --names")
    model = read_model(model_path)
    if first_index is None:
        first_index = int(model.training.get("least_index", 1) > 0)
    named = read_names(names, first_index) if names else {}
    last = model.training.get("largest_index")
    if names and last is not None and max(named, default=None) != last:
        say(f"sgdtool: warning: the names end at index {max(named, default=0)}, and the features at {last}", err=True)
    facts = describe_model(model, top, named)
    say(json.dumps(facts) if as_json else "\n".join(_lines(facts)))


def _lines(facts: dict[str, Any]) -> Iterator[str]:
    labels, chosen, history = facts["labels"], facts["chosen"] or {}, facts["history"]
    rows = {
        "task": f"{facts['task']}, by the {facts['loss']} loss",
        "labels": ", ".join(map(str, labels[:SHOWN_LABELS]))
        + f", ... ({len(labels):,})" * (len(labels) > SHOWN_LABELS),
        "made by": facts["liblinear"] and f"LIBLINEAR, {facts['liblinear']}",
        "options": facts["settings"] and " ".join(as_options(facts["settings"])),
        "chosen": ", ".join(f"{key} {value:g}" for key, value in chosen.items() if value),
        "converged": {True: "yes", False: "no", None: ""}[facts["converged"]],
        "features": f"{facts['features']:,}",
        "weights": f"{facts['nonzero_weights']:,} are not 0; sparsity {facts['sparsity']:.1%}",
        "outliers": facts["clipped_features"] and f"bounded in {len(facts['clipped_features']):,} of the features",
    }
    yield from align(([key, printable(text)] for key, text in rows.items() if text), left=2)
    if history:
        keys, half = list(history[-1]), SHOWN_EPOCHS // 2
        cells = [[figure_cell(key, epoch.get(key), facts["task"] == REGRESSION) for key in keys] for epoch in history]
        if len(cells) > SHOWN_EPOCHS + 1:
            cells[half:-half] = [["...", *[""] * (len(keys) - 1)]]
        yield from ["", *align([keys, *cells])]
    for output in facts["outputs"]:
        yield ""
        yield (
            "Weights" if output["label"] is None else f"Weights for label {output['label']}"
        ) + f" (bias {output['bias']:.6g})"
        table = [[str(entry["index"]), f"{entry['weight']:+.6g}"] for entry in output["heaviest"]]
        for line, entry in zip(align(table), output["heaviest"], strict=True):
            yield f"  {line}  {printable(entry['name'] or '')}".rstrip()
