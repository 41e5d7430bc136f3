"""Which labels each kind of task allows, and the form in which its rows are handed on."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from sgdtool.data.diagnose import quote
from sgdtool.data.features import FeatureIndex
from sgdtool.data.label_sets import LabelSets
from sgdtool.data.rows import Array, Rows
from sgdtool.kernels.classes import not_classes
from sgdtool.settings import CLASSES, MULTILABEL, RANK

LARGEST_CLASS_LABEL = 10**15  # exact in a double, and so on output
TRY_REGRESSION = "for a regression, pass --loss squared"
WRITTEN_SET = re.compile(rb"([+-]?\d{1,15}(\.0*)?(,(?!$)|$))*")
MOST_SPELLINGS = 1 << 16  # of label sets, that are remembered


class Placed(Protocol):
    """Rows that know where they came from."""

    rows: Rows

    @property
    def starts_source(self) -> bool: ...

    def written_labels(self) -> list[bytes]: ...

    def has_query(self) -> Array: ...

    def refuse(self, wrong: Array, cause: Callable[[int], str]) -> None: ...


def spell_label(label: float) -> str:
    return f"{label:.15g}"


def spell_labels(labels: Array) -> str:
    return ", ".join([*map(spell_label, labels[:10].tolist()), *["..."][: len(labels) > 10]])


class LabelReader:
    """Refuses, with its place, a label that has no meaning. It is shown the blocks of one input in order.

    A multilabel row's label becomes its number in `sets`. A ranker's queries are numbered in ascending order.
    """

    def __init__(self, kind: str, loss: str, sets: LabelSets) -> None:
        self._kind, self._loss, self._sets = kind, loss, sets
        self._spellings: dict[bytes, int] = {}
        self._queries, self._last_query, self._query_count = FeatureIndex(), np.zeros(0, np.uint64), 0

    def __call__(self, block: Placed) -> Rows:
        rows, labels = block.rows, block.rows.labels
        if self._kind == MULTILABEL:
            return replace(rows, labels=self._set_numbers(block))
        if self._kind == RANK:
            return replace(rows, queries=self._query_numbers(block))
        if self._kind == CLASSES:
            block.refuse(
                not_classes(labels, LARGEST_CLASS_LABEL),
                lambda row: f"label {float(labels[row])!r} is no class (an integer, to 15 digits); {TRY_REGRESSION}",
            )
        elif self._loss == "poisson":
            block.refuse(
                labels < 0, lambda row: f"target {spell_label(labels[row])} is negative; --loss poisson needs counts"
            )
        return rows

    def _set_numbers(self, block: Placed) -> Array:
        written, known = block.written_labels(), self._spellings
        if len(known) > MOST_SPELLINGS:
            known.clear()
        for text in written:
            if text not in known:
                legal = WRITTEN_SET.fullmatch(text)
                known[text] = (
                    self._sets.number([float(part) + 0.0 for part in text.split(b",") if part]) if legal else -1
                )
        self._sets.flush()
        numbers = np.fromiter(map(known.__getitem__, written), np.float64, len(written))
        block.refuse(
            numbers < 0, lambda row: f"{quote(written[row].decode())} is no label set: integers, joined by commas"
        )
        return numbers

    def _query_numbers(self, block: Placed) -> Array:
        ids = block.rows.query_ids
        block.refuse(~block.has_query(), lambda row: "the row has no qid:, which ranking needs")
        if block.starts_source:  # files that were made apart may each count from 1
            self._queries = FeatureIndex.of(self._last_query[self._last_query == ids[:1]])
        opens = np.r_[not np.array_equal(ids[:1], self._last_query), ids[1:] != ids[:-1]][: len(ids)]
        known, slots = self._queries.count, np.empty(np.count_nonzero(opens), np.uint32)
        self._queries.add(ids[opens], slots)
        again = np.zeros(len(ids), bool)
        again[opens] = slots != known + np.arange(len(slots))
        block.refuse(
            again, lambda row: f"qid:{ids[row]} was met before; keep a query's rows together, as `sort -s -k2,2` does"
        )
        numbers: Array = (self._query_count + np.cumsum(opens)).astype(np.uint64)
        self._query_count += len(slots)
        self._last_query = ids[-1:].copy() if len(ids) else self._last_query
        return numbers
