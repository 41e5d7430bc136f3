"""The figures of the training rows, as they are learned."""

import numpy as np

from sgdtool.data.rows import Array
from sgdtool.tasks import Task


class Progressive:
    """Loss and error on each row just before it is learned."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._by_class: dict[float, Array] = {}

    def add(self, tally: Array) -> None:
        """Take in a solver's tally, with each row back at its own weight."""
        task = self._task
        for label, factor, sums in zip(
            task.classes.tolist() if task.by_class else [0],
            task.weight_factors,
            tally,
            strict=False,
        ):
            self._by_class[label] = self._by_class.get(label, 0) + sums / factor

    def figures(self) -> dict[str, float]:
        met = [sums for sums in self._by_class.values() if sums[0]]
        if not met:
            return {}
        weights, losses, missed = np.array(met).T
        loss, error = float(losses.sum() / weights.sum()), float(missed.sum() / weights.sum())
        if not len(self._task.classes):
            return {"loss": loss, "error": error**0.5}
        if self._task.members:
            return {"loss": loss, "error": error}
        return {"loss": loss, "error": error, "balanced_error": float(np.mean(missed / weights))}
