"""What a training run is given."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from sgdtool.data.features import FeatureIndex
from sgdtool.data.feed import Feed
from sgdtool.data.parallel import default_threads, made_ahead
from sgdtool.data.queries import differences
from sgdtool.data.rows import Array, Rows
from sgdtool.data.sources import Prefix
from sgdtool.data.windows import AHEAD, fill_windows
from sgdtool.errors import SgdtoolError
from sgdtool.inputs import Input, Stored
from sgdtool.model.linear import Model
from sgdtool.settings import Settings
from sgdtool.tasks import Task
from sgdtool.training.observer import Observer
from sgdtool.training.stopping import Stopping


class NoRowsError(SgdtoolError):
    pass


@dataclass
class Job:
    data: Input
    settings: Settings
    threads: int = field(default_factory=default_threads)
    observer: Observer = field(default_factory=Observer)
    test: Stored | None = None
    curve: bool = False  # is the test file scored at every point of the learning curve?
    stopping: Stopping | None = None
    calibrate: bool = True  # or else a hinge-type model gets no probabilities
    spill_room: float = 0  # bytes of a spill that may stay in memory
    classes: Array | None = None  # if they are known beforehand
    resumed: Model | None = None  # with its state
    checkpoint_rows: int | None = None
    save_checkpoint: Callable[[Model], object] = lambda model: None
    began: float = field(default_factory=time.perf_counter)

    def new_task(self) -> Task:
        return Task(self.settings, self.data.name, self.data.sets, self.classes)

    def feed(self, data: Input, features: FeatureIndex, count: Callable[[Rows], None], read: list[Prefix]) -> Feed:
        """Start reading. Each source joins `read` when it has been read to its end."""
        settings = self.settings

        def blocks() -> Iterator[Rows]:
            rows, found = data.rows(settings, read.append), False
            for block in differences(rows) if settings.rank else rows:
                found = True
                yield block
            if not found:
                raise NoRowsError(f"{data.name}: no {'query has rows of two grades' if settings.rank else 'rows'}")

        self.observer.on_reading(data.sources, settings)
        windows = made_ahead(fill_windows(blocks(), features), AHEAD)
        return Feed(windows, count, np.random.default_rng(settings.seed) if settings.shuffle else None, self.spill_room)
