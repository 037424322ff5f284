"""Ops that move values without changing them."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from irkit.ir.model import Ref
from irkit.ops.base import Fact, Op
from irkit.ops.builder import unused_masks
from irkit.ops.definitions.blocks import Col2Im, ShuffleChannels
from irkit.ops.definitions.gathering import Gather, GatherElements, GatherND
from irkit.ops.definitions.movement import Concat, Pad, Roll
from irkit.ops.definitions.shapes import Broadcast, OneHot, Squeeze
from irkit.ops.definitions.slicing import Slice
from irkit.ops.definitions.sorting import TopK
from irkit.ops.reference import run_op
from irkit.ops.shape_checks import axis_set
from irkit.rewrite.modern.activations import is_negative, negated
from irkit.rewrite.patch import Patch, only_if
from irkit.rewrite.table import equivalent, older

_LARGEST_MAP = 1 << 22
_LARGEST_BOUND = 2**31 - 1


def _never_negative(g: Patch, indices: Ref) -> bool:
    if g.fact(indices).has_value:
        return bool((g.fact(indices).value >= 0).all())
    source = g.before_moves(indices)
    kind = g.dtype(source).kind
    is_counted = kind == "i" and source.port in g.traits(source).non_negative_outputs
    return is_counted or "u" in (kind, g.dtype(indices).kind)


def _from_start(g: Patch, indices: Ref, x: Ref, axes: Sequence[int], *, keep_outside: bool = False) -> Ref:
    """Old ops do not count from the end. With several axes, the indices are tuples along their last axis."""
    is_from_start = _never_negative(g, indices)
    if g.dtype(indices) not in (np.int32, np.int64):  # old plugins take no other, and a size may not fit a narrow one
        indices = g.cast(indices, np.int32 if g.dtype(indices).itemsize < 4 else np.int64)
    if is_from_start:
        return indices
    sizes = np.array([g.shape(x)[axis] for axis in axes])
    if (sizes < 0).any():
        length = g.cast(g.gather(g.add("ShapeOf", x), np.squeeze(axes), 0), g.dtype(indices))
    else:
        length = g.const(sizes.squeeze(), g.dtype(indices))
    counted = g.affine(is_negative(g, indices), length, indices)
    # An index that is still negative was out of range, and must not become one that counts from the end.
    return g.affine(is_negative(g, counted), negated(g, length), counted) if keep_outside else counted


@older("Gather")
def gather(g: Patch, op: Gather, x: Ref, indices: Ref, axis: Ref) -> list[Ref]:
    along, batch = op.axes(*map(g.fact, (x, indices, axis)))
    if op.version == 8:
        indices, size = _from_start(g, indices, x, [along], keep_outside=True), g.shape(x)[along]
        if g.fact(indices).has_value and size >= 0:
            only_if(((g.fact(indices).value >= 0) & (g.fact(indices).value < size)).all(), "an index is out of range")
    if not batch:
        return g.restate(op, 1, [x, indices, g.const(along)], without=["batch_dims"])
    only_if(op.version == 8, "it has batch_dims")
    return g.restate(op, 7, [x, indices, g.const(along)], batch_dims=batch)


@older("GatherND")
def gather_nd_5(g: Patch, op: GatherND, x: Ref, indices: Ref) -> list[Ref] | Ref:
    only_if(op.version == 8 and g.shape(indices)[-1] > 0)
    indices = _from_start(g, indices, x, range(op.batch_dims, op.batch_dims + g.shape(indices)[-1]))
    if op.batch_dims < 2:
        return g.restate(op, 5, [x, indices])
    g.static_shape(x)
    return g.reshape(g.add("GatherND", x, indices, opset=5, batch_dims=op.batch_dims), g.output(op).shape)


@older("EmbeddingBagOffsets", "EmbeddingBagPacked")
def embedding_sum_3(g: Patch, op: Op, *inputs: Ref) -> Ref:
    only_if(op.layer.attributes.text("reduction", "sum").lower() == "sum", "it takes means")
    return g.add(f"{op.type}Sum", *inputs)


@equivalent("GatherElements")
def gather_elements_from_start(g: Patch, op: GatherElements, x: Ref, indices: Ref) -> list[Ref]:
    only_if(op.axis < 0 and g.highest_opset >= 6)
    return g.restate(op, 6, [x, indices], axis=op.axis + g.rank(x))


@older("ScatterElementsUpdate", "ScatterNDUpdate")
def plain_scatter(g: Patch, op: Op, x: Ref, indices: Ref, updates: Ref, *axis: Ref) -> list[Ref]:
    only_if(op.version > 4)
    only_if(op.layer.attributes.text("reduction", "none").lower() in ("none", "copy"), "it reduces as it scatters")
    axes = [g.fact(axis[0]).value.item()] if axis else list(range(g.shape(indices)[-1]))
    inputs = [x, _from_start(g, indices, x, axes), updates, *axis]
    return g.restate(op, 3 if axis else 4, inputs, without=["reduction", "use_init_val"])


@equivalent("GatherElements", "GatherND", "ReverseSequence", "Reverse", "ExtractImagePatches")
@equivalent("SpaceToBatch", "BatchToSpace", "SpaceToDepth", "DepthToSpace")
def as_gather(g: Patch, op: Op, *inputs: Ref) -> Ref:
    """With constant indices, each output value comes from one fixed place. Running the op on place numbers finds it."""
    positions = [position for position in range(len(inputs)) if position not in op.index_operands]
    sizes = [math.prod(g.static_shape(inputs[position])) for position in positions]
    only_if(max(sum(sizes), math.prod(g.output(op).shape)) <= _LARGEST_MAP, "its tensors are too large")
    operands, first = [], 1  # 0 stands for the zeros that an op pads with
    for position, ref in enumerate(inputs):
        if position in positions:
            count = math.prod(g.shape(ref))
            operands.append(np.arange(first, first + count).reshape(g.shape(ref)))
            first += count
        else:
            operands.append(g.fact(ref).value)
    places = run_op(op, operands)[0]
    parts = [g.reshape(inputs[position], (size,)) for position, size in zip(positions, sizes, strict=True)]
    if places.all():
        places = places - 1
    else:
        parts.insert(0, g.const([0], g.dtype(inputs[0])))
    return g.reshape(g.gather(g.concat(parts, 0), places.ravel(), 0), places.shape)


@equivalent("Col2Im")
def patches_by_gathering(g: Patch, op: Col2Im, x: Ref, size: Ref, kernel: Ref) -> Ref:
    """One Gather for each patch that can lie on a pixel. The channels share its indices."""
    sizes = g.fact(size).value, g.fact(kernel).value
    shape, taps, patches = g.static_shape(Ref(op.layer.id)), int(sizes[1].prod()), g.static_shape(x)[-1]
    only_if(taps * max(math.prod(shape[-2:]), taps * patches) <= _LARGEST_MAP and 0 not in shape, "it is too large")
    numbers = np.arange(1, taps * patches + 1).reshape(taps, patches)  # 0 stands for a pixel that the tap misses
    one_tap_each = np.eye(taps, dtype=numbers.dtype)[:, :, None] * numbers
    places = np.sort(run_op(op, [one_tap_each, *sizes])[0].reshape(taps, -1), axis=0)
    places = places[min(np.count_nonzero(~places.any(axis=1)), taps - 1) :]
    planes = g.reshape(x, (math.prod(shape[:-2]), taps * patches))
    if places.all():
        places = places - 1
    else:
        planes = g.concat([g.zeros((g.shape(planes)[0], 1), g.dtype(x)), planes], 1)
    return g.reshape(reduce(lambda a, b: g.add("Add", a, b), [g.gather(planes, each, 1) for each in places]), shape)


@equivalent("Slice")
def strided_slice(g: Patch, op: Slice, x: Ref, start: Ref, stop: Ref, step: Ref, *axes: Ref) -> Ref:
    count = g.static_shape(start)[0]
    named = [int(axis) % g.rank(x) for axis in (g.fact(axes[0]).value if axes else range(count))]
    places = [named.index(axis) if axis in named else count for axis in range(g.rank(x))]

    def for_every_axis(bounds: Ref, elsewhere: int) -> Ref:
        if g.fact(bounds).has_value:  # some old plugins narrow bounds to 32 bits without saturating
            bounds = g.const(g.fact(bounds).value.astype(np.int64).clip(-_LARGEST_BOUND, _LARGEST_BOUND))
        return g.gather(g.concat([g.cast(bounds, np.int64), g.const([elsewhere])], 0), places, 0)

    whole = [int(place == count) for place in places]
    bounds = for_every_axis(start, 0), for_every_axis(stop, 0), for_every_axis(step, 1)
    masks = {"begin_mask": whole, "end_mask": whole, **unused_masks(len(places))}
    return g.add("StridedSlice", x, *bounds, output=g.output(op), **masks)


@older("Pad")
def pad_1(g: Patch, op: Pad, x: Ref, begin: Ref, end: Ref, *fill: Ref) -> Ref:
    """Version 1 cannot crop."""
    before, after = op.pads(*map(g.fact, (x, begin, end)))
    if max(before + after) > 0:
        pads = ([max(each, 0) for each in side] for side in (before, after))
        x = g.add("Pad", x, *pads, *fill, opset=1, pad_mode=op.mode)
    if min(before + after) < 0:
        x = g.slices(x, [slice(max(-a, 0) or None, min(b, 0) or None) for a, b in zip(before, after, strict=True)])
    return x


@equivalent("Pad")
def pad_by_joining(g: Patch, op: Pad, x: Ref, begin: Ref, end: Ref, fill: Ref | None = None) -> Ref:
    sizes = g.static_shape(x)
    for axis, (size, before, after) in enumerate(zip(sizes, *op.pads(*map(g.fact, (x, begin, end))), strict=True)):
        only_if(min(before, after) >= 0)
        if op.mode != "constant":
            places = np.pad(np.arange(size), (before, after), op.mode)  # type: ignore[call-overload]
            x = g.gather(x, places, axis) if before or after else x
            continue
        value = 0 if fill is None else g.fact(fill).value.item()
        shapes = ((*g.shape(x)[:axis], count, *g.shape(x)[axis + 1 :]) for count in (before, after))
        head, tail = ([g.const(np.full(shape, value), g.dtype(x))] if shape[axis] else [] for shape in shapes)
        x = g.concat([*head, x, *tail], axis)
    return x


@equivalent("Concat")
def concat_of_matrices(g: Patch, op: Concat, *inputs: Ref) -> Ref:
    """Myriad lets layers write straight into a Concat's result, and cannot for some layouts. A matrix always does."""
    shape = g.output(op).shape
    only_if(g.output(op).is_static and len(shape) > 2 and 0 not in shape)
    rows = math.prod(shape[: op.axis])
    matrices = [g.reshape(each, (rows, math.prod(g.static_shape(each)) // rows)) for each in inputs]
    return g.reshape(g.concat(matrices, 1), shape)


@equivalent("Roll")
def roll(g: Patch, op: Roll, x: Ref, shift: Ref, axes: Ref) -> Ref:
    shape = g.static_shape(x)
    for axis, step in op.shifts(*map(g.fact, (x, shift, axes))).items():
        seam = shape[axis] - step
        x = g.concat([g.slice(x, axis, seam, shape[axis]), g.slice(x, axis, 0, seam)], axis)
    return x


@older("Broadcast")
def broadcast_1(g: Patch, op: Broadcast, x: Ref, target: Ref, *mapping: Ref) -> list[Ref]:
    if op.mode in ("numpy", "explicit"):
        return g.restate(op, 1, [x, target, *mapping])
    only_if(op.mode == "bidirectional" and g.output(op).is_static, "its shape is not static")
    return g.restate(op, 1, [x, g.const(g.output(op).shape)], mode="numpy")


@equivalent("Broadcast", "Tile")
def repeat_by_gathering(g: Patch, op: Op, x: Ref, target: Ref, *mapping: Ref) -> Ref:
    """Myriad repeats only floats, but gathers integers too. A detour through FP16 would round them."""
    shape, sizes = g.static_shape(Ref(op.layer.id)), g.static_shape(x)
    only_if(not g.is_float(x) and 0 not in shape)
    if isinstance(op, Broadcast):
        sizes = op.aligned(g.fact(x), len(shape), *map(g.fact, mapping))
    x = g.reshape(x, (1,) * (len(shape) - len(sizes)) + sizes)
    for axis, (size, wanted) in enumerate(zip(g.shape(x), shape, strict=True)):
        if size != wanted:
            x = g.gather(x, np.arange(wanted) % size, axis)
    return x


@equivalent("Reshape")
def reshape_any_batch(g: Patch, op: Op, x: Ref, target: Ref) -> Ref:
    """A target that spells out the batch stops a compiler from splitting the batch into single items."""
    shape = g.output(op).shape
    only_if(g.output(op).is_static and shape and g.fact(target).value[0] == shape[0] > 1)
    return g.add("Reshape", x, [-1, *shape[1:]], special_zero=False)


@older("Squeeze")
def squeeze_1(g: Patch, op: Squeeze, x: Ref, *axes: Ref) -> list[Ref] | Ref:
    """Releases before 2024 mistake an axis whose size is not 1, so only those that do go are named."""
    if axes and g.fact(axes[0]).has_value and (named := axis_set(g.fact(axes[0]), max(len(g.shape(x)), 1))):
        sizes = {axis: size for axis, size in enumerate(g.shape(x)) if axis in named and size in (1, -1)}
        only_if(not op.allow_axis_skip or -1 not in sizes.values(), "it has dynamic shapes")
        return g.restate(op, 1, [x, g.const(list(sizes), np.int64)], without=["allow_axis_skip"]) if sizes else x
    if not op.allow_axis_skip:
        return g.restate(op, 1, [x, *axes], without=["allow_axis_skip"])
    g.static_shape(x)
    return g.reshape(x, g.output(op).shape)


@older("OneHot")
def one_hot_1(g: Patch, op: OneHot, indices: Ref, depth: Ref, *values: Ref) -> list[Ref]:
    if op.counts_from_end:
        indices = _from_start(g, indices, Ref(op.layer.id), [op.axis])
    return g.restate(op, 1, [indices, depth, *values], without=["negative_indices_mode"])


@older("TopK")
def top_k(g: Patch, op: TopK, x: Ref, k: Ref) -> list[Ref]:
    if op.version == 11:
        return g.restate(op, 3, [x, k], without=["stable"])
    return _top_k_1(g, op, x, k)


@equivalent("TopK")
def top_k_with_narrow_indices(g: Patch, op: TopK, x: Ref, k: Ref) -> list[Ref]:
    only_if(op.version == 1 and op.index_type == np.int64)
    return _top_k_1(g, op, x, k)


def _top_k_1(g: Patch, op: TopK, x: Ref, k: Ref) -> list[Ref]:
    """Old plugins take version 1 only with 32-bit indices."""
    facts = [Fact(g.output(op).shape, dtype) for dtype in (g.dtype(x), np.int32)]
    order: dict[str, Any] = {"axis": op.axis % g.rank(x), "mode": op.mode, "sort": op.sort, "index_element_type": "i32"}
    count = g.cast(g.reshape(k, ()), np.int64)
    values, indices = g.add_many("TopK", x, count, opset=1, outputs=facts, **order)
    return [values, g.cast(indices, op.index_type)]


@older("ShapeOf")
def shape_of_1(g: Patch, op: Op, x: Ref) -> Ref:
    return g.cast(g.add("ShapeOf", x, opset=1), g.output(op).dtype)


@equivalent("ShuffleChannels")
def shuffle_channels(g: Patch, op: ShuffleChannels, x: Ref) -> Ref:
    shape, groups, axis = g.static_shape(x), op.group, op.axis % g.rank(x)
    split = g.reshape(x, (math.prod(shape[:axis]), groups, shape[axis] // groups, math.prod(shape[axis + 1 :])))
    return g.reshape(g.transpose(split, (0, 2, 1, 3)), shape)
