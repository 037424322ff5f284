"""FP16 as a way to run: which tensors are rounded to binary16.

Weights and the output of each layer of the user's file are rounded. Indices and shapes never are, even where the file
holds them in a float type.
"""

from collections.abc import Collection, Sequence

import numpy as np

from irkit.ir.element_types import find_element_type
from irkit.ir.graph import consumers
from irkit.ir.model import Layer, Model, Ref

# These only move or select values, so what was representable stays so.
_SELECTING = frozenset({
    "reshape", "squeeze", "unsqueeze", "transpose", "concat", "split", "variadicsplit", "slice", "stridedslice",
    "gather", "gatherelements", "gathernd", "tile", "broadcast", "shufflechannels", "depthtospace", "spacetodepth",
    "relu", "maxpool", "topk", "reducemax", "reducemin", "negative", "abs", "identity",
})  # fmt: skip
_MAKES_INDICES = frozenset({"shapeof", "ctcgreedydecoder"})
_SIZES_FROM_OPERAND = {"interpolate": 1, "range": 0}


def round_to_half(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", under="ignore"):
        return np.asarray(values, np.float16).astype(np.float32)


def rounded_tensors(model: Model, order: Sequence[Layer], visible: Collection[Ref]) -> frozenset[Ref]:
    """Those of `visible` (weights, and outputs of the user's layers) that an FP16 run must round."""
    exact = _index_tensors(model, order)
    settled, rounded = set(exact), set()
    for layer in order:
        selects = layer.kind in _SELECTING and settled.issuperset(layer.sources)
        for ref in layer.refs:
            if selects or _dtype(model, ref).kind != "f":
                settled.add(ref)
            elif ref in visible and ref not in exact:
                settled.add(ref)
                rounded.add(ref)
    return frozenset(rounded)


def _dtype(model: Model, ref: Ref) -> np.dtype:
    kind = find_element_type(model.precision_of(ref))
    return kind.dtype if kind else np.dtype(np.float32)


def _is_index_type(dtype: np.dtype) -> bool:
    return dtype.kind in "iu" and dtype.itemsize >= 4


def _index_tensors(model: Model, order: Sequence[Layer]) -> set[Ref]:
    """Tensors that are computed from indices and shapes alone, or that serve as nothing else."""
    constant: set[Ref] = set()
    indices: set[Ref] = set()
    for layer in order:
        variable = [source for source in layer.sources if source not in constant]
        if not variable and not layer.is_input:
            constant.update(layer.refs)
            continue
        carries = bool(variable) and indices.issuperset(variable) and not _weighs(layer)
        indices.update(
            ref for ref in layer.refs if carries or layer.kind in _MAKES_INDICES or _is_index_type(_dtype(model, ref))
        )

    readers = consumers(model)
    for layer in reversed(order):
        for ref in layer.refs:
            is_source = ref in constant or layer.is_input
            if is_source and readers[ref] and all(_reads_as_index(model, *use, indices) for use in readers[ref]):
                indices.add(ref)
    return indices


def _weighs(layer: Layer) -> bool:
    """Whether the layer makes activations, whatever it is fed: an embedding does."""
    return "convolution" in layer.kind or layer.kind.startswith(("matmul", "gather", "embedding"))


def _reads_as_index(model: Model, reader: Layer, position: int, indices: set[Ref]) -> bool:
    if position >= _SIZES_FROM_OPERAND.get(reader.kind, len(reader.inputs)):
        return True
    if reader.kind == "convert" and _is_index_type(_dtype(model, reader.refs[0])):
        return True
    return bool(reader.outputs) and reader.kind != "shapeof" and indices.issuperset(reader.refs)
