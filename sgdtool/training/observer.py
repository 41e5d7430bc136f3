"""What a caller is told while training runs."""

from collections.abc import Callable

from sgdtool.data.sources import Source
from sgdtool.settings import Settings


class Observer:
    """This one ignores everything."""

    def on_reading(self, sources: list[Source], settings: Settings) -> None:
        """The input is about to be read from its start."""

    def on_plan(self, summary: list[str], epochs: int, imbalanced: bool) -> None:
        """The first window has been studied. `epochs` is 0 if their number is not known."""

    def on_note(self, note: str) -> None:
        """Something happened that a person might like to know."""

    def on_warning(self, warning: str) -> None:
        """The model is usable, but something should be looked at."""

    def on_shortfall(self, warning: str) -> None:
        """The model is not all that was asked for."""

    def on_rows(self, count: int, total: int) -> None:
        """`count` more rows were replayed, of the `total` in this epoch."""

    def on_fits(self, count: int) -> None:
        """`count` more candidates were fitted to a fold; 0 when a search begins."""

    def on_epoch(self, figures: dict[str, float]) -> None:
        """An epoch has ended."""

    def on_last_epoch(self) -> None:
        """That was the last."""

    def on_verdict(self, verdict: str) -> None:
        """The model has passed its gates."""

    def on_commit(self) -> None:
        """The model is about to replace the old one."""


class OnlyWarnings(Observer):
    def __init__(self, on_warning: Callable[[str], object], on_shortfall: Callable[[str], object]) -> None:
        self._warn, self._fall_short = on_warning, on_shortfall

    def on_warning(self, warning: str) -> None:
        self._warn(warning)

    def on_shortfall(self, warning: str) -> None:
        self._fall_short(warning)
