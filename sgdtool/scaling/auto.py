"""--scale auto: bring every feature to about size 1, without making sparse data dense. See docs/defaults.md."""

import numpy as np

from sgdtool.data.rows import Array, Rows, leading
from sgdtool.kernels.survey import column_moments, find_far, moments, size_range, slot_counts, typical_sizes
from sgdtool.scaling.units import Units, reciprocals

SAMPLE_ENTRIES = 200_000
# Sparse features have a common unit if this share of their values belongs to features within this factor of it.
COMMON_SHARE, COMMON_BAND = 0.8, 6
NARROW = 64  # this many more values a row is a small price for having every feature dense
STRAY_BAND = 32  # a feature this far from the common unit has one of its own
FAR = 8.0  # in a feature's own unit; 16 standard deviations for a dense one
GROWN = 3  # a feature with far values is scaled anew if its typical size has reached this
STRIKES = 10  # over at least this many values
# What may become of a far value, as (limit, substitute). Dropped, it counts as missing; held, as just far.
TREATMENTS = {"kept": (np.inf, 0.0), "held": (FAR, FAR), "dropped": (FAR, 0.0)}


class AutoUnits(Units):
    SAVED = (*Units.SAVED, "common", "one_unit", "safe", "still", "far_losses", "entries_before_review")
    SLOT_LISTS = (*Units.SLOT_LISTS, "still")

    def __init__(self, centre: bool, one_factor: bool, keep_far: bool = False) -> None:
        super().__init__()
        self.centre = centre  # only a free bias can absorb a centre
        self.one_factor = one_factor
        self.keep_far = keep_far or one_factor
        self.limit = np.inf if self.keep_far else FAR
        self.far_rows = np.zeros(0, np.int64)  # of the last window
        self.one_unit = True  # has every feature the shared factor?
        self.far_losses = np.zeros(len(TREATMENTS))  # see training/outliers.py
        self.entries_before_review = 0
        self.still = np.zeros(0, np.int64)  # dense features that have not varied yet
        self.unevenness = 1.0  # under `one_factor`, the widest dense feature over the narrowest
        self.common = False  # do the sparse features have a common unit?
        self.safe = np.inf  # no value below this size can be far

    def describe(self) -> str:
        parts = (
            [f"{len(self.dense):,} dense features {'in one unit' if self.one_factor else 'standardised'}"]
            if len(self.dense)
            else []
        )
        if sparse := self.width - len(self.dense):
            parts.append(f"{sparse:,} sparse features {'in one unit' if self.common else 'each in its own unit'}")
        return ", ".join(parts) or "no features"

    def describe_outliers(self) -> str | None:
        if self.limit == np.inf or not self.clipped.any():
            return None
        treated = "clipped" if self.substitute else "taken as missing"
        return f"Outliers in {np.count_nonzero(self.clipped):,} of the features are {treated}, here and in predict."

    def observe(self, rows: Rows, width: int, order: Array) -> None:
        known = self.width
        self._widen(width)
        self.unmeasured = np.r_[self.unmeasured, known:width]
        if not rows.entries:
            return
        extremes = np.array(size_range(rows.values))
        fresh = self.unmeasured if known else self._open(rows, leading(rows, order, SAMPLE_ENTRIES, 1000))
        self.unmeasured = np.zeros(0, np.int64)
        if len(fresh) and not (self.common and self._in_band(extremes).all()):
            sizes = self._sizes(rows, order, fresh)
            self._set_factors(fresh[sizes > 0], sizes[sizes > 0])
            self.unmeasured = fresh[sizes == 0]
        if len(self.still):
            sizes = self._sizes(rows, order[:200], self.still)
            self._set_factors(self.still[sizes > 0], sizes[sizes > 0], own=True)
            self.still = self.still[sizes == 0]
        self.far_rows = np.zeros(0, np.int64)
        self.entries_before_review -= rows.entries
        if extremes[1] > self.safe and not self.one_factor:
            self._follow_growth(rows, order)

    def absorb(self, other: Units, slots: Array, known: int, width: int) -> None:
        super().absorb(other, slots, known, width)
        self.one_unit = self.one_unit and self.plain

    def treat_far_values(self, treatment: str) -> None:
        """One of TREATMENTS. Until this is called, far values are dropped."""
        self.limit, self.substitute = TREATMENTS["kept" if self.keep_far else treatment]
        self.plain = self.one_unit and (self.limit == np.inf or not self.clipped.any())

    def fit_far_values(self, rows: Rows) -> None:
        """Where far values outweigh the rest of their feature, widen its unit, as standardising would."""
        far = np.flatnonzero(self.clipped)
        counts, _, squares = moments(rows, far, self.centres[far].astype(np.float64), self.width)
        sizes = np.sqrt(squares / np.maximum(counts, 1))
        wider = sizes * self.factors[far] > GROWN
        self._set_factors(far[wider], sizes[wider], own=True)

    def _open(self, rows: Rows, picks: Array) -> Array:
        """Decide on a sample which features are dense, and whether the rest share a unit. Returns those not in it."""
        counts = slot_counts(rows, picks, self.width)
        dense = _dense_features(counts / len(picks))
        pooled = np.flatnonzero(counts) if self.one_factor else np.setdiff1d(np.flatnonzero(counts), dense, True)
        if len(pooled):
            sizes, weights = self._sizes(rows, picks, pooled), counts[pooled]
            middle = np.quantile(sizes, 0.5, weights=weights, method="inverted_cdf")
            self.factors[:] = self.shared = float(np.float32(reciprocals(middle)))
            self.common = bool(weights @ self._in_band(sizes, COMMON_BAND) >= COMMON_SHARE * weights.sum())
            self._set_factors(pooled, sizes)
        self.safe = min(self.safe, FAR / self.shared)
        if len(dense):
            self._make_dense(dense)
            matrix = self._as_written(dense).dense_matrix(rows, picks)
            self.centres[dense], spreads = _robust_moments(matrix, self.centre)
            self.still = dense[spreads == 0]
            if self.one_factor and spreads.any():
                self.unevenness = float(spreads.max() / np.quantile(spreads[spreads > 0], 0.1))
            self._set_factors(dense, np.where(spreads > 0, spreads, np.abs(self.centres[dense])), own=True)
        return np.flatnonzero(counts == 0)

    def _sizes(self, rows: Rows, picks: Array, slots: Array) -> Array:
        self._tabulate()
        sizes: Array = typical_sizes(rows, picks, slots, self.centres)[0]
        return sizes

    def _in_band(self, sizes: Array, band: float = STRAY_BAND) -> Array:
        inside: Array = (sizes > 1 / band / self.shared) & (sizes < band / self.shared)
        return inside

    def _set_factors(self, slots: Array, sizes: Array, own: bool = False) -> None:
        if self.one_factor:
            return
        if self.common and not own:
            stray = ~self._in_band(sizes)
            slots, sizes = slots[stray], sizes[stray]
        self.factors[slots] = reciprocals(sizes)
        if len(slots):
            self.plain = self.one_unit = False
        headroom = FAR / self.factors[slots].astype(np.float64) - np.abs(self.centres[slots])
        self.safe = headroom.min(initial=self.safe)

    def _follow_growth(self, rows: Rows, order: Array) -> None:
        """Far values are outliers, unless their whole feature has grown."""
        self._tabulate()
        self.far_rows, far = find_far(rows, self, FAR)
        if len(far):
            sizes, counts = typical_sizes(rows, order, far, self.centres)
            large = sizes * self.factors[far].astype(np.float64) > GROWN
            self.strikes[far] = (self.strikes[far] + counts) * large
            grown = self.strikes[far] >= STRIKES
            self.strikes[far[grown]] = 0
            if grown.any():
                self._set_factors(far[grown], sizes[grown], own=True)
                self.far_rows, far = find_far(rows, self, FAR)
        self.clipped[far] = 1
        self.plain = self.plain and (self.limit == np.inf or not len(far))


