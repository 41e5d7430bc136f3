"""sgdtool eval"""

import json
from contextlib import closing
from typing import Any

import click

from sgdtool.cli.common import (
    Progress,
    align,
    cluster_option,
    data_argument,
    figure_cell,
    model_argument,
    say,
    skip_option,
    threads_option,
    workers_option,
)
from sgdtool.data.sources import find_sources
from sgdtool.errors import UsageError, needing_extra
from sgdtool.gates import MERITS, USUAL_DEPTHS, Gate, check_keys, general_key, judge
from sgdtool.settings import CLASSES, REGRESSION, check_cluster_options

WIDEST_CONFUSION = 12


@click.command("eval", short_help="Measure a model on labelled rows.")
@model_argument
@data_argument
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--require", multiple=True, metavar="EXPR", help="Exit with status 3 unless, say, 'auc>=0.9'.")
@click.option("--rank", is_flag=True, help="Measure any one-score model as a ranker of each qid's rows.")
@click.option("--at", multiple=True, type=click.IntRange(1), metavar="K", help="Add NDCG or precision at this depth.")
@click.option("--weighted", is_flag=True, help="Rows may start with label:weight.  [default: as in training]")
@cluster_option
@workers_option
@skip_option
@threads_option
def evaluate(
    model_path: str,
    data: tuple[str, ...],
    as_json: bool,
    weighted: bool,
    require: tuple[str, ...],
    rank: bool,
    at: tuple[int, ...],
    **how: Any,
) -> None:
    """Measure MODEL on DATA, beside the best constant prediction.

    \b
      sgdtool eval data.svm.model test.svm
    """
    from sgdtool import scoring
    from sgdtool.data.reader import Reading
    from sgdtool.model.file import read_model

    cluster, workers = how.pop("cluster"), how.pop("workers")
    check_cluster_options(cluster, workers, how["skip_bad_lines"])
    gates = [Gate.parse(text) for text in require]
    sources, model = find_sources(data), read_model(model_path)
    kind = scoring.measured_as(model, rank)
    if at and kind not in USUAL_DEPTHS:
        raise UsageError("--at needs a multilabel model, or --rank")
    depths = [*at, *check_keys((gate.key for gate in gates), kind)]
    with closing(Progress()) as progress:
        progress.over_bytes(sources, "evaluating")
        reading = Reading(
            weighted=weighted or model.weighted, on_bytes=progress.advance, on_warning=progress.warn, **how
        )
        if cluster:
            with needing_extra("cluster"):
                from sgdtool.cluster.pool import connected
            from sgdtool.cluster.evaluation import evaluate_on

            with connected(cluster, workers) as pool:
                report = evaluate_on(pool, model, sources, reading, depths, rank)
        else:
            report = scoring.evaluate(model, sources, reading, depths, rank)
    say(json.dumps(report) if as_json else "\n".join(_table(report, kind)))
    if gates:
        say(f"sgdtool: {judge(gates, report)}", err=True)


def _table(report: dict[str, Any], kind: str) -> list[str]:
    classes = kind == CLASSES
    baselines = {
        "loss": report.get("baseline_loss"),
        "rmse" if kind == REGRESSION else "error": report["baseline_error"],
    }
    rows = [["", "model", "constant"]]
    rows += [[key, f"{report[key]:,}", ""] for key in ("rows", "queries", "relevant_queries") if key in report]
    for shown in ("loss", "cost", *["error"] * (kind != REGRESSION), *MERITS[kind], "unseen_features"):
        for key in report:
            if general_key(key) == shown:
                rows.append([key, _cell(key, report[key]) or "-", _cell(key, baselines.get(key))])
    lines, unseen = align(rows, left=1), ", ".join(map(str, report.get("unseen_labels", ())))
    if unseen and classes:
        lines += ["", f"Rows with a label that the model never saw ({unseen}): {report['unseen_label_rows']:,}."]
        lines += ["They count as errors, and are left out of the loss."]
    elif unseen:
        lines += ["", f"Labels that the model never saw ({unseen}) count as missed, and are left out of the loss."]
    if classes and len(report["labels"]) <= WIDEST_CONFUSION:
        labels = [str(label) for label in report["labels"]]
        counts = [[label, *(f"{n:,.10g}" for n in row)] for label, row in zip(labels, report["confusion"], strict=True)]
        lines += ["", *align([["true \\ predicted", *labels], *counts], left=1)]
    return lines


def _cell(key: str, value: float | None) -> str:
    return "" if value is None else figure_cell(key, value, regression=False)
