"""What a training run is given."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from sgdtool.data.features import FeatureIndex
from sgdtool.data.feed import Feed
from sgdtool.data.parallel import default_threads
from sgdtool.data.reader import Reading
from sgdtool.data.rows import Rows
from sgdtool.data.sources import Prefix, Source
from sgdtool.model.linear import Model
from sgdtool.settings import Settings
from sgdtool.tasks import read_windows
from sgdtool.training.figures import TestSet
from sgdtool.training.observer import Observer


@dataclass
class Job:
    sources: list[Source]
    settings: Settings
    reading: Reading = field(default_factory=Reading)
    observer: Observer = field(default_factory=Observer)
    test: TestSet | None = None
    curve: bool = False  # is the test file scored at every point of the learning curve?
    resumed: Model | None = None  # with its state
    checkpoint_rows: int | None = None
    save_checkpoint: Callable[[Model], object] = lambda model: None
    began: float = field(default_factory=time.perf_counter)

    @property
    def threads(self) -> int:
        return self.reading.threads or default_threads()

    def feed(self, features: FeatureIndex, count: Callable[[Rows], None], read: list[Prefix]) -> Feed:
        """Start reading. Each source joins `read` when it has been read to its end."""
        settings = self.settings
        reading = replace(self.reading, max_rows=settings.max_rows, weighted=settings.weighted, on_source=read.append)
        self.observer.on_reading(self.sources, settings)
        windows = read_windows(self.sources, reading, settings.loss, features)
        return Feed(windows, count, np.random.default_rng(settings.seed) if settings.shuffle else None)
