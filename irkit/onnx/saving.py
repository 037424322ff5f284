"""Writes an export: as one file, or with its weights in a second where protobuf cannot hold them."""

from pathlib import Path
from typing import BinaryIO

import onnx
from onnx import helper

from irkit.ir.atomic import write_file, write_pair

LARGEST_FILE = 2**31 - 2**20
"""Protobuf's limit, less room for the ports and the framing."""
_PAGE = 4096  # a runtime can map a tensor that starts on one, and smaller tensors stay in the graph


def onnx_paths(proto: onnx.ModelProto, path: Path) -> list[Path]:
    """The files that `save_onnx` writes."""
    return [path, path.with_name(f"{path.name}.data")] if _is_large(proto) else [path]


def save_onnx(proto: onnx.ModelProto, path: Path) -> None:
    _, *external = onnx_paths(proto, path)
    if not external:
        return write_file(path, lambda file: file.write(proto.SerializeToString()))
    graph, offsets = _without_weights(proto, external[0].name)

    def write_weights(file: BinaryIO) -> None:
        for position, offset in offsets.items():
            file.seek(offset)
            file.write(proto.graph.initializer[position].raw_data)

    write_pair(path, lambda file: file.write(graph.SerializeToString()), external[0], write_weights)


def check_onnx(proto: onnx.ModelProto) -> None:
    """The checker takes no large model from memory, but it does not look for a location that starts with #."""
    onnx.checker.check_model(_without_weights(proto, "#weights")[0] if _is_large(proto) else proto)


def _is_large(proto: onnx.ModelProto) -> bool:
    weights = sum(len(tensor.raw_data) + len(tensor.name) for tensor in proto.graph.initializer)
    return bool(weights + sum(node.ByteSize() for node in proto.graph.node) > LARGEST_FILE)


def _without_weights(proto: onnx.ModelProto, location: str) -> tuple[onnx.ModelProto, dict[int, int]]:
    """A copy whose weights point into a file, and for the position of each among the initialisers, its offset there."""
    made = onnx.ModelProto(**{field.name: value for field, value in proto.ListFields() if field.name != "graph"})
    made.graph.CopyFrom(helper.make_graph(proto.graph.node, proto.graph.name, proto.graph.input, proto.graph.output))
    offsets, end = {}, 0
    for position, tensor in enumerate(proto.graph.initializer):
        if (length := len(tensor.raw_data)) < _PAGE:
            made.graph.initializer.append(tensor)
            continue
        offsets[position] = end + -end % _PAGE
        end = offsets[position] + length
        pointer = made.graph.initializer.add(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims)
        pointer.data_location = onnx.TensorProto.EXTERNAL
        for key, value in {"location": location, "offset": offsets[position], "length": length}.items():
            pointer.external_data.add(key=key, value=str(value))
    return made, offsets
