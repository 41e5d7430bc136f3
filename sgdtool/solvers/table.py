"""Solvers whose state for a feature is a row of doubles: a few parts with a cell for each output, then some marks."""

import copy
from typing import Any, Self

import numpy as np

from sgdtool.data.rows import Array, Rows
from sgdtool.solvers.base import Recipe, Solver
from sgdtool.state import State


class TableSolver(Solver):
    LEARNER: Any  # the kernel
    CLOCKS: tuple[str, ...] = ()  # numbers that the kernel advances
    SIGNED_PARTS = 1  # these come first, and scale with their output

    def __init__(self, recipe: Recipe, bias: Array, fresh_parts: list[float], marks: int = 0) -> None:
        super().__init__(recipe, bias)
        self._fresh_parts = fresh_parts  # what each starts at
        self.table = np.zeros((0, len(fresh_parts) * len(bias) + marks))

    def widen(self, width: int) -> None:
        known = self.width
        super().widen(width)
        for part, fresh in zip(self._parts(), self._fresh_parts, strict=True):
            part[known:] = fresh

    def learn(self, rows: Rows, picks: Array, factor: float = 1) -> None:
        learner = self.LEARNER(self, rows, picks, factor)
        learner.run()
        self._read_clocks(learner)
        self.seen += len(picks)

    def change_outputs(self, sources: Array, factors: Array, fresh_bias: Array) -> None:
        self._settle()
        parts = [
            part[:, sources] * factors if place < self.SIGNED_PARTS else np.where(factors, part[:, sources], fresh)
            for place, (part, fresh) in enumerate(zip(self._parts(), self._fresh_parts, strict=True))
        ]
        self.table = np.ascontiguousarray(np.hstack([*parts, self._marks()]))
        super().change_outputs(sources, factors, fresh_bias)

    def state(self) -> State:
        return Solver.state(self._settled())

    def _views(self) -> State:
        return super()._views() | {"table": self.table[: self.width]}

    def _parts(self) -> list[Array]:
        return np.hsplit(self.table[: self.width, : len(self._fresh_parts) * len(self.bias)], len(self._fresh_parts))

    def _marks(self) -> Array:
        return self.table[: self.width, len(self._fresh_parts) * len(self.bias) :]

    def _idle_learner(self) -> Any:
        return self.LEARNER(self, Rows.room_for(0, 0), np.zeros(0, np.int64), 1)

    @property
    def _owes(self) -> bool:
        """Does a feature fall behind while it is absent?"""
        return False

    def _settle(self) -> None:
        """Let every feature catch up."""
        if self._owes and len(self.table):
            learner = self._idle_learner()
            learner.settle()
            self._read_clocks(learner)

    def _settled(self) -> Self:
        """A copy that has caught up, so that looking at the weights does not change how later steps round."""
        twin = copy.deepcopy(self) if self._owes else self
        twin._settle()
        return twin

    def _read_clocks(self, learner: Any) -> None:
        for name in self.CLOCKS:
            setattr(self, name, getattr(learner, name))
