"""What `eval` reports, from a model's scores and the true labels."""

import math
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from sgdtool.data.rows import Array, Rows
from sgdtool.kernels.classes import find_classes
from sgdtool.metrics.ranking import Ranking
from sgdtool.model.linear import Model, weights_by_class

MOST_UNSEEN_LABELS = 20  # that a report lists
Report = dict[str, Any]
RANKING_CAPACITY = 1 << 19  # over all classes
LEAST_RANKING_CAPACITY = 1 << 10  # for each


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


class Tally(ABC):
    ADDED: tuple[str, ...] = ("rows", "_sums")  # what merges by addition

    def __init__(self, model: Model) -> None:
        self.model, self.loss = model, model.loss
        self.rows = 0
        self._sums = np.zeros(4)  # loss and weight; then the same with class weights

    @np.errstate(over="ignore", invalid="ignore")
    def add(self, rows: Rows, scores: Array) -> None:
        self.rows += len(rows)
        self._add(rows, scores)

    @np.errstate(over="ignore", invalid="ignore")
    def report(self) -> Report:
        """A figure that is undefined, or has overflowed, is None."""
        figures = self._loss_figures() | self._figures()
        return {key: None if isinstance(x, float) and not math.isfinite(x) else x for key, x in figures.items()}

    def merge(self, other: Self) -> None:
        for name in self.ADDED:
            setattr(self, name, getattr(self, name) + getattr(other, name))

    @abstractmethod
    def _add(self, rows: Rows, scores: Array) -> None: ...

    @abstractmethod
    def _figures(self) -> Report: ...

    def _loss_figures(self) -> Report:
        loss, cost = (ratio(*self._sums[:2]), ratio(*self._sums[2:])) if self.model.loss_known else (None, None)
        return {"rows": self.rows, "loss": loss, "cost": None if cost is None else cost + self.model.penalty}

    def _add_losses(self, scores: Array, targets: Array, weights: Array, class_weights: Array | float) -> None:
        losses = self.loss.assess(scores, targets)[0]
        both = weights * class_weights
        self._sums += losses @ weights, weights.sum(), losses @ both, both.sum()


class RegressionTally(Tally):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._origin: float | None = None  # targets are summed from here, as they may have a large offset
        self._moments = np.zeros(5)

    def merge(self, other: Self) -> None:
        super().merge(other)
        self._origin = other._origin if self._origin is None else self._origin
        if self._origin is not None and other._origin is not None:
            shift, (weight, _, _, total, _) = other._origin - self._origin, other._moments
            self._moments += other._moments + np.array([0, 0, 0, shift * weight, shift * (2 * total + shift * weight)])

    def _add(self, rows: Rows, scores: Array) -> None:
        weights = rows.weights.astype(np.float64)
        self._add_losses(scores, rows.labels, weights, 1.0)
        if self._origin is None:
            self._origin = rows.labels[0]
        residuals, shifted = self.model.values(scores)[:, 0] - rows.labels, rows.labels - self._origin
        self._moments += weights.sum(), *(x @ weights for x in (residuals**2, abs(residuals), shifted, shifted**2))

    def _figures(self) -> Report:
        squared, absolute, mean, mean_square = (self._moments[1:] / self._moments[0]).tolist()
        variance = max(mean_square - mean**2, 0)
        return {
            "error": squared**0.5,
            "rmse": squared**0.5,
            "mae": absolute,
            "r2": ratio(variance - squared, variance),
            "baseline_error": variance**0.5,
        }


class ClassTally(Tally):
    """With more than two classes, AUC, precision and the like are means over the classes, each against the rest."""

    ADDED = (*Tally.ADDED, "_confusion", "_unseen_rows", "_log_loss")

    def __init__(self, model: Model, ranking: bool) -> None:
        super().__init__(model)
        count, outputs = len(model.classes), len(model.bias)
        self._class_weights = weights_by_class(model.classes, model.class_weights)
        self._confusion = np.zeros((count + 1, count))  # the last row is for labels that the model never saw
        self._calibration = model.calibrated if ranking else None
        self._unseen_rows, self._log_loss = 0, 0.0
        self._unseen_labels = np.zeros(0)
        capacity = max(RANKING_CAPACITY // outputs, LEAST_RANKING_CAPACITY)
        self._rankings = [Ranking(capacity) for _ in range(outputs * ranking)]

    def merge(self, other: Self) -> None:
        super().merge(other)
        self._unseen_labels = np.union1d(self._unseen_labels, other._unseen_labels)[:MOST_UNSEEN_LABELS]
        for own, more in zip(self._rankings, other._rankings, strict=True):
            own.merge(more)

    def _add(self, rows: Rows, scores: Array) -> None:
        model, weights = self.model, rows.weights.astype(np.float64)
        targets = find_classes(rows.labels, model.classes)  # -1, the last row of the confusion table, if unseen
        known = targets >= 0
        self._unseen_rows += len(rows) - int(known.sum())
        self._unseen_labels = np.union1d(self._unseen_labels, rows.labels[~known])[:MOST_UNSEEN_LABELS]
        self._add_losses(scores[known], targets[known], weights[known], self._class_weights[targets[known]])
        if self._calibration:
            losses = self._calibration.log_losses(scores, self.loss.truth(targets, scores.shape[1]))
            self._log_loss += losses[known] @ weights[known]
        np.add.at(self._confusion, (targets, model.chosen(scores)), weights)
        if len(self._rankings) == 1:
            self._rankings[0].add(scores[:, 0], targets == 1, weights)
        elif self._rankings:
            ranked = model.ranked(scores)
            for place, ranking in enumerate(self._rankings):
                ranking.add(ranked[:, place], targets == place, weights)

    def _figures(self) -> Report:
        confusion, total = self._confusion[:-1], self._confusion.sum()
        right, actual, called = confusion.diagonal(), confusion.sum(axis=1), self._confusion.sum(axis=0)
        precision, recall, f1 = (right / np.where(x > 0, x, 1) for x in (called, actual, (actual + called) / 2))
        counted = [1] if len(confusion) == 2 else np.flatnonzero(actual + called)
        ranked = [figures for ranking in self._rankings if (figures := ranking.figures())]
        auc, average_precision, slack = np.mean(ranked, axis=0).tolist() if ranked else (None, None, None)
        shares = actual[actual > 0] / actual.sum()
        report = {
            "error": float((total - right.sum()) / total),
            "balanced_error": ratio((1 - recall[actual > 0]).sum(), len(shares)),
            "log_loss": ratio(self._log_loss, actual.sum()) if self._calibration else None,
            "auc": auc,
            "auc_tolerance": slack,
            "average_precision": average_precision,
            "precision": float(precision[counted].mean()),
            "recall": float(recall[counted].mean()),
            "f1": float(f1[counted].mean()),
            "baseline_error": float(1 - actual.max() / total),
            "labels": [int(label) for label in self.model.classes],
            "confusion": (confusion.astype(np.int64) if (confusion % 1 == 0).all() else confusion).tolist(),
            "unseen_label_rows": self._unseen_rows,
            "unseen_labels": [int(label) for label in self._unseen_labels],
        }
        if self.model.loss.name == "log" and self.model.loss_known:
            report["baseline_loss"] = float(shares @ np.log(1 / shares))
        return report
