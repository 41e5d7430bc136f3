"""Stream data through a model, and measure it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from sgdtool.data.label_sets import LabelSets
from sgdtool.data.reader import Block, Reading, read_blocks
from sgdtool.data.rows import Array, Rows
from sgdtool.data.sources import Source, describe
from sgdtool.errors import SgdtoolError, UsageError
from sgdtool.gates import USUAL_DEPTHS
from sgdtool.inputs import Stored, reading_for
from sgdtool.kernels.classes import find_classes
from sgdtool.labels import LabelReader, spell_label, spell_labels
from sgdtool.metrics.coverage import Coverage
from sgdtool.metrics.label_sets import LabelSetTally
from sgdtool.metrics.queries import QueryTally
from sgdtool.metrics.report import ClassTally, RegressionTally, Report, Tally
from sgdtool.model.linear import Model
from sgdtool.settings import CLASSES, MULTILABEL, RANK

Result = TypeVar("Result")

FEW_OUTPUTS = 16  # with more, blocks shrink, so that their scores take no more memory
MOST_SCORES = 1 << 20
HELD_BYTES = 64 << 20  # of a file that is scored after each epoch; the rest is spilled


def scored_blocks(
    model: Model, sources: list[Source], reading: Reading, coverage: Coverage, then: Callable[[Array], Result]
) -> Iterator[tuple[Block[object], Result]]:
    """Each block, with what `then` makes of its scores on the thread that parsed it."""
    scorer = model.scorer

    def score(rows: Rows) -> tuple[int, Result]:
        slots = scorer.features.look_up(rows.indices)
        return int(np.count_nonzero(slots == scorer.features.count)), then(scorer.score(rows, slots))

    reading = replace(reading, shrink=-(-len(model.bias) // FEW_OUTPUTS), label_sets=model.kind == MULTILABEL)
    for block in read_blocks(sources, reading, score):
        coverage.add(block.rows.indices, block.extra[0])
        yield block, block.extra[1]
    if not model.pruned and (warning := coverage.warning()):
        reading.on_warning(f"{describe(sources)}: {warning}")


def scored_rows(model: Model, blocks: Iterable[Rows], coverage: Coverage) -> Iterator[tuple[Rows, Array]]:
    """The like, for rows that are already parsed."""
    for block in blocks:
        for rows in block.parts(max(1, MOST_SCORES // len(model.bias))):
            slots = model.scorer.features.look_up(rows.indices)
            coverage.add(rows.indices, int(np.count_nonzero(slots == len(model.indices))))
            yield rows, model.scorer.score(rows, slots)


def labelled_scores(
    model: Model, sources: list[Source], reading: Reading, kind: str, sets: LabelSets, coverage: Coverage
) -> Iterator[tuple[Rows, Array]]:
    """Rows whose labels suit the model, with their scores."""
    labelled = LabelReader(kind, model.loss.name, sets)
    for block, scores in scored_blocks(model, sources, reading_for(kind, reading), coverage, lambda scores: scores):
        if len(block.rows):
            rows = labelled(block)
            if kind == CLASSES:
                block.refuse(_third_labels(model, rows.labels), partial(_third_label_cause, model, rows.labels))
            yield rows, scores


def evaluate(
    model: Model, sources: list[Source], reading: Reading, depths: Sequence[int] = (), rank: bool = False
) -> Report:
    """With `rank`, a model of any kind is measured as a ranker."""
    kind, sets, coverage = measured_as(model, rank), LabelSets(), Coverage(model.scorer.features)
    scored = labelled_scores(model, sources, reading, kind, sets, coverage)
    return _report(_tally_for(model, kind, sets, True, depths), scored, coverage, describe(sources))


def evaluate_stored(
    model: Model, data: Stored, ranking: bool = True, depths: Sequence[int] = (), rank: bool = False
) -> Report:
    """Without `ranking`, AUC and average precision are left out, which saves sorting the scores."""
    kind, coverage = measured_as(model, rank), Coverage(model.scorer.features)

    def checked() -> Iterator[Rows]:
        for rows in data.blocks():
            if kind == CLASSES and (third := _third_labels(model, rows.labels)).any():
                raise SgdtoolError(f"{data.name}: {_third_label_cause(model, rows.labels, int(third.argmax()))}")
            yield rows

    tally = _tally_for(model, kind, data.sets, ranking, depths)
    return _report(tally, scored_rows(model, checked(), coverage), coverage, data.name)


def measured_as(model: Model, rank: bool) -> str:
    if rank and (len(model.bias) > 1 or model.kind == MULTILABEL):
        raise UsageError("--rank needs a model that gives one score a row")
    return RANK if rank else model.kind


def _tally_for(model: Model, kind: str, sets: LabelSets, ranking: bool, depths: Sequence[int]) -> Tally:
    if kind in USUAL_DEPTHS:
        depths = sorted({*depths, *USUAL_DEPTHS[kind]})
        return QueryTally(model, depths) if kind == RANK else LabelSetTally(model, sets, depths if ranking else ())
    return ClassTally(model, ranking) if kind == CLASSES else RegressionTally(model)


def _report(tally: Tally, scored: Iterable[tuple[Rows, Array]], coverage: Coverage, name: str) -> Report:
    weighs = False
    for rows, scores in scored:
        tally.add(rows, scores)
        weighs = weighs or bool(rows.weights.any())
    if not weighs:
        raise SgdtoolError(f"{name}: {'every row has weight 0' if tally.rows else 'no rows'}")
    return tally.report() | {"unseen_features": None if tally.model.pruned else coverage.unseen_share}


def _third_labels(model: Model, labels: Array) -> Array:
    """Marks labels that a two-class model refuses: they mean that the file spells its classes differently."""
    unknown: Array = find_classes(labels, model.classes) < 0
    return unknown & (len(model.classes) == 2)


def _third_label_cause(model: Model, labels: Array, row: int) -> str:
    return (
        f"label {spell_label(labels[row])} is not one of the model's two classes: "
        f"the model has {spell_labels(model.classes)}, and the data has {spell_labels(np.unique(labels))}"
    )
