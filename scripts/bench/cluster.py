"""Four local workers beside one process: the test loss, and what a round costs."""

import pickle
import time
from collections.abc import Callable

import numpy as np
import shapes
from timing import head, row

import sgdtool
from sgdtool.cluster import pool, training, work
from sgdtool.data.reader import Reading
from sgdtool.data.sources import find_sources
from sgdtool.inputs import Files
from sgdtool.settings import Settings
from sgdtool.training.job import Job

WORKERS = 4


def size_of(thing: object) -> int:
    buffers: list[pickle.PickleBuffer] = []
    return len(pickle.dumps(thing, 5, buffer_callback=buffers.append)) + sum(part.raw().nbytes for part in buffers)


class Meter:
    """A pool that counts the bytes of the rounds, and the time that the client spends waiting in them."""

    def __init__(self, inner: pool.Pool) -> None:
        self._inner, self.learners = inner, inner.learners
        self.bytes = self.waited = 0.0
        self.times: list[float] = []  # at which each round ended

    def submit(self, function, *arguments):
        self.bytes += size_of(arguments) if function is work.learn else 0
        return self._inner.submit(function, *arguments)

    def results(self, handles: list) -> list:
        start, results = time.perf_counter(), self._inner.results(handles)
        if isinstance(results[0], work.Lesson | work.Survey):
            self.waited += time.perf_counter() - start
            self.bytes += size_of(results)
            self.times += [time.perf_counter()] * isinstance(results[0], work.Lesson)
        return results


def run(size: float, rounds: int, chosen: Callable[[str], bool]) -> None:
    head(
        "Input",
        "Test loss",
        "One process's",
        "Seconds",
        "A round: MB read",
        "MB moved",
        "Seconds",
        "Of those, on the client",
    )
    for shape in filter(chosen, ("text", "clicks")):
        data, test, start = shapes.written(shape, size), shapes.test_file(shape), time.perf_counter()
        with pool.connected(pool.LOCAL, WORKERS) as workers:
            meter = Meter(workers)
            model = training.train_on(meter, Job(Files(find_sources([data]), Reading()), Settings()), [], 1)
        seconds, count, each = time.perf_counter() - start, len(meter.times), np.diff(meter.times).mean()
        losses = (sgdtool.evaluate(own, test)["loss"] for own in (sgdtool.Model(model), sgdtool.train(data)))
        megabytes = (f"{amount / 1e6:.1f}" for amount in (data.stat().st_size / training.ROUNDS, meter.bytes / count))
        cells = (
            *map("{:.4f}".format, losses),
            f"{seconds:.1f}",
            *megabytes,
            f"{each:.2f}",
            f"{each - meter.waited / count:.2f}",
        )
        row(shapes.describe(shape, data), *cells)
