"""Splitting stored rows for cross-validation."""

import numpy as np

from sgdtool.data.rows import NO_QUERY
from sgdtool.errors import SgdtoolError
from sgdtool.inputs import Stored
from sgdtool.labels import spell_label
from sgdtool.settings import CLASSES, Settings

Split = tuple[Stored, Stored]  # the rows to learn, and those to measure on


def split_folds(data: Stored, count: int, settings: Settings) -> list[Split]:
    """A query's rows stay together. Queries, and rows that have none, are dealt out in the order of their labels."""
    labels, queries = map(np.concatenate, zip(*((rows.labels, rows.query_ids) for rows in data.blocks()), strict=True))
    if settings.multilabel:
        labels = data.sets.least_labels(labels)
    groups, grouped = np.arange(len(labels)), queries != NO_QUERY
    groups[grouped] = len(labels) + np.unique(queries[grouped], return_inverse=True)[1]
    groups = np.unique(groups, return_inverse=True)[1]
    means = np.bincount(groups, labels) / np.bincount(groups)
    if len(means) < count:
        raise SgdtoolError(
            f"{data.name}: {len(means)} {'queries' if grouped.any() else 'rows'} cannot make {count} folds"
        )
    dealt = np.empty(len(means), np.int64)
    dealt[np.lexsort((np.random.default_rng(settings.seed).random(len(means)), means))] = np.arange(len(means)) % count
    folds = dealt[groups]
    if settings.kind == CLASSES and len(classes := np.unique(labels)) == 2:
        for label in classes:
            if np.ptp(folds[labels == label]) == 0:
                raise SgdtoolError(
                    f"{data.name}: the label {spell_label(label)} is too rare to be both learned and held out"
                )
    return [(data.where(folds != fold), data.where(folds == fold)) for fold in range(count)]
