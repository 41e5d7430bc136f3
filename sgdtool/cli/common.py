"""What the commands share: arguments, standard output, and the progress bar."""

import signal
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

import click

from sgdtool.data.sources import Source
from sgdtool.errors import failing_as

PATH = click.Path(allow_dash=True, readable=False)  # for completion; a missing file is bad input, not wrong usage
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
BAR_DELAY = 0.3  # seconds; a shorter run shows no bar

data_argument = click.argument("data", nargs=-1, required=True, type=PATH)
model_argument = click.argument("model_path", metavar="MODEL", type=PATH)
threads_option = click.option(
    "--threads", type=click.IntRange(1, 256), metavar="N", help="Threads that parse.  [default: one a core, up to 8]"
)
skip_option = click.option(
    "--skip-bad-lines",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="Put up with N lines that cannot be parsed.",
)
cluster_option = click.option(
    "--cluster", metavar="ADDRESS|local", help="Run on a Dask scheduler, or on workers started here."
)
workers_option = click.option(
    "--workers",
    type=click.IntRange(1, 4096),
    metavar="N",
    help="Shares read at a time.  [default: one for each worker]",
)


def ignore_stop_signals() -> None:
    for number in (*STOP_SIGNALS, signal.SIGALRM):  # see `Stopped`
        signal.signal(number, signal.SIG_IGN)


def say(line: str, err: bool = False) -> None:
    with failing_as(f"cannot write to standard {'error' if err else 'output'}"):
        click.echo(line, err=err)


def figure_cell(key: str, value: float | None, regression: bool, digits: int = 5) -> str:
    if value is None:
        return "-"
    if key.endswith(("error", "features")) and not regression:
        return f"{value:.2%}"
    return format(value, {"epoch": "d", "rows": ",d", "seconds": ".2f"}.get(key, f"#.{digits}g")).rstrip(".")


def align(rows: Iterable[Iterable[str]], left: int = 0) -> list[str]:
    """The lines of a table whose first `left` columns are set left, and the others right."""
    table = [list(row) for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if place < left else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in table
    ]


class Progress:
    """A bar on standard error, if that is a terminal. It is wiped when it closes."""

    def __init__(self, wanted: bool = True) -> None:
        self._shown = wanted and sys.stderr is not None and sys.stderr.isatty()
        self._bar: Any = None

    def over_bytes(self, sources: list[Source], title: str) -> None:
        sizes = [source.size for source in sources if source.size is not None]
        self.start(title, sum(sizes) if len(sizes) == len(sources) else None, "B")

    def start(self, title: str, total: int | None, unit: str) -> None:
        self.close()
        if self._shown:
            from tqdm import tqdm

            self._bar = tqdm(
                desc=title, total=total, unit=unit, unit_scale=True, leave=False, dynamic_ncols=True, delay=BAR_DELAY
            )

    def advance(self, count: int) -> None:
        if (bar := self._bar) is not None:
            bar.update(count)

    def say(self, line: str, err: bool = False) -> None:
        """Print a line without running it into the bar."""
        bar = self._bar
        with nullcontext() if bar is None else bar.get_lock():
            if bar is not None:
                bar.clear(nolock=True)
            say(line, err)

    def warn(self, warning: str) -> None:
        self.say(f"sgdtool: warning: {warning}", err=True)

    def close(self) -> None:
        bar, self._bar = self._bar, None
        if bar is not None:
            bar.close()
