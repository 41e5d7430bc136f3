"""Each training option, its default and its legal combinations."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from sgdtool.errors import UsageError

ALGORITHMS = ("asgd", "sgd", "ftrl", "pa", "arow", "exact")
CLASS_LOSSES = ("log", "hinge", "squared-hinge", "smooth-hinge", "modified-huber", "perceptron")
REGRESSION_LOSSES = ("squared", "huber", "epsilon-insensitive", "quantile", "poisson")
LOSSES = CLASS_LOSSES + REGRESSION_LOSSES  # the loss kernel knows the regressions by their coming last
SCHEDULES = ("adaptive", "decay", "constant")
SCALINGS = ("auto", "none", "unit", "maxabs", "minmax", "standard", "whiten")
BIASES = ("free", "penalised", "none")
KINDS = CLASSES, REGRESSION, MULTILABEL, RANK = "classes", "regression", "multilabel", "rank"  # of task
BALANCED = "balanced"
LOSS_OPTIONS = {"huber": "delta", "epsilon-insensitive": "epsilon", "quantile": "quantile"}
CORNERED_LOSSES = ("hinge", "epsilon-insensitive", "quantile")
PASSIVE_LOSSES = ("hinge", "squared-hinge", "epsilon-insensitive", "squared")
DEFAULT_LOSSES = {"pa": "hinge", "arow": "squared-hinge"}
PENALISED = ("asgd", "sgd", "ftrl", "exact")
# The options that only some algorithms have.
ONLY_FOR = {
    **dict.fromkeys(("l2", "c", "scaled_lambda", "l1"), PENALISED),
    **dict.fromkeys(("schedule", "momentum", "half_life"), ("asgd", "sgd")),
    **dict.fromkeys(("eta0", "epochs"), ("asgd", "sgd", "ftrl", "pa", "arow")),
    **dict.fromkeys(("tolerance", "max_passes"), ("exact",)),
    "average_start": ("asgd",),
}
FOR_ONE_RUN = ("epochs", "seed", "max_rows", "weighted")  # what a resumed run may set anew


def option_name(setting: str) -> str:
    return {"l2": "--lambda", "c": "-C", "shuffle": "--no-shuffle"}.get(setting, "--" + setting.replace("_", "-"))


@dataclass(frozen=True)
class Settings:
    """What the user asked for. None leaves the choice to the data."""

    algorithm: str = "asgd"
    loss: str = ""  # the algorithm's own
    delta: float | None = None
    epsilon: float | None = None
    quantile: float | None = None
    l2: float | None = None
    c: float | None = None
    scaled_lambda: float | None = None
    l1: float | None = None
    bias: str = "free"
    scale: str = "auto"
    epochs: int | None = None
    schedule: str | None = None
    eta0: float | None = None
    momentum: float | None = None
    average_start: int | None = None
    class_weight: str | tuple[tuple[float, float], ...] = ()  # BALANCED, or pairs of label and weight
    weighted: bool = False
    multilabel: bool = False
    rank: bool = False
    shuffle: bool = True
    seed: int = 0
    max_rows: int | None = None
    half_life: int | None = None
    tolerance: float | None = None
    max_passes: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "loss", self.loss or DEFAULT_LOSSES.get(self.algorithm, "log"))
        if self.algorithm in ONLY_FOR["schedule"]:
            object.__setattr__(self, "schedule", self.schedule or "adaptive")
        self._check_ranges()
        self._check_algorithm()
        self._check_kind()
        if sum(penalty is not None for penalty in (self.l2, self.c, self.scaled_lambda)) > 1:
            raise UsageError("--lambda, -C and --scaled-lambda all set the penalty; give one of them")
        if self.l1 is not None and self.scaled_lambda is not None:
            raise UsageError("--l1 does not go with --scaled-lambda, which may be in other units; use --lambda")
        if self.momentum is not None and (self.schedule == "adaptive" or self.l1 is not None):
            raise UsageError("--momentum needs --schedule decay or constant, and does not go with --l1")
        for loss, option in LOSS_OPTIONS.items():
            if getattr(self, option) is not None and self.loss != loss:
                raise UsageError(f"--{option} needs --loss {loss}")
        if self.half_life and (self.average_start is not None or (self.epochs or 1) > 1):
            raise UsageError(
                "--half-life takes one pass, and sets the average itself; drop --epochs and --average-start"
            )
        if self.half_life:
            object.__setattr__(self, "shuffle", False)  # the order of the rows is their age
        if self.class_weight and self.regression:
            raise UsageError(f"--class-weight needs classes, and --loss {self.loss} is a regression")

    @property
    def regression(self) -> bool:
        return self.loss in REGRESSION_LOSSES

    @property
    def kind(self) -> str:
        return MULTILABEL if self.multilabel else RANK if self.rank else REGRESSION if self.regression else CLASSES

    @property
    def given_lambda(self) -> float | None:
        """None if it is to be chosen, or follows from -C."""
        if self.algorithm not in PENALISED or (self.l1 is not None and self.l2 is None and self.c is None):
            return 0.0
        return self.scaled_lambda if self.l2 is None else self.l2

    @property
    def one_step_size(self) -> bool:
        return self.schedule in ("decay", "constant")

    @property
    def penalty_as_written(self) -> bool:
        """Under automatic scaling, a penalty from the user applies to the features as they stand in the file."""
        return self.scale == "auto" and any(penalty is not None for penalty in (self.l2, self.c, self.l1))

    def _check_kind(self) -> None:
        if self.multilabel and self.rank:
            raise UsageError("--multilabel and --rank do not go together")
        if (self.multilabel or self.rank) and (self.regression or self.class_weight):
            raise UsageError(f"--{self.kind} takes neither a regression's loss nor --class-weight")
        if self.multilabel and self.weighted:
            raise UsageError("under --multilabel a first A:B is a feature; give a row's weight as cost:W")
        if self.rank and (self.bias == "penalised" or self.scale not in ("auto", "none", "maxabs")):
            raise UsageError(
                "--rank learns differences of rows, so it has no bias, and --scale is auto, none or maxabs"
            )
        if self.rank:
            object.__setattr__(self, "bias", "none")

    def _check_algorithm(self) -> None:
        algorithm = self.algorithm
        for name, algorithms in ONLY_FOR.items():
            if getattr(self, name) is not None and algorithm not in algorithms:
                hint = f"; it needs -a {' or '.join(algorithms)}"
                if algorithms is PENALISED:
                    hint = ", which has no penalty; its aggressiveness is --eta0"
                elif name == "epochs":
                    hint = ", which runs until --tolerance or --max-passes"
                raise UsageError(f"{option_name(name)} does not go with -a {algorithm}{hint}")
        if algorithm not in PENALISED and self.loss not in PASSIVE_LOSSES:
            raise UsageError(f"-a {algorithm} takes --loss {', '.join(PASSIVE_LOSSES)}")
        if algorithm not in PENALISED and self.bias == "penalised":
            raise UsageError(f"-a {algorithm} has no penalty, so the bias is free or none")
        if algorithm == "exact" and self.loss == "perceptron":
            raise UsageError("the perceptron's loss is least with no weights at all; with -a exact, use --loss hinge")
        if algorithm == "exact" and not self.shuffle:
            raise UsageError("the order of the rows means nothing to -a exact; drop --no-shuffle")

    def _check_ranges(self) -> None:
        choices = {"algorithm": ALGORITHMS, "loss": LOSSES, "schedule": SCHEDULES, "scale": SCALINGS, "bias": BIASES}
        for option, names in choices.items():
            if getattr(self, option) not in (*names, None):
                raise UsageError(f"--{option} must be one of {', '.join(names)}")
        for name in ("c", "eta0", "delta", "epochs", "max_rows", "half_life", "tolerance", "max_passes"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise UsageError(f"{option_name(name)} must be a finite number above 0, not {value}")
        for name in ("l2", "scaled_lambda", "l1", "epsilon", "average_start", "seed"):
            if (value := getattr(self, name)) is not None and not 0 <= value < math.inf:
                raise UsageError(f"{option_name(name)} must be a finite number, 0 or more, not {value}")
        if self.momentum is not None and not 0 <= self.momentum < 1:
            raise UsageError(f"--momentum must be 0 or more and below 1, not {self.momentum}")
        if self.quantile is not None and not 0 < self.quantile < 1:
            raise UsageError(f"--quantile must lie between 0 and 1, not {self.quantile}")
        for name in ("epochs", "max_rows", "half_life", "max_passes", "average_start", "seed"):
            if not isinstance(getattr(self, name), int | None):
                raise UsageError(f"{option_name(name)} must be a whole number")
        if self.class_weight != BALANCED:
            if isinstance(self.class_weight, str):
                raise UsageError(f"--class-weight is {BALANCED}, or a weight for each of some labels")
            if not all(0 < weight < math.inf for _, weight in self.class_weight):
                raise UsageError("each --class-weight must be a finite number above 0")
            if len(dict(self.class_weight)) < len(self.class_weight):
                raise UsageError("--class-weight names a label twice")


def as_options(settings: Mapping[str, Any]) -> list[str]:
    """The words for `train` that give these settings."""
    usual = {field.name: field.default for field in fields(Settings)} | {"schedule": "adaptive"}
    usual |= {"bias": "none"} if settings.get("rank") else {}
    words = []
    for name, value in settings.items():
        if name in usual and value not in (None, usual[name], []):
            if name == "class_weight" and value != BALANCED:
                value = ",".join(f"{label:.15g}={weight:.15g}" for label, weight in value)
            spelled = f"{value:.15g}" if isinstance(value, float) else str(value)
            words += [option_name(name), spelled][: 1 if isinstance(value, bool) else 2]
    return words


def check_cluster_options(cluster: str | None, workers: int | None, skip_bad_lines: int) -> None:
    if workers and not cluster:
        raise UsageError("--workers needs --cluster")
    if cluster and skip_bad_lines:
        raise UsageError("--cluster does not go with --skip-bad-lines")
