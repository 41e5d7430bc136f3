"""Ranking: the rows of a query, and the pairs among them that differ in grade (Joachims, 2002)."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from sgdtool.data.rows import Array, Rows
from sgdtool.data.spill import GOLDEN
from sgdtool.kernels.differences import subtract_rows

PAIRS_FOR_EACH_ROW = 16  # a query with more has a sample taken, so that the work stays linear
BLOCK_ENTRIES = 1 << 18


class Pairs(NamedTuple):
    better: Array
    worse: Array
    weights: Array


def whole_queries(blocks: Iterable[Rows]) -> Iterator[Rows]:
    """The same rows, in blocks that end where a query does. Queries are numbered in ascending order."""
    waiting: list[Rows] = []
    for rows in blocks:
        if last_start := int(np.searchsorted(rows.query_ids, rows.query_ids[-1])):
            yield Rows.joined([*waiting, rows.first(last_start)])
            waiting = []
        waiting.append(rows.where(np.arange(len(rows)) >= last_start))
    if waiting:
        yield Rows.joined(waiting)


def run_starts(*keys: Array) -> Array:
    """For each place, where the run of equal keys that holds it starts."""
    changed = np.r_[True, np.any([key[1:] != key[:-1] for key in keys], axis=0)]
    return np.maximum.accumulate(np.arange(len(changed)) * changed)


def graded_pairs(queries: Array, grades: Array, weights: Array) -> Pairs:
    """Of whole queries. A sampled pair weighs as many as it stands for, and depends on nothing outside its query."""
    order = np.lexsort((grades, queries))
    first = run_starts(queries[order])
    below = run_starts(queries[order], grades[order]) - first
    sizes, totals = (np.bincount(first, counted)[first] for counted in (None, below))
    taken = np.ceil(below * np.minimum(PAIRS_FOR_EACH_ROW * sizes / np.maximum(totals, 1), 1)).astype(np.int64)
    upper = np.repeat(np.arange(len(order)), taken)
    turns = np.arange(len(upper)) - np.repeat(np.cumsum(taken) - taken, taken)
    phases = ((upper - first[upper]) * GOLDEN % 1 * below[upper]).astype(np.int64)
    better, worse = order[upper], order[first[upper] + (turns * below[upper] + phases) // taken[upper]]
    return Pairs(
        better, worse, np.sqrt(weights[better].astype(np.float64) * weights[worse]) * below[upper] / taken[upper]
    )


def differences(blocks: Iterable[Rows]) -> Iterator[Rows]:
    """A row for each pair. By turns it is the better less the worse with label 1, and the reverse with label 0."""
    count = 0
    for rows in whole_queries(blocks):
        better, worse, weights = graded_pairs(rows.query_ids, rows.labels, rows.weights)
        labels = (count + np.arange(len(better))) % 2
        left, right, count = np.where(labels, better, worse), np.where(labels, worse, better), count + len(labels)
        lengths = rows.lengths(left) + rows.lengths(right)
        for part in np.array_split(np.arange(len(labels)), 1 + lengths.sum() // BLOCK_ENTRIES):
            into = Rows.room_for(len(part), int(lengths[part].sum()) + 1, np.uint64)
            into.labels[:], into.weights[:] = labels[part], weights[part]
            subtract_rows(rows, left[part], right[part], into)
            if len(part):
                yield into.first(len(part))
