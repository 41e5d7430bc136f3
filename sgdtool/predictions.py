"""What `predict` writes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from sgdtool.data.reader import Reading
from sgdtool.data.rows import Array
from sgdtool.data.sources import Source
from sgdtool.errors import UsageError
from sgdtool.kernels.spell import spell_lines, spell_table
from sgdtool.labels import spell_label
from sgdtool.metrics.coverage import Coverage
from sgdtool.model.linear import Model
from sgdtool.scoring import scored_blocks
from sgdtool.settings import CLASSES, MULTILABEL


def unlabelled_reading(model: Model, weighted: bool | None) -> Reading:
    """After training on label:weight, a row that starts with A:B could be either, and so is refused unless told."""
    return Reading(need_labels=weighted is None and model.weighted, weighted=bool(weighted))


@dataclass(frozen=True)
class Form:
    model: Model
    output: str = "label"
    threshold: float | None = None  # on the probability
    top: int | None = None
    header: bool = False
    comments: bool = False

    def __post_init__(self) -> None:
        model = self.model
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise UsageError(f"--threshold is a probability, from 0 to 1, not {self.threshold}")
        if self.threshold is not None and (self.output != "label" or self.top):
            raise UsageError("--threshold chooses labels, so it goes with neither --top nor another --output")
        if self.threshold is not None and model.kind == CLASSES and len(model.bias) > 1:
            raise UsageError("--threshold needs two classes, or a multilabel model; for more classes try --top")
        if self.top and not len(model.classes):
            raise UsageError("--top needs a model that has classes")
        if self.output == "proba" or self.threshold is not None:
            model.require_probabilities()

    @property
    def titles(self) -> list[str]:
        """One for each column."""
        model = self.model
        if not len(model.classes):
            return ["value" if model.loss.regression else "score"]
        if self.top and (self.output != "label" or model.kind == CLASSES):
            return [f"top_{place + 1}" for place in range(min(self.top, len(model.classes)))]
        if self.output == "label":
            return ["labels" if model.kind == MULTILABEL else "label"]
        return [f"{self.output}_{spell_label(label)}" for label in model.classes[-len(model.bias) :].tolist()]

    def numbers(self, scores: Array) -> Array:
        """A row of them for each row. For multilabel labels, a mark for each class."""
        model = self.model
        if not len(model.classes):
            return model.values(scores)
        if self.output != "label":
            return model.probabilities(scores) if self.output == "proba" else scores
        if model.kind == CLASSES and self.threshold is None:
            return model.classes[model.chosen(scores), None]
        called = model.called(scores) if self.threshold is None else model.probabilities(scores) >= self.threshold
        return called if model.kind == MULTILABEL else model.classes[called.astype(np.int64)]

    def spelled(self, scores: Array) -> tuple[bytearray, Array]:
        """The lines, unless some rows have overflowed; then the marks of those."""
        model, table = self.model, self._best(scores) if self.top else self.numbers(scores)
        overflowed = ~np.isfinite(table[:, 0])
        if overflowed.any():
            return bytearray(), overflowed
        if table.dtype == bool:
            return spell_lines(model.classes[np.nonzero(table)[1]], np.cumsum(table.sum(axis=1)), b","), overflowed
        separators = (
            b" " if not self.top else b": " if self.output != "label" else b"," if model.kind == MULTILABEL else b" "
        )
        return spell_table(table, separators), overflowed

    def _best(self, scores: Array) -> Array:
        """The best labels in order, each followed by its number unless only labels are wanted."""
        model, numbers = self.model, self.model.probabilities(scores) if self.output == "proba" else scores
        if model.kind == CLASSES and len(model.bias) == 1:
            numbers = np.c_[(self.output == "proba") - numbers, numbers]
        best = model.best_outputs(numbers, self.top or 1)
        if self.output == "label":
            return np.asarray(model.classes[best])
        return np.dstack([model.classes[best], np.take_along_axis(numbers, best, axis=1)]).reshape(
            -1, 2 * best.shape[1]
        )


def predict_text(form: Form, sources: list[Source], reading: Reading) -> Iterator[bytes | bytearray]:
    """A line for each row, in input order, a block at a time. A skipped line gives `nan`."""
    reading, coverage = replace(reading, notes=form.comments), Coverage(form.model)
    if form.header:
        yield " ".join(form.titles + ["#comment"] * form.comments).encode() + b"\n"
    for block, (text, overflowed) in scored_blocks(form.model, sources, reading, coverage, form.spelled):
        block.refuse(overflowed, lambda _: "the predicted count is too large to represent")
        if form.comments:
            ends = (b" " + comment + b"\n" if comment else b"\n" for comment in block.comments())
            text = bytearray().join(line + end for line, end in zip(text.splitlines(), ends, strict=True))
        if block.faults:
            lines, filler = text.splitlines(keepends=True), b" ".join([b"nan"] * len(form.titles)) + b"\n"
            cuts = [0, *(fault.rows_before for fault in block.faults), len(lines)]
            text = bytearray(filler.join(b"".join(lines[start:end]) for start, end in pairwise(cuts)))
        yield text
