"""--require and --keep-best: is a model good enough to be used?"""

import math
import operator
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from sgdtool.errors import GateError, UsageError, printable
from sgdtool.settings import CLASSES, MULTILABEL, RANK, REGRESSION

LOWER_IS_BETTER = ("loss", "cost", "error", "balanced_error", "log_loss", "rmse", "mae")
COMMON_KEYS = ("rows", "loss", "cost", "error", "baseline_error", "unseen_features")
# For each kind of task: the figures of merit, and the rest. K stands for any depth.
MERITS = {
    CLASSES: ("balanced_error", "log_loss", "auc", "average_precision", "precision", "recall", "f1"),
    REGRESSION: ("rmse", "mae", "r2"),
    MULTILABEL: ("log_loss", "micro_f1", "macro_f1", "precision", "recall", "precision_at_K"),
    RANK: ("map", "ndcg_at_K"),
}
DETAILS = {CLASSES: ("auc_tolerance", "baseline_loss", "unseen_label_rows"), RANK: ("queries", "relevant_queries")}
USUAL_DEPTHS = {MULTILABEL: (1, 3, 5), RANK: (1, 3, 5, 10)}
RELATIONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


class Gate(NamedTuple):
    key: str
    relation: str
    bound: float
    source: str = "required"

    @classmethod
    def parse(cls, text: str) -> "Gate":
        found = re.fullmatch(r"\s*([\w@]+)\s*([<>]=?)\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*(%?)\s*", text)
        if not found:
            raise UsageError(f"--require takes the like of 'auc>=0.9', in quotes, not '{printable(text)}'")
        key, relation, bound, percent = found.groups()
        return cls(report_key(key), relation, float(bound) / (100 if percent else 1))

    @classmethod
    def no_worse(cls, key: str, old_report: dict[str, Any]) -> "Gate":
        lower = key in LOWER_IS_BETTER
        worst = math.inf if lower else -math.inf
        return cls(
            key, "<=" if lower else ">=", worst if old_report[key] is None else old_report[key], "the old model's"
        )


def report_key(written: str) -> str:
    """Users may write ndcg@10 for ndcg_at_10, and test_loss for loss."""
    return written.removeprefix("test_").replace("@", "_at_")


def general_key(key: str) -> str:
    return re.sub(r"_at_[1-9]\d{0,8}$", "_at_K", key)


def check_keys(keys: Iterable[str], kind: str, merits_only: bool = False) -> list[int]:
    """Returns the depths that the keys ask for."""
    known = (
        ("loss", "cost", "error", *MERITS[kind]) if merits_only else COMMON_KEYS + MERITS[kind] + DETAILS.get(kind, ())
    )
    depths = []
    for key in keys:
        if general_key(key) not in known or key.endswith("_K"):
            raise UsageError(f"this kind of model has no figure '{printable(key)}'; choose from {', '.join(known)}")
        depths += [int(key.rpartition("_")[2])] if "_at_" in key else []
    return depths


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
