"""Do the data's features look like the ones that the model was trained on?"""

import numpy as np

from sgdtool.data.rows import Array
from sgdtool.model.linear import Model

MUCH_UNSEEN = 0.25
SAMPLE_ENTRIES = 200_000


class Coverage:
    """A pruned model cannot tell."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._entries = self._unseen = 0
        self._sample: list[Array] = []

    def merge(self, other: "Coverage") -> None:
        self._sample = self._sample or other._sample
        self._entries, self._unseen = self._entries + other._entries, self._unseen + other._unseen

    def add(self, indices: Array, unseen: int) -> None:
        if self._entries < SAMPLE_ENTRIES:
            self._sample.append(indices[: SAMPLE_ENTRIES - self._entries].copy())
        self._entries += len(indices)
        self._unseen += unseen

    @property
    def unseen_share(self) -> float | None:
        return None if self.model.pruned else self._unseen / max(self._entries, 1)

    def warning(self) -> str | None:
        if not (shifted := self.shift_warning()) and (self.unseen_share or 0) > MUCH_UNSEEN:
            return f"{self.unseen_share:.0%} of the values are of features that the model never saw, and weigh 0"
        return shifted

    def shift_warning(self) -> str | None:
        if not self._entries or self.model.pruned:
            return None
        indices = np.concatenate(self._sample)
        unseen, rank = self._fit(indices)
        for moved, way in ((indices + np.uint64(1), "lower"), (indices - np.uint64(1), "higher")):
            unseen_if_moved, rank_if_moved = self._fit(moved)
            # Shifted back, either the unseen features vanish, or the common ones land on those common in training.
            vanish = unseen_if_moved < unseen / 10 and unseen > 5 / len(indices) and rank_if_moved < rank + 0.05
            if vanish or (rank_if_moved < rank - 0.5 and len(indices) >= 1000):
                return f"the indices look one {way} than in training; does one file count from 0 and the other from 1?"
        return None

    def _fit(self, indices: Array) -> tuple[float, float]:
        """The unseen share, and the mean log of the slots. Common features appear early, so theirs are low."""
        slots = self.model.scorer.features.look_up(indices)
        return float(np.mean(slots == len(self.model.indices))), float(np.log1p(slots).mean())
