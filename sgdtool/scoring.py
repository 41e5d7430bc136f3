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


class ThirdLabelError(SgdtoolError):
    pass


def weightless(name: str, rows: int) -> SgdtoolError:
    return SgdtoolError(f"{name}: {'every row has weight 0' if rows else 'no rows'}")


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
    if warning := coverage.warning():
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


class Evaluation:
    """With `rank`, a model of any kind is measured as a ranker.

    Without `ranking`, AUC, average precision and precision at k are left out, which saves sorting the scores.
    """

    def __init__(
        self,
        model: Model,
        depths: Sequence[int] = (),
        rank: bool = False,
        ranking: bool = True,
        sets: LabelSets | None = None,
    ) -> None:
        self.kind, self.coverage = measured_as(model, rank), Coverage(model)
        self._sets, self._weighs = sets or LabelSets(), False
        if min(depths, default=1) < 1:
            raise UsageError(f"a depth must be 1 or more, not {min(depths)}")
        depths = sorted({*depths, *USUAL_DEPTHS.get(self.kind, ())})
        self._tally: Tally
        if self.kind == RANK:
            self._tally = QueryTally(model, depths)
        elif self.kind == MULTILABEL:
            self._tally = LabelSetTally(model, self._sets, depths if ranking else ())
        else:
            self._tally = ClassTally(model, ranking) if self.kind == CLASSES else RegressionTally(model)

    def read(self, sources: list[Source], reading: Reading) -> None:
        self.add(labelled_scores(self._tally.model, sources, reading, self.kind, self._sets, self.coverage))

    def add(self, scored: Iterable[tuple[Rows, Array]]) -> None:
        for rows, scores in scored:
            self._tally.add(rows, scores)
            self._weighs = self._weighs or bool(rows.weights.any())

    def without_model(self) -> "Evaluation":
        """To be sent to a process that has it, and merged there."""
        del self._tally.model, self.coverage.model
        return self

    def merge(self, other: "Evaluation") -> None:
        self._tally.merge(other._tally)
        self.coverage.merge(other.coverage)
        self._weighs = self._weighs or other._weighs

    def report(self, name: str) -> Report:
        if not self._weighs:
            raise weightless(name, self._tally.rows)
        return self._tally.report() | {"unseen_features": self.coverage.unseen_share}


def evaluate(
    model: Model, sources: list[Source], reading: Reading, depths: Sequence[int] = (), rank: bool = False
) -> Report:
    evaluation = Evaluation(model, depths, rank)
    evaluation.read(sources, reading)
    return evaluation.report(describe(sources))


def evaluate_stored(
    model: Model,
    data: Stored,
    ranking: bool = True,
    depths: Sequence[int] = (),
    rank: bool = False,
    on_warning: Callable[[str], object] | None = None,
) -> Report:
    evaluation = Evaluation(model, depths, rank, ranking, data.sets)

    def checked() -> Iterator[Rows]:
        for rows in data.blocks():
            if evaluation.kind == CLASSES and (third := _third_labels(model, rows.labels)).any():
                raise ThirdLabelError(f"{data.name}: {_third_label_cause(model, rows.labels, int(third.argmax()))}")
            yield rows

    evaluation.add(scored_rows(model, checked(), evaluation.coverage))
    if on_warning and (warning := evaluation.coverage.shift_warning()):
        on_warning(f"{data.name}: {warning}")
    return evaluation.report(data.name)


def measured_as(model: Model, rank: bool) -> str:
    if rank and (len(model.bias) > 1 or model.kind == MULTILABEL):
        raise UsageError("--rank needs a model that gives one score a row")
    return RANK if rank else model.kind


def _third_labels(model: Model, labels: Array) -> Array:
    """Marks labels that a two-class model refuses: they mean that the file spells its classes differently."""
    unknown: Array = find_classes(labels, model.classes) < 0
    return unknown & (len(model.classes) == 2)


def _third_label_cause(model: Model, labels: Array, row: int) -> str:
    return (
        f"label {spell_label(labels[row])} is not one of the model's two classes: "
        f"the model has {spell_labels(model.classes)}, and the data has {spell_labels(np.unique(labels))}"
    )
