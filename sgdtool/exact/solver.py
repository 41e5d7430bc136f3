"""A set of rows, ready to be solved under one penalty after another."""

from collections.abc import Callable, Iterable

from sgdtool.data.rows import Array, Rows
from sgdtool.exact.dual import Dual, minimise_dual, pose_duals
from sgdtool.exact.frame import Frame
from sgdtool.exact.objective import Measure, Objective, Outcome
from sgdtool.exact.store import Store
from sgdtool.losses import Loss
from sgdtool.settings import CORNERED_LOSSES, Settings

NEGLIGIBLE = 1e-4  # a cost this share of a constant predictor's is as good as 0


class ExactSolver:
    def __init__(
        self, settings: Settings, loss: Loss, frame: Frame, parts: Iterable[Rows], bias: Array, constant_loss: float
    ) -> None:
        self._settings, self._loss, self._constant_loss = settings, loss, constant_loss
        self.frame, self.store = frame, Store(frame.batches(parts))
        self._point = self._start = frame.start(bias)
        self._unfinished: list[Dual] = []  # that left some rows out; the next solve has the same penalty, and all rows

    def solve(
        self,
        penalty: float,
        tolerance: float,
        most_passes: int,
        threads: int,
        on_progress: Callable[[Measure], object] = lambda measure: None,
        held: Array | None = None,
    ) -> tuple[Outcome, int]:
        """Go on from the last solution. Also returns the passes that it took.

        To leave out the rows that `held` marks, it starts afresh, as the last solution may have learned them.
        """
        if held is not None:
            self._point = self._start
        settings, loss, multiples = self._settings, self._loss, self.frame.multiples[:, None]
        l2, l1, least_cost = penalty * multiples, (settings.l1 or 0) * multiples**0.5, NEGLIGIBLE * self._constant_loss
        store = self.store if held is None else self.store.without(held)
        objective = Objective(store, loss, l2, l1, threads, tolerance, most_passes, least_cost, on_progress)
        if loss.name in CORNERED_LOSSES:
            unit = self._constant_loss if loss.regression else 1
            problems = (held is None and self._unfinished) or pose_duals(objective, self._point, unit, settings.seed)
            outcome, self._unfinished = minimise_dual(objective, problems), [] if held is None else problems
        else:
            can_offset = settings.bias == "free" or (settings.bias == "penalised" and not settings.l1)
            from sgdtool.exact.smooth import minimise_smooth  # SciPy is slow to import

            outcome = minimise_smooth(objective, self._point, self.frame.bias_place if can_offset else None)
        self._point = outcome.best.point
        return outcome, round(objective.passes)
