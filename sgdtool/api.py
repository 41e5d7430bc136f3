"""What Python callers use. docs/python.md has the guide. SciPy is slow to import, so it waits for a matrix."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from importlib import import_module
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from sgdtool import scoring
from sgdtool.data.parallel import default_threads
from sgdtool.data.reader import Reading
from sgdtool.data.rows import Array
from sgdtool.data.sources import Source, find_sources
from sgdtool.errors import SgdtoolError, UsageError
from sgdtool.inputs import Files, Input, Stored
from sgdtool.inspection import describe_model
from sgdtool.metrics.coverage import Coverage
from sgdtool.model import linear
from sgdtool.model.file import read_model
from sgdtool.predictions import Form, unlabelled_reading
from sgdtool.runs import held_rows, save, stop_early
from sgdtool.settings import CLASSES, MULTILABEL, RANK, Settings
from sgdtool.training import loop
from sgdtool.training.job import Job
from sgdtool.training.observer import OnlyWarnings
from sgdtool.training.resume import resumed_settings

Path = str | os.PathLike[str]
Paths = Path | Sequence[Path]


class Model:
    """A trained model. Its methods take a matrix, whose column j is the feature with index j, or svmlight files.

    For a model trained with `weighted=True`, `weighted` says whether a file's row may start with label:weight.
    """

    def __init__(self, inner: linear.Model) -> None:
        self._inner = inner

    def __repr__(self) -> str:
        return f"<sgdtool.Model: {self._inner.kind}, {self._inner.loss.name} loss, {len(self.indices):,} features>"

    @property
    def classes(self) -> Array:
        """The labels, ascending; empty for a regression or a ranker."""
        return self._inner.classes.astype(np.int64)

    @property
    def indices(self) -> Array:
        """The feature that each row of `weights` is for."""
        return self._inner.indices.copy()

    @property
    def weights(self) -> Array:
        """(features, outputs), for features as they are written. Two classes have one output."""
        return self._inner.weights.copy()

    @property
    def bias(self) -> Array:
        return self._inner.bias.copy()

    def predict(self, data: Any, threshold: float | None = None, *, weighted: bool | None = None) -> Any:
        """Each row's label or value. A multilabel model gives a tuple of labels."""
        numbers = self._numbers(data, Form(self._inner, "label", threshold), weighted)
        if self._inner.kind == MULTILABEL:
            return [tuple(self.classes[marks].tolist()) for marks in numbers]
        return numbers[:, 0].astype(np.int64 if self._inner.kind == CLASSES else np.float64)

    def decision_function(self, data: Any, *, weighted: bool | None = None) -> Array:
        """A score for each row, positive for the larger of two labels, or else a column for each class."""
        scores = self._numbers(data, Form(self._inner, "score"), weighted)
        return scores[:, 0] if len(self._inner.bias) == 1 and self._inner.kind != MULTILABEL else scores

    def predict_proba(self, data: Any, *, weighted: bool | None = None) -> Array:
        """A column for each class, even if there are two."""
        shares = self._numbers(data, Form(self._inner, "proba"), weighted)
        return np.c_[1 - shares, shares] if shares.shape[1] < len(self._inner.classes) else shares

    def inspect(self, top: int = 10, names: Mapping[int, str] | None = None) -> dict[str, Any]:
        """What `sgdtool inspect --json` prints."""
        return describe_model(self._inner, top, names or {})

    def save(self, path: Path) -> None:
        """The file at `path` is replaced whole, or not at all."""
        save(self._inner, os.fspath(path))

    def _numbers(self, data: Any, form: Form, weighted: bool | None) -> Array:
        model, coverage = self._inner, Coverage(self._inner)
        if sources := _sources(data):
            reading = replace(unlabelled_reading(model, weighted), on_warning=_warn)
            parts = [part for _, part in scoring.scored_blocks(model, sources, reading, coverage, form.numbers)]
        else:
            from sgdtool.matrices import matrix_blocks

            scored = scoring.scored_rows(model, (rows for _, rows in matrix_blocks(data)), coverage)
            parts = [form.numbers(scores) for _, scores in scored]
            if warning := coverage.shift_warning():
                _warn(warning)
        return np.concatenate(parts or [form.numbers(np.zeros((0, len(model.bias))))])


