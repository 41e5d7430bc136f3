"""Which candidates to try: the user's own grid, or a coarse one that is then refined around its best."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from itertools import chain, product
from typing import Any

import numpy as np

from sgdtool.data.parallel import map_ahead
from sgdtool.errors import UsageError
from sgdtool.inputs import Stored
from sgdtool.settings import CLASSES, PENALISED, Settings
from sgdtool.training.job import Job
from sgdtool.training.loop import train
from sgdtool.training.resume import traits_of
from sgdtool.training.search import FEWEST_EPOCHS, MOST_EPOCHS, STRIDE, rounded

LISTABLE = ("loss", "l2", "c", "scaled_lambda", "l1", "eta0")
PENALTIES = ("l2", "c", "scaled_lambda", "l1")
SEARCHED_LOSSES = ("log", "squared-hinge")
PENALTY_STRIDES = (-3, -1, 1)  # from the natural one
BOLDER, LONGER = 10, 4  # times the step of one pass, and the epochs of the search
FIT_WORK = 1e8  # in the units of Traits.row_work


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

    @property
    def automatic(self) -> bool:
        return bool(self._penalty or self._free_step)

    def opening(self, data: Stored, threads: int) -> list[Settings]:
        if not self.automatic:
            return self.grid
        starts = map_ahead(partial(self._starts, data), iter(self.grid), threads, len(self.grid))
        return list(chain.from_iterable(starts))

    def _starts(self, data: Stored, settings: Settings) -> list[Settings]:
        """A quick pass gives the sizes to start from."""
        exact = settings.algorithm == "exact"
        quick = replace(settings, algorithm="asgd", tolerance=None, max_passes=None) if exact else settings
        model = train(Job(data, replace(quick, epochs=1, eta0=None), calibrate=False))
        traits, rows = traits_of(model), model.training["rows_learned"]
        if not (exact or settings.epochs or settings.half_life):
            epochs = np.clip(FIT_WORK / (traits.row_work * rows), FEWEST_EPOCHS, MOST_EPOCHS)
            settings = replace(settings, epochs=int(epochs))
        origins = {self._penalty: traits.natural_penalty(rows)} if self._penalty else {}
        if self._free_step:
            origins["eta0"] = model.training["chosen"]["eta0"] * (BOLDER if settings.schedule == "adaptive" else 1)
        self._origins[settings.loss] = origins
        settings = self._at(settings, "eta0", 0) if self._free_step else settings
        return [self._at(settings, self._penalty, way) for way in PENALTY_STRIDES] if self._penalty else [settings]

    def neighbours(self, settings: Settings) -> Iterator[Settings]:
        """A stride either way in each setting that is searched."""
        for name, origin in self._origins.get(settings.loss, {}).items():
            strides = round(np.log(getattr(settings, name) / origin) / np.log(STRIDE))
            yield from (self._at(settings, name, strides + way) for way in (-1, 1))

    def longer(self, settings: Settings) -> Iterator[Settings]:
        """The same with more epochs, unless they were given."""
        if settings.epochs and not self.grid[0].epochs:
            yield replace(settings, epochs=LONGER * settings.epochs)

    def _at(self, settings: Settings, name: str, strides: int) -> Settings:
        change: dict[str, Any] = {name: rounded(self._origins[settings.loss][name] * STRIDE**strides)}
        return replace(settings, **change)
