"""The `sgdtool` command, and the one place where failures become exit statuses."""

import gc
import os
import signal
import sys
from contextlib import suppress
from types import FrameType
from typing import NoReturn

import click

from sgdtool import __version__
from sgdtool.cli.common import STOP_SIGNALS, ignore_stop_signals
from sgdtool.cli.evaluate import evaluate
from sgdtool.cli.export import export
from sgdtool.cli.inspect import inspect
from sgdtool.cli.plot import plot
from sgdtool.cli.predict import predict
from sgdtool.cli.train import train
from sgdtool.cli.tune import tune
from sgdtool.errors import SgdtoolError, printable

COMPLETION = "_SGDTOOL_COMPLETE"


class Stopped(BaseException):
    """A signal asked the run to end."""

    def __del__(self) -> None:
        """Something swallowed this, as extension modules do while they load. The alarm raises it again."""
        signal.setitimer(signal.ITIMER_REAL, 0.01)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="sgdtool")
def main() -> None:
    """Train and use linear models on svmlight/libsvm files, by streaming averaged SGD.

    \b
      sgdtool train data.svm
      sgdtool eval data.svm.model test.svm
      sgdtool predict data.svm.model new.svm
    """


for command in (train, predict, evaluate, tune, inspect, export, plot):
    main.add_command(command)


def run() -> NoReturn:
    # A BLAS thread pool would slow the start, compete with the reader, and round by the number of cores.
    os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")
    # Virtual machines hand free huge pages back to their host, and then take far longer to supply one than it saves.
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
    gc.set_threshold(100_000)  # importing makes many objects and no garbage
    sys.unraisablehook = lambda lost: isinstance(lost.exc_value, Stopped) or sys.__unraisablehook__(lost)
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    try:
        status = _status()
    except Stopped as stop:
        _die_of(stop.args[0])
    except BrokenPipeError:
        _die_of(signal.SIGPIPE)
    # Every file is closed. Tearing down the interpreter would only cost time, and race with reader threads.
    os._exit(status)


def _status() -> int:
    if request := os.environ.get(COMPLETION):
        from click.shell_completion import shell_complete

        return shell_complete(main, {}, "sgdtool", COMPLETION, request)
    try:
        with main.make_context("sgdtool", sys.argv[1:]) as context:
            main.invoke(context)
    except click.exceptions.Exit as finish:
        return finish.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except SgdtoolError as error:
        return _complain(str(error), error.status)
    except MemoryError:
        return _complain("out of memory", 1)
    except BrokenPipeError:
        raise
    except Exception as error:
        if os.environ.get("SGDTOOL_DEBUG"):
            raise
        return _complain(f"internal error: {printable(repr(error))}; set SGDTOOL_DEBUG=1 for a traceback", 1)
    return 0


def _complain(message: str, status: int) -> int:
    with suppress(OSError):
        click.echo(f"sgdtool: {message}", err=True)
    return status


def _stop(number: int, frame: FrameType | None) -> None:
    ignore_stop_signals()  # a second one must not cut the clean-up short
    signal.signal(signal.SIGALRM, lambda _, frame: _stop(number, frame))
    raise Stopped(number)


def _die_of(number: int) -> NoReturn:
    """End by the signal itself, so that a shell or make stops too."""
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)
