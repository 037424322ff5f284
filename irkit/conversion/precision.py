"""Changes the precision in which a model stores its weights."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from irkit.analysis.dataflow import Dataflow
from irkit.errors import UnsupportedError
from irkit.ir.element_types import EXACT_HALF_INTEGERS, F16, F32, LARGEST_HALF, ElementType, find_element_type
from irkit.ir.graph import all_layers, graphs, redirect
from irkit.ir.model import Layer, Model, Ref, blame
from irkit.ir.weights import Blob
from irkit.ops.builder import Builder
from irkit.rewrite.widening import decompressed, widened

_STANDS_FOR_INFINITY = 1e38


def with_precision(model: Model, kind: ElementType) -> Model:
    """A copy whose weights are FP16 or FP32."""
    if kind == F32 and not model.is_legacy:
        return widened(model, keep_weights=False)
    made = model.copy()
    if made.is_legacy:
        _retype_legacy(made, kind)
    else:
        _compress(made)
    return made


def _largest_finite(values: np.ndarray) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def _to_half(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return values.astype(np.float16)


def _overflows(values: np.ndarray) -> bool:
    return bool((np.isinf(_to_half(values)) & np.isfinite(values)).any())


def _refuse_overflow(culprits: list[tuple[str, np.ndarray]]) -> None:
    if culprits:
        listed = ", ".join(f"{name} reaches {_largest_finite(values):.4g}" for name, values in culprits)
        raise UnsupportedError(
            f"These weights overflow FP16, whose largest value is {LARGEST_HALF:.0f}: {listed}. "
            "Cut these layers off with `irkit cut`, and run them on the host."
        )


def _compress(model: Model) -> None:
    """Stores each weight as FP16 behind a Convert, as OpenVINO does. Inputs and outputs keep their types."""
    indices = Dataflow(model).index_constants
    chosen = {graph: [each for each in _compressible(graph) if each not in indices] for graph in graphs(model)}
    weights = ((graph, layer, graph.constant(layer)) for graph, layers in chosen.items() for layer in layers)
    _refuse_overflow([(_described(graph, layer), each) for graph, layer, each in weights if _overflows(each)])
    for graph, layers in chosen.items():
        builder = Builder(graph)
        redirect(graph, {Ref(each.id): decompressed(builder, each, _to_half(graph.constant(each))) for each in layers})


def _described(model: Model, constant: Layer) -> str:
    """A constant's own name is often a bare number, so the layer that reads it is named too."""
    reader = next((layer for layer in model.layers if Ref(constant.id) in layer.sources), constant)
    return f"{constant.name!r} of layer {reader.name_in_file!r}"


def _compressible(model: Model) -> Iterator[Layer]:
    for layer in model.layers:
        if layer.is_constant and model.type_of(Ref(layer.id)) == F32:
            values = model.constant(layer)
            vanishes = values.any() and not _to_half(values).any()  # as an epsilon would
            is_mask = values.size == 1 and _largest_finite(values) > _STANDS_FOR_INFINITY
            if not vanishes and not is_mask:
                yield layer


def _retype_legacy(model: Model, kind: ElementType) -> None:
    other = F32 if kind == F16 else F16

    def retyped(precision: str | None) -> str | None:
        return kind.precision if find_element_type(precision) == other else precision

    blobs = [(layer, name) for graph, layer in all_layers(model) for name in _blobs_of_type(graph, layer, other)]
    if kind == F16:
        _require_half_range(model, blobs)
    stored: dict[tuple[int, int, int], Blob] = {}  # blobs that shared bytes share them again
    for layer, name in blobs:
        old = layer.blobs[name]
        key = (id(old.source), old.offset, old.size)
        if key not in stored:
            stored[key] = Blob.of(_values(layer, name, other).astype(kind.dtype))
        layer.blobs[name] = replace(stored[key], precision=retyped(old.precision))
    for graph in graphs(model):
        for layer in graph.layers:
            stated = layer.precision or graph.precision or any(port.precision for port in layer.outputs)
            layer.precision = retyped(layer.precision if stated else F32.precision)
            for port in (*layer.inputs, *layer.outputs):
                port.precision = retyped(port.precision)
        graph.precision = retyped(graph.precision)


def _blobs_of_type(model: Model, layer: Layer, kind: ElementType) -> list[str]:
    if layer.kind == "binaryconvolution":  # its weights are bits, whatever its precision says
        return []
    with blame(layer):
        return [name for name in layer.blobs if model.blob_type(layer, name) == kind]


def _values(layer: Layer, name: str, kind: ElementType) -> np.ndarray:
    with blame(layer):
        return layer.blobs[name].decoded(kind)


def _require_half_range(model: Model, blobs: list[tuple[Layer, str]]) -> None:
    weights = [(layer, name, _values(layer, name, F32)) for layer, name in blobs]
    _refuse_overflow([(f"<{name}> of layer {layer.name!r}", each) for layer, name, each in weights if _overflows(each)])
    indices = Dataflow(model).index_constants
    for layer, _, values in weights:
        if layer in indices and _rounds_indices(values):
            with blame(layer):
                raise UnsupportedError(
                    f"It holds sizes or indices above {EXACT_HALF_INTEGERS}, which FP16 would round. "
                    "Convert to IR v10 or v11 as well, where they are integers."
                )


def _rounds_indices(values: np.ndarray) -> bool:
    large = values[np.abs(values) > EXACT_HALF_INTEGERS]
    return bool((np.trunc(large) != np.trunc(_to_half(large))).any())
