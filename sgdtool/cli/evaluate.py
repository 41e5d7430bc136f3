"""sgdtool eval"""

import json
from contextlib import closing
from typing import Any

import click

from sgdtool.cli.common import Progress, align, data_argument, model_argument, say, skip_option, threads_option
from sgdtool.data.sources import find_sources
from sgdtool.gates import CLASS_KEYS, REGRESSION_KEYS, Gate, check_keys, judge

WIDEST_CONFUSION = 12


@click.command("eval", short_help="Measure a model on labelled rows.")
@model_argument
@data_argument
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--require", multiple=True, metavar="EXPR", help="Exit with status 3 unless, say, 'auc>=0.9'.")
@click.option("--weighted", is_flag=True, help="Rows may start with label:weight.  [default: as in training]")
@skip_option
@threads_option
def evaluate(
    model_path: str, data: tuple[str, ...], as_json: bool, weighted: bool, require: tuple[str, ...], **how: Any
) -> None:
    """Measure MODEL on DATA, beside the best constant prediction.

    \b
      sgdtool eval data.svm.model test.svm
    """
    from sgdtool import scoring
    from sgdtool.data.reader import Reading
    from sgdtool.model.file import read_model

    gates = [Gate.parse(text) for text in require]
    sources, model = find_sources(data), read_model(model_path)
    check_keys((gate.key for gate in gates), model.loss.regression)
    with closing(Progress()) as progress:
        progress.over_bytes(sources, "evaluating")
        reading = Reading(
            weighted=weighted or model.weighted, on_bytes=progress.advance, on_warning=progress.warn, **how
        )
        report = scoring.evaluate(model, sources, reading)
    say(json.dumps(report) if as_json else "\n".join(_table(report)))
    if gates:
        say(f"sgdtool: {judge(gates, report)}", err=True)


def _table(report: dict[str, Any]) -> list[str]:
    classes = "labels" in report
    baselines = {"loss": report.get("baseline_loss"), "error" if classes else "rmse": report["baseline_error"]}
    rows = [["", "model", "constant"], ["rows", f"{report['rows']:,}", ""]]
    for key in ("loss", "cost", *(("error", *CLASS_KEYS) if classes else REGRESSION_KEYS), "unseen_features"):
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
