"""Telling from the labels whether a stream is mixed, and mending one that proves sorted only late."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from sgdtool.data.rows import Array, Random, Rows

TARGET_BANDS = 8  # a regression's targets are grouped by quantile
TOLERANCE = 0.02  # a shift that costs a constant predictor less than this share of its log loss is let be
MOST_REPLAYS = 2  # of a row from the first window

Census = Counter[float]


class Strata:
    """Groups rows by a function of their labels: by default, by the labels themselves."""

    def __init__(self, of: Callable[[Array], Array] = np.asarray) -> None:
        self.of = of

    @classmethod
    def by_band(cls, first_targets: Array) -> "Strata":
        return cls(np.quantile(first_targets, np.arange(1, TARGET_BANDS) / TARGET_BANDS).searchsorted)

    def census(self, labels: Array) -> Census:
        strata, counts = np.unique(self.of(labels), return_counts=True)
        return Counter(dict(zip(strata.tolist(), counts.tolist(), strict=True)))

    def look_up(self, table: dict[float, float], labels: Array) -> Array:
        strata, places = np.unique(self.of(labels), return_inverse=True)
        return np.array([table[stratum] for stratum in strata.tolist()])[places]

    def mixed(self, labels: Array) -> bool:
        whole = self.census(labels)
        return len(whole) > 1 and not any(differs(self.census(part), whole) for part in np.array_split(labels, 4))


def differs(part: Census, whole: Census) -> bool:
    """Do the strata's shares differ by more than chance allows, and by enough to matter?"""
    if not part:
        return False
    counts = np.array([(part[stratum], whole[stratum]) for stratum in sorted(part | whole)], np.float64).T
    own, other = counts[0] / part.total(), (counts[1] + 0.5) / (counts[1] + 0.5).sum()
    divergence = own[own > 0] @ np.log(own[own > 0] / other[own > 0])
    chance = (len(own) + 12) * (1 / part.total() + 1 / whole.total())  # about twice the G-test's mean, and a margin
    return bool(divergence > chance + TOLERANCE * -(other @ np.log(other)))


def top_up(sample: Rows, strata: Strata, rest: Census, whole: Census, rng: Random) -> Array:
    """Picks from `sample` that bring the shares of `rest` as near to those of `whole` as they can."""
    ahead = max(count / whole[stratum] for stratum, count in rest.items())
    held = strata.census(sample.labels)
    replays = {stratum: (ahead * whole[stratum] - rest[stratum]) / count for stratum, count in held.items()}
    times = np.clip(strata.look_up(replays, sample.labels), 0, MOST_REPLAYS) + rng.random(len(sample))
    return rng.permutation(np.repeat(np.arange(len(sample)), times.astype(np.int64)))