def _dense_features(densities: Array) -> Array:
    """The commonest features, as many as are present half the time on average, so filling in at most doubles them.

    Where those hold little of the data, only features that are hardly ever absent are worth the trouble.
    """
    met = np.flatnonzero(densities)
    if len(met) <= 2 * densities.sum() + NARROW:
        return met
    ranked = met[np.argsort(-densities[met], kind="stable")]
    filled = np.cumsum(densities[ranked])
    count = np.count_nonzero(2 * filled >= np.arange(1, len(ranked) + 1))
    if count and 3 * filled[count - 1] < filled[-1]:
        count = np.count_nonzero(densities > 0.9)
    return np.sort(ranked[:count])


def _robust_moments(values: Array, centre: bool) -> tuple[Array, Array]:
    """Each column's centre and unit, leaving out values far beyond the bulk.

    The unit is two standard deviations, which is 1 for a fair 0/1 feature (Gelman, 2008). A feature that is present
    less than half the time is not blown up for that: any 0/1 feature of that kind has the unit 1.
    """
    opening, columns = values[:256].T, np.arange(values.shape[1])
    ordered = np.sort(np.ascontiguousarray(np.where(opening != 0, opening, np.inf)))
    last = np.maximum(np.count_nonzero(opening, axis=1) - 1, 0)
    low, middle, high = (np.nan_to_num(ordered[columns, (q * last).astype(int)], posinf=0) for q in (0.1, 0.5, 0.9))
    reach = np.where(high > low, 30 * (high.astype(np.float64) - low), np.inf)
    bulk = values, low - reach, high + reach, middle
    density, means, variances = column_moments(*bulk, np.zeros(len(columns)))
    means *= centre
    if centre:
        variances = column_moments(*bulk, means)[2]
    share = np.clip(density, 1e-9, 0.5)
    spreads = np.sqrt(variances / (share * (1 - share)))
    return means, np.where(spreads > 1e-7 * np.abs(means), spreads, 0)
