"""sgdtool eval"""

import json
from contextlib import closing
from typing import Any

import click

from sgdtool.cli.common import Progress, align, data_argument, model_argument, say, threads_option
from sgdtool.data.sources import find_sources

CLASS_KEYS = ("loss", "cost", "error", "balanced_error", "auc", "average_precision", "precision", "recall", "f1")
REGRESSION_KEYS = ("loss", "cost", "rmse", "mae", "r2")
WIDEST_CONFUSION = 12


@click.command("eval", short_help="Measure a model on labelled rows.")
@model_argument
@data_argument
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--weighted", is_flag=True, help="Rows may start with label:weight.  [default: as in training]")
@threads_option
def evaluate(model_path: str, data: tuple[str, ...], as_json: bool, weighted: bool, threads: int | None) -> None:
    """Measure MODEL on DATA, beside the best constant prediction.

    \b
      sgdtool eval data.svm.model test.svm
    """
    from sgdtool import scoring
    from sgdtool.data.reader import Reading
    from sgdtool.model.file import read_model

    sources, model = find_sources(data), read_model(model_path)
    with closing(Progress()) as progress:
        progress.over_bytes(sources, "evaluating")
        reading = Reading(weighted=weighted or model.weighted, threads=threads, on_bytes=progress.advance)
        report = scoring.evaluate(model, sources, reading)
    say(json.dumps(report) if as_json else "\n".join(_table(report)))


def _table(report: dict[str, Any]) -> list[str]:
    classes = "labels" in report
    baselines = {"loss": report.get("baseline_loss"), "error" if classes else "rmse": report["baseline_error"]}
    rows = [["", "model", "constant"], ["rows", f"{report['rows']:,}", ""]]
    for key in (*(CLASS_KEYS if classes else REGRESSION_KEYS), "unseen_features"):
        rows.append([key, _cell(key, report[key]) or "-", _cell(key, baselines.get(key))])
    lines = align(rows, left=1)
    if classes and report["unseen_label_rows"]:
        unseen = ", ".join(map(str, report["unseen_labels"]))
        lines += ["", f"Rows with a label that the model never saw ({unseen}): {report['unseen_label_rows']:,}."]
        lines += ["They count as errors, and are left out of the loss."]
    if classes and len(report["labels"]) <= WIDEST_CONFUSION:
        labels = [str(label) for label in report["labels"]]
        counts = [[label, *(f"{n:,.10g}" for n in row)] for label, row in zip(labels, report["confusion"], strict=True)]
        lines += ["", *align([["true \\ predicted", *labels], *counts], left=1)]
    return lines


def _cell(key: str, value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.2%}" if key.endswith(("error", "features")) else f"{value:#.5g}".rstrip(".")
