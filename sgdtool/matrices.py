"""Between SciPy's matrices and rows. Column j is the feature with index j."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from sgdtool.data.label_sets import LabelSets
from sgdtool.data.reader import Reading, read_blocks
from sgdtool.data.rows import Array, Rows
from sgdtool.data.sources import Source
from sgdtool.errors import SgdtoolError
from sgdtool.inputs import Input, OnSource
from sgdtool.labels import LabelReader
from sgdtool.settings import MULTILABEL, Settings

BLOCK_ENTRIES, BLOCK_ROWS = 1 << 17, 1 << 14
NAME = "the matrix"


def matrix_blocks(x: Any) -> Iterator[tuple[slice, Rows]]:
    """Each block's rows of `x`, and those rows as the parser would give them, with label 0 and weight 1."""
    x = x.tocsr() if hasattr(x, "tocsr") else np.asarray(x)
    if x.ndim != 2:
        raise SgdtoolError(f"{NAME} must have two dimensions, not {x.ndim}")
    step = int(np.clip(BLOCK_ENTRIES * x.shape[0] / max(x.size, 1), 1, BLOCK_ROWS))
    for first in range(0, x.shape[0], step):
        taken = slice(first, first + step)
        with np.errstate(over="ignore"):
            block = sparse.csr_array(x[taken].astype(np.float32))
        block.sum_duplicates()
        if not np.isfinite(block.data).all():
            row = first + np.searchsorted(block.indptr, np.isfinite(block.data).argmin(), "right") - 1
            raise SgdtoolError(f"row {row} of {NAME}: a value is NaN, infinite, or too large for float32")
        block.data[np.abs(block.data) < np.finfo(np.float32).tiny] = 0
        block.eliminate_zeros()
        count = block.shape[0]
        yield (
            taken,
            Rows(
                np.zeros(count),
                np.ones(count, np.float32),
                block.indptr.astype(np.int64),
                block.indices.astype(np.uint64),
                block.data,
            ),
        )


@dataclass
class MatrixBlock:
    rows: Rows
    first: int
    label_sets: Any

    @property
    def starts_source(self) -> bool:
        return not self.first

    def written_labels(self) -> list[bytes]:
        return [",".join(map(str, labels)).encode() for labels in self.label_sets]

    def has_query(self) -> Array:
        return np.full(len(self.rows), self.rows.queries is not None)

    def refuse(self, wrong: Array, cause: Callable[[int], str]) -> None:
        if wrong.any():
            raise SgdtoolError(f"row {self.first + wrong.argmax()} of {NAME}: {cause(int(wrong.argmax()))}")


class Matrix(Input):
    """Under multilabel, each item of `y` is a collection of labels."""

    def __init__(self, x: Any, y: Any, weights: Any = None, queries: Any = None) -> None:
        super().__init__(NAME)
        self._x: Any = x if hasattr(x, "tocsr") else np.asarray(x)
        self._y = y
        self._weights = None if weights is None else np.asarray(weights, np.float32)
        self._queries = None if queries is None else np.unique(queries, return_inverse=True)[1].astype(np.uint64)
        if any(_length(column) != self._x.shape[0] for column in (y, weights, queries) if column is not None):
            raise SgdtoolError(f"{NAME} has {self._x.shape[0]} rows, and needs as many labels, weights and query ids")

    def rows(self, settings: Settings, on_source: OnSource | None = None, queries: bool = False) -> Iterator[Rows]:
        labelled, left = LabelReader(settings.kind, settings.loss, self.sets), settings.max_rows or _length(self._y)
        if settings.multilabel and getattr(self._y, "ndim", 1) > 1:
            y: Any = _marked_columns(self._y)  # a mark for each label
        else:
            y = list(self._y) if settings.multilabel else _numbers(self._y)
        if not settings.multilabel and y.ndim != 1:
            raise SgdtoolError("the labels must have one dimension, unless they are multilabel")
        for taken, rows in matrix_blocks(self._x):
            rows.labels = rows.labels if settings.multilabel else y[taken] + 0.0
            rows.weights = rows.weights if self._weights is None else self._weights[taken].copy()
            rows.queries = None if self._queries is None else self._queries[taken]
            block = MatrixBlock(rows.first(left), taken.start, y[taken][:left])
            block.refuse(
                ~(np.abs(block.rows.labels) <= np.finfo(np.float32).max), lambda _: "the label is not finite in float32"
            )
            block.refuse(
                ~(np.isfinite(block.rows.weights) & (block.rows.weights >= 0)),
                lambda _: "a weight is a finite number, 0 or more",
            )
            yield labelled(block)
            if (left := left - len(rows)) <= 0:
                return


