"""The model file: a zip of NumPy arrays and a JSON header. docs/model-file.md has the layout."""

import io
import json
import math
import zipfile
from typing import IO, Any, BinaryIO

import numpy as np

from sgdtool.data.rows import Array
from sgdtool.errors import SgdtoolError, failing_as, printable
from sgdtool.losses import Loss
from sgdtool.model.calibration import LINKS, Calibration
from sgdtool.model.liblinear import OPENING, read_liblinear
from sgdtool.model.linear import Model
from sgdtool.settings import CLASSES, KINDS, LOSSES, MULTILABEL, REGRESSION
from sgdtool.state import nested

FORMAT = "sgdtool-model"
VERSION = 1
PIECE_BYTES = 1 << 19
HEADER = "header.json"
ARRAYS = {"classes": "<f8", "indices": "<u8", "weights": "<f4", "bias": "<f8", "clipped": "<i8", "bounds": "<f4"}


def write_model(model: Model, stream: BinaryIO) -> None:
    header = {
        "format": FORMAT,
        "version": VERSION,
        "task": model.kind,
        "loss": model.loss.name,
        "loss_parameter": model.loss.parameter,
        "unit_rows": model.unit_rows,
        "penalty": None if math.isnan(model.penalty) else model.penalty,
        "loss_known": model.loss_known,
        "class_weights": model.class_weights,
        "weighted": model.weighted,
        "calibration": model.calibration and model.calibration.as_json(),
        "never_empty": model.never_empty,
        "pruned": model.pruned,
        "training": model.training,
    }
    # A bare ZipInfo has a fixed date, so the same model gives the same bytes.
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header, indent=1, allow_nan=False))
        arrays = {name: np.asarray(getattr(model, name), dtype) for name, dtype in ARRAYS.items()}
        if model.indices.max(initial=0) < 1 << 32:
            arrays["indices"] = model.indices.astype("<u4")
        for name, array in (arrays | nested(state=model.state)).items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                _write_array(array, member)


def _write_array(array: Array, member: IO[bytes]) -> None:
    """In pieces that stay in cache between being gathered, checksummed and written."""
    np.lib.format.write_array_header_1_0(
        member, {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
    )
    array = np.atleast_1d(array)
    step = max(1, PIECE_BYTES * len(array) // max(array.nbytes, 1))
    for start in range(0, len(array), step):
        member.write(np.ascontiguousarray(array[start : start + step]).reshape(-1).view(np.uint8).data)


def read_model(path: str, with_state: bool = False) -> Model:
    name = printable(path)
    with failing_as(f"cannot read {name}"), open(path, "rb") as stream:
        opening = stream.peek(len(OPENING))
        if not opening.startswith((b"PK", OPENING)):
            raise SgdtoolError(f"{name}: not a sgdtool model")
        try:
            if opening.startswith(OPENING):
                return _checked(read_liblinear(stream))
            with zipfile.ZipFile(stream) as archive:
                header = json.loads(archive.read(HEADER))
                if header["format"] != FORMAT:
                    raise SgdtoolError(f"{name}: not a sgdtool model")
                if header["version"] > VERSION:
                    raise SgdtoolError(f"{name}: model format {header['version']:d} needs a newer sgdtool")
                arrays = {key: _read_array(archive, f"{key}.npy") for key in ARRAYS}
                model = _checked(_assemble(_upgraded(header), arrays))
                members = [member for member in archive.namelist() if with_state and member.startswith("state/")]
                model.state = {member[6:-4]: _read_array(archive, member) for member in members}
                return model
        except (SgdtoolError, MemoryError):
            raise
        except Exception as error:  # damage can surface as nearly any class, from zipfile, json or NumPy
            raise SgdtoolError(f"{name}: the model is damaged ({printable(str(error))[:100]})") from error


def _read_array(archive: zipfile.ZipFile, member: str) -> Array:
    content = archive.read(member)  # whole, so that its checksum is tested before any of it is trusted
    array: Array = np.load(io.BytesIO(content), allow_pickle=False)
    return array


def _upgraded(header: dict[str, Any]) -> dict[str, Any]:
    """Version 0 lacked the keys that came with more kinds of model."""
    if header["version"] > 0:
        return header
    task = REGRESSION if Loss(header["loss"]).regression else CLASSES
    return {"task": task, "loss_known": True, "calibration": None, "never_empty": False, "pruned": False} | header


def _assemble(header: dict[str, Any], arrays: dict[str, Array]) -> Model:
    fitted = header["calibration"]
    return Model(
        kind=header["task"],
        calibration=fitted
        and Calibration(fitted["link"], float(fitted["slope"]), np.array(fitted["offsets"], np.float64)),
        loss=Loss(header["loss"], float(header["loss_parameter"])),
        unit_rows=bool(header["unit_rows"]),
        penalty=math.nan if header["penalty"] is None else float(header["penalty"]),
        loss_known=bool(header["loss_known"]),
        class_weights=[(float(label), float(weight)) for label, weight in header["class_weights"]],
        weighted=bool(header["weighted"]),
        never_empty=bool(header["never_empty"]),
        pruned=bool(header["pruned"]),
        training=dict(header["training"]),
        state={},
        **{name: array.astype(ARRAYS[name], "C", casting="safe", copy=False) for name, array in arrays.items()},
    )


def _checked(model: Model) -> Model:
    """The kernels trust these shapes."""
    (classes,), (width,), (clipped,) = model.classes.shape, model.indices.shape, model.clipped.shape
    outputs = classes if classes > 2 or model.kind == MULTILABEL else 1
    fitted = model.calibration
    sound = (
        model.loss.name in LOSSES
        and model.kind in KINDS
        and model.loss.regression == (model.kind == REGRESSION)
        and (classes > 1 if model.kind == CLASSES else (classes > 0) == (model.kind == MULTILABEL))
        and (not fitted or (fitted.link in LINKS and fitted.offsets.shape == (outputs,)))
        and (not fitted or (0 < fitted.slope < math.inf and np.isfinite(fitted.offsets).all()))
        and (np.diff(model.classes) > 0).all()
        and (model.weights.shape, model.bias.shape, model.bounds.shape) == ((width, outputs), (outputs,), (clipped, 4))
        and ((model.clipped >= 0) & (model.clipped < width)).all()
        and all(np.isfinite(array).all() for array in (model.classes, model.weights, model.bias, model.bounds))
        and math.isfinite(model.loss.parameter)
        and model.scorer.features.count == width
    )
    if not sound:
        raise ValueError("its parts do not agree")
    return model
