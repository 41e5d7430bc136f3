"""Which candidates to try: the user's own grid, or a coarse one that is then refined around its best."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from itertools import product
from typing import Any

import numpy as np

from sgdtool.errors import UsageError
from sgdtool.inputs import Stored
from sgdtool.settings import CLASSES, PENALISED, Settings
from sgdtool.training.job import Job
from sgdtool.training.loop import train
from sgdtool.training.resume import traits_of
from sgdtool.training.search import FEWEST_EPOCHS, MOST_EPOCHS, STRIDE, rounded

LISTABLE = ("loss", "l2", "c", "scaled_lambda", "l1", "eta0")
PENALTIES = ("l2", "c", "scaled_lambda", "l1")
SEARCHED_LOSSES = ("log", "squared-hinge", "hinge")
PENALTY_STRIDES = (-4, -2, 0, 2)  # from the natural one
FIT_WORK = 2.5e8  # in the units of Traits.row_work


class Space:
    def __init__(self, given: Mapping[str, Any], metric: str | None) -> None:
        """Each setting of LISTABLE is a sequence of values."""
        listed: dict[str, Sequence[Any]] = {name: given[name] for name in LISTABLE if given.get(name)}
        fixed = {
            field.name: given[field.name] for field in fields(Settings) if field.name in given.keys() - {*LISTABLE}
        }
        self.grid = [
            Settings(**fixed, **dict(zip(listed, values, strict=True))) for values in product(*listed.values())
        ]
        first, automatic = self.grid[0], not listed.keys() & {*PENALTIES}
        if any(settings.kind != first.kind for settings in self.grid):
            raise UsageError("the losses must be all for classes, or all for a regression")
        if metric in ("loss", "cost") and len({settings.loss for settings in self.grid}) > 1:
            raise UsageError(f"--metric {metric} cannot compare different losses")
        self._penalty = None
        if automatic and first.algorithm in PENALISED:
            self._penalty = "scaled_lambda" if first.scale == "auto" else "l2"
        self._free_step = automatic and "eta0" not in listed and first.algorithm != "exact"
        if self._penalty and first.kind == CLASSES and "loss" not in listed and metric not in ("loss", "cost"):
            self.grid = [replace(settings, loss=loss) for loss in SEARCHED_LOSSES for settings in self.grid]
        self._origins: dict[str, dict[str, float]] = {}  # for each loss, the values from which strides are counted

    def opening(self, data: Stored) -> Iterator[Settings]:
        """A quick pass for each loss gives the sizes to start from."""
        for settings in self.grid:
            if not (self._penalty or self._free_step):
                yield settings
                continue
            exact = settings.algorithm == "exact"
            quick = replace(settings, algorithm="asgd", tolerance=None, max_passes=None) if exact else settings
            model = train(Job(data, replace(quick, epochs=1), calibrate=False))
            traits, rows = traits_of(model), model.training["rows_learned"]
            if not (exact or settings.epochs or settings.half_life):
                settings = replace(
                    settings, epochs=int(np.clip(FIT_WORK / (traits.row_work * rows), FEWEST_EPOCHS, MOST_EPOCHS))
                )
            origins = self._origins[settings.loss] = (
                {self._penalty: traits.natural_penalty(rows)} if self._penalty else {}
            )
            if self._free_step:
                origins["eta0"] = model.training["chosen"]["eta0"] * (STRIDE if settings.schedule == "adaptive" else 1)
                settings = self._at(settings, "eta0", 0)
            yield from (
                (self._at(settings, self._penalty, strides) for strides in PENALTY_STRIDES)
                if self._penalty
                else [settings]
            )

    def neighbours(self, settings: Settings) -> Iterator[Settings]:
        """A stride either way in each setting that is searched."""
        for name, origin in self._origins.get(settings.loss, {}).items():
            strides = round(np.log(getattr(settings, name) / origin) / np.log(STRIDE))
            yield from (self._at(settings, name, strides + way) for way in (-1, 1))

    def _at(self, settings: Settings, name: str, strides: int) -> Settings:
        change: dict[str, Any] = {name: rounded(self._origins[settings.loss][name] * STRIDE**strides)}
        return replace(settings, **change)
