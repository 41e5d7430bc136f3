"""The figures of an epoch: on the training rows as they are learned, and on the test file afterwards."""

from dataclasses import replace

import numpy as np

from sgdtool.data.features import FeatureIndex
from sgdtool.data.feed import Feed
from sgdtool.data.reader import Reading
from sgdtool.data.rows import Array
from sgdtool.data.sources import Source, describe
from sgdtool.errors import SgdtoolError
from sgdtool.metrics.report import Report, tally_for
from sgdtool.model.linear import Model
from sgdtool.scoring import third_label_cause, third_labels
from sgdtool.tasks import Task, read_windows


class Progressive:
    """Loss and error on each row just before it is learned."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._by_class: dict[float, Array] = {}

    def add(self, tally: Array) -> None:
        """Take in a solver's tally, with each row back at its own weight."""
        task = self._task
        for label, factor, sums in zip(task.classes.tolist() or [0], task.weight_factors, tally, strict=False):
            self._by_class[label] = self._by_class.get(label, 0) + sums / factor

    def figures(self) -> dict[str, float]:
        met = [sums for sums in self._by_class.values() if sums[0]]
        if not met:
            return {}
        weights, losses, missed = np.array(met).T
        loss, error = float(losses.sum() / weights.sum()), float(missed.sum() / weights.sum())
        if not len(self._task.classes):
            return {"loss": loss, "error": error**0.5}
        return {"loss": loss, "error": error, "balanced_error": float(np.mean(missed / weights))}


class TestSet:
    """A file that is parsed once, before training starts, and scored after each epoch."""

    def __init__(self, sources: list[Source], reading: Reading, loss: str) -> None:
        self._name, self._features = describe(sources), FeatureIndex()
        windows = read_windows(sources, replace(reading, on_bytes=lambda count: None), loss, self._features)
        self._feed = Feed(windows, count=lambda rows: None, rng=None)
        if not sum(window.rows.weights.any() for window in self._feed.first_epoch(keep=True)):
            raise SgdtoolError(f"{self._name}: every row has weight 0")

    def report(self, model: Model, ranking: bool = False) -> Report:
        """As `eval` gives it. Without `ranking` it lacks AUC and average precision."""
        slots, unseen, entries = model.scorer.features.look_up(self._features.keys), 0, 0
        tally = tally_for(model, ranking)
        for window in self._feed.later_epoch():
            rows = window.rows
            if (third := rows.labels[third_labels(model, rows.labels)]).size:
                raise SgdtoolError(f"{self._name}: {third_label_cause(model, rows.labels, third[0])}")
            for part in rows.parts(max(1, (1 << 20) // len(model.bias))):
                found = slots[part.indices]
                unseen, entries = unseen + int((found == len(model.indices)).sum()), entries + len(found)
                tally.add(part, model.scorer.score(part, found))
        return tally.report() | {"unseen_features": None if model.pruned else unseen / max(entries, 1)}

    def close(self) -> None:
        self._feed.close()
