"""--checkpoint: saving a run between windows, and finding the place again.

A run is a function of its rows and settings. So a resumed one goes through the same windows, passes over those that
were learned, and ends with the model that an unbroken run would have made.
"""

from dataclasses import dataclass

from xxhash import xxh3_64_intdigest

from sgdtool.data.rows import Rows
from sgdtool.data.windows import Window
from sgdtool.errors import SgdtoolError


@dataclass(frozen=True)
class Place:
    windows: int  # learned so far, over all epochs
    digest: int  # of those windows
    first_digest: int  # of the first window as it was read
    counted: int  # rows of this run that the stored class totals include
    count_first: bool
    epochs: int
    from_scratch: bool  # or else the model that the run began with is gone, and it cannot start again


def digest_of(rows: Rows, digest: int = 0) -> int:
    """Of these rows after those that gave `digest`."""
    for array in (rows.labels, rows.weights, rows.starts, rows.indices, rows.values):
        digest = xxh3_64_intdigest(array.data, digest)
    return digest


class Trail:
    """Follows the windows of a run, which may have a `target` to catch up with."""

    def __init__(self, target: Place | None) -> None:
        self.target = target
        self.passed_over_last = False
        self._windows = self._digest = 0

    def passes_over(self, window: Window) -> bool:
        """Was this window learned before the checkpoint?"""
        self._windows, self._digest = self._windows + 1, digest_of(window.rows, self._digest)
        if self.target and self._windows == self.target.windows and self._digest != self.target.digest:
            raise other_input()
        self.passed_over_last = self.target is not None and self._windows <= self.target.windows
        return self.passed_over_last

    @property
    def position(self) -> tuple[int, int]:
        return self._windows, self._digest


def other_input() -> SgdtoolError:
    return SgdtoolError("the input starts as the checkpoint's did, and then differs; give the same DATA and options")
