"""Turns a finished graph into protobuf: names its tensors, and leaves out what no output needs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from irkit import __version__
from irkit.errors import UnsupportedError
from irkit.onnx.graph import Body, OnnxGraph, OnnxNode, Operand, Value

OPSET = 18
_IR_VERSION = 8  # the oldest that has this opset, so that the most runtimes read it
_SHARED_BYTES = 256


def model_proto(
    name: str, graph: OnnxGraph, inputs: Mapping[str, Operand], outputs: Mapping[str, Operand]
) -> onnx.ModelProto:
    writer = _Writer()
    for label, operand in inputs.items():
        writer.claim(operand, label)
    for label, operand in outputs.items():
        if inputs.get(label) is not _origin(operand):
            fresh = not (_origin(operand).constant or _origin(operand) in writer.names)
            writer.claim(_origin(operand) if fresh else operand.then("Identity"), label)
    nodes = writer.nodes(graph.nodes, [value for value, label in writer.names.items() if label in outputs])
    ports = [[_port(label, operand) for label, operand in side.items()] for side in (inputs, outputs)]
    made = helper.make_model(
        helper.make_graph(nodes, name or "model", *ports),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=_IR_VERSION,
        producer_name="irkit",
        producer_version=__version__,
    )
    for label, array in writer.constants.items():
        made.graph.initializer.append(numpy_helper.from_array(array, label))
    return made


def _origin(value: Value) -> Value:
    while isinstance(value, Operand) and value.source is not None:
        value = value.source
    return value


def _code(dtype: np.dtype) -> int:
    if dtype.kind not in "fiub":
        raise UnsupportedError("An input or output is not of a numeric type, and irkit exports only numbers.")
    return int(helper.np_dtype_to_tensor_dtype(dtype))


def _port(name: str, operand: Operand) -> onnx.ValueInfoProto:
    sizes = [f"{name}_{axis}" if size < 0 else size for axis, size in enumerate(operand.shape)]
    return helper.make_tensor_value_info(name, _code(operand.type), sizes)


class _Writer:
    def __init__(self) -> None:
        self.names: dict[Value, str] = {}
        self.constants: dict[str, np.ndarray] = {}
        self._uses = {"": 0}
        self._small: dict[tuple[object, ...], str] = {}
        self._needed: set[Value] = set()

    def claim(self, value: Value, wish: str) -> str:
        name = wish
        while name in self._uses:
            self._uses[wish] += 1
            name = f"{wish}_{self._uses[wish]}"
        self._uses[name], self.names[value] = 0, name
        return name

    def name(self, value: Value | None) -> str:
        if value is None:
            return ""
        value = _origin(value)
        if value not in self.names:
            self.names[value] = (
                self._constant(value, value.constant()) if value.constant else self.claim(value, value.hint)
            )
        return self.names[value]

    def _constant(self, value: Value, array: np.ndarray) -> str:
        key = (array.dtype, array.shape, array.tobytes()) if array.nbytes <= _SHARED_BYTES else (value,)
        if key not in self._small:
            self._small[key] = self.claim(value, value.hint)
            self.constants[self._small[key]] = array
        return self._small[key]

    def nodes(self, nodes: Sequence[OnnxNode], outputs: Sequence[Value]) -> list[onnx.NodeProto]:
        """Walks backwards, so that a node is written only once something needs it."""
        self._needed.update(map(_origin, outputs))
        written = []
        for node in reversed(nodes):
            if not self._needed.isdisjoint(node.outputs):
                self._needed.update(_origin(each) for each in node.inputs if each is not None)
                made = [self.name(each) for each in node.outputs]
                attributes = {name: self._attribute(value) for name, value in node.attributes.items()}
                written.append(
                    helper.make_node(node.type, list(map(self.name, node.inputs)), made, made[0], **attributes)
                )
        return written[::-1]

    def _attribute(self, value: Any) -> Any:
        if isinstance(value, Body):
            nodes = self.nodes(value.nodes, value.outputs)
            ports = [[self._body_port(each) for each in side] for side in (value.inputs, value.outputs)]
            return helper.make_graph(nodes, self.name(value.outputs[0]), *ports)
        if isinstance(value, np.dtype):
            return _code(value)
        return int(value) if isinstance(value, bool) else np.asarray(value).tolist()

    def _body_port(self, value: Value) -> onnx.ValueInfoProto:
        # Only the rank: a value that a loop carries may change its size.
        shape = [None] * value.rank if isinstance(value, Operand) else None
        return helper.make_tensor_value_info(self.name(value), _code(value.type), shape)
