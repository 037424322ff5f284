"""Lint of the .bin: whether it is the model's, and whether its values are usable."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from irkit.analysis.facts import stored_precision
from irkit.analysis.traits import traits_of
from irkit.errors import WeightsError
from irkit.ir.element_types import decode, element_type
from irkit.ir.graph import all_blobs, all_layers
from irkit.ir.model import Layer, Model
from irkit.ir.weights import WeightsFile
from irkit.legacy.table import find_legacy
from irkit.linter.findings import Finding, Severity
from irkit.linter.rules import finding
from irkit.ops.traits import Family

OVERFLOW_RULE = "weights-overflow-fp16"
_FP16_OVERFLOW = 65520  # the least size that rounds to infinity
_FP16_INFINITY, _FP16_MINUS_INFINITY = 0x7C00, 0xFC00
# Two conversions of one network differ by a few constants, so sizes are compared with some slack.
_SIZE_SLACK = 0.005
_FEWEST_TELLING_BYTES = 16
_PRODUCTS = (Family.CONVOLUTION, Family.TRANSPOSED_CONVOLUTION, Family.MATRIX_PRODUCT)


def file_finding(model: Model) -> Finding | None:
    """What is wrong with the .bin as a whole."""
    weights = model.weights_file
    needed = max((blob.offset + blob.size for blob in all_blobs(model) if blob.source is weights), default=0)
    if weights is None or not needed:
        return None
    size, name = weights.size, weights.path.name
    if size is None:
        message = f"{name} ({needed:,} bytes) is missing. Shapes that need its values come from the ports."
        return finding("weights-missing", "note", None, message)
    try:
        weights.content()
    except WeightsError as error:
        return finding("weights-unreadable", "error", None, str(error))
    sizes = f"the model needs {needed:,} bytes, and the file has {size:,}"
    if swapped := _swapped_precision(model, weights, size):
        message = f"{name} has the size of {swapped[1]} weights, but the .xml is {swapped[0]}: {sizes}."
        if size > needed:
            return finding("weights-precision", "error", None, message)
        return finding("weights-precision", "error", None, f"{message} Or it was cut short at half.")
    if size < needed:
        return finding("weights-short", "error", None, f"{name} is too short: {sizes}.")
    if size > weights.bytes_needed:
        return finding("weights-spare", "note", None, f"{name} has {size - needed:,} spare bytes at its end: {sizes}.")
    return None


def _swapped_precision(model: Model, weights: WeightsFile, size: int) -> tuple[str, str] | None:
    """The precision of the XML and the other one, if the file has the size that the other would need."""
    stored: Counter[str] = Counter()
    places = {
        (blob.offset, blob.size): stored_precision(graph, layer, name)
        for graph, layer in all_layers(model)
        for name, blob in layer.blobs.items()
        if blob.source is weights
    }
    for (_, length), precision in places.items():
        stored[precision] += length
    own, other, growth = ("FP16", "FP32", 1) if stored["FP16"] > stored["FP32"] else ("FP32", "FP16", -0.5)
    if stored[own] < _FEWEST_TELLING_BYTES:
        return None
    # Integer constants keep their size; files before v6 hold even those as floats.
    changes = [growth * stored[own]]
    if 2 * stored[own] > stored.total():
        changes.append(growth * weights.bytes_needed)
    fits = any(abs(size - weights.bytes_needed - change) <= _SIZE_SLACK * abs(change) for change in changes)
    return (own, other) if fits else None


def value_findings(graph: Model) -> Iterator[Finding]:
    """Weights that are not finite, or that FP16 cannot hold. Each blob is passed over twice, without a copy."""
    multiplied = _weights_of_products(graph)
    for layer in graph.layers:
        if not (layer.is_constant or (graph.is_legacy and find_legacy(layer))):
            continue  # the blobs of an unknown layer need not hold numbers
        for name, blob in layer.blobs.items():
            precision = stored_precision(graph, layer, name)
            if precision in ("FP16", "BF16", "FP32", "FP64") and blob.available:
                kind = element_type(precision)
                values = decode(blob.raw(), kind, blob.size * 8 // kind.bits)
                if values.size and not _fits_fp16(values):
                    is_learnt = not layer.is_constant or layer.id in multiplied
                    yield _value_finding(layer, "values" if layer.is_constant else name, values, is_learnt)


def _fits_fp16(values: np.ndarray) -> bool:
    if values.itemsize == 2:  # NumPy's float16 arithmetic is slow, and the bits sort as the sizes do
        return bool(values.view("<i2").max() < _FP16_INFINITY and values.view("<u2").max() < _FP16_MINUS_INFINITY)
    with np.errstate(invalid="ignore"):
        return bool(values.min() > -_FP16_OVERFLOW and values.max() < _FP16_OVERFLOW)


def _value_finding(layer: Layer, what: str, values: np.ndarray, is_learnt: bool) -> Finding:
    undefined, infinite = np.count_nonzero(np.isnan(values)), np.count_nonzero(np.isinf(values))
    if undefined or infinite:
        # Masks and bounds hold infinity on purpose, and a lone NaN may be a fill value.
        severity: Severity = "error" if is_learnt or (undefined and values.size > 1) else "warning"
        message = f"Some of its {values.size:,} {what} are not finite: {undefined:,} NaN, {infinite:,} infinite."
        return finding("weights-not-finite", severity, layer, message)
    sizes = np.abs(values)
    message = (
        f"{np.count_nonzero(sizes >= _FP16_OVERFLOW):,} of its {values.size:,} {what} would overflow FP16, "
        f"which ends at 65504. The largest is {sizes.max():.3g}."
    )
    return finding(OVERFLOW_RULE, "warning", layer, message)


def _weights_of_products(graph: Model) -> set[int]:
    """The layers that a convolution or matrix product reads, directly or through a Convert."""
    products = [each for each in graph.layers if traits_of(graph, each).family in _PRODUCTS]
    read = {ref.layer for layer in products for ref in layer.connected}
    converts = [graph.layer(each) for each in read if graph.layer(each).kind == "convert"]
    return read | {ref.layer for layer in converts for ref in layer.connected}
