"""A trained linear model, for features as they are written in the data."""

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
from sgdtool.state import State


@dataclass
class Model:
    loss: Loss
    classes: Array  # ascending; empty for a regression
    indices: Array  # the features seen in training
    weights: Array  # (features, outputs)
    bias: Array
    clipped: Array  # places in `indices` of the features that had outliers
    bounds: Array  # for each of them: low, high, and what stands for a value below and above
    unit_rows: bool
    penalty: float  # the objective's penalty term, in the space where it applied
    class_weights: list[tuple[float, float]]
    weighted: bool  # were the training rows read as label:weight?
    pruned: bool = False  # were features of weight 0 left out? Then one that is missing may well have been seen
    training: dict[str, Any] = field(default_factory=dict)  # how it was made; scoring does not depend on this
    state: State = field(default_factory=dict)  # what --resume needs; read only on request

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
        """A regression's predictions."""
        with np.errstate(over="ignore"):
            return np.exp(scores) if self.loss.name == "poisson" else scores

    def chosen(self, scores: Array) -> Array:
        """Each row's class, as a place in `classes`."""
        return (scores[:, 0] > 0).astype(np.int64) if scores.shape[1] == 1 else scores.argmax(axis=1)

    def ranked(self, scores: Array) -> Array:
        """Numbers by which rows can be compared within each column, which the scores of a softmax cannot."""
        return self.probabilities(scores) if self.loss.name == "log" and scores.shape[1] > 1 else scores

    def require_probabilities(self) -> None:
        if self.loss.name != "log":
            raise UsageError(f"probabilities need a model trained with --loss log, and this one's is {self.loss.name}")

    def probabilities(self, scores: Array) -> Array:
        """For two classes one column, that of the larger label."""
        if scores.shape[1] == 1:
            return np.asarray(np.exp(-np.logaddexp(0, -scores)))
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


class Scorer:
    """The model's tables, with one more slot for features that it never saw. Threads may share it."""

    def __init__(self, model: Model) -> None:
        self.features = FeatureIndex.of(model.indices)
        self._unit_rows, self._bias = model.unit_rows, model.bias
        self._weights = np.concatenate([model.weights, np.zeros((1, len(model.bias)), np.float32)])
        self._bounds = None
        if len(model.clipped):
            self._bounds = np.tile(np.array([-np.inf, np.inf, 0, 0], np.float32), (len(self._weights), 1))
            self._bounds[model.clipped] = model.bounds

    def score(self, rows: Rows, slots: Array) -> Array:
        """The (rows, outputs) scores, given each entry's slot in `features`."""
        if self._unit_rows or self._bounds is not None:
            rows = Rows(rows.labels, rows.weights, rows.starts, slots, rows.values.copy())
        if self._unit_rows:
            normalise_rows(rows)
        if self._bounds is not None:
            replace_outliers(slots, rows.values, self._bounds)
        scores: Array = score_rows(rows.starts, slots, rows.values, self._weights, self._bias)
        return scores
