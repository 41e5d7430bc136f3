"""What `train` prints: the summary, and the epochs as a table or as JSON."""

import json

from sgdtool.cli.common import Progress, figure_cell, ignore_stop_signals
from sgdtool.data.sources import Source
from sgdtool.settings import Settings
from sgdtool.training.observer import Observer

LONGEST_TABLE = 10  # with more epochs than this, unasked for, only some are shown


class EpochLog(Observer):
    def __init__(self, progress: Progress, style: str) -> None:
        self._progress, self._style, self._settings = progress, style, Settings()
        self._epochs, self._imbalanced = 1, False
        self._epoch, self._replaying, self._headed = 1, False, False
        self._unshown = ""  # the latest line of the table, if it was left out

    def on_reading(self, sources: list[Source], settings: Settings) -> None:
        self._settings = settings
        self._progress.over_bytes(sources, "reading")

    def on_warning(self, warning: str) -> None:
        if self._style != "none":
            self._progress.warn(warning)

    def on_shortfall(self, warning: str) -> None:
        self._progress.warn(warning)

    def on_verdict(self, verdict: str) -> None:
        if self._style != "none":
            self._progress.say(f"sgdtool: {verdict}", err=True)

    def on_commit(self) -> None:
        ignore_stop_signals()  # or the status could say "stopped" of a run that replaced the model

    def on_plan(self, summary: list[str], epochs: int, imbalanced: bool) -> None:
        self._epochs, self._imbalanced = epochs, imbalanced
        for line in summary:
            self.on_note(line)

    def on_note(self, note: str) -> None:
        if self._style == "table":
            self._progress.say(note)

    def on_rows(self, count: int, total: int) -> None:
        if not self._replaying:
            self._progress.start(f"epoch {self._epoch}/{self._epochs}", total, " rows")
            self._replaying = True
        self._progress.advance(count)

    def on_fits(self, count: int) -> None:
        if not count:
            self._progress.start("tuning", None, " fits")
        self._progress.advance(count)

    def on_epoch(self, figures: dict[str, float]) -> None:
        self._progress.close()
        epoch = int(figures["epoch"])
        self._epoch, self._replaying = epoch + 1, False
        if self._style == "json":
            self._progress.say(json.dumps(figures))
            return
        shown = {key: value for key, value in figures.items() if self._imbalanced or "balanced" not in key}
        widths = [max(len(key), {"epoch": 0, "seconds": 0}.get(key, 11)) for key in shown]
        if not self._headed:
            self._headed = True
            self.on_note("  ".join(map(str.rjust, shown, widths)))
        power_of_two = epoch & (epoch - 1) == 0
        self._unshown = "  ".join(map(str.rjust, map(self._cell, shown, shown.values()), widths))
        if self._settings.epochs or 0 < self._epochs <= LONGEST_TABLE or power_of_two:
            self.on_last_epoch()

    def on_last_epoch(self) -> None:
        if self._unshown:
            self.on_note(self._unshown)
        self._unshown = ""

    def _cell(self, key: str, value: float | None) -> str:
        return figure_cell(key, value, self._settings.regression)
