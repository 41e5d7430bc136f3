"""Work done ahead on other threads, and handed back in order."""

import os
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from itertools import cycle
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

import numpy as np

from sgdtool.data.rows import Array
from sgdtool.errors import UsageError

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_DEFAULT_THREADS = 8  # more than one learner can keep up with
CELLS_WORTH_A_THREAD = 1_000_000
# In seconds. Python may miss a signal that comes just as it starts to wait, so no wait lasts long.
SHORTEST_WAIT, LONGEST_WAIT = 0.0002, 0.2

_END: Any = object()
_this_thread = threading.local()  # its `serves` is the map that started it


def default_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MOST_DEFAULT_THREADS)


def map_ahead(
    work: Callable[[Item], Result], items: Iterator[Item], threads: int, ahead: int, brief: bool = False
) -> Generator[Result, None, None]:
    """`map(work, items)`, with at most `ahead` items begun beyond the one that the caller holds.

    So `items` may reuse a ring of `ahead + 1` buffers. The thread that draws an item also works on it, while it is
    still in that core's cache. An error is raised in the caller, in its turn. The threads are daemons, unlike those
    of `concurrent.futures`, because one that waits on a silent pipe must not keep the process alive.

    If each item is `brief` to draw and to work on, the caller counts as one of the threads, and takes items whenever
    it would otherwise wait. If the caller is a thread of another map, that map's caller counts and helps too. This
    keeps the busy threads to the number of cores; with more, cores stand idle while threads wait to be woken.
    """
    if threads < 1:
        raise UsageError("the threads must be 1 or more")
    outer = getattr(_this_thread, "serves", None) if brief and threads > 1 else None
    results = _Map(work, items, ahead, brief).results(threads - brief - bool(outer), outer)
    next(results)  # the work begins now, and stops when this is closed or dropped
    return results


def made_ahead(items: Iterator[Item], ahead: int) -> Generator[Item, None, None]:
    """Make the next items while the caller uses this one."""
    return map_ahead(lambda item: item, items, threads=1, ahead=ahead)


def in_halves(work: Callable[[Array], Result], rows: Array, cells: int) -> list[Result]:
    """`work` on each half of `rows`, side by side if it comes to enough `cells`. Either way it rounds alike."""
    halves = iter(np.array_split(rows, 2))
    return list(map_ahead(work, halves, threads=2, ahead=2) if cells > CELLS_WORTH_A_THREAD else map(work, halves))


class _Map(Generic[Item, Result]):
    def __init__(self, work: Callable[[Item], Result], items: Iterator[Item], ahead: int, brief: bool) -> None:
        self._work, self._items, self._brief = work, items, brief
        self._outcomes: list[SimpleQueue[Result | BaseException]] = [SimpleQueue() for _ in range(ahead + 1)]
        self._turns, self._drawing = cycle(self._outcomes), threading.Lock()
        self._room: SimpleQueue[None] = SimpleQueue()  # a token for each item that may be begun
        for _ in range(ahead):
            self._room.put(None)
        self._over = False
        self._inner: _Map[Any, Any] | None = None  # one of brief items, which this one's thread draws on

    def results(self, threads: int, outer: "_Map[Any, Any] | None") -> Generator[Any, None, None]:
        """The first is None, once the threads have started."""
        try:
            if outer:
                outer._inner = self
            for _ in range(threads):
                threading.Thread(target=self._serve, daemon=True).start()
            yield None
            for outcome in cycle(self._outcomes):
                self._room.put(None)
                if (result := self._awaited(outcome)) is _END:
                    return
                if isinstance(result, BaseException):
                    raise result
                yield result
        finally:
            if outer:
                outer._inner = None
            self._stop()

    def _stop(self) -> None:
        self._over = True
        self._items = iter(())  # an error's traceback may keep this map, but must not keep their files and threads
        self._room.put(None)
        # This map's thread must not wait for ever on an item that a signal tore the caller away from.
        if inner := self._inner:
            inner._stop()
            for outcome in inner._outcomes:
                outcome.put(GeneratorExit())

    def _serve(self) -> None:
        _this_thread.serves = self
        with suppress(BaseException):  # it has been handed to the caller
            while self._work_on_one(wait=True):
                pass

    def _awaited(self, outcome: "SimpleQueue[Result | BaseException]") -> Result | BaseException:
        wait = SHORTEST_WAIT
        while True:
            while outcome.empty() and (helped := self if self._brief else self._inner) and helped._work_on_one():
                wait = SHORTEST_WAIT
            with suppress(Empty):
                return outcome.get(timeout=wait)
            wait = min(2 * wait, LONGEST_WAIT)

    def _work_on_one(self, wait: bool = False) -> bool:
        """Returns whether there was one."""
        try:
            self._room.get(block=wait)
        except Empty:
            return False
        outcome = None
        try:
            with self._drawing:
                if self._over:
                    self._room.put(None)  # for the next thread that waits
                    return False
                outcome = next(self._turns)
                item: Any = next(self._items, _END)
                if item is _END:
                    self._over = True
            result = _END if item is _END else self._work(item)
        except BaseException as error:
            if outcome is None:  # from a signal handler
                raise
            self._over = True
            outcome.put(error)
            if not isinstance(error, Exception):
                raise
        else:
            outcome.put(result)
        return True
