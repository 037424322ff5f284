"""Interpolate: as Resize where that means the same, and else from the op's own table of taps."""

import numpy as np

from irkit.onnx.forms.elementwise import converted, round_half_away
from irkit.onnx.graph import Operand, Value
from irkit.onnx.translation import form, refuse
from irkit.ops.base import Undetermined
from irkit.ops.definitions.interpolate import Interpolate, Taps
from irkit.ops.shape_checks import per_channel

_MODES = {"nearest": "nearest", "linear": "linear", "linear_onnx": "linear", "cubic": "cubic"}


@form("Interpolate")
def interpolate(op: Interpolate, x: Operand, *operands: Operand) -> Value:
    axes, target = op.axes_and_target(x.rank, operands)
    assert isinstance(target, Operand)
    data = x if op.mode == "nearest" else x.cast(np.float32)
    if target.has_value and all(x.shape[axis] >= 0 for axis in axes):
        found = _static(op, x, data, operands)
    else:
        found = _dynamic(op, x, data, axes, target)
    return found if found.type == x.type else converted(round_half_away(found), x.type)


def _has_resize(op: Interpolate) -> bool:
    filtered = op.antialias and op.mode == "linear"
    return op.mode in _MODES and not filtered and op.coordinates != "tf_half_pixel_for_nn"


def _resize(op: Interpolate, data: Value, scales: Value | None, sizes: Value | None, rounding: str | None) -> Value:
    return data.then(
        "Resize",
        None,
        scales,
        sizes,
        mode=_MODES[op.mode],
        coordinate_transformation_mode=op.coordinates,
        nearest_mode=rounding,
        cubic_coeff_a=op.cube_coeff if op.mode == "cubic" else None,
    )


def _static(op: Interpolate, x: Operand, data: Value, operands: tuple[Operand, ...]) -> Value:
    tables, resizes = op.taps(x, *operands), op.resizes(x, *operands)
    if not tables:
        return data
    repeats = [_repeats(tables[axis], x.shape[axis]) if axis in tables else 1 for axis in range(x.rank)]
    if all(repeats) and data.type.kind == "f":
        whole = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return data.then("Resize", None, repeats, **whole)
    by_sizes = all(resizes[axis].scale == np.float32(resizes[axis].output / resizes[axis].size) for axis in tables)
    plain = by_sizes and not any(op.pads_begin + op.pads_end) and x.rank == 4 and min(tables) >= 2
    if plain and _has_resize(op) and op.mode != "nearest":  # runtimes differ on the ties of the nearest mode
        sizes = x.graph.vector(
            x.sizes(0, 2), *(resizes[axis].output if axis in tables else x.size(axis) for axis in (2, 3))
        )
        return _resize(op, data, None, sizes, None)
    for axis, table in tables.items():
        data = _resampled(data, table, axis, x.rank)
    return data


def _repeats(table: Taps, size: int) -> int:
    """How often the table repeats each input place, or 0 if it does anything else."""
    count = len(table.indices) // max(size, 1)
    repeated = np.array_equal(table.indices, np.repeat(np.arange(size), count)[:, None]) and (table.weights == 1).all()
    return count if repeated else 0


def _resampled(x: Value, table: Taps, axis: int, rank: int) -> Value:
    terms = [
        x.take(indices, axis) if (weights == 1).all() else x.take(indices, axis) * per_channel(weights, rank, axis)
        for indices, weights in zip(table.indices.T, table.weights.T, strict=True)
    ]
    return sum(terms[1:], terms[0])


def _dynamic(op: Interpolate, x: Operand, data: Value, axes: tuple[int, ...], target: Operand) -> Value:
    graph = x.graph
    if any(op.pads_begin + op.pads_end):
        data = data.pad(graph.vector(*((*pads, *[0] * x.rank)[: x.rank] for pads in (op.pads_begin, op.pads_end))))
    if op.mode == "nearest":
        for place, axis in enumerate(axes):
            data = data.take(_nearest(op, data.size(axis), target.reshape(-1).take(place)), axis)
        return data
    if not _has_resize(op):
        raise Undetermined
    if op.mode == "cubic" and x.rank != 4:
        raise refuse("a cubic Interpolate of dynamic size on other than four axes")
    places, sizes = graph.vector(axes), data.sizes()
    if op.by_scales and op.coordinates != "align_corners":
        scales = graph.value(np.ones(x.rank)).then("ScatterElements", places, target.reshape(-1).cast(np.float32))
        return _resize(op, data, scales, None, None)
    wanted = _output_size(op, sizes.take(places), target.reshape(-1))
    return _resize(op, data, None, sizes.then("ScatterElements", places, wanted), None)


def _output_size(op: Interpolate, size: Value, target: Value) -> Value:
    return (size.cast(np.float32) * (target + 1e-6) if op.by_scales else target).cast(np.int64)


def _nearest(op: Interpolate, size: Value, target: Value) -> Value:
    """The input place for each output place, with the arithmetic of the op's definition."""
    count = _output_size(op, size, target)
    old, new, places = size.cast(np.float32), count.cast(np.float32), size.graph.arange(count).cast(np.float32)
    scale = target if op.by_scales else new / old
    if op.coordinates == "align_corners":
        centres = places * ((old - 1) / (new - 1).maximum(1))
    elif op.coordinates == "asymmetric":
        centres = places / scale
    else:
        centres = (places + 0.5) / scale - (0 if op.coordinates == "tf_half_pixel_for_nn" else 0.5)
    if op.coordinates == "pytorch_half_pixel":
        centres = centres.where(new > 1, 0)
    below, above = centres.then("Floor"), centres.then("Ceil")
    chosen = {
        "round_prefer_floor": above.where(centres - below > 0.5, below),
        "round_prefer_ceil": above.where(centres - below >= 0.5, below),
        "simple": above.where(scale < 1, below),
        "floor": below,
        "ceil": above,
    }[op.nearest_mode]
    return places.where(size.equals(count), chosen).clip(0, old - 1)
