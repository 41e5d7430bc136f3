"""What a model is, and what it has learned."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from sgdtool.data.sources import find_sources
from sgdtool.data.unpack import unpacked
from sgdtool.errors import SgdtoolError
from sgdtool.model.linear import Model

INDEXED_NAME = re.compile(r"\s*(\d{1,20})(?:\s*[:,]\s*|\s+)(\S.*?)\s*")


def read_names(path: str, first_index: int) -> dict[int, str]:
    """Every line is `INDEX NAME`, or else each line is a name, and they count from `first_index`."""
    names: dict[int, str] = {}
    for source in find_sources([path]):
        with unpacked(source) as stream:
            text = b"".join(stream.scan(np.inf)).decode("utf-8-sig", "backslashreplace")
        if "\0" in text:
            raise SgdtoolError(f"{source.name}: this is UTF-16 or binary; save the names as UTF-8")
        lines = re.split(r"\r\n?|\n", text)
        indexed = [INDEXED_NAME.fullmatch(line) for line in lines if line.strip()]
        names |= (
            {int(line[1]): line[2] for line in indexed if line}
            if all(indexed)
            else {index: name for index, name in enumerate(lines, first_index) if name}
        )
    return names


def describe_model(model: Model, top: int, names: Mapping[int, str]) -> dict[str, Any]:
    """With the `top` heaviest weights of each output."""
    training, calibration = model.training, model.calibrated
    labels = [int(label) for label in model.classes]
    outputs = []
    for column, label in enumerate(labels[-len(model.bias) :] or [None]):
        weights = model.weights[:, column]
        sizes = np.abs(weights)
        near_top = np.flatnonzero(
            (sizes > 0) & (sizes >= np.partition(sizes, -top)[-top] if 0 < top < len(sizes) else True)
        )
        places = near_top[np.lexsort((model.indices[near_top], -sizes[near_top]))][:top]
        heaviest = [
            {"index": index, "name": names.get(index) or None, "weight": float(str(weight))}
            for index, weight in zip(model.indices[places].tolist(), weights[places], strict=True)
        ]
        outputs.append({"label": label, "bias": float(model.bias[column]), "heaviest": heaviest})
    nonzero = int(np.count_nonzero(model.weights))
    seen = training.get("features_seen", len(model.indices))
    return {
        "task": model.kind,
        "loss": model.loss.name,
        "labels": labels,
        "features": seen,
        "nonzero_weights": nonzero,
        "sparsity": 1 - nonzero / (seen * len(model.bias)) if seen else 0.0,
        "clipped_features": model.indices[model.clipped].tolist(),
        "calibration": calibration and calibration.as_json(),
        **{key: training.get(key) for key in ("settings", "chosen", "rows_learned", "converged", "liblinear")},
        "history": training.get("history", []),
        "outputs": outputs,
    }
