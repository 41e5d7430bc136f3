"""The figures of a ranker: over the pairs within each query, and over the queries."""

from collections.abc import Sequence

import numpy as np

from sgdtool.data.queries import graded_pairs, run_starts
from sgdtool.data.rows import Array, Rows
from sgdtool.metrics.report import Report, Tally, ratio
from sgdtool.model.linear import Model
from sgdtool.settings import RANK


class QueryTally(Tally):
    """A row is relevant if its grade is above 0, and gains 2^grade - 1. Rows that tie share their places."""

    def __init__(self, model: Model, depths: Sequence[int]) -> None:
        super().__init__(model)
        self._depths = depths
        self._waiting: list[tuple[Array, ...]] = []  # the rows of a query that may go on
        self._pairs = np.zeros(2)  # the weight of those out of order, and of all
        self._queries = self._judged = 0
        self._sums_by_query = np.zeros(1 + len(depths))  # of average precision, and of each NDCG

    def _add(self, rows: Rows, scores: Array) -> None:
        columns = (rows.query_ids, rows.labels, rows.weights, scores[:, 0])
        if cut := int(np.searchsorted(rows.query_ids, rows.query_ids[-1])):
            self._waiting.append(tuple(column[:cut] for column in columns))
            self._close_queries()
        self._waiting.append(tuple(column[cut:].copy() for column in columns))

    def report(self) -> Report:
        self._close_queries()
        return super().report()

    def _close_queries(self) -> None:
        queries, grades, weights, scores = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting = []
        better, worse, pair_weights = graded_pairs(queries, grades, weights)
        margins = scores[better] - scores[worse]
        self._pairs += pair_weights @ (1 - np.sign(margins)) / 2, pair_weights.sum()
        if self.model.kind == RANK:
            self._add_losses(margins[:, None], np.ones(len(margins)), pair_weights, 1.0)

        first, order = run_starts(queries), np.lexsort((-scores, queries))
        places, ties = np.arange(len(first)) - first, run_starts(queries, scores[order])
        tie_sizes, ideal = np.bincount(ties)[ties], np.maximum(grades[np.lexsort((-grades, queries))], 0)
        relevant = grades[order] > 0
        found = np.cumsum(relevant)
        precisions = (found[ties + tie_sizes - 1] - (found - relevant)[first]) / (places[ties] + tie_sizes)
        gained, best = (
            np.exp2(g - ideal[first]) - np.exp2(-ideal[first]) for g in (np.maximum(grades[order], 0), ideal)
        )
        ratios = [(precisions * relevant, relevant)]
        for depth in self._depths:
            discounts = (places < depth) / np.log2(places + 2)
            ratios.append((gained * np.bincount(ties, discounts)[ties] / tie_sizes, best * discounts))
        judged = np.bincount(first, best) > 0
        self._sums_by_query += [
            (np.bincount(first, a)[judged] / np.bincount(first, b)[judged]).sum() for a, b in ratios
        ]
        self._queries, self._judged = self._queries + int((places == 0).sum()), self._judged + int(judged.sum())

    def _figures(self) -> Report:
        means = [ratio(total, self._judged) for total in self._sums_by_query]
        return {
            "error": ratio(*self._pairs),
            "baseline_error": 0.5,
            "map": means[0],
            **{f"ndcg_at_{depth}": mean for depth, mean in zip(self._depths, means[1:], strict=True)},
            "queries": self._queries,
            "relevant_queries": self._judged,
        }
