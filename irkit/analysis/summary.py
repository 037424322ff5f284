"""The summary that `irkit info` prints. Only the XML is read."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from irkit.analysis.cost import layer_flops, parameter_count
from irkit.analysis.facts import compressed_weights, quantisation, recorded_preprocessing, weights_precision
from irkit.ir.bounds import Dimension
from irkit.ir.graph import all_blobs
from irkit.ir.model import Model, Tensor
from irkit.ir.provenance import producer


def summary(model: Model) -> dict[str, Any]:
    """Plain values, ready for JSON. The FLOPs are of one run, with each dynamic dimension counted as 1."""
    return {
        "name": model.name,
        "ir_version": model.ir_version,
        "producer": producer(model),
        "precision": weights_precision(model),
        "compression": compressed_weights(model),
        "quantisation": quantisation(model),
        "inputs": [described(tensor) for tensor in model.inputs],
        "outputs": [described(tensor) for tensor in model.outputs],
        "layers": len(model.layers),
        "layer_counts": dict(Counter(layer.type for layer in model.layers).most_common()),
        "parameters": parameter_count(model),
        "weights_bytes": max((blob.offset + blob.size for blob in all_blobs(model)), default=0),
        "flops": sum(layer_flops(model, layer) for layer in model.layers),
        "dynamic": any(-1 in port.shape for layer in model.layers for port in layer.outputs),
        "preprocessing": [asdict(step) for step in recorded_preprocessing(model)],
    }


def described(tensor: Tensor) -> dict[str, Any]:
    """`bounds` is there only if they say more than the shape does."""
    record = {"name": tensor.name, "shape": list(tensor.shape), "dtype": tensor.dtype.name}
    is_bounded = tensor.bounds != tuple(map(Dimension.of, tensor.shape))
    return record | {"bounds": [list(each) for each in tensor.bounds]} if is_bounded else record
