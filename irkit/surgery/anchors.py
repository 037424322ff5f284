"""Rebuilds the anchor grids and strides that an exporter folded into constants for one input size.

Such a constant is added to, or multiplied with, the cells of some feature maps. It is known by its values: within each
map they are all alike, or they count its rows or its columns, in cells or in pixels.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np

from irkit.analysis.traits import traits_of
from irkit.errors import ModelError
from irkit.ir.model import Ref, Shape
from irkit.legacy.builder import LegacyBuilder
from irkit.surgery.site import Progress, Site

_LEAST_PIXELS = 0.5
"""Smaller values are shares of the image, which depend on its size in a way that values do not tell."""


@dataclass(frozen=True)
class _Level:
    """One feature map of a detector's head."""

    old: Shape
    new: Shape
    anchors: int = 1
    """How many boxes each cell has along the same axis."""
    anchors_last: bool = False
    """Whether a cell's boxes lie together, and not a box's cells."""

    @property
    def old_count(self) -> int:
        return self.anchors * math.prod(self.old)


def rebuild_anchors(site: Site) -> str | None:
    """The repair of a sum or a product whose constant no longer fits its other operand."""
    positions = range(len(site.operands))
    constants = [position for position in positions if not site.is_computed(position)]
    if len(positions) != 2 or len(constants) != 1:
        return None
    [position] = constants
    constant, data = site.operands[position], site.layer.sources[1 - position]
    old, new = _shapes(site.progress, data)
    if len(old) != len(new) or len(old) < constant.rank or -1 in (*old, *new) or constant.dtype.kind != "f":
        return None
    shape = (1,) * (len(old) - constant.rank) + constant.shape
    for axes, levels in _layouts(site.progress, data, shape):
        before = constant.value.reshape(shape)
        values = _rebuilt(site.progress, data, before.astype(np.float64), axes, levels)
        if values is not None and not np.array_equal(values, before):
            if not np.array_equal(stored := values.astype(constant.dtype), values):
                raise ModelError(f"Its anchor grid would reach {values.max():g}, where {constant.dtype} is not exact.")
            _set_constant(site, position, stored)
            return f"anchors or strides {list(constant.shape)} are now {list(stored.shape)}"
    return None


def _shapes(progress: Progress, ref: Ref) -> tuple[Shape, Shape]:
    return progress.old.port(ref).shape, progress.facts[ref].shape


def _layouts(progress: Progress, data: Ref, constant: Shape) -> Iterator[tuple[list[int], list[_Level]]]:
    """The axes along which a constant of this shape may hold the cells of maps that changed, with those maps.

    The cells lie along one axis, map after map, or along two. One axis keeps its size if a map is only turned.
    """
    old, new = _shapes(progress, data)
    spanned = [axis for axis, size in enumerate(constant) if 1 < size == old[axis]]
    for axis in spanned:
        if old[axis] != new[axis] or progress.changes.keeps_an_area:
            levels = _levels(progress, data, old[axis], new[axis]) or []
            if any(each.old != each.new for each in levels):
                yield [axis], levels
    start = _map_axis(progress, data)
    if start is not None and any(old[axis] != new[axis] for axis in {start, start + 1}.intersection(spanned)):
        yield [start, start + 1], [_Level(old[start : start + 2], new[start : start + 2])]


def _rebuilt(
    progress: Progress, data: Ref, values: np.ndarray, axes: list[int], levels: Sequence[_Level]
) -> np.ndarray | None:
    old, new = _shapes(progress, data)
    # Where every map had a single row, nothing shows which values counted the rows.
    if any(all(each.old[axis] == 1 < each.new[axis] for each in levels) for axis in (0, 1)):
        return None
    ends = range(-len(axes), 0)
    cells_last = np.moveaxis(values, axes, ends)
    others = cells_last.shape[: -len(axes)]
    lines = np.broadcast_to(cells_last, (*others, *(old[axis] for axis in axes))).reshape(math.prod(others), -1)
    image = max(max(tensor.shape, default=1) for tensor in progress.old.inputs)
    made = []
    for line in lines:
        if (fitted := next(_continuations(line, levels, image), None)) is None:
            return None
        made.append(fitted)
    return np.moveaxis(np.reshape(made, (*others, *(new[axis] for axis in axes))), ends, axes)


