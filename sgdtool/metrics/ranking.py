"""AUC and average precision in bounded memory."""

import numpy as np

from sgdtool.data.rows import Array


class Ranking:
    """The weight of positives and of negatives at each score.

    It is exact up to `capacity` distinct scores. Past that, low bits of the scores are dropped until they fit.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._dropped_bits = 0
        self._parts: list[tuple[Array, Array, Array]] = []  # keys, positives' weight, negatives' weight
        self._waiting = 0

    def add(self, scores: Array, positive: Array, weights: Array) -> None:
        keys = _in_order((scores + 0.0).view(np.int64))
        self._parts.append((keys >> self._dropped_bits, weights * positive, weights * ~positive))
        self._waiting += len(keys)
        if self._waiting > self._capacity:
            self._compact()

    def merge(self, other: "Ranking") -> None:
        dropped = max(self._dropped_bits, other._dropped_bits)
        self._parts = [
            (keys >> dropped - own._dropped_bits, yes, no) for own in (self, other) for keys, yes, no in own._parts
        ]
        self._dropped_bits = dropped
        if self._parts:
            self._compact()

    def figures(self) -> tuple[float, float, float] | None:
        """AUC, average precision, and the most that binning can have moved the AUC. None if one side is empty."""
        if not self._parts:
            return None
        positives, negatives = self._compact()
        pairs = positives.sum() * negatives.sum()
        if not pairs:
            return None
        tied = positives @ negatives / pairs
        auc = positives @ np.cumsum(negatives) / pairs - tied / 2
        found, accepted = np.cumsum(positives[::-1]), np.cumsum((positives + negatives)[::-1])
        precision = positives[::-1] @ (found / np.where(accepted > 0, accepted, 1)) / found[-1]
        return float(auc), float(precision), float(tied / 2) if self._dropped_bits else 0.0

    def table(self) -> tuple[Array, Array, Array]:
        """The scores in ascending order, and the weight of positives and of negatives at each."""
        positives, negatives = self._compact()
        return _in_order(self._parts[0][0] << self._dropped_bits).view(np.float64), positives, negatives

    def _compact(self) -> tuple[Array, Array]:
        keys, positives, negatives = (np.concatenate(column) for column in zip(*self._parts, strict=True))
        order = np.argsort(keys)
        keys = keys[order]
        # Neighbours stay apart as long as the highest bit in which they differ is kept.
        differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
        drop = 0
        if np.count_nonzero(differences) >= self._capacity:
            drop = int(np.partition(differences, -self._capacity)[-self._capacity]).bit_length()
        firsts = np.flatnonzero(np.concatenate([[True], differences >> np.uint64(drop) != 0]))
        positives, negatives = (np.add.reduceat(side[order], firsts) for side in (positives, negatives))
        self._parts, self._waiting = [(keys[firsts] >> drop, positives, negatives)], 0
        self._dropped_bits += drop
        return positives, negatives


def _in_order(bits: Array) -> Array:
    """The bits of doubles as integers that sort as the doubles do, or the other way about."""
    ordered: Array = bits ^ ((bits >> 63) & np.int64(2**63 - 1))
    return ordered
