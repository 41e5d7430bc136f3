"""The figures of a run: told to its observer, and kept in its model."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from sgdtool.data.rows import Array
from sgdtool.model.linear import Model
from sgdtool.scoring import ThirdLabelError, evaluate_stored
from sgdtool.tasks import Task
from sgdtool.training.figures import Progressive
from sgdtool.training.job import Job
from sgdtool.training.problem import Choice

KEPT = 1000  # epochs, and points of the curve; a model may be resumed for years
FIRST_POINT = 64  # rows


class Record:
    """The curve has a point at the end of each epoch, and each time that the rows learned have doubled."""

    def __init__(self, job: Job, task: Task) -> None:
        earlier = job.resumed.training if job.resumed else {}
        self._job, self._task = job, task
        self._history: list[dict[str, float]] = list(earlier.get("history", ()))
        self._curve: list[dict[str, float]] = list(earlier.get("curve", ()))
        self._learned = int(earlier.get("rows_learned", 0))
        self._epoch, self._stretch = Progressive(task), Progressive(task)
        self._warn_once: Callable[[str], object] | None = job.observer.on_warning

    def rows_to_next_point(self) -> int:
        return max(FIRST_POINT, 1 << self._learned.bit_length()) - self._learned

    def add_rows(self, count: int, tally: Array, model: Callable[[], Model]) -> None:
        due = count == self.rows_to_next_point()
        self._add(count, tally)
        if due:
            tested = {}
            if self._job.curve and not self._task.lacks_a_class:
                with suppress(ThirdLabelError):  # its class may be yet to come
                    tested = self._tested(model)
            self._add_point(tested)

    def add_round(self, count: int, tally: Array) -> None:
        """A cluster's curve has a point for each round instead."""
        self._add(count, tally)
        self._add_point({})

    def end_epoch(self, epoch: int, rows: int, model: Callable[[], Model], more: Mapping[str, float] = {}) -> None:
        tested = self._tested(model)
        figures, self._epoch = self._epoch.figures() | dict(more) | tested, Progressive(self._task)
        seconds = time.perf_counter() - self._job.began
        self._job.observer.on_epoch({"epoch": epoch, "rows": rows, "seconds": seconds} | figures)
        self._history.append({"epoch": epoch, "rows": rows} | figures)
        self._add_point(tested)

    def training(self, choice: Choice, keys: Array, epochs: int | None) -> dict[str, Any]:
        """As in `Model.training`. `keys` are the features that were met, before any is pruned."""
        earlier = self._job.resumed.training if self._job.resumed else {}
        return {
            "settings": asdict(replace(self._job.settings, epochs=None) if self._job.stopping else self._job.settings),
            "chosen": {"eta0": choice.eta0, "lambda": choice.penalty, "epochs": epochs},
            "features_seen": max(len(keys), earlier.get("features_seen", 0)),
            "least_index": min(int(keys.min(initial=2**64 - 1)), earlier.get("least_index", 2**64)),
            "cluster": earlier.get("cluster"),
            "largest_index": max(int(keys.max(initial=0)), earlier.get("largest_index", 0)),
            "rows_learned": self._learned,
            "history": self._history[-KEPT:],
            "curve": self._curve[-KEPT:],
        }

    def _add(self, count: int, tally: Array) -> None:
        self._learned += count
        self._epoch.add(tally)
        self._stretch.add(tally)

    def _add_point(self, tested: dict[str, float]) -> None:
        point = {"rows": self._learned} | self._stretch.figures() | tested
        self._stretch = Progressive(self._task)
        if self._curve and self._curve[-1]["rows"] == self._learned:
            point = self._curve.pop() | point
        self._curve.append(point)

    def _tested(self, model: Callable[[], Model]) -> dict[str, float]:
        if not self._job.test:
            return {}
        report = evaluate_stored(model(), self._job.test, ranking=False, on_warning=self._warn_once)
        self._warn_once = None
        return {
            f"test_{key}": report[key]
            for key in ("loss", "error", "balanced_error", "micro_f1", "ndcg_at_10")
            if key in report
        }
