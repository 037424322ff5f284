"""FP16 as a way to run: which tensors are rounded to binary16.

Weights and the output of each layer of the user's file are rounded, as on a device, and so are indices that the model
holds in a float type. Sizes and constant indices are not, since a device's compiler works them out beforehand.
"""

from collections.abc import Collection

import numpy as np

from irkit.analysis.dataflow import Dataflow, is_float
from irkit.ir.model import Model, Ref


def round_to_half(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", under="ignore"):
        return np.asarray(values, np.float16).astype(np.float32)


def rounded_tensors(model: Model, visible: Collection[Ref]) -> frozenset[Ref]:
    """Those of `visible` (weights, and outputs of the user's layers) that an FP16 run must round."""
    flow = Dataflow(model)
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
