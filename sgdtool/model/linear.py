"""A trained linear model, for features as they are written in the data."""

import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from sgdtool.data.features import FeatureIndex
from sgdtool.data.rows import Array, Rows
from sgdtool.errors import UsageError
from sgdtool.kernels.gather import normalise_rows
from sgdtool.kernels.score import replace_outliers, score_rows
from sgdtool.losses import Loss
from sgdtool.model.calibration import SIGMOID, SOFTMAX, Calibration
from sgdtool.settings import CLASSES
from sgdtool.state import State


def link_for(kind: str, outputs: int) -> str:
    return SOFTMAX if kind == CLASSES and outputs > 1 else SIGMOID


def bounded_zeros(bounds: Array) -> Array:
    """What an absent value becomes under each row of `Model.bounds`."""
    low, high, below, above = bounds.T.astype(np.float64)
    return np.where(low > 0, below, np.where(high < 0, above, 0))


def weights_by_class(classes: Array, pairs: Any) -> Array:
    given = dict(pairs)
    return np.array([given.get(label, 1.0) for label in classes.tolist()])


@dataclass
class Model:
    kind: str
    loss: Loss
    classes: Array  # ascending; empty for a regression or a ranker
    indices: Array  # the features seen in training
    weights: Array  # (features, outputs)
    bias: Array
    penalty: float  # the objective's penalty term, in the space where it applied; NaN if it is not known
    # Places in `indices` of the features that had outliers.
    # For each: low, high, and what stands for a value below and above.
    clipped: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    bounds: Array = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    unit_rows: bool = False
    class_weights: list[tuple[float, float]] = field(default_factory=list)
    weighted: bool = False  # were the training rows read as label:weight?
    never_empty: bool = False  # did every multilabel training row have a label?
    loss_known: bool = True  # or else `loss` is only the nearest of ours to that of another program
    calibration: Calibration | None = None  # the log loss needs none
    pruned: bool = False  # were features of weight 0 left out? Then one that is missing may well have been seen
    training: dict[str, Any] = field(default_factory=dict)  # how it was made; scoring does not depend on this
    state: State = field(default_factory=dict)  # what --resume needs; read only on request

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "scorer"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Kernels take no read-only array, which is what joblib gives by mapping a file."""
        vars(self).update(copy.deepcopy(state))

    @cached_property
    def scorer(self) -> "Scorer":
        return Scorer(self)

    def without_zeros(self) -> "Model":
        kept = np.count_nonzero(self.weights, axis=1) > 0
        bounded = kept[self.clipped]
        clipped = (np.cumsum(kept) - 1)[self.clipped[bounded]]
        return replace(
            self,
            indices=self.indices[kept],
            weights=self.weights[kept],
            clipped=clipped,
            bounds=self.bounds[bounded],
            pruned=True,
        )

    def values(self, scores: Array) -> Array:
        """The predictions of a regression or a ranker."""
        with np.errstate(over="ignore"):
            return np.exp(scores) if self.loss.name == "poisson" else scores

    def chosen(self, scores: Array) -> Array:
        """Each row's class, as a place in `classes`."""
        return (scores[:, 0] > 0).astype(np.int64) if scores.shape[1] == 1 else scores.argmax(axis=1)

    def called(self, scores: Array) -> Array:
        """A multilabel model's marks: the positive scores, and the largest if a row must have a label."""
        marks = scores > 0
        marks[np.arange(len(marks)), scores.argmax(axis=1)] |= self.never_empty
        return marks

    @staticmethod
    def best_outputs(scores: Array, count: int) -> Array:
        """For each row, the places of its largest scores in order. Of those that tie, the earlier comes first."""
        return np.argsort(-scores, axis=1, kind="stable")[:, :count]

    def ranked(self, scores: Array) -> Array:
        """Numbers by which rows can be compared within each column, which the scores of a softmax cannot."""
        softmax = self.kind == CLASSES and self.loss.is_softmax(len(self.bias))
        return self.probabilities(scores) if softmax else scores

    @property
    def calibrated(self) -> Calibration | None:
        """The way to probabilities, if there is one. Under the log loss, class weights only shift the scores."""
        if self.calibration or self.loss.name != "log" or not len(self.classes):
            return self.calibration
        shifts, link = -np.log(weights_by_class(self.classes, self.class_weights)), link_for(self.kind, len(self.bias))
        return Calibration(link, 1.0, shifts if len(shifts) == len(self.bias) else np.diff(shifts))

    def require_probabilities(self) -> Calibration:
        if calibration := self.calibrated:
            return calibration
        if not len(self.classes):
            raise UsageError(f"a {'regression' if self.loss.regression else 'ranker'} gives no probabilities")
        raise UsageError(f"this model of the {self.loss.name} loss was not calibrated, so it gives no probabilities")

    def probabilities(self, scores: Array) -> Array:
        """For two classes one column, that of the larger label."""
        return self.require_probabilities().probabilities(scores)


class Scorer:
    """The model's tables, with one more slot for features that it never saw. Threads may share it."""

    def __init__(self, model: Model) -> None:
        self.features = FeatureIndex.of(model.indices, fixed=True)
        self._unit_rows, self._bias = model.unit_rows, model.bias
        self._weights = np.concatenate([model.weights, np.zeros((1, len(model.bias)), np.float32)])
        self._bounds = model.bounds
        self._bounded = np.zeros(len(self._weights), np.uint32)  # each slot's place in the bounds, from 1
        self._bounded[model.clipped] = np.arange(1, len(model.clipped) + 1)

    def score(self, rows: Rows, slots: Array) -> Array:
        """The (rows, outputs) scores, given each entry's slot in `features`."""
        if self._unit_rows or len(self._bounds):
            rows = Rows(rows.labels, rows.weights, rows.starts, slots, rows.values.copy())
        if self._unit_rows:
            normalise_rows(rows)
        if len(self._bounds):
            replace_outliers(slots, rows.values, self._bounded, self._bounds)
        scores: Array = score_rows(rows.starts, slots, rows.values, self._weights, self._bias)
        return scores
