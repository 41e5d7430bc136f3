"""Stream data through a model: predictions and evaluation."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TypeVar

import numpy as np

from sgdtool.data.reader import Block, Reading, read_blocks
from sgdtool.data.rows import Array, Rows
from sgdtool.data.sources import Source, describe
from sgdtool.errors import SgdtoolError
from sgdtool.kernels.classes import find_classes
from sgdtool.kernels.spell import spell_table
from sgdtool.metrics.coverage import Coverage
from sgdtool.metrics.report import Report, tally_for
from sgdtool.model.linear import Model
from sgdtool.tasks import check_labels, spell_label, spell_labels

Result = TypeVar("Result")

FEW_OUTPUTS = 16  # with more, blocks shrink, so that their scores take no more memory


def predict_text(model: Model, sources: list[Source], output: str, reading: Reading) -> Iterator[bytearray]:
    """A line for each row, in input order, a block at a time. A skipped line gives `nan`."""
    if output == "proba":
        model.require_probabilities()
    columns = 1 if output == "label" else len(model.bias)

    def spell(scores: Array) -> tuple[bytearray, Array]:
        if model.loss.regression:
            table = model.values(scores)
        elif output == "label":
            table = model.classes[model.chosen(scores), None]
        else:
            table = model.probabilities(scores) if output == "proba" else scores
        overflowed = ~np.isfinite(table[:, 0])
        return bytearray() if overflowed.any() else spell_table(table), overflowed

    for block, (text, overflowed) in _scored(model, sources, reading, Coverage(model.scorer.features), spell):
        block.refuse(overflowed, lambda _: "the predicted count is too large to represent")
        if block.faults:
            lines, filler = text.splitlines(keepends=True), b" ".join([b"nan"] * columns) + b"\n"
            cuts = [0, *(fault.rows_before for fault in block.faults), len(lines)]
            text = bytearray(filler.join(b"".join(lines[start:end]) for start, end in pairwise(cuts)))
        yield text


def labelled_scores(
    model: Model, sources: list[Source], reading: Reading, coverage: Coverage | None = None
) -> Iterator[tuple[Rows, Array]]:
    """Rows whose labels suit the model, with their scores. Some row has weight."""
    count, weighs = 0, False
    for block, scores in _scored(
        model, sources, reading, coverage or Coverage(model.scorer.features), lambda scores: scores
    ):
        check_labels(block, model.loss.name)
        block.refuse(third_labels(model, block.rows.labels), partial(third_label_cause, model, block.rows.labels))
        if len(block.rows):
            count, weighs = count + len(block.rows), weighs or bool(block.rows.weights.any())
            yield block.rows, scores
    if not weighs:
        raise SgdtoolError(f"{describe(sources)}: {'every row has weight 0' if count else 'no rows'}")


def evaluate(model: Model, sources: list[Source], reading: Reading) -> Report:
    tally, coverage = tally_for(model), Coverage(model.scorer.features)
    for rows, scores in labelled_scores(model, sources, reading, coverage):
        tally.add(rows, scores)
    return tally.report() | {"unseen_features": None if model.pruned else coverage.unseen_share}


def third_labels(model: Model, labels: Array) -> Array:
    """Marks labels that a two-class model refuses: they mean that the file spells its classes differently."""
    unknown: Array = find_classes(labels, model.classes) < 0
    return unknown & (len(model.classes) == 2)


def third_label_cause(model: Model, labels: Array, label: float) -> str:
    return (
        f"label {spell_label(label)} is not one of the model's two classes: "
        f"the model has {spell_labels(model.classes)}, and the data has {spell_labels(np.unique(labels))}"
    )


def _scored(
    model: Model, sources: list[Source], reading: Reading, coverage: Coverage, then: Callable[[Array], Result]
) -> Iterator[tuple[Block[object], Result]]:
    """Each block, with what `then` makes of its scores on the thread that parsed it."""
    scorer = model.scorer

    def score(rows: Rows) -> tuple[int, Result]:
        slots = scorer.features.look_up(rows.indices)
        return int(np.count_nonzero(slots == scorer.features.count)), then(scorer.score(rows, slots))

    for block in read_blocks(sources, replace(reading, shrink=-(-len(model.bias) // FEW_OUTPUTS)), score):
        coverage.add(block.rows.indices, block.extra[0])
        yield block, block.extra[1]
    if not model.pruned and (warning := coverage.warning()):
        reading.on_warning(f"{describe(sources)}: {warning}")
