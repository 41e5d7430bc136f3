"""A classifier and a regressor for scikit-learn. This is its only importer."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, validate_data

from sgdtool.api import Model, train
from sgdtool.data.rows import Array
from sgdtool.data.windows import LARGE
from sgdtool.settings import CLASS_LOSSES, REGRESSION_LOSSES

PLANNING_ROWS = 1000
MATRIX: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float32, np.float64]}


class _Linear(BaseEstimator):
    model_: Model
    _LOSSES: tuple[str, ...]
    # A few rows say little about units and steps. So `partial_fit` keeps them, and starts again as they double.
    _early: list[tuple[Any, Array, Array]] | None = None
    _planned_on = 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def coef_(self) -> Array:
        """(outputs, features), for the features as given; for a regressor, (features,)."""
        check_is_fitted(self)
        table = np.zeros((len(self.model_.bias), self.n_features_in_))
        table[:, self.model_.indices] = self.model_.weights.T
        return table if len(self.model_.classes) else table[0]

    @property
    def intercept_(self) -> Array:
        check_is_fitted(self)
        return self.model_.bias

    def _hold(self, parameters: dict[str, Any]) -> None:
        for name in parameters.keys() - {"self"}:
            setattr(self, name, parameters[name])

    def _settings(self) -> dict[str, Any]:
        settings = self.get_params()
        if settings["loss"] not in (*self._LOSSES, None):
            raise ValueError(f"loss must be one of {', '.join(self._LOSSES)}")
        state = settings.pop("random_state")
        seed = state.randint(2**31) if isinstance(state, np.random.RandomState) else state
        return {"c": settings.pop("C"), "seed": seed} | settings

    def _fit(self, x: Any, targets: Array, sample_weight: Any, classes: Array | None = None) -> Self:
        weights = _checked_weights(sample_weight, targets)
        if x.shape[0] <= LARGE.rows and x.size <= LARGE.entries and self.shuffle is not False and not self.half_life:
            x, targets, weights = _canonical(x, targets, weights)
        self.model_ = train(x, targets, weights=weights, classes=classes, **self._settings())
        self._early = None
        return self

    def _partial_fit(self, x: Any, targets: Array, sample_weight: Any, classes: Array | None) -> Self:
        settings, weights = self._settings(), _checked_weights(sample_weight, targets)
        if settings["algorithm"] == "exact" or settings["holdout"]:
            raise ValueError("algorithm='exact' and holdout need all the rows at once; use fit")
        model = getattr(self, "model_", None)
        if model is None:
            self._early, self._planned_on = [], 0
        if self._early is not None:
            self._early.append(
                (
                    sparse.csr_array(x, copy=True),
                    targets.copy(),
                    np.ones(len(targets)) if weights is None else weights.copy(),
                )
            )
            parts = list(zip(*self._early, strict=True))
            if (count := sum(map(len, parts[1]))) >= 2 * self._planned_on:
                x, targets, weights = sparse.vstack(parts[0], "csr"), np.concatenate(parts[1]), np.concatenate(parts[2])
                model, self._planned_on = None, count
                self._early = self._early if count < PLANNING_ROWS else None
        self.model_ = train(x, targets, weights=weights, classes=classes, resume=model, **settings | {"epochs": 1})
        return self

    def _matrix(self, x: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, x, reset=False, **MATRIX)


class Classifier(ClassifierMixin, _Linear):
    """The parameters are the options of `sgdtool train`, with `l2` for --lambda. None leaves a choice to the data."""

    _LOSSES = CLASS_LOSSES

    def __init__(
        self,
        loss: str | None = None,
        *,
        algorithm: str = "asgd",
        C: float | None = None,  # noqa: N803
        l2: float | None = None,
        scaled_lambda: float | None = None,
        l1: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        scale: str = "auto",
        bias: str = "free",
        epochs: int | None = None,
        schedule: str | None = None,
        eta0: float | None = None,
        momentum: float | None = None,
        half_life: int | None = None,
        tolerance: float | None = None,
        max_passes: int | None = None,
        holdout: float | None = None,
        patience: int | None = None,
        shuffle: bool | None = None,
        threads: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._hold(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # noqa: N803
        x, y = validate_data(self, X, y, **MATRIX)
        check_classification_targets(y)
        self.classes_, targets = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y holds one class, and a classifier needs two")
        return self._fit(x, targets, sample_weight, np.arange(len(self.classes_)))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:  # noqa: N803
        """One pass over these rows. The first call needs `classes`, with every label that will come."""
        first = not hasattr(self, "model_")
        x, y = validate_data(self, X, y, reset=first, **MATRIX)
        check_classification_targets(y)
        if first and classes is None:
            raise ValueError("the first call of partial_fit needs `classes`")
        known = np.unique(classes) if first else self.classes_
        if not np.isin(y, known).all() or not (classes is None or np.array_equal(np.unique(classes), known)):
            raise ValueError(f"the labels must be among the classes of the first call, {known}")
        self.classes_ = known
        return self._partial_fit(x, np.searchsorted(known, y), sample_weight, np.arange(len(known)))

    def decision_function(self, X: Any) -> Array:  # noqa: N803
        x = self._matrix(X)
        return self.model_.decision_function(x)

    def predict(self, X: Any) -> Array:  # noqa: N803
        x = self._matrix(X)
        return np.asarray(self.classes_[self.model_.predict(x)])

    def predict_proba(self, X: Any) -> Array:  # noqa: N803
        x = self._matrix(X)
        return self.model_.predict_proba(x)

    def _settings(self) -> dict[str, Any]:
        settings = super()._settings()
        if isinstance(given := settings["class_weight"], dict):
            places = {label: place for place, label in enumerate(self.classes_.tolist())}
            if absent := given.keys() - places.keys():
                raise ValueError(f"class_weight names {absent}, which y does not hold")
            settings["class_weight"] = {places[label]: weight for label, weight in given.items()}
        return settings


class Regressor(RegressorMixin, _Linear):
    """The parameters are the options of `sgdtool train`, with `l2` for --lambda. None leaves a choice to the data."""

    _LOSSES = REGRESSION_LOSSES

    def __init__(
        self,
        loss: str = "squared",
        *,
        algorithm: str = "asgd",
        C: float | None = None,  # noqa: N803
        l2: float | None = None,
        scaled_lambda: float | None = None,
        l1: float | None = None,
        delta: float | None = None,
        epsilon: float | None = None,
        quantile: float | None = None,
        scale: str = "auto",
        bias: str = "free",
        epochs: int | None = None,
        schedule: str | None = None,
        eta0: float | None = None,
        momentum: float | None = None,
        half_life: int | None = None,
        tolerance: float | None = None,
        max_passes: int | None = None,
        holdout: float | None = None,
        patience: int | None = None,
        shuffle: bool | None = None,
        threads: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._hold(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # noqa: N803
        x, y = validate_data(self, X, y, y_numeric=True, **MATRIX)
        return self._fit(x, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # noqa: N803
        """One pass over these rows."""
        x, y = validate_data(self, X, y, y_numeric=True, reset=not hasattr(self, "model_"), **MATRIX)
        return self._partial_fit(x, y, sample_weight, None)

    def predict(self, X: Any) -> Array:  # noqa: N803
        x = self._matrix(X)
        return np.asarray(self.model_.predict(x))


def _checked_weights(sample_weight: Any, targets: Array) -> Array | None:
    if sample_weight is None:
        return None
    weights: Array = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    check_consistent_length(weights, targets)
    if weights.ndim != 1 or not weights.any():
        raise ValueError("sample_weight must have one dimension, and not be all zero")
    return weights


def _canonical(x: Any, targets: Array, weights: Array | None) -> tuple[Any, Array, Array | None]:
    """scikit-learn takes a weight of k for k copies of a row, in any order. A small input can afford to be made so."""
    picks = np.arange(len(targets))
    if (
        weights is not None
        and (weights % 1 == 0).all()
        and weights.min() >= 0
        and weights.mean() * max(x.size, 10 * len(picks)) <= LARGE.entries
    ):
        picks, weights = np.repeat(picks, weights.astype(np.int64)), None
    fingerprints = sparse.csr_array(x) @ np.random.default_rng(0).random(x.shape[1])
    picks = picks[np.lexsort((targets[picks], fingerprints[picks]))]
    return x[picks], targets[picks], None if weights is None else weights[picks]
