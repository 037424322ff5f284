"""FP16 as a way to run: which tensors are rounded to binary16.

Weights and the output of each layer of the user's file are rounded, as on a device, and so are indices that the model
holds in a float type. Sizes and constant indices are not, since a device's compiler works them out beforehand.
Nor is a tensor that only layers marked as precise make and read.
"""

from collections.abc import Collection

import numpy as np

from irkit.analysis.dataflow import Dataflow, is_float
from irkit.ir.graph import consumers
from irkit.ir.model import Model, Ref
from irkit.ir.precise import is_precise


def round_to_half(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", under="ignore"):
        return np.asarray(values, np.float16).astype(np.float32)


def rounded_tensors(model: Model, visible: Collection[Ref]) -> frozenset[Ref]:
    """Those of `visible` (weights, and outputs of the user's layers) that an FP16 run must round."""
    flow = Dataflow(model)
    visible = set(visible) - _precise_tensors(flow)
    representable: set[Ref] = set()
    rounded = set()
    for layer in flow.layers:
        traits = flow.traits[layer.id]
        needs_no_rounding = traits.selects_values and representable.issuperset(traits.data_operands(layer))
        for ref in layer.refs:
            if is_float(model, ref) and ref not in flow.folded_indices and (needs_no_rounding or ref in visible):
                representable.add(ref)
                if not needs_no_rounding:
                    rounded.add(ref)
    return frozenset(rounded)


def _precise_tensors(flow: Dataflow) -> set[Ref]:
    """Inputs and constants need no mark of their own, and neither does a Result."""
    precise = {layer.id for layer in flow.layers if is_precise(layer)}
    if not precise:
        return set()
    readers, found = consumers(flow.model), set()
    for layer in reversed(flow.layers):
        is_source = layer.is_input or layer.id in flow.constant
        for ref in layer.refs if is_source or layer.id in precise else ():
            reading = [each for each, _ in readers[ref] if not flow.traits[each.id].reads_only_shapes]
            if all(each.id in precise or (each.is_result and layer.id in precise) for each in reading):
                found.add(ref)
        if is_source and found.issuperset(layer.refs):
            precise.add(layer.id)
    return found