def _map_axis(progress: Progress, ref: Ref) -> int | None:
    """The first of the two axes that are the rows and columns of a feature map, if the tensor has them."""
    old, new = _shapes(progress, ref)
    for axis in reversed(range(1, len(old) - 1)):
        rest_stays = old[1:axis] + old[axis + 2 :] == new[1:axis] + new[axis + 2 :]
        if len(old) > 3 and rest_stays and progress.changes.new_map(old[axis : axis + 2]) == new[axis : axis + 2]:
            return axis
    return None


def _levels(progress: Progress, ref: Ref, old_size: int, new_size: int) -> list[_Level] | None:
    """The maps that were flattened, and perhaps joined, into an axis that had `old_size` and has `new_size`."""

    def has_the_axis(source: Ref) -> bool:
        return (old_size, new_size) in zip(*_shapes(progress, source), strict=False)

    while True:
        layer = progress.old.layer(ref.layer)
        sources = [each for each in layer.sources if each.layer in progress.computed]
        if (above := next(filter(has_the_axis, sources), None)) is None:
            break
        ref = above
    if layer.kind == "concat":
        axis, levels = layer.attributes.integer("axis", 1), []
        for source in layer.sources:
            old, new = _shapes(progress, source)
            if (part := _levels(progress, source, old[axis], new[axis])) is None:
                return None
            levels += part
        return levels if sum(each.old_count for each in levels) == old_size else None
    if (
        not (sources and traits_of(progress.old, layer).keeps_values)
        or (start := _map_axis(progress, sources[0])) is None
    ):
        return None
    old, new = (shape[start : start + 2] for shape in _shapes(progress, sources[0]))
    whole, flat = progress.old.port(sources[0]).shape, progress.old.port(ref).shape
    starts_with_the_map = math.prod(whole[:start]) == math.prod(flat[: flat.index(old_size)])
    level = _Level(old, new, old_size // math.prod(old), anchors_last=starts_with_the_map)
    return [level] if (level.old_count, level.anchors * math.prod(new)) == (old_size, new_size) else None


def _continuations(line: np.ndarray, levels: Sequence[_Level], image: int) -> Iterator[np.ndarray]:
    """The values for the new maps, by each reading that gives exactly the old ones. `image` is its longer side."""
    parts = np.split(line, np.cumsum([level.old_count for level in levels])[:-1])
    strides = [2 ** round(math.log2(image / max(level.old))) for level in levels]
    in_cells = [1] * len(levels)
    for factor, units, axis in product((0, 1, 2), (in_cells, strides), (0, 1)):
        offsets, made = [], []
        for part, level, unit in zip(parts, levels, units, strict=True):
            old, new = (factor * unit * np.indices(shape)[axis].ravel() for shape in (level.old, level.new))
            order: Literal["F", "C"] = "F" if level.anchors_last else "C"
            rest = part.reshape((level.anchors, -1), order=order) - old
            if (rest != rest[:, :1]).any():
                break
            offsets.append(rest[:, 0])
            made.append((rest[:, :1] + new).ravel(order))
        else:
            if _start_at_the_corner(offsets, factor * np.array(units)) if factor else _are_lengths(offsets, levels):
                yield np.concatenate(made)


def _start_at_the_corner(offsets: Sequence[np.ndarray], steps: np.ndarray) -> bool:
    """A count from the middle or from the far side of a map would have another start at another size."""
    return all(((-step < each) & (each <= step)).all() for each, step in zip(offsets, steps, strict=True))


def _are_lengths(values: Sequence[np.ndarray], levels: Sequence[_Level]) -> bool:
    """Strides and the sizes of boxes grow as maps get coarser. What shrinks with its map is made of the map's size."""
    lengths, areas = [np.abs(each) for each in values], [math.prod(level.old) for level in levels]
    has_shares = any(((each > 0) & (each < _LEAST_PIXELS)).any() for each in lengths)
    return not has_shares and bool(lengths[np.argmin(areas)].max() >= lengths[np.argmax(areas)].max())


def _set_constant(site: Site, position: int, values: np.ndarray) -> None:
    if not site.model.is_legacy:
        site.set_operand(position, values, values.dtype)
        return
    builder = LegacyBuilder(site.model)
    builder.start(site.layer)
    ref = site.layer.inputs[position].source = builder.const(values)
    site.progress.facts[ref] = site.progress.builder.fact(ref)
