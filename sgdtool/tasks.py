"""Labels to targets: which labels are legal, the classes found so far, and what each row weighs."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from sgdtool.data.features import FeatureIndex
from sgdtool.data.parallel import made_ahead
from sgdtool.data.reader import Block, Reading, read_blocks
from sgdtool.data.rows import Array, Rows
from sgdtool.data.sources import Source, describe
from sgdtool.data.windows import AHEAD, Window, fill_windows
from sgdtool.errors import SgdtoolError
from sgdtool.kernels.classes import find_classes
from sgdtool.losses import Loss
from sgdtool.settings import BALANCED, REGRESSION_LOSSES, Settings
from sgdtool.state import State, restore, state_of

MOST_CLASSES = 4096
LARGEST_CLASS_LABEL = 10**15  # exact in a double, and so on output
TRY_REGRESSION = "for a regression, pass --loss squared"


class NoRowsError(SgdtoolError):
    pass


def spell_label(label: float) -> str:
    return f"{label:.15g}"


def spell_labels(labels: Array) -> str:
    return ", ".join([*map(spell_label, labels[:10].tolist()), *["..."][: len(labels) > 10]])


def check_labels(block: Block[Any], loss: str) -> None:
    """Refuse, with its place, a label that `loss` has no meaning for."""
    labels = block.rows.labels
    if loss == "poisson":
        block.refuse(labels < 0, lambda label: f"target {spell_label(label)} is negative; --loss poisson needs counts")
    elif loss not in REGRESSION_LOSSES:
        wrong = (labels != np.rint(labels)) | (np.abs(labels) >= LARGEST_CLASS_LABEL)
        block.refuse(wrong, lambda label: f"label {label!r} is no class (an integer, to 15 digits); {TRY_REGRESSION}")


def read_windows(sources: list[Source], reading: Reading, loss: str, features: FeatureIndex) -> Iterator[Window]:
    """At least one window, of labels that are legal for `loss`, read ahead of its use."""

    def checked() -> Iterator[Rows]:
        count = 0
        for block in read_blocks(sources, reading, lambda rows: None):
            check_labels(block, loss)
            count += len(block.rows)
            yield block.rows
        if not count:
            raise NoRowsError(f"{describe(sources)}: no rows")

    return made_ahead(fill_windows(checked(), features), AHEAD)


def weights_by_class(classes: Array, pairs: Any) -> Array:
    given = dict(pairs)
    return np.array([given.get(label, 1.0) for label in classes.tolist()])


class Task:
    """What training has seen of the labels. Classes are found as they appear, and kept in ascending order."""

    SAVED = ("classes", "totals", "rows")

    def __init__(self, settings: Settings, input_name: str) -> None:
        self._settings = settings
        self._input_name = input_name
        self.classes = np.zeros(0)
        self.totals = np.zeros(1 if settings.regression else 0)  # the rows' own weight, by class
        self.rows = 0
        self._balance: dict[float, float] = {}

    def state(self) -> State:
        return state_of(self, self.SAVED) | {"balance": np.array(list(self._balance.items())).reshape(-1, 2)}

    def restore(self, state: State) -> None:
        restore(self, state, self.SAVED)
        self._balance = dict(state["balance"].tolist())

    def count(self, rows: Rows) -> None:
        """Take note of rows that have not been counted before."""
        self.rows += len(rows)
        if self._settings.regression:
            self.totals += rows.weights.sum(dtype=np.float64)
            return
        places = find_classes(rows.labels, self.classes)
        if places.min() < 0:
            # Asking for the counts spares the import of numpy.ma, a tenth of the start-up.
            classes = np.unique(np.r_[self.classes, rows.labels[places < 0]], return_counts=True)[0]
            if len(classes) > MOST_CLASSES:
                raise SgdtoolError(f"{self._input_name}: more than {MOST_CLASSES} classes, the limit; {TRY_REGRESSION}")
            totals = np.zeros(len(classes))
            totals[np.searchsorted(classes, self.classes)] = self.totals
            self.classes, self.totals = classes, totals
            places = find_classes(rows.labels, classes)
        self.totals += np.bincount(places, rows.weights, len(self.classes))

    def check_complete(self) -> None:
        """Once every row is counted: is there something to learn?"""
        if not self.totals.any():
            raise SgdtoolError(f"{self._input_name}: every row has weight 0")
        if self._settings.regression:
            return
        if np.count_nonzero(self.totals) < 2:
            only = spell_labels(self.classes[self.totals > 0])
            row = "row with any weight" if len(self.classes) > 1 else "row"
            raise SgdtoolError(f"{self._input_name}: every {row} has the label {only}; a classifier needs two classes")
        if absent := [label for label, _ in self.class_weights if label not in self.classes]:
            raise SgdtoolError(
                f"--class-weight names {spell_labels(np.array(absent))}, "
                f"but the labels in {self._input_name} are {spell_labels(self.classes)}"
            )

    def balance(self) -> None:
        """With --class-weight balanced, fix the weights that give each class the same total."""
        if self._settings.class_weight == BALANCED and self.totals.any():
            present = self.totals > 0
            weights = self.totals.sum() / present.sum() / self.totals[present]
            self._balance = dict(zip(self.classes[present].tolist(), weights.tolist(), strict=True))

    @property
    def class_weights(self) -> list[tuple[float, float]]:
        given = self._settings.class_weight
        return list(self._balance.items() if isinstance(given, str) else given)

    @property
    def weighted_totals(self) -> Array:
        if self._settings.regression:
            return self.totals
        totals: Array = self.totals * weights_by_class(self.classes, self.class_weights)
        return totals

    @property
    def weight_factors(self) -> Array:
        """By class, what a row's own weight is multiplied by: the class's weight, over the mean weight so far."""
        by_class = np.ones(1) if self._settings.regression else weights_by_class(self.classes, self.class_weights)
        factors: Array = by_class / (self.weighted_totals.sum() / self.rows or 1)
        return factors

    def encode(self, rows: Rows) -> Rows:
        """The rows with targets for labels, and with the weights that they are learned at."""
        if self._settings.regression:
            return replace(rows, weights=(rows.weights * self.weight_factors).astype(np.float32))
        places = find_classes(rows.labels, self.classes)
        weights = (rows.weights * self.weight_factors[places]).astype(np.float32)
        return replace(rows, labels=places.astype(np.float64), weights=weights)

    def constant(self, loss: Loss, encoded: Rows) -> Array:
        """Where the bias starts: if it is free, at the scores that do well on these rows with no features."""
        if self._settings.bias != "free":
            return np.zeros(len(self.classes) if len(self.classes) > 2 else 1)
        weights = encoded.weights.astype(np.float64)
        if loss.regression:
            return loss.constant_for_targets(encoded.labels, weights if weights.any() else weights + 1)
        totals: Array = np.bincount(encoded.labels.astype(np.int64), weights, max(len(self.classes), 2))
        totals = totals * (np.count_nonzero(totals) > 1) + 0.5  # one class alone says nothing of the shares
        return loss.constant_for_shares(totals / totals.sum())


def carry_outputs(old: Array, new: Array, loss: Loss) -> tuple[Array, Array]:
    """When the classes grow from `old` to `new`: for each new output, the old one it starts from, and a factor.

    Up to two classes share one output, which is positive for the larger. A lone class counts as the smaller.
    """
    places = np.searchsorted(new, old)
    if len(new) == 2:
        return np.zeros(1, np.int64), np.array([1.0 if places[0] == 0 else -1.0])
    sources, factors = np.zeros(len(new), np.int64), np.zeros(len(new))
    if len(old) > 2:
        sources[places], factors[places] = np.arange(len(old)), 1
    else:
        factors[places] = np.array([-1, 1][: len(old)]) * (0.5 if loss.name == "log" else 1)
    return sources, factors