def train(
    data: Any,
    labels: Any = None,
    *,
    weights: Any = None,
    queries: Any = None,
    classes: Iterable[int] | None = None,
    test: Any = None,
    validation: Any = None,
    holdout: float | None = None,
    patience: int | None = None,
    resume: Model | Path | None = None,
    threads: int | None = None,
    **settings: Any,
) -> Model:
    """Learn from svmlight files, or from a matrix and its labels.

    The settings are the options of `sgdtool train`, with `l2` for --lambda, `c` for -C and `shuffle=False` for
    --no-shuffle. `test` and `validation` are files, or tuples (matrix, labels).
    """
    if unknown := settings.keys() - {field.name for field in fields(Settings)}:
        raise UsageError(
            f"there is no setting {min(unknown)!r}; choose from {', '.join(f.name for f in fields(Settings))}"
        )
    given = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in settings.items()
        if value is not None
    }
    if isinstance(by_class := given.get("class_weight"), Mapping):
        given["class_weight"] = tuple(sorted((float(label), float(weight)) for label, weight in by_class.items()))
    resumed = None if resume is None else (resume if isinstance(resume, Model) else load(resume))._inner
    chosen = resumed_settings(resumed, given) if resumed else Settings(**given)
    job = Job(
        _input(data, labels, weights, queries, threads),
        chosen,
        threads or default_threads(),
        OnlyWarnings(_warn, _warn),
        resumed=resumed,
    )
    if classes is not None:
        job.classes = np.unique(np.fromiter(classes, np.float64))
        if chosen.kind != CLASSES or len(job.classes) < 2 or (job.classes % 1).any():
            raise UsageError("`classes` is for a classifier, and holds two integers or more")
    stop_early(job, None if validation is None else _aside(validation), holdout, patience)
    job.test = None if test is None else held_rows(_aside(test), chosen)
    if chosen.algorithm == "exact":
        import_module("scipy.optimize")  # its own BLAS must be loaded for the limit to reach it
    with threadpool_limits(1, "blas"):  # more would compete with our threads, and round by the number of cores
        return Model(loop.train(job))


def load(path: Path) -> Model:
    """Open a model of sgdtool's, or of LIBLINEAR's."""
    return Model(read_model(os.fspath(path), with_state=True))


def evaluate(
    model: Model | Path,
    data: Any,
    labels: Any = None,
    *,
    weights: Any = None,
    queries: Any = None,
    rank: bool = False,
    at: Sequence[int] = (),
) -> dict[str, Any]:
    """What `sgdtool eval --json` prints."""
    inner = model._inner if isinstance(model, Model) else read_model(os.fspath(model))
    rows, kind = _input(data, labels, weights, queries, None), scoring.measured_as(inner, rank)
    if rows.sources:
        return scoring.evaluate(inner, rows.sources, Reading(weighted=inner.weighted, on_warning=_warn), at, rank)
    settings = Settings(rank=True) if kind == RANK else Settings(loss=inner.loss.name, multilabel=kind == MULTILABEL)
    return scoring.evaluate_stored(inner, Stored.of(rows, settings), depths=at, rank=rank, on_warning=_warn)


def read_svmlight(
    data: Paths,
    *,
    n_features: int | None = None,
    multilabel: bool = False,
    weights: bool = False,
    queries: bool = False,
    threads: int | None = None,
) -> tuple[Any, ...]:
    """A float32 CSR matrix whose column j is the feature with index j, and the labels.

    `weights` and `queries` each add an array to the result; a row with no qid has 2⁶⁴ - 1.
    `n_features` sets the number of columns.
    """
    from sgdtool.matrices import read_matrix

    if not (sources := _sources(data)):
        raise UsageError(f"read_svmlight takes a path, or a list of one or more; not this {type(data).__name__}")
    reading = Reading(
        weighted=weights and not multilabel, label_sets=multilabel, notes=multilabel or queries, threads=threads
    )
    matrix, labels, row_weights, ids = read_matrix(sources, reading, n_features)
    if not weights and (row_weights != 1).any():
        _warn("the rows have weights, which were left out; pass weights=True")
    return matrix, labels, *[row_weights] * weights, *[ids] * queries


def _warn(warning: str) -> None:
    warnings.warn(f"sgdtool: {warning}", stacklevel=2)


def _paths(data: Any) -> list[Path]:
    """Empty for a matrix."""
    items = data if isinstance(data, list | tuple) else [data]
    return list(items) if all(isinstance(item, str | os.PathLike) for item in items) else []


def _sources(data: Any) -> list[Source]:
    return find_sources(_paths(data))


def _input(data: Any, labels: Any, weights: Any, queries: Any, threads: int | None) -> Input:
    if not (sources := _sources(data)):
        if labels is None:
            raise SgdtoolError("give a path or a list of paths, or else a matrix and its labels")
        from sgdtool.matrices import Matrix

        return Matrix(data, labels, weights, queries)
    if not (labels is None and weights is None and queries is None):
        raise UsageError("files hold their own labels, weights and query ids")
    return Files(sources, Reading(threads=threads, on_warning=_warn))


def _aside(data: Any) -> Input:
    if _paths(data):
        return _input(data, None, None, None, None)
    matrix, labels, *queries = data
    return _input(matrix, labels, None, queries[0] if queries else None, None)
