"""A model as an ONNX graph. This is the only importer of onnx. docs/export.md has its inputs and outputs."""

from itertools import count
from typing import Any, BinaryIO

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from sgdtool import __version__
from sgdtool.errors import UsageError
from sgdtool.model.calibration import SHARES, SOFTMAX, Calibration
from sgdtool.model.linear import Model, bounded_zeros
from sgdtool.settings import MULTILABEL

OPSET, IR_VERSION = 13, 7  # those of ONNX 1.8, which any runtime in use can read
WIDEST = 2**31 - 1
LARGEST_FILE = 2**31 - 2**20


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.outputs: list[Any] = []
        self._numbers = count()

    def apply(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """An input is the name of a value, or a constant."""
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        result = f"{operator.lower()}_{next(self._numbers)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def give(self, name: str, value: str, kind: int, columns: int | None) -> None:
        self.nodes.append(helper.make_node("Cast", [value], [name], to=kind))
        self.outputs.append(helper.make_tensor_value_info(name, kind, ["rows", columns] if columns else ["rows"]))

    def _constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant_{next(self._numbers)}"))
        return str(self.constants[-1].name)


def write_onnx(model: Model, stream: BinaryIO) -> None:
    width, outputs = max(int(model.indices.max(initial=0)), model.training.get("largest_index", 0)) + 1, len(model.bias)
    if width > WIDEST:
        raise UsageError(f"ONNX cannot express this model: its input is dense, and would have {width:,} columns")
    if 8 * (model.weights.size + len(model.indices) * (1 + 4 * bool(len(model.clipped)))) > LARGEST_FILE:
        raise UsageError("ONNX cannot express this model: its files end at 2 GB")
    graph = Graph()
    scores = _scores(graph, model)
    if not len(model.classes):
        graph.give(
            "value", graph.apply("Exp", scores) if model.loss.name == "poisson" else scores, TensorProto.DOUBLE, 1
        )
    else:
        if model.kind == MULTILABEL:
            marks = graph.apply("Greater", scores, 0.0)
            if model.never_empty:
                marks = graph.apply(
                    "Or", marks, graph.apply("Equal", graph.apply("ArgMax", scores, axis=1), np.arange(outputs))
                )
            graph.give("label", marks, TensorProto.BOOL, outputs)
        else:
            sides = graph.apply("Mul", scores, [0.0, 1.0]) if outputs == 1 else scores
            best = graph.apply("ArgMax", sides, axis=1, keepdims=0)
            graph.give("label", graph.apply("Gather", model.classes.astype(np.int64), best), TensorProto.INT64, None)
        graph.give("score", scores, TensorProto.DOUBLE, outputs)
        if model.calibrated:
            graph.give("proba", _probabilities(graph, scores, model.calibrated), TensorProto.DOUBLE, outputs)
    features = helper.make_tensor_value_info("features", TensorProto.FLOAT, ["rows", width])
    whole = helper.make_model(
        helper.make_graph(graph.nodes, "linear", [features], graph.outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="sgdtool",
        producer_version=__version__,
    )
    helper.set_model_props(whole, {"labels": ",".join(str(int(label)) for label in model.classes)})
    stream.write(whole.SerializeToString())


def _scores(graph: Graph, model: Model) -> str:
    """In doubles, as a feature's offset may be far larger than its spread."""
    apply, bias, weights = graph.apply, model.bias, model.weights.astype(np.float64)
    if not len(weights):
        return apply("Add", apply("Mul", apply("Cast", "features", to=TensorProto.DOUBLE), 0.0), bias)
    values = apply("Cast", apply("Gather", "features", model.indices.astype(np.int64), axis=1), to=TensorProto.DOUBLE)
    if model.unit_rows:
        every = apply("Cast", "features", to=TensorProto.DOUBLE)
        squares = apply("ReduceSum", apply("Mul", every, every), np.array([1]))
        values = apply("Div", values, apply("Sqrt", apply("Add", squares, 1e-300)))
    if len(model.clipped):
        bounds = np.tile([-np.inf, np.inf, 0, 0], (len(model.indices), 1))
        bounds[model.clipped] = model.bounds
        low, high, below, above = bounds.T
        values = apply(
            "Where", apply("Less", values, low), below, apply("Where", apply("Greater", values, high), above, values)
        )
        bias = bias - bounded_zeros(bounds) @ weights
    return apply("Add", apply("MatMul", values, weights), bias)


def _probabilities(graph: Graph, scores: str, calibration: Calibration) -> str:
    apply = graph.apply
    logits = apply("Add", apply("Mul", scores, calibration.slope), calibration.offsets)
    if calibration.link == SOFTMAX:
        return apply("Softmax", logits, axis=1)
    each = apply("Div", 1.0, apply("Add", apply("Exp", apply("Neg", logits)), 1.0))
    return apply("Div", each, apply("ReduceSum", each, np.array([1]))) if calibration.link == SHARES else each
