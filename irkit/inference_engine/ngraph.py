"""The little of `ngraph` with which the samples of 2021 replaced `net.layers`: a list of ops to read."""

import json
from contextlib import suppress
from typing import Any

from irkit.inference_engine.errors import Partial
from irkit.inference_engine.network import IENetwork
from irkit.ir.graph import running_order
from irkit.ir.model import Layer

_CLASS_NAMES = {"ReLU": "Relu", "PReLU": "PRelu", "SoftMax": "Softmax"}


class Node(Partial):
    def __init__(self, layer: Layer) -> None:
        self._layer, self.friendly_name = layer, layer.name
        self.shape = list((layer.outputs or layer.inputs)[0].shape)

    def get_friendly_name(self) -> str:
        return self.friendly_name

    def get_type_name(self) -> str:
        return "Constant" if self._layer.is_constant else _CLASS_NAMES.get(self._layer.type, self._layer.type)

    def get_output_shape(self, index: int) -> list[int]:
        return list(self._layer.outputs[index].shape)

    def _get_attributes(self) -> dict[str, Any]:
        """Public in all but its name: the YOLO demos read their anchors with it."""
        return {name: _parsed(text) for name, text in self._layer.attributes.items()}


class Function(Partial):
    def __init__(self, network: IENetwork) -> None:
        self._network = network

    def get_ordered_ops(self) -> list[Node]:
        return list(map(Node, running_order(self._network._model)))

    get_ops = get_ordered_ops

    def get_parameters(self) -> list[Node]:
        return [Node(layer) for layer in self._network._model.layers if layer.is_input]

    def get_results(self) -> list[Node]:
        return [Node(layer) for layer, _ in self._network._model.results]


def function_from_cnn(cnn_network: IENetwork) -> Function:
    return Function(cnn_network)


def _parsed(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(f"[{text}]" if "," in text or not text else text)
    return text
