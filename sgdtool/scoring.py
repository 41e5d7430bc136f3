"""Stream data through a model: predictions and evaluation."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from sgdtool.data.reader import Reading, read_blocks
from sgdtool.data.rows import Array, Rows
from sgdtool.data.sources import Source, describe
from sgdtool.errors import SgdtoolError, UsageError
from sgdtool.kernels.spell import spell_table
from sgdtool.metrics.report import Report, tally_for
from sgdtool.model.linear import Model
from sgdtool.tasks import check_labels, spell_label, spell_labels


def predict_text(model: Model, sources: list[Source], output: str, reading: Reading) -> Iterator[bytearray]:
    """A line for each row, in input order, a block at a time."""
    if output == "proba" and model.loss.name != "log":
        raise UsageError(f"--output proba needs a model trained with --loss log, and this one's is {model.loss.name}")
    scorer = model.scorer

    def spell(rows: Rows) -> tuple[bytearray, Array]:
        scores = scorer.score(rows, scorer.features.look_up(rows.indices))
        if model.loss.regression:
            with np.errstate(over="ignore"):
                table = model.values(scores)
        elif output == "label":
            table = model.classes[model.chosen(scores), None]
        else:
            table = model.probabilities(scores) if output == "proba" else scores
        overflowed = ~np.isfinite(table[:, 0])
        return bytearray() if overflowed.any() else spell_table(table), overflowed

    for block in read_blocks(sources, reading, spell):
        text, overflowed = block.extra
        block.refuse(overflowed, lambda _: "the predicted count is too large to represent")
        yield text


def evaluate(model: Model, sources: list[Source], reading: Reading) -> Report:
    scorer, tally = model.scorer, tally_for(model)

    def score(rows: Rows) -> tuple[Array, int]:
        slots = scorer.features.look_up(rows.indices)
        return scorer.score(rows, slots), int(np.count_nonzero(slots == scorer.features.count))

    entries = unseen = weight = 0.0
    for block in read_blocks(sources, reading, score):
        check_labels(block, model.loss.name)
        labels = block.rows.labels
        block.refuse(third_labels(model, labels), partial(third_label_cause, model, labels))
        tally.add(block.rows, block.extra[0])
        entries, unseen, weight = (
            entries + block.rows.entries,
            unseen + block.extra[1],
            weight + block.rows.weights.max(),
        )
    if not weight:
        raise SgdtoolError(f"{describe(sources)}: {'every row has weight 0' if tally.rows else 'no rows'}")
    return tally.report() | {"unseen_features": unseen / max(entries, 1)}


def third_labels(model: Model, labels: Array) -> Array:
    """Marks labels that a two-class model refuses: they mean that the file spells its classes differently."""
    return ~np.isin(labels, model.classes) & (len(model.classes) == 2)


def third_label_cause(model: Model, labels: Array, label: float) -> str:
    return (
        f"label {spell_label(label)} is not one of the model's two classes: "
        f"the model has {spell_labels(model.classes)}, and the data has {spell_labels(np.unique(labels))}"
    )
