"""A model as JSON, with all that scoring needs. docs/export.md has the layout."""

import json
from typing import BinaryIO

import numpy as np

from sgdtool.model.linear import Model


def write_json(model: Model, stream: BinaryIO) -> None:
    model = model.without_zeros()
    order, calibration = np.argsort(model.indices), model.calibrated
    bounds = zip(model.indices[model.clipped].tolist(), model.bounds.tolist(), strict=True)
    content = {
        "task": model.kind,
        "loss": model.loss.name,
        "labels": [int(label) for label in model.classes],
        "bias": model.bias.tolist(),
        "weights": dict(zip(model.indices[order].tolist(), model.weights[order].tolist(), strict=True)),
        "never_empty": model.never_empty,
        "unit_rows": model.unit_rows,
        "bounds": {index: dict(zip(("low", "high", "below", "above"), own, strict=True)) for index, own in bounds},
        "calibration": calibration and calibration.as_json(),
    }
    stream.write(json.dumps(content).encode() + b"\n")
