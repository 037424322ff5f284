"""What a file records about itself. The XML is enough."""

import math
from collections import Counter
from dataclasses import dataclass

from irkit.analysis.compression import dequantisations
from irkit.analysis.model_info import FOLDED_SECTION, read_model_info
from irkit.analysis.traits import traits_of
from irkit.errors import UnsupportedError
from irkit.ir.element_types import find_element_type
from irkit.ir.graph import all_layers
from irkit.ir.model import Layer, Model, find_element
from irkit.ir.provenance import recorded_elements, recorded_value
from irkit.ops.traits import Family
from irkit.text import counted

_PREPROCESSING = ("mean_values", "mean_file", "scale", "scale_values", "reverse_input_channels")
_RESIZING = ("resize_type", "pad_value")


@dataclass(frozen=True)
class Preprocessing:
    name: str
    value: str
    applied_by: str
    """`graph`: it is part of the model. `caller`: the input needs it. `nobody`: it is recorded, but never applied."""


def recorded_preprocessing(model: Model) -> list[Preprocessing]:
    """The converter's options and irkit's, an exporter's hints for applications, and a legacy <pre-process>."""
    found, info = [], read_model_info(model)
    in_graph = info.in_graph.union(_RESIZING if info.is_embedded else ())
    for section in recorded_elements(model, "cli_parameters", "conversion_parameters", "model_info"):
        asks = section.tag == "model_info"
        for each in section.children:
            if each.tag in (_PREPROCESSING + _RESIZING if asks else _PREPROCESSING) and (value := recorded_value(each)):
                found.append(Preprocessing(each.tag, value, "caller" if asks and each.tag not in in_graph else "graph"))
    for section in recorded_elements(model, FOLDED_SECTION):
        found += [Preprocessing(step.tag, recorded_value(step), "graph") for step in section.children]
    if recorded := find_element(model.extras, "pre-process"):
        for tag, applied_by in (("mean", "graph"), ("scale", "nobody")):
            values = [each.attributes.get("value") for channel in recorded.children for each in channel.find_all(tag)]
            if values:
                text = "an image in the .bin" if None in values else f"[{','.join(filter(None, values))}]"
                found.append(Preprocessing(f"pre-process {tag}", text, applied_by))
    return list(dict.fromkeys(found))


def takes_raw_pixels(model: Model) -> bool:
    """Whether the file records that its graph subtracts a mean or divides by a scale."""
    steps = (step.name for step in recorded_preprocessing(model) if step.applied_by == "graph")
    return any("mean" in name or "scale" in name for name in steps)


def stored_precision(graph: Model, layer: Layer, blob: str) -> str:
    """The element type of a blob, in the spelling of `precision` attributes."""
    if layer.kind == "binaryconvolution" and blob == "weights":
        return "BIN"
    try:
        return graph.blob_type(layer, blob).precision
    except UnsupportedError:
        return "unknown"


def weights_precision(model: Model) -> str:
    """The type of most bytes of weights, sizes and axes aside. A model without weights has that of its first input."""
    sizes: Counter[str] = Counter()
    for graph, layer in all_layers(model):
        for name, blob in layer.blobs.items():
            sizes[stored_precision(graph, layer, name)] += blob.size
    for precision, _ in sizes.most_common():
        if precision not in ("I32", "I64", "BOOL"):
            return precision
    spelling = next((model.precision_of(tensor.ref) for tensor in model.inputs), "FP32")
    kind = find_element_type(spelling)
    return kind.precision if kind else spelling


def compressed_weights(model: Model) -> str | None:
    """The integer types of the weights that layers widen, the commonest first, such as "INT4 weights"."""
    constants = {
        chain.constant: chain.stored for chain in dequantisations(model).values() if chain.scale or chain.quantizer
    }
    counts: Counter[str] = Counter()
    for constant, stored in constants.items():
        if stored.dtype.kind in "iu" and stored.bits <= 8:
            counts[stored.common_name] += math.prod(constant.outputs[0].shape)
    return " and ".join(name for name, _ in counts.most_common()) + " weights" if counts else None


def quantisation(model: Model) -> str | None:
    if find_element(model.extras, "statistics"):
        return "INT8 statistics"
    count = len(quantizers(model))
    return counted(count, "FakeQuantize layer") if count else None


def quantizers(model: Model) -> list[Layer]:
    """Those in bodies too."""
    return [layer for graph, layer in all_layers(model) if traits_of(graph, layer).family is Family.QUANTIZER]
