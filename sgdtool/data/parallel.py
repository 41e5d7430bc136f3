"""Work done ahead on other threads, and handed back in order."""

import os
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from queue import Empty, Queue, SimpleQueue
from typing import Any, TypeVar

from sgdtool.errors import UsageError

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_DEFAULT_THREADS = 8  # more than one learner can keep up with


def default_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MOST_DEFAULT_THREADS)


def map_ahead(
    work: Callable[[Item], Result], items: Iterator[Item], threads: int, ahead: int
) -> Generator[Result, None, None]:
    """`map(work, items)`, with at most `ahead` items begun beyond the one that the caller holds.

    So `items` may reuse a ring of `ahead + 1` buffers. The thread that draws an item also works on it, while it is
    still in that core's cache. An error is raised in the caller, in its turn. The threads are daemons, unlike those
    of `concurrent.futures`, because one that waits on a silent pipe must not keep the process alive.
    """
    if threads < 1:
        raise UsageError("the threads must be 1 or more")
    pending: Queue[SimpleQueue[Result | BaseException]] = Queue(ahead)
    drawing = threading.Lock()
    over = threading.Event()

    def serve() -> None:
        while True:
            outcome: SimpleQueue[Result | BaseException] = SimpleQueue()
            try:
                with drawing:
                    if not over.is_set():
                        pending.put(outcome)
                    if over.is_set():
                        return
                    item = next(items)
                outcome.put(work(item))
            except BaseException as error:
                outcome.put(error)
                del outcome  # its error holds this frame, and the cycle would hold the items
                return

    def results() -> Generator[Any, None, None]:
        try:
            for _ in range(threads):
                threading.Thread(target=serve, daemon=True).start()
            yield None
            while not isinstance(result := _taken(_taken(pending)), StopIteration):
                if isinstance(result, BaseException):
                    raise result
                yield result
        finally:
            over.set()
            with suppress(Empty):
                pending.get_nowait()  # frees a thread that waits for room

    started = results()
    next(started)  # the work begins now, and stops when this is closed or dropped
    return started


def _taken(queue: "Queue[Item] | SimpleQueue[Item]") -> Item:
    """Python may miss a signal that comes just as it starts to wait, so no wait lasts long."""
    while True:
        with suppress(Empty):
            return queue.get(timeout=0.2)


def made_ahead(items: Iterator[Item], ahead: int) -> Generator[Item, None, None]:
    """Make the next items while the caller uses this one."""
    return map_ahead(lambda item: item, items, threads=1, ahead=ahead)
