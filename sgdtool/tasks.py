"""Labels to targets: the classes found so far, and what each row weighs."""

from dataclasses import replace

import numpy as np

from sgdtool.data.label_sets import LabelSets, Members
from sgdtool.data.order import Strata
from sgdtool.data.rows import Array, Rows
from sgdtool.errors import SgdtoolError
from sgdtool.kernels.classes import find_classes
from sgdtool.labels import TRY_REGRESSION, spell_labels
from sgdtool.losses import Loss
from sgdtool.model.linear import weights_by_class
from sgdtool.settings import BALANCED, Settings
from sgdtool.state import State, restore, state_of

MOST_CLASSES = 4096


class Task:
    """What training has seen of the labels. Classes are found as they appear, and kept in ascending order."""

    def __init__(self, settings: Settings, input_name: str, sets: LabelSets, declared: Array | None = None) -> None:
        """With classes `declared`, the rows need not show two."""
        self._settings = settings
        self._input_name = input_name
        self._declared = np.arange(2.0) if settings.rank else declared
        self.by_class = not (settings.regression or settings.multilabel)
        self.members = Members(sets) if settings.multilabel else None
        self.classes = np.zeros(0) if self._declared is None else self._declared
        self.totals = np.zeros(len(self.classes) if self.by_class else 1)  # the rows' own weight, by class or in all
        self.rows = 0
        self.never_empty = settings.multilabel
        self._saved = ["classes", "totals", "rows", *["never_empty"] * settings.multilabel]
        self._balance: dict[float, float] = {}

    def state(self) -> State:
        return state_of(self, self._saved) | {"balance": np.array(list(self._balance.items())).reshape(-1, 2)}

    def restore(self, state: State) -> None:
        restore(self, state, self._saved)
        self._balance = dict(state["balance"].tolist())

    def count(self, rows: Rows) -> None:
        """Take note of rows that have not been counted before."""
        self.rows += len(rows)
        if self.members:
            owners, labels = self.members.sets.members(rows.labels)
            self.never_empty &= bool(np.bincount(owners, minlength=len(rows)).all())
            self._add_classes(labels)
            self.meet_sets()
        if self.by_class:
            places = self._add_classes(rows.labels)
            self.totals += np.bincount(places, rows.weights, len(self.classes))
        else:
            self.totals += rows.weights.sum(dtype=np.float64)

    def meet_sets(self) -> None:
        """Place the label sets that have been read among the classes."""
        if self.members:
            self.members.update(self.classes)

    def merge(self, other: State) -> None:
        """Take note of the rows that another task counted."""
        self.rows += int(other["rows"])
        self.never_empty &= bool(other.get("never_empty"))
        places = self._add_classes(other["classes"])
        self.totals[places if self.by_class else 0] += other["totals"] if self.by_class else other["totals"][0]

    def knows(self, rows: Rows) -> bool:
        return not self.by_class or bool(find_classes(rows.labels, self.classes).min() >= 0)

    def _add_classes(self, labels: Array) -> Array:
        """Returns each label's place."""
        places: Array = find_classes(labels, self.classes)
        if places.min(initial=0) >= 0:
            return places
        # Asking for the counts spares the import of numpy.ma, a tenth of the start-up.
        classes = np.unique(np.r_[self.classes, labels[places < 0]], return_counts=True)[0]
        if len(classes) > MOST_CLASSES:
            advice = "keep the commonest labels" if self.members else TRY_REGRESSION
            raise SgdtoolError(f"{self._input_name}: more than {MOST_CLASSES} classes, the limit; {advice}")
        if self.by_class:
            totals = np.zeros(len(classes))
            totals[np.searchsorted(classes, self.classes)] = self.totals
            self.totals = totals
        self.classes = classes
        return self._add_classes(labels)

    @property
    def outputs(self) -> int:
        return len(self.classes) if self.members or len(self.classes) > 2 else 1

    @property
    def lacks_a_class(self) -> bool:
        return self.by_class and len(self.classes) < 2

    def strata(self, first_labels: Array) -> Strata:
        if self.members:
            return Strata(self.members.sets.least_labels)
        return Strata.by_band(first_labels) if self._settings.regression else Strata()

    def check_complete(self) -> None:
        """Once every row is counted: is there something to learn?"""
        if not self.totals.any():
            raise SgdtoolError(f"{self._input_name}: every row has weight 0")
        if not self.outputs:
            raise SgdtoolError(f"{self._input_name}: no row has a label")
        if not self.by_class:
            return
        if self._declared is None and np.count_nonzero(self.totals) < 2:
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
        if not self.by_class:
            return self.totals
        totals: Array = self.totals * weights_by_class(self.classes, self.class_weights)
        return totals

    def in_rows(self, totals: Array) -> list[int]:
        """Total weights, as the numbers of rows of mean weight that they come to."""
        counts: list[int] = np.ceil(totals * (self.rows / self.totals.sum())).astype(np.int64).tolist()
        return counts

    @property
    def weight_factors(self) -> Array:
        """By class, what a row's own weight is multiplied by: the class's weight, over the mean weight so far."""
        given = weights_by_class(self.classes, self.class_weights) if self.by_class else np.ones(1)
        factors: Array = given / (self.weighted_totals.sum() / self.rows or 1)
        return factors

    def encode(self, rows: Rows) -> Rows:
        """The rows with targets for labels, and with the weights that they are learned at."""
        if not self.by_class:
            return replace(rows, weights=(rows.weights * self.weight_factors).astype(np.float32))
        places = find_classes(rows.labels, self.classes)
        weights = (rows.weights * self.weight_factors[places]).astype(np.float32)
        return replace(rows, labels=places.astype(np.float64), weights=weights)

    def constant(self, loss: Loss, encoded: Rows) -> Array:
        """Where the bias starts: if it is free, at the scores that do well on these rows with no features."""
        if self._settings.bias != "free":
            return np.zeros(self.outputs)
        weights = encoded.weights.astype(np.float64)
        if loss.regression:
            return loss.constant_for_targets(encoded.labels, weights if weights.any() else weights + 1)
        if self.members:
            owners, labels = self.members.sets.members(encoded.labels)
            shares = (np.bincount(find_classes(labels, self.classes), weights[owners], self.outputs) + 0.5) / (
                weights.sum() + 1
            )
            return np.concatenate([loss.constant_for_shares(np.array([1 - share, share])) for share in shares])
        totals: Array = np.bincount(encoded.labels.astype(np.int64), weights, max(len(self.classes), 2))
        totals = totals * (np.count_nonzero(totals) > 1) + 0.5  # one class alone says nothing of the shares
        return loss.constant_for_shares(totals / totals.sum())


def carry_outputs(old: Array, new: Array, loss: Loss) -> tuple[Array, Array]:
    """When the classes grow from `old` to `new`: for each new output, the old one it starts from, and a factor.

    Up to two classes share one output, which is positive for the larger. A lone class counts as the smaller.
    """
    places = np.searchsorted(new, old)
    if len(new) == 2 and not loss.members:
        return np.zeros(1, np.int64), np.array([1.0 if places[0] == 0 else -1.0])
    sources, factors = np.zeros(len(new), np.int64), np.zeros(len(new))
    if len(old) > 2 or loss.members:
        sources[places], factors[places] = np.arange(len(old)), 1
    else:
        factors[places] = np.array([-1, 1][: len(old)]) * (0.5 if loss.name == "log" else 1)
    return sources, factors
