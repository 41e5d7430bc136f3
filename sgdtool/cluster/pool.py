"""The connection to the workers. This is the only importer of Dask."""

import logging
import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from typing import Any

import dask
from distributed import Client, KilledWorker, LocalCluster, wait

from sgdtool.data.parallel import default_threads
from sgdtool.errors import SgdtoolError, printable

LOCAL = "local"
CONNECT_SECONDS, WORKER_SECONDS = 5, 30
LOOPBACK = "127.0.0.1:0"


class Pool:
    """Tasks keep no state, so Dask may run one anywhere, and again if its worker dies."""

    def __init__(self, client: Any, address: str, learners: int | None) -> None:
        self._client, self._address = client, address
        self._await_worker()
        for worker, found in client.run(version, "sgdtool", on_error="return").items():
            if isinstance(found, ImportError | str) and found != version("sgdtool"):
                raise SgdtoolError(
                    f"the worker {worker} needs sgdtool {version('sgdtool')}, and says: {printable(str(found))}"
                )
        self.learners = learners or len(client.nthreads())  # how many tasks a round has

    def submit(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """A handle, which may be an argument of later work."""
        return self._client.submit(work, *arguments, pure=False)

    def results(self, handles: list[Any]) -> list[Any]:
        """The first in order that failed raises its error here."""
        found = []
        for handle in handles:
            while not handle.done():
                try:
                    wait([handle], timeout=1)
                except TimeoutError:
                    self._await_worker()
            found.append(handle.result())
        return found

    def _await_worker(self) -> None:
        deadline = time.monotonic() + WORKER_SECONDS
        while not self._client.nthreads():
            if time.monotonic() > deadline:
                raise SgdtoolError(f"the scheduler at {self._address} has had no worker for {WORKER_SECONDS} s")
            time.sleep(0.2)


@contextmanager
def connected(address: str, workers: int | None) -> Iterator[Pool]:
    name = printable(address)
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(dask.config.set({"distributed.comm.timeouts.connect": f"{CONNECT_SECONDS}s"}))
        logging.disable(logging.CRITICAL)  # Dask logs a traceback for each failure that is reported here in a line
        stack.callback(logging.disable, logging.NOTSET)
        try:
            target = stack.enter_context(_local_cluster(workers)) if address == LOCAL else address
            client = stack.enter_context(Client(target, timeout=CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise SgdtoolError(f"cannot reach a Dask scheduler at {name}: {printable(str(error))[:200]}") from error
        try:
            with client.as_current():
                yield Pool(client, name, workers)
        except KilledWorker as error:
            raise SgdtoolError("one task killed several workers in turn; they may lack the memory for it") from error
        except (CancelledError, ConnectionError, TimeoutError) as error:
            if isinstance(error, BrokenPipeError):
                raise
            raise SgdtoolError(f"lost the Dask scheduler at {name}") from error


@contextmanager
def _local_cluster(workers: int | None) -> Iterator[Any]:
    os.environ["DASK_LOGGING__DISTRIBUTED"] = "critical"  # for the workers, which inherit it
    with (
        tempfile.TemporaryDirectory() as folder,
        dask.config.set({"temporary-directory": folder}),
        LocalCluster(
            n_workers=workers or default_threads(),
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": LOOPBACK},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster
