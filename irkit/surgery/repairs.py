"""Repairs of the layers that have the old input size written into them. Each says what it changed, or returns None."""

import math
from collections.abc import Callable

import numpy as np

from irkit.analysis.traits import traits_of
from irkit.errors import InputError, ModelError
from irkit.ir.model import Layer, Model, Shape
from irkit.legacy.shapes import infer_layer
from irkit.legacy.window import LegacyWindow, sizes_text
from irkit.ops.base import Undetermined
from irkit.ops.definitions.interpolate import Interpolate
from irkit.ops.shape_checks import integers, normal_axis
from irkit.ops.table import make_op
from irkit.ops.traits import Family
from irkit.surgery.anchors import rebuild_anchors
from irkit.surgery.site import Site
from irkit.surgery.sizes import bin_window, reshape_target
from irkit.text import shape_text

_MOST_BINS = 8
_V2_WINDOW = [f"{name}-{axis}" for name in ("kernel", "stride", "pad") for axis in "xy"] + ["pad-r", "pad-b", "stride"]


def _as_written(site: Site) -> Shape | None:
    """What the layer gives without a repair, if it gives anything."""
    try:
        return site.inferred()
    except ModelError:
        return None
    except Undetermined:
        if site.model.is_legacy:  # its repair is an attribute, so it needs no constant, old or new
            return None
        raise


def _reshape(site: Site) -> str | None:
    written = _as_written(site)
    if written is not None and math.prod(written) != math.prod(site.new_in):
        written = None
    if not site.is_static or (written is not None and site.is_computed(1)):
        return None
    pattern = site.layer.attributes.integers("dim", ())
    if len(site.operands) > 1 and site.operands[1].has_value:
        pattern = tuple(integers(site.operands[1], "target shape"))
    free = pattern.index(-1) if -1 in pattern and len(pattern) == len(site.old_out) else None
    target = reshape_target(site.old_in, site.old_out, site.new_in, site.changes, free)
    if target is None and written is None:
        raise ModelError(
            f"It turned {shape_text(site.old_in)} into {shape_text(site.old_out)}, "
            f"and {shape_text(site.new_in)} cannot be divided in the same way."
        )
    # Among axes of size 1, the ports cannot say which is the batch; a written target that fits can.
    if target is None or (written is not None and _same_but_for_ones(target, written)):
        return None
    if site.new_in == site.old_in and written is None and not pattern:
        return None
    if site.model.is_legacy:
        site.keep_one_operand()
        site.write(dim=target, axis=0, num_axes=-1)
    else:
        site.set_operand(1, target, site.operands[1].dtype)
    return f"target {list(pattern or site.old_out)} is now {list(target)}"


def _same_but_for_ones(target: Shape, written: Shape) -> bool:
    first, second = ([size for size in shape if size > 1] for shape in (target, written))
    return len(target) == len(written) and first == second


def _pooling(site: Site) -> str | None:
    if not site.is_static or len(site.old_in) != len(site.old_out):
        return None
    window = LegacyWindow.read(site.layer.attributes)
    axes, counts = window.axes(site.old_in), site.old_out[2:]
    whole = [count == 1 and axis.extent >= axis.size > 1 for axis, count in zip(axes, counts, strict=True)]
    pyramid = not any(whole) and _is_pyramid(site, window)
    if any(axis.begin for axis in axes) or window.is_same or not (pyramid or any(whole)):
        return _rounding(site, window)
    kernel, strides, written = list(window.kernel), list(window.strides), _as_written(site)
    for index, (size, count) in enumerate(zip(site.new_in[2:], counts, strict=True)):
        covers = kernel[index] <= size <= kernel[index] + (count - 1) * strides[index]
        unchanged = size == axes[index].size >= kernel[index]
        if (pyramid or whole[index]) and not (written and written[index + 2] == count and (covers or unchanged)):
            if size < count:
                raise InputError(
                    f"It pools into {sizes_text(counts)} bins, but its map is now {sizes_text(site.new_in[2:])}."
                )
            kernel[index], strides[index] = bin_window(size, count)
    if (tuple(kernel), tuple(strides)) == (window.kernel, window.strides):
        return None
    _write_window(site, kernel, strides)
    purpose = f"to give {sizes_text(counts)} bins" if pyramid else "the whole map"
    return f"window {sizes_text(window.kernel)} is now {sizes_text(tuple(kernel))}, {purpose}"


def _write_window(site: Site, kernel: list[int], strides: list[int]) -> None:
    zeros = [0] * len(kernel)
    if "kernel" in site.layer.attributes:
        site.write(kernel=kernel, strides=strides, pads_begin=zeros, pads_end=zeros)
    else:
        site.write(**dict(zip(_V2_WINDOW, [*kernel[::-1], *strides[::-1], 0, 0, 0, 0, None], strict=True)))


def _is_pyramid(site: Site, window: LegacyWindow) -> bool:
    """Pooling into a few bins: beside others with other bins, or on its own with a resize that undoes it."""
    bins, old = site.old_out[2:], site.progress.old
    if len(set(bins)) > 1 or bins[0] > _MOST_BINS or min(window.strides) == 1:
        return False
    readers = site.progress.readers[old.layer(site.layer.id).sources[0]]
    pools = [each for each, _ in readers if traits_of(old, each).family is Family.POOLING and each.outputs]
    if len({each.outputs[0].shape for each in pools}) > 1:
        return True
    resizes = [each for each in site.followers() if traits_of(old, each).family is Family.RESIZE and each.outputs]
    undone = bool(resizes) and resizes[0].outputs[0].shape[2:] == site.old_in[2:] and not _zooms(resizes[0])
    return undone and min(window.kernel) > 3


def _zooms(resize: Layer) -> bool:
    """Whether a resize was written as a factor. TensorFlow's sizes were too, so `factor` says nothing."""
    attributes = resize.attributes
    return attributes.number("zoom_factor", 1) > 1 or attributes.get("shape_calculation_mode") == "scales"


def _rounding(site: Site, window: LegacyWindow) -> str | None:
    """Some converters rounded down without saying so, where the default is to round up."""
    if not site.model.is_legacy or {"rounding_type", "rounding-type"} & site.layer.attributes.keys():
        return None
    floors = tuple(axis.slack // axis.stride + 1 for axis in window.axes(site.old_in))
    if site.old_out[2:] != floors or infer_layer(site.model, site.layer, [site.old_in])[0] == site.old_out:
        return None
    site.write(rounding_type="floor")
    return "rounding_type is now floor, as its ports had it"


def _resize(site: Site) -> str | None:
    if not site.is_static or len(site.old_in) != len(site.old_out) or len(site.old_in) < 3:
        return None
    if site.is_computed(_size_position(site)):
        return None
    channels_last = site.old_in[1] != site.old_out[1]
    space = slice(1, -1) if channels_last else slice(2, None)
    written, size = _as_written(site), _new_size(site, space)
    target = (site.new_in[0], *size, site.new_in[-1]) if channels_last else (*site.new_in[:2], *size)
    if target == written:
        return None
    if site.model.is_legacy:
        _write_legacy_size(site, size)
    else:
        _write_modern_size(site, target)
    if written is not None and written[space] == size:
        return f"sizes {shape_text(written)} are now {shape_text(target)}"
    return f"size {sizes_text((written or site.old_out)[space])} is now {sizes_text(size)}"


def _size_position(site: Site) -> int:
    op = None if site.model.is_legacy else make_op(site.layer)
    return 2 if isinstance(op, Interpolate) and op.version == 4 and op.by_scales else 1


def _new_size(site: Site, space: slice) -> Shape:
    """A resize that led to the size of another map still does. One by a whole factor keeps it, if nothing objects."""
    old_in, old_out, new_in = site.old_in[space], site.old_out[space], site.new_in[space]
    scaled = tuple(max(round(new * out / old), 1) for old, out, new in zip(old_in, old_out, new_in, strict=True))
    by_factor = _zooms(site.layer) or float(site.layer.attributes.number("factor", 0.5)).is_integer()
    if partner := _partner(site, space):
        return partner
    return scaled if by_factor and math.prod(old_in) > 1 else site.changes.new_map(old_out) or scaled


def _partner(site: Site, space: slice) -> Shape | None:
    """The new size of a map that the resized one is joined with, and so must match."""
    progress = site.progress
    for layer in site.followers():
        for port, ref in zip(layer.inputs, layer.sources, strict=True):
            alike = port.shape[space] == site.old_out[space]
            if alike and ref.layer in progress.computed and ref in progress.facts:
                return progress.facts[ref].shape[space]
        if not layer.outputs or layer.outputs[0].shape[space] != site.old_out[space]:
            break
    return None


def _write_legacy_size(site: Site, size: Shape) -> None:
    site.keep_one_operand()
    factors = {new / old for old, new in zip(site.new_in[2:], size, strict=True)}
    site.write(**dict(zip(("depth", "height", "width")[-len(size) :], size, strict=True)))
    if site.layer.kind == "interp":
        site.write(factor=None, zoom_factor=None, shrink_factor=None)
    else:  # some releases refuse a Resample that has no factor
        site.write(factor=factors.pop() if len(factors) == 1 else 1)


def _write_modern_size(site: Site, target: Shape) -> None:
    op = make_op(site.layer)
    assert isinstance(op, Interpolate)
    axes, _ = op.axes_and_target(len(target), tuple(site.operands[1:]))
    if op.by_scales:
        site.write(shape_calculation_mode="sizes")
    site.set_operand(1, [target[axis] for axis in axes], np.int64)
    if op.version == 4:  # some releases map coordinates by the scales even when they take the sizes
        site.set_operand(2, [target[axis] / site.new_in[axis] for axis in axes], np.float32)


def _spreading(site: Site) -> str | None:
    """A Tile or Broadcast that spreads one value over the batch, or over a whole map."""
    rank = len(site.old_out)
    if not site.is_static or site.is_computed(1):
        return None
    old_in, new_in = ((1,) * (rank - len(shape)) + shape for shape in (site.old_in, site.new_in))
    if len(old_in) != rank or (site.layer.kind == "broadcast" and len(site.operands) != 2):
        return None
    target = [
        (site.changes.new_extent(rank, axis, out) or out) if old == new == 1 < out else out * new // old
        for axis, (old, out, new) in enumerate(zip(old_in, site.old_out, new_in, strict=True))
    ]
    if tuple(target) == _as_written(site):
        return None
    repeats = [size // new for size, new in zip(target, new_in, strict=True)]
    if not site.model.is_legacy:
        site.set_operand(1, repeats if site.layer.kind == "tile" else target, site.operands[1].dtype)
    elif site.layer.kind == "tile":
        site.write(tiles=repeats[normal_axis(site.layer.attributes.integer("axis"), rank)])
    else:
        return None
    return f"output {shape_text(site.old_out)} is now {shape_text(target)}"


def _priors(site: Site) -> str | None:
    changed = _image_attributes(site, "img_h", "img_w")
    for position, what in enumerate(() if site.model.is_legacy else ("map", "image")):
        operand = site.operands[position]
        if operand.has_value and not site.is_computed(position):
            old = tuple(integers(operand, f"{what} size"))
            if (new := site.changes.new_map(old)) and new != old:
                site.set_operand(position, new, operand.dtype)
                changed.append(f"{what} size {sizes_text(old)} is now {sizes_text(new)}")
    return ", and ".join(changed) or None


def _detections(site: Site) -> str | None:
    return ", and ".join(_image_attributes(site, "input_height", "input_width")) or None


def _image_attributes(site: Site, *names: str) -> list[str]:
    old = tuple(site.layer.attributes.integer(name, 0) for name in names)
    new = site.changes.new_map(old) if min(old) > 1 else None
    if new is None or new == old:
        return []
    site.write(**dict(zip(names, new, strict=True)))
    return [f"image size {sizes_text(old)} is now {sizes_text(new)}"]


_BY_FAMILY = {Family.POOLING: _pooling, Family.RESIZE: _resize, Family.PRIOR_BOXES: _priors}
_BY_TYPE = {"reshape": _reshape, "tile": _spreading, "broadcast": _spreading, "detectionoutput": _detections}


def find_repair(model: Model, layer: Layer) -> Callable[[Site], str | None] | None:
    traits = traits_of(model, layer)
    if traits.index_arithmetic(layer):  # a sum or a product
        return rebuild_anchors
    return _BY_TYPE.get(layer.kind) or _BY_FAMILY.get(traits.family)
