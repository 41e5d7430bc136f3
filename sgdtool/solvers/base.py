"""What all solvers share: the recipe, the bias, and the clock."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from sgdtool.data.rows import Array, Rows, lengthened
from sgdtool.kernels.learner import mass_at
from sgdtool.losses import Loss
from sgdtool.state import State, restore, state_of


@dataclass(frozen=True)
class Recipe:
    """Every number that an update needs, for features as the solver sees them."""

    loss: Loss
    schedule: str | None
    averaged: bool
    average_start: int | None  # None: later iterates count for more
    eta0: float
    penalty: float
    bias_rate: float  # the bias's step over a feature's; 0 for no bias
    bias_penalty: float
    noise: float  # the squared gradients at which an adaptive step has fallen by √2
    l1: float = 0.0
    bias_l1: float = 0.0
    momentum: float = 0.0

    @property
    def power(self) -> float:
        """Of the denominator under `decay`."""
        return 0 if self.schedule == "constant" else 0.75 if self.averaged else 1


class Solver(ABC):
    SAVED: tuple[str, ...] = ("seen", "restarted_at")
    table: Array  # a row of state for each feature

    def __init__(self, recipe: Recipe, bias: Array) -> None:
        self.recipe = recipe
        self.bias = np.array(bias, np.float64)
        self.bias_lag = np.zeros(len(bias))
        self.width = 0
        self.penalties = np.zeros(
            0, np.float32
        )  # each feature's multiple of λ, and its square of l1's; empty if all are 1
        self.tally = recipe.loss.empty_tally(len(bias))  # from just before each row's step
        self.seen = 0  # the clock: rows learned, less what `rewind` took off
        self.restarted_at = 0  # where the default average begins

    def widen(self, width: int) -> None:
        """Make room for slots below `width`."""
        self.table, self.width = lengthened(self.table, max(width, 1)), max(self.width, width)

    def keep(self, slots: Array) -> None:
        """Forget the other features, and number these from 0."""
        self.table, self.width = lengthened(self.table.take(slots, axis=0), 1), len(slots)
        if len(self.penalties):
            self.penalties = self.penalties[slots]

    @abstractmethod
    def learn(self, rows: Rows, picks: Array, factor: float = 1) -> None:
        """Take a step on each row of `picks` in turn, with its values times `factor`, and add it to `tally`."""

    @abstractmethod
    def weights(self) -> Array:
        """The (width, outputs) weights to save: for ASGD the average, and for SGD the last iterate."""

    def live_features(self) -> Array:
        """Marks the features whose state is worth saving: those that L1 does not have at 0 just now."""
        live: Array = np.count_nonzero(self.weights(), axis=1) > 0
        return live

    def intercepts(self) -> Array:
        """The bias to go with `weights`."""
        return self._averaged(self.bias, self.bias_lag)

    def change_outputs(self, sources: Array, factors: Array, fresh_bias: Array) -> None:
        """Output k goes on as factors[k] times the old output sources[k]. With a factor of 0 it starts afresh."""
        carried = factors != 0
        self.tally = self.recipe.loss.empty_tally(len(sources))
        self.bias, self.bias_lag = self.bias[sources] * factors, self.bias_lag[sources] * factors
        if self.recipe.bias_rate:
            self.bias[~carried] = fresh_bias[~carried] + (self.bias - fresh_bias)[carried].mean()

    def restart_average(self) -> None:
        """Leave the iterates so far out of the default average."""
        self.restarted_at = self.seen
        self.bias_lag[:] = 0

    def rewind(self, seen: int) -> float:
        """Set the clock back, so that the rows so far count as `seen` rows. Returns what the lags are multiplied by."""
        mass = self.mass
        self.restarted_at, self.seen = self.restarted_at * seen // self.seen, seen
        factor = self.mass / mass if mass else 0.0
        self.bias_lag *= factor
        return factor

    def state(self) -> State:
        return state_of(self, self.SAVED) | self._views()

    def restore(self, state: State) -> None:
        """Into a fresh solver of the same width."""
        restore(self, state, self.SAVED)
        for name, view in self._views().items():
            view[...] = state[name].reshape(view.shape)

    def _views(self) -> State:
        """The arrays of the state, as views."""
        return {"bias": self.bias, "bias_lag": self.bias_lag}

    @property
    def average_start(self) -> int:
        return self.restarted_at if self.recipe.average_start is None else self.recipe.average_start

    @property
    def mass(self) -> float:
        """The total weight of the iterates so far. See `kernels/learner.py`."""
        mass: float = mass_at(self.seen, self.average_start, self.recipe.average_start is not None)
        return mass

    @property
    def _lag_factor(self) -> float:
        """The weights to save are the last iterate plus this multiple of the lag."""
        return -1 / self.mass if self.recipe.averaged and self.mass else 0

    def _averaged(self, latest: Array, lag: Array) -> Array:
        averaged: Array = lag * self._lag_factor
        averaged += latest
        return averaged
