"""Each training option, its default and its legal combinations."""

import math
from dataclasses import dataclass

from sgdtool.errors import UsageError

ALGORITHMS = ("asgd", "sgd")
CLASS_LOSSES = ("log", "hinge", "squared-hinge", "smooth-hinge", "modified-huber", "perceptron")
REGRESSION_LOSSES = ("squared", "huber", "epsilon-insensitive", "quantile", "poisson")
LOSSES = CLASS_LOSSES + REGRESSION_LOSSES  # the loss kernel knows the regressions by their coming last
SCHEDULES = ("adaptive", "decay", "constant")
SCALINGS = ("auto", "none", "unit", "maxabs", "minmax", "standard", "whiten")
BIASES = ("free", "penalised", "none")
BALANCED = "balanced"
LOSS_OPTIONS = {"huber": "delta", "epsilon-insensitive": "epsilon", "quantile": "quantile"}
FOR_ONE_RUN = ("epochs", "seed", "max_rows", "weighted")  # what a resumed run may set anew


def option_name(setting: str) -> str:
    return {"l2": "--lambda", "c": "-C", "shuffle": "--no-shuffle"}.get(setting, "--" + setting.replace("_", "-"))


@dataclass(frozen=True)
class Settings:
    """What the user asked for. None leaves the choice to the data."""

    algorithm: str = "asgd"
    loss: str = "log"
    delta: float | None = None
    epsilon: float | None = None
    quantile: float | None = None
    l2: float | None = None
    c: float | None = None
    scaled_lambda: float | None = None
    bias: str = "free"
    scale: str = "auto"
    epochs: int | None = None
    schedule: str = "adaptive"
    eta0: float | None = None
    average_start: int | None = None
    class_weight: str | tuple[tuple[float, float], ...] = ()  # BALANCED, or pairs of label and weight
    weighted: bool = False
    shuffle: bool = True
    seed: int = 0
    max_rows: int | None = None
    half_life: int | None = None

    def __post_init__(self) -> None:
        self._check_ranges()
        if sum(penalty is not None for penalty in (self.l2, self.c, self.scaled_lambda)) > 1:
            raise UsageError("--lambda, -C and --scaled-lambda all set the penalty; give one of them")
        if self.average_start is not None and self.algorithm != "asgd":
            raise UsageError("--average-start needs -a asgd")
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
    def given_lambda(self) -> float | None:
        return self.scaled_lambda if self.l2 is None else self.l2

    @property
    def penalty_as_written(self) -> bool:
        """Under automatic scaling, a penalty from the user applies to the features as they stand in the file."""
        return self.scale == "auto" and (self.l2 is not None or self.c is not None)

    def _check_ranges(self) -> None:
        choices = {"algorithm": ALGORITHMS, "loss": LOSSES, "schedule": SCHEDULES, "scale": SCALINGS, "bias": BIASES}
        for option, names in choices.items():
            if getattr(self, option) not in names:
                raise UsageError(f"--{option} must be one of {', '.join(names)}")
        for name in ("c", "eta0", "delta", "epochs", "max_rows", "half_life"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise UsageError(f"{option_name(name)} must be a finite number above 0, not {value}")
        for name in ("l2", "scaled_lambda", "epsilon", "average_start", "seed"):
            if (value := getattr(self, name)) is not None and not 0 <= value < math.inf:
                raise UsageError(f"{option_name(name)} must be a finite number, 0 or more, not {value}")
        if self.quantile is not None and not 0 < self.quantile < 1:
            raise UsageError(f"--quantile must lie between 0 and 1, not {self.quantile}")
        if not isinstance(self.class_weight, str):
            if not all(0 < weight < math.inf for _, weight in self.class_weight):
                raise UsageError("each --class-weight must be a finite number above 0")
            if len(dict(self.class_weight)) < len(self.class_weight):
                raise UsageError("--class-weight names a label twice")