def _numbers(labels: Any) -> Array:
    try:
        return np.asarray(labels, np.float64)
    except (TypeError, ValueError) as error:
        raise SgdtoolError(f"the labels must be numbers ({error}); sgdtool.Classifier takes any") from error


def _length(column: Any) -> int:
    return int(column.shape[0]) if hasattr(column, "shape") else len(column)


def _marked_columns(table: Any) -> list[Array]:
    marks = sparse.csr_array(table if hasattr(table, "tocsr") else np.asarray(table), copy=True)
    marks.eliminate_zeros()
    return np.split(marks.indices, marks.indptr[1:-1])


class Column:
    """An array that grows in place."""

    def __init__(self, dtype: Any, capacity: int) -> None:
        self._array, self._filled = np.empty(capacity, dtype), 0  # pages that are never written take no memory

    def extend(self, part: Array) -> None:
        if (end := self._filled + len(part)) > len(self._array):
            self._array.resize(end + end // 2, refcheck=False)
        self._array[self._filled : end], self._filled = part, end

    def widen(self) -> None:
        self._array = self._array.astype(np.int64, copy=False)

    def whole(self) -> Array:
        self._array.resize(self._filled, refcheck=False)
        return self._array


def read_matrix(sources: list[Source], reading: Reading, width: int | None) -> tuple[Any, Any, Array, Array]:
    """The matrix, the labels, the weights and the query ids."""
    guess = min(sum(source.size or 0 for source in sources) // 8, 1 << 28)
    indices, values = Column(np.int32, guess), Column(np.float32, guess)
    labels, weights, queries, ends = (Column(kind, 0) for kind in (np.float64, np.float32, np.uint64, np.int64))
    sets, entries, top = LabelSets(), 0, -1
    numbered = LabelReader(MULTILABEL, "log", sets)
    ends.extend(np.zeros(1))
    for block in read_blocks(sources, reading, lambda rows: int(rows.indices.max()) if rows.entries else -1):
        rows, top = numbered(block) if reading.label_sets else block.rows, max(top, block.extra)
        if top >= (limit := 2**63 - 1 if width is None else width):
            beyond = np.diff(np.r_[0, np.cumsum(rows.indices >= limit)][rows.starts]) > 0
            block.refuse(beyond, lambda _: f"an index is past the matrix's {limit:,} columns")
        if top >= 2**31 - 1:
            indices.widen()
        indices.extend(rows.indices)
        values.extend(rows.values)
        for column, part in ((labels, rows.labels), (weights, rows.weights), (queries, rows.query_ids)):
            column.extend(part)
        ends.extend(rows.starts[1:] + entries)
        entries += rows.entries
    targets: Any = labels.whole()
    if reading.label_sets:
        spelled = [tuple(part.astype(np.int64).tolist()) for part in np.split(sets.labels, sets.starts[1:-1])]
        targets = [spelled[int(number)] for number in targets]
    shape = (len(targets), top + 1 if width is None else width)
    return (
        sparse.csr_matrix((values.whole(), indices.whole(), ends.whole()), shape),
        targets,
        weights.whole(),
        queries.whole(),
    )
