"""Multilabel rows. Each distinct set of labels gets a number, which then travels as the row's label."""

import numpy as np

from sgdtool.data.rows import Array, lengthened
from sgdtool.kernels.classes import find_classes


class LabelSets:
    """Set i holds labels[starts[i]:starts[i + 1]], ascending. One thread may add while others read."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[float, ...], int] = {}
        self._pending: list[tuple[float, ...]] = []
        self.starts, self.labels = np.zeros(1, np.int64), np.zeros(0)

    def number(self, labels: list[float]) -> int:
        """It may be used after the next `flush`."""
        members = tuple(sorted(set(labels)))
        if members not in self._numbers:
            self._numbers[members] = len(self._numbers)
            self._pending.append(members)
        return self._numbers[members]

    def flush(self) -> None:
        if self._pending:
            known, filled = len(self.starts), len(self.labels)
            ends = filled + np.cumsum([len(members) for members in self._pending])
            starts, labels = lengthened(self.starts, known + len(ends)), lengthened(self.labels, int(ends[-1]))
            starts[known:], labels[filled:] = ends, [label for members in self._pending for label in members]
            self.labels, self.starts, self._pending = labels, starts, []

    def members(self, numbers: Array) -> tuple[Array, Array]:
        """For each label of each of these sets: the set's place in `numbers`, and the label."""
        sets = numbers.astype(np.int64)
        firsts, sizes = self.starts[sets], self.starts[sets + 1] - self.starts[sets]
        owners = np.repeat(np.arange(len(sets)), sizes)
        return owners, self.labels[np.arange(len(owners)) + (firsts - (np.cumsum(sizes) - sizes))[owners]]

    def least_labels(self, numbers: Array) -> Array:
        """Of each set; infinite for the empty one."""
        least = np.full(len(numbers), np.inf)
        np.minimum.at(least, *self.members(numbers))
        return least


class Members:
    """The same sets, with each label as its place among a model's classes, or -1."""

    def __init__(self, sets: LabelSets) -> None:
        self.sets = sets
        self.starts, self.places = np.zeros(1, np.int64), np.zeros(0, np.int64)
        self._classes = np.zeros(0)

    def update(self, classes: Array) -> None:
        self.starts, labels = self.sets.starts, self.sets.labels
        known = len(self.places) if np.array_equal(classes, self._classes) else 0
        self.places, self._classes = lengthened(self.places, len(labels)), classes
        self.places[known:] = find_classes(labels[known:], classes)

    def table(self, numbers: Array) -> Array:
        """For each of these sets, a mark for each class that it holds."""
        owners, labels = self.sets.members(numbers)
        table = np.zeros((len(numbers), len(self._classes) + 1), bool)
        table[owners, find_classes(labels, self._classes)] = True
        return table[:, :-1]
