"""The figures of a multilabel model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sgdtool.data.label_sets import LabelSets, Members
from sgdtool.data.rows import Array, Rows
from sgdtool.metrics.report import MOST_UNSEEN_LABELS, Report, Tally, ratio
from sgdtool.model.linear import Model


class LabelSetTally(Tally):
    """A label that the model never saw counts as missed."""

    ADDED = (*Tally.ADDED, "_counts", "_unseen", "_hits", "_weight", "_wrong", "_by_set", "_log_loss")

    def __init__(self, model: Model, sets: LabelSets, depths: Sequence[int]) -> None:
        super().__init__(model)
        self._members, self._depths = Members(sets), depths
        self.loss = replace(model.loss, members=self._members)
        self._counts = np.zeros((3, len(model.classes)))  # for each label: right, true and called
        self._unseen: Any = Counter()  # weights, by label
        self._by_set: Any = Counter()  # and by set
        self._hits = np.zeros(len(depths))
        self._weight = self._wrong = self._log_loss = 0.0

    def _add(self, rows: Rows, scores: Array) -> None:
        model, weights = self.model, rows.weights.astype(np.float64)
        self._members.update(model.classes)
        self._add_losses(scores, rows.labels, weights, 1.0)
        truth, called = self._members.table(rows.labels), model.called(scores)
        self._counts += [weights @ marks for marks in (truth & called, truth, called)]
        owners, labels = self._members.sets.members(rows.labels)
        unseen, wrong = ~np.isin(labels, model.classes), (truth != called).any(axis=1)
        wrong[owners[unseen]] = True
        for label, weight in zip(labels[unseen].tolist(), weights[owners[unseen]].tolist(), strict=True):
            self._unseen[label] += weight
        self._weight += float(weights.sum())
        self._wrong += float(weights @ wrong)
        numbers, places = np.unique(rows.labels, return_inverse=True)
        sets = self._members.sets
        for number, weight in zip(
            numbers.astype(np.int64).tolist(), np.bincount(places, weights).tolist(), strict=True
        ):
            self._by_set[sets.labels[sets.starts[number] : sets.starts[number + 1]].tobytes()] += weight
        if model.calibrated:
            self._log_loss += float(model.calibrated.log_losses(scores, truth) @ weights)
        if self._depths:
            hits = np.cumsum(np.take_along_axis(truth, model.best_outputs(scores, max(self._depths)), axis=1), axis=1)
            self._hits += [weights @ hits[:, min(depth, hits.shape[1]) - 1] / depth for depth in self._depths]

    def _figures(self) -> Report:
        unseen = np.outer([0, 1, 0], [self._unseen[label] for label in sorted(self._unseen)])
        right, true, called = np.c_[self._counts, unseen]
        met = true + called > 0
        return {
            "error": self._wrong / self._weight,
            "baseline_error": 1 - max(self._by_set.values()) / self._weight,
            "log_loss": self._log_loss / self._weight if self.model.calibrated else None,
            "micro_f1": ratio(2 * right.sum(), (true + called).sum()),
            "macro_f1": ratio((2 * right[met] / (true + called)[met]).sum(), met.sum()),
            "precision": ratio(right.sum(), called.sum()),
            "recall": ratio(right.sum(), true.sum()),
            **{
                f"precision_at_{k}": float(hits / self._weight)
                for k, hits in zip(self._depths, self._hits, strict=True)
            },
            "unseen_labels": [int(label) for label in sorted(self._unseen)[:MOST_UNSEEN_LABELS]],
        }
