"""--require and --keep-best: is a model good enough to be used?"""

import math
import operator
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from sgdtool.errors import GateError, UsageError, printable

LOWER_IS_BETTER = ("loss", "cost", "error", "balanced_error", "rmse", "mae")
HIGHER_IS_BETTER = ("auc", "average_precision", "precision", "recall", "f1", "r2")
COMMON_KEYS = ("rows", "loss", "cost", "error", "baseline_error", "unseen_features")
CLASS_KEYS = ("balanced_error", "auc", "average_precision", "precision", "recall", "f1")
CLASS_DETAILS = ("auc_tolerance", "baseline_loss", "unseen_label_rows")
REGRESSION_KEYS = ("rmse", "mae", "r2")
RELATIONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


class Gate(NamedTuple):
    key: str
    relation: str
    bound: float
    source: str = "required"

    @classmethod
    def parse(cls, text: str) -> "Gate":
        found = re.fullmatch(r"\s*(\w+)\s*([<>]=?)\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*(%?)\s*", text)
        if not found:
            raise UsageError(f"--require takes the like of 'auc>=0.9', in quotes, not '{printable(text)}'")
        key, relation, bound, percent = found.groups()
        return cls(key.removeprefix("test_"), relation, float(bound) / (100 if percent else 1))

    @classmethod
    def no_worse(cls, key: str, old_report: dict[str, Any]) -> "Gate":
        lower = key in LOWER_IS_BETTER
        worst = math.inf if lower else -math.inf
        return cls(
            key, "<=" if lower else ">=", worst if old_report[key] is None else old_report[key], "the old model's"
        )


def check_keys(keys: Iterable[str], regression: bool) -> None:
    known = COMMON_KEYS + (REGRESSION_KEYS if regression else CLASS_KEYS + CLASS_DETAILS)
    for key in keys:
        if key not in known:
            raise UsageError(f"this kind of model has no figure '{key}'; choose from {', '.join(known)}")


def judge(gates: Iterable[Gate], report: dict[str, Any]) -> str:
    """The verdict, with its figures. It is raised if any gate is not met."""
    verdicts, passed = [], True
    for gate in gates:
        value = report.get(gate.key)
        met = value is not None and RELATIONS[gate.relation](value, gate.bound)
        figure = "undefined" if value is None else f"{value:.7g}"
        verdicts.append(f"{gate.key} {figure} is {'not ' * (not met)}{gate.relation} {gate.bound:.7g} ({gate.source})")
        passed = passed and met
    if not passed:
        raise GateError(f"gate failed: {'; '.join(verdicts)}")
    return f"gate passed: {'; '.join(verdicts)}"
