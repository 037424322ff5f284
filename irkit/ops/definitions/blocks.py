"""Ops that move blocks between the batch, the channels and space."""

import math
from collections.abc import Sequence

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ops.base import Fact, Op
from irkit.ops.definitions.shapes import Movement
from irkit.ops.shape_checks import (
    Operand,
    divided,
    normal_axis,
    replaced,
    require,
    require_rank,
    require_shape,
    size_of,
    sizes,
)
from irkit.ops.table import op
from irkit.ops.traits import AFTER_THE_FIRST
from irkit.ops.windows import Geometry, Window, cropped, padded


def _interleaved(first: Sequence[int], second: Sequence[int]) -> list[int]:
    return [each for pair in zip(first, second, strict=True) for each in pair]


@op("ShuffleChannels", 1, 3)
class ShuffleChannels(Movement):
    unread_in_2020 = True

    def parse(self, attributes: Attributes) -> None:
        self.axis, self.group = attributes.integer("axis", 1), attributes.integer("group", 1)

    def infer(self, x: Fact) -> Fact:
        divided(x.shape[normal_axis(self.axis, x.rank)], self.group, "channel axis")
        return Fact(x.shape, x.dtype)

    def run(self, x: np.ndarray) -> np.ndarray:
        axis = normal_axis(self.axis, x.ndim)
        groups = x.reshape(replaced(x.shape, axis, self.group, x.shape[axis] // self.group))
        return groups.swapaxes(axis, axis + 1).reshape(x.shape)


class DepthAndSpace(Movement):
    def parse(self, attributes: Attributes) -> None:
        self.block_size = attributes.integer("block_size", 1)
        self.mode = attributes.choice("mode", ("blocks_first", "depth_first"))
        require(self.block_size > 0, f"Its block_size is {self.block_size}, but must be positive.")

    def depth_order(self, spatial: int) -> list[int]:
        """The order that takes [batch, channel, size, block, size, block, ...] to the deep layout."""
        blocks, places = range(3, 2 * spatial + 2, 2), range(2, 2 * spatial + 2, 2)
        return [0, *blocks, 1, *places] if self.mode == "blocks_first" else [0, 1, *blocks, *places]


@op("SpaceToDepth")
class SpaceToDepth(DepthAndSpace):
    def infer(self, x: Fact) -> Fact:
        require_rank(x, "input", 3, math.inf)
        space = [divided(size, self.block_size, "spatial axis") for size in x.shape[2:]]
        return Fact((x.shape[0], size_of((x.shape[1], self.block_size ** len(space))), *space), x.dtype)

    def run(self, x: np.ndarray) -> np.ndarray:
        shape, spatial = self.infer(Fact.of(x)).shape, x.ndim - 2
        split = x.reshape(*x.shape[:2], *_interleaved(shape[2:], [self.block_size] * spatial))
        return split.transpose(self.depth_order(spatial)).reshape(shape)


@op("DepthToSpace")
class DepthToSpace(DepthAndSpace):
    def infer(self, x: Fact) -> Fact:
        require_rank(x, "input", 3, math.inf)
        channels = divided(x.shape[1], self.block_size ** (x.rank - 2), "channel axis")
        return Fact((x.shape[0], channels, *(size_of((size, self.block_size)) for size in x.shape[2:])), x.dtype)

    def run(self, x: np.ndarray) -> np.ndarray:
        shape, order = self.infer(Fact.of(x)).shape, self.depth_order(x.ndim - 2)
        wide = [*shape[:2], *_interleaved(x.shape[2:], [self.block_size] * (x.ndim - 2))]
        return x.reshape([wide[axis] for axis in order]).transpose(np.argsort(order)).reshape(shape)


class BatchAndSpace(Movement):
    def lists(self, x: Operand, blocks: Operand, begin: Operand, end: Operand) -> list[list[int]]:
        """The block sizes and the two margins, for the axes after the batch."""
        require_rank(x, "input", 2, math.inf)
        rank = len(x.shape)
        found = [sizes(blocks, "block shape", rank, lowest=1), sizes(begin, "margin", rank), sizes(end, "margin", rank)]
        require([each[0] for each in found] == [1, 0, 0], "Its batch axis must have a block of 1 and no margins.")
        return [each[1:] for each in found]

    def batch_order(self, spatial: int) -> list[int]:
        """The order that takes [batch, size, block, size, block, ...] to the blocks-first layout."""
        return [*range(2, 2 * spatial + 1, 2), 0, *range(1, 2 * spatial + 1, 2)]


@op("SpaceToBatch", 2)
class SpaceToBatch(BatchAndSpace):
    def infer(self, x: Fact, blocks: Fact, begin: Fact, end: Fact) -> Fact:
        factors, befores, afters = self.lists(x, blocks, begin, end)
        axes = zip(x.shape[1:], factors, befores, afters, strict=True)
        space = [divided(size + a + b, block, "padded axis") if size >= 0 else -1 for size, block, a, b in axes]
        return Fact((size_of((x.shape[0], *factors)), *space), x.dtype)

    def run(self, x: np.ndarray, blocks: np.ndarray, begin: np.ndarray, end: np.ndarray) -> np.ndarray:
        factors, befores, afters = self.lists(x, blocks, begin, end)
        x = padded(x, befores, afters, first_axis=1)
        space = [size // block for size, block in zip(x.shape[1:], factors, strict=True)]
        moved = x.reshape(len(x), *_interleaved(space, factors)).transpose(self.batch_order(len(space)))
        return moved.reshape(len(x) * math.prod(factors), *space)


@op("BatchToSpace", 2)
class BatchToSpace(BatchAndSpace):
    def infer(self, x: Fact, blocks: Fact, begin: Fact, end: Fact) -> Fact:
        factors, befores, afters = self.lists(x, blocks, begin, end)
        shape = [divided(x.shape[0], math.prod(factors), "batch axis")]
        for size, block, before, after in zip(x.shape[1:], factors, befores, afters, strict=True):
            require(size < 0 or before + after <= size * block, f"It crops {before + after} from {size * block}.")
            shape.append(size * block - before - after if size >= 0 else -1)
        return Fact(shape, x.dtype)

    def run(self, x: np.ndarray, blocks: np.ndarray, begin: np.ndarray, end: np.ndarray) -> np.ndarray:
        factors, befores, afters = self.lists(x, blocks, begin, end)
        batch, space = len(x) // math.prod(factors), x.shape[1:]
        moved = x.reshape(*factors, batch, *space).transpose(np.argsort(self.batch_order(len(space))))
        whole = moved.reshape(batch, *(size * block for size, block in zip(space, factors, strict=True)))
        return cropped(whole, befores, afters, first_axis=1)


@op("ExtractImagePatches", 3)
class ExtractImagePatches(Movement):
    def parse(self, attributes: Attributes) -> None:
        self.kernel = attributes.integers("sizes")
        self.window = Window(Attributes({**attributes, "dilations": attributes.text("rates")}))
        require(min(self.kernel, default=0) > 0, f"Its sizes are {list(self.kernel)}, but must be positive.")

    def geometry(self, x: Operand) -> Geometry:
        require_rank(x, "input", 4)
        return self.window.geometry(x.shape[2:], self.kernel)

    def infer(self, x: Fact) -> Fact:
        space = self.geometry(x).output
        return Fact((x.shape[0], size_of((x.shape[1], *self.kernel)), *space), x.dtype)

    def run(self, x: np.ndarray) -> np.ndarray:
        geometry = self.geometry(x)
        source = padded(x, geometry.pads_begin, geometry.pads_end)
        return np.concatenate([source[places] for places in geometry.taps(geometry.output)], 1)


@op("Col2Im", 15)
class Col2Im(Op):
    """Lays patches back on a map, and adds them where they overlap."""

    index_operands = AFTER_THE_FIRST

    def parse(self, attributes: Attributes) -> None:
        self.window = Window(Attributes({"strides": "1,1", **attributes}))

    def geometry(self, size: Operand, kernel: Operand) -> Geometry:
        return self.window.geometry(tuple(sizes(size, "output size", 2)), tuple(sizes(kernel, "kernel", 2)))

    def infer(self, x: Fact, size: Fact, kernel: Fact) -> Fact:
        require_rank(x, "input", 2, 3)
        geometry = self.geometry(size, kernel)
        require_shape(x, "input", (*x.shape[:-1], math.prod(geometry.output)))
        channels = divided(x.shape[-2], math.prod(geometry.kernel), "patch axis")
        return Fact((*x.shape[:-2], channels, *geometry.input), x.dtype)

    def run(self, x: np.ndarray, size: np.ndarray, kernel: np.ndarray) -> np.ndarray:
        geometry = self.geometry(size, kernel)
        taps = math.prod(geometry.kernel)
        leading = math.prod(x.shape[:-2]), x.shape[-2] // taps
        patches = x.reshape(*leading, taps, *geometry.output)
        total = padded(np.zeros(leading + geometry.input, x.dtype), geometry.pads_begin, geometry.pads_end)
        for tap, places in enumerate(geometry.taps(geometry.output)):
            total[places] += patches[:, :, tap]
        result = cropped(total, geometry.pads_begin, geometry.pads_end)
        return result if x.ndim == 3 else result[0]
