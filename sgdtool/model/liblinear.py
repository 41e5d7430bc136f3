"""LIBLINEAR's model file, in both directions.

It is a few lines of KEY VALUE, then `w`, then a line of weights for each index from 1, and one for the bias. With two
classes, a positive score means the first label.
"""

import math
from typing import BinaryIO

import numpy as np

from sgdtool.data.rows import Array
from sgdtool.errors import UsageError
from sgdtool.losses import Loss
from sgdtool.model.calibration import SHARES, Calibration
from sgdtool.model.linear import Model
from sgdtool.settings import CLASSES, MULTILABEL, REGRESSION

OPENING = b"solver_type "
LOSS_OF = {
    **dict.fromkeys(("L2R_LR", "L1R_LR", "L2R_LR_DUAL"), "log"),
    **dict.fromkeys(("L2R_L2LOSS_SVC", "L2R_L2LOSS_SVC_DUAL", "L1R_L2LOSS_SVC"), "squared-hinge"),
    **dict.fromkeys(("L2R_L1LOSS_SVC_DUAL", "MCSVM_CS"), "hinge"),
    **dict.fromkeys(("L2R_L2LOSS_SVR", "L2R_L2LOSS_SVR_DUAL"), "squared"),
    "L2R_L1LOSS_SVR_DUAL": "epsilon-insensitive",
}
LARGEST_INT = 2**31 - 1
TIE_BREAK = 1e-301  # at a score of 0 LIBLINEAR gives its second label, and we the smaller
BLOCK_LINES = 1 << 16


def read_liblinear(stream: BinaryIO) -> Model:
    """Raises ValueError or KeyError for a file that is not whole."""
    head, _, body = stream.read().replace(b"\r", b"").partition(b"\nw\n")
    fields = {words[0]: words[1:] for words in map(str.split, head.decode().splitlines()) if words}
    if (solver := fields["solver_type"][0]) not in LOSS_OF:
        raise ValueError(f"LIBLINEAR's solver {solver} is not a classifier or regression that sgdtool knows")
    loss, width, bias_value = Loss(LOSS_OF[solver]), int(fields["nr_feature"][0]), float(fields["bias"][0])
    labels = np.array([] if loss.regression else fields["label"], np.float64)
    if not body.endswith(b"\n"):
        raise ValueError("it is cut short")
    columns = len(labels) if len(labels) > 2 or solver == "MCSVM_CS" else 1
    table = np.fromstring(body, sep=" ").reshape(width + (bias_value >= 0), columns)
    if len(labels) > 2:
        table = table[:, np.argsort(labels)]
    elif len(labels):
        table = table[:, :1] * np.sign(labels[0] - labels[-1])
    used, each_against_rest = np.flatnonzero(table[:width].any(axis=1)), loss.name == "log" and len(labels) > 2
    return Model(
        kind=REGRESSION if loss.regression else CLASSES,
        loss=loss,
        classes=np.sort(labels),
        indices=(used + 1).astype(np.uint64),
        weights=table[used].astype(np.float32),
        bias=table[width:].sum(axis=0) * bias_value + TIE_BREAK * bool(len(labels) == 2 and labels[1] > labels[0]),
        penalty=math.nan,
        calibration=Calibration(SHARES, 1.0, np.zeros(columns)) if each_against_rest else None,
        pruned=solver
        not in ("L2R_LR", "L2R_LR_DUAL", "L2R_L2LOSS_SVR"),  # the others leave features that they saw at 0
        loss_known=not (each_against_rest or solver == "MCSVM_CS"),
        training={"liblinear": solver, "largest_index": width},
    )


def write_liblinear(model: Model, stream: BinaryIO) -> None:
    model = model.without_zeros()
    if reason := _obstacle(model):
        raise UsageError(f"LIBLINEAR's format cannot express this model: {reason}")
    order, width = np.argsort(model.indices), int(model.indices.max(initial=1))
    labels = model.classes[::-1] if len(model.bias) == 1 else model.classes
    head = [f"solver_type {_solver(model)}", f"nr_class {max(len(labels), 2)}"]
    head += [" ".join(["label", *(str(int(label)) for label in labels)])] * bool(len(labels))
    stream.write("\n".join([*head, f"nr_feature {width}", "bias 1", "w", ""]).encode())
    zeros, written = b"0 " * len(model.bias) + b"\n", 0
    for index, weights in zip(model.indices[order].tolist(), model.weights[order], strict=True):
        while (missing := min(index - 1 - written, BLOCK_LINES)) > 0:
            stream.write(zeros * missing)
            written += missing
        stream.write(_line(weights))
        written += 1
    stream.write(zeros * (width - written) + _line(model.bias))


def _line(numbers: Array) -> bytes:
    return " ".join([*map(repr, numbers.tolist()), "\n"]).encode()


def _solver(model: Model) -> str:
    """LIBLINEAR gives probabilities for its logistic solvers, so one of those is named only if they would be ours."""
    if not len(model.classes):
        return "L2R_L2LOSS_SVR"
    if model.loss.name == "log":
        own = model.require_probabilities()
        if own.link == SHARES or (len(model.bias) == 1 and not own.offsets.any()):
            return "L2R_LR"
        if len(model.bias) > 1:
            return "MCSVM_CS"
    return "L2R_L1LOSS_SVC_DUAL" if model.loss.name == "hinge" else "L2R_L2LOSS_SVC"


def _obstacle(model: Model) -> str | None:
    obstacles = (
        (model.kind == MULTILABEL, "it gives one label a row, and this is multilabel"),
        (model.loss.name == "poisson", "it has no exponential link"),
        (model.unit_rows, "it cannot scale rows to length 1; scale them beforehand, and train with --scale none"),
        (len(model.clipped), "it cannot clip outliers; train with --scale standard, or export as onnx or json"),
        (model.indices.min(initial=1) == 0, "its indices start at 1, and feature 0 has a weight"),
        (model.indices.max(initial=0) >= LARGEST_INT, f"its indices end at {LARGEST_INT - 1:,}"),
        (np.abs(model.classes).max(initial=0) > LARGEST_INT, "its labels are 32-bit integers"),
    )
    return next((reason for applies, reason in obstacles if applies), None)
