"""How far a converted model may differ from the original, as a share of an output's largest value."""

import math

from irkit.ir.graph import all_layers
from irkit.ir.model import Model
from irkit.verify.proof import EXACT

ROUNDED_WEIGHTS = 0.05
"""Sound networks move by up to 0.02 when their weights are rounded to FP16."""
FLIPPED_LEVELS = 0.1
"""A sum in another order can flip a quantiser's level, and the flip spreads through the layers below."""
QUANTIZERS = ("fakequantize", "quantize")


def tolerance(original: Model, *, rounds_weights: bool, strips: bool) -> float:
    if strips:
        return math.inf  # the difference is reported, and not judged
    if any(layer.kind in QUANTIZERS for _, layer in all_layers(original)):
        return FLIPPED_LEVELS
    return ROUNDED_WEIGHTS if rounds_weights else EXACT
