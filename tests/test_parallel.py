import gzip
import threading
import time
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
from helpers import train

from sgdtool.data.parallel import made_ahead, map_ahead
from sgdtool.errors import SgdtoolError

LAYOUTS = [(threads, brief) for threads in (1, 2, 4) for brief in (False, True)]


def assert_threads_end(older):
    for thread in set(threading.enumerate()) - older:
        thread.join(10)
        assert not thread.is_alive()


@pytest.fixture(autouse=True)
def no_thread_is_left():
    before = set(threading.enumerate())
    yield
    assert_threads_end(before)


def behind_a_stage(work, items, threads, brief):
    """As the parser is in training."""

    def stage():
        with closing(map_ahead(work, items, threads, 3, brief)) as results:
            yield from results

    return made_ahead(stage(), 2)


def uneven(item):
    time.sleep(item % 3 * 1e-4)
    return item


@pytest.mark.parametrize(("threads", "brief"), LAYOUTS)
def test_results_keep_their_order_and_no_more_are_begun_than_allowed(threads, brief):
    drawn = []
    items = (drawn.append(item) or item for item in range(200))
    results = []
    for result in map_ahead(uneven, items, threads, 3, brief):
        results.append(uneven(result))
        assert len(drawn) <= len(results) + 3
    assert results == list(range(200))


@pytest.mark.parametrize(("threads", "brief"), LAYOUTS)
@pytest.mark.parametrize("in_drawing", [False, True])
def test_an_error_comes_in_its_turn(threads, brief, in_drawing):
    def failing(item):
        if item >= 50:
            raise ValueError(item)
        return uneven(item)

    work, items = (uneven, map(failing, count())) if in_drawing else (failing, count())
    results = []
    with pytest.raises(ValueError, match=r"^50$"):
        results.extend(behind_a_stage(work, items, threads, brief))
    assert results == list(range(50))


@pytest.mark.parametrize(("threads", "brief"), LAYOUTS)
def test_closing_stops_the_work(threads, brief):
    items = count()
    with closing(behind_a_stage(uneven, items, threads, brief)) as results:
        assert next(results) == 0
    assert next(items) < 10


@pytest.mark.parametrize("brief", [False, True])
def test_the_last_caller_takes_items_only_if_they_are_brief(brief):
    def worker(item):
        time.sleep(1e-3)
        return threading.current_thread()

    workers = set(behind_a_stage(worker, iter(range(200)), 2, brief))
    assert len(workers) == 2
    assert (threading.current_thread() in workers) == brief


def test_an_interrupt_while_helping_is_raised_at_once_and_strands_no_thread():
    caller = threading.current_thread()

    def work(item):
        if threading.current_thread() is caller:
            raise KeyboardInterrupt
        time.sleep(1e-3)

    with pytest.raises(KeyboardInterrupt) as raised:
        list(behind_a_stage(work, iter(range(5000)), 2, brief=True))
    assert sum(entry.name == "results" for entry in raised.traceback) == 1


def test_a_bad_line_in_a_packed_file_strands_no_thread_while_its_error_is_kept(tiny_windows):
    Path("bad.gz").write_bytes(gzip.compress(b"1 1:1\n-1 2:1\n" * 9000 + b"1 x\n" + b"1 1:1\n" * 200_000))
    before = set(threading.enumerate())
    with pytest.raises(SgdtoolError) as raised:
        train("bad.gz")
    assert_threads_end(before)
    assert "bad.gz:18001" in str(raised.value)
