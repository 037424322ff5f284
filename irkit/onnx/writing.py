"""Turns a finished graph into protobuf: names its tensors, and leaves out what no output needs."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper

from irkit import __version__
from irkit.errors import UnsupportedError
from irkit.ir.model import Shape
from irkit.onnx.graph import Body, OnnxGraph, OnnxNode, Operand, Stored, Value

_OPSET, _BLOCK_OPSET = 18, 21
"""The second brought 4-bit integers and scales by group. Only a model that has those needs a runtime so new."""
_IR_VERSIONS = {_OPSET: 8, _BLOCK_OPSET: 10}  # the oldest that have them
_NARROW_TYPES = {"u4": "UINT4", "i4": "INT4", "bf16": "BFLOAT16"}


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
        opset_imports=[helper.make_opsetid("", writer.opset)],
        ir_version=_IR_VERSIONS[writer.opset],
        producer_name="irkit",
        producer_version=__version__,
    )
    for label, (code, shape, content) in writer.constants.items():
        tensor = made.graph.initializer.add(name=label, data_type=code, dims=shape)
        tensor.raw_data = content.tobytes()
    if writer.opset == _BLOCK_OPSET:
        _rename_sampling_modes(made.graph)
    return made


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)


def _rename_sampling_modes(graph: onnx.GraphProto) -> None:
    """Of the nodes that forms write, only GridSample is spelt otherwise in the newer opset."""
    for node in (each for each in all_nodes(graph) if each.op_type == "GridSample"):
        for mode in (each for each in node.attribute if each.name == "mode"):
            mode.s = mode.s.removeprefix(b"bi")


def _encoded(value: Value, items: np.ndarray) -> tuple[int, np.ndarray]:
    """A constant's ONNX type, and an array with the bytes of the file."""
    content = np.ascontiguousarray(items, items.dtype.newbyteorder("<")).ravel()
    if not (isinstance(value, Stored) and value.kind.name in _NARROW_TYPES):
        return _code(items.dtype), content
    if value.kind.bits == 4:
        halves = np.pad(content.view(np.uint8), (0, content.size % 2)) & 15
        content = halves[::2] | halves[1::2] << 4
    return getattr(onnx.TensorProto, _NARROW_TYPES[value.kind.name]), content


def _needs_blocks(node: OnnxNode) -> bool:
    return "block_size" in node.attributes or any(isinstance(x, Stored) and x.kind.bits == 4 for x in node.inputs)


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
        self.constants: dict[str, tuple[int, Shape, np.ndarray]] = {}
        self.opset = _OPSET
        self._uses = {"": 0}
        self._by_content: dict[tuple[object, ...], str] = {}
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
        """Equal constants, such as tied weights, are stored once."""
        code, content = _encoded(value, array)
        key = code, array.shape, hashlib.sha256(content.data).digest()
        if key not in self._by_content:
            self._by_content[key] = self.claim(value, value.hint)
            self.constants[self._by_content[key]] = code, array.shape, content
        return self._by_content[key]

    def nodes(self, nodes: Sequence[OnnxNode], outputs: Sequence[Value]) -> list[onnx.NodeProto]:
        """Walks backwards, so that a node is written only once something needs it."""
        self._needed.update(map(_origin, outputs))
        written = []
        for node in reversed(nodes):
            if not self._needed.isdisjoint(node.outputs):
                self._needed.update(_origin(each) for each in node.inputs if each is not None)
                if _needs_blocks(node):
                    self.opset = _BLOCK_OPSET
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
