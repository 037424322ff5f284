"""Keeps a quantised tensor as words alone, where none of its readers needs the floats.

Lowering makes every tensor as floats, and puts a `NarrowOp` before each integer kernel. This pass walks back from the
outputs, and moves those through pooling, resizing and Concats, until they meet the FakeQuantize that gave the levels.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from irkit.kernels.processor import processor
from irkit.kernels.records import ARENA_SLOT
from irkit.runtime.native.graph.levels import Levels, one_number
from irkit.runtime.native.graph.nodes import Stage
from irkit.runtime.native.tile_ops.base import Operation
from irkit.runtime.native.tile_ops.blends import BlendOp
from irkit.runtime.native.tile_ops.convolutions import ConvolutionOp, DepthwiseOp
from irkit.runtime.native.tile_ops.copies import CopyOp
from irkit.runtime.native.tile_ops.integers import Coding, NarrowOp, Rounding, word_count
from irkit.runtime.native.tile_ops.linear import LinearOp, Words
from irkit.runtime.native.tile_ops.maps import MapOp
from irkit.runtime.native.tile_ops.winograd import WinogradOp
from irkit.runtime.native.tile_ops.word_storing import WordStoringOp
from irkit.runtime.native.views import Buffer, View

_ROUNDING = 1e-3
"""In steps: so far may FP32 put a level from the integer that stands for it."""


class _Read(NamedTuple):
    operation: Operation
    position: int

    @property
    def view(self) -> View:
        return self.operation.inputs[self.position]


def with_words_kept(operations: Sequence[Operation]) -> list[Operation]:
    """The operations are in running order, and a Concat is still a copy of each part."""
    walk, writers = _Walk(), defaultdict[Buffer, list[Operation]](list)
    for operation in operations:
        writers[operation.outputs[0].buffer].append(operation)
    backwards: list[Operation] = []
    for operation in reversed(operations):
        if own := writers.pop(operation.outputs[0].buffer, None):  # the last writer, so all the readers are known
            walk.narrow(own)
        for made in reversed(walk.replacements.pop(operation, [operation])):
            backwards.append(made)
            for position, view in enumerate(made.inputs):
                walk.reads[view.buffer].append(_Read(made, position))
    return [kept for each in reversed(backwards) for kept in walk.replacements.get(each, [each])]


class _Walk:
    """`reads` has those of the operations that were passed. A replacement of one of these is put in at the end."""

    def __init__(self) -> None:
        self.reads: defaultdict[Buffer, list[_Read]] = defaultdict(list)
        self.replacements: dict[Operation, list[Operation]] = {}

    def narrow(self, writers: Sequence[Operation]) -> None:
        """Lets the writers of one buffer make words, and its readers take them, if they all can."""
        reads = self.reads[writers[0].outputs[0].buffer]
        narrow = _wanted(reads, writers[0])
        if narrow is None:
            return
        made = {writer: _making_words(writer, narrow) for writer in writers}
        if not all(made.values()):
            return
        self.replacements.update(made)
        of_words: list[_Read] = []
        for read in reads:
            if isinstance(reader := read.operation, NarrowOp):
                self.replacements[reader] = []
                of_words += self.reads[reader.output.buffer]
            else:
                self.replacements[reader] = [replace(_wrapped(reader), residual=narrow.coding)]
                of_words.append(read)
        for reader, position in of_words:
            reader.inputs[position] = narrow.output
        self.reads[narrow.output.buffer] = of_words  # they move again if a `NarrowOp` that was just made gives way too


def _lie_alike(a: View, b: View) -> bool:
    return (a.shape, a.strides, a.offset) == (b.shape, b.strides, b.offset)


def _wanted(reads: Sequence[_Read], writer: Operation) -> NarrowOp | None:
    """The way to the words that would serve every reader. What is read only as a residual is kept in bytes."""
    if not (reads and (x := reads[0].view).buffer.slot == ARENA_SLOT and x.fills_buffer):
        return None
    narrows = [reader for reader, _ in reads if isinstance(reader, NarrowOp)]
    residuals = [read for read in reads if _is_residual(read)]
    if len(narrows) + len(residuals) < len(reads) or not all(_lie_alike(read.view, x) for read in reads):
        return None
    if not narrows:
        top, step, low = map(one_number, _quantiser(writer)[2:])
        levels = Levels.between(low, low + top * step, int(top) + 1) if top > 0 else None
        coding = levels and Coding.of(levels, 4)
        return NarrowOp.of(x, coding) if coding else None
    first = narrows[0]
    agree = all(
        (each.axis, each.quantiser) == (first.axis, first.quantiser)
        and each.coding.is_like(first.coding)
        and _lie_alike(each.output, first.output)
        for each in narrows
    )
    serves_residuals = first.axis == 1 and first.quantiser is None
    return first if agree and (serves_residuals or not residuals) else None


def _is_residual(read: _Read) -> bool:
    reader = read.operation.inner if isinstance(read.operation, WordStoringOp) else read.operation
    return _takes_words(reader) and reader.precision == "INT8" and read.position == 1


def _takes_words(operation: Operation) -> bool:
    """Whether its kernel can store words, and read its residual from them."""
    if isinstance(operation, (ConvolutionOp, WinogradOp)):
        groups, outputs = operation.weights.shape[:2]
        return isinstance(operation.weights, Words) and (groups == 1 or outputs % processor().lanes == 0)
    return isinstance(operation, DepthwiseOp)


def _wrapped(operation: Operation) -> WordStoringOp:
    """It shares the list of inputs, so that it sees what the walk later puts there."""
    if isinstance(operation, WordStoringOp):
        return operation
    assert isinstance(operation, LinearOp)
    return WordStoringOp(inputs=operation.inputs, outputs=operation.outputs, layers=operation.layers, inner=operation)


def _quantiser(operation: Operation) -> np.ndarray:
    """A row for each constant operand of the `fake_quantize` that it ends with, or else rows of NaN."""
    if isinstance(operation, MapOp) and operation.function == "fake_quantize":
        return np.array(operation.numbers[1:])
    found = None
    if isinstance(operation, LinearOp) and _takes_words(operation):
        tail = operation.tail
        found = tail.early_levels if tail.stage == Stage.QUANTISED_EARLY else tail.late_levels
    return np.full(5, np.nan) if found is None else found


def _making_words(writer: Operation, narrow: NarrowOp) -> list[Operation]:
    """What makes the writer's share of the words, without the floats. It is empty if nothing can."""
    is_whole, is_map = _lie_alike(writer.outputs[0], narrow.inputs[0]), narrow.axis == 1 and not narrow.is_planar
    made: list[Operation] = []
    if isinstance(writer, MapOp) and is_whole:
        made = _from_unquantised(writer, narrow)
    elif isinstance(writer, LinearOp) and is_whole and is_map:
        made = _from_registers(writer, narrow)
    elif isinstance(writer, BlendOp) and is_whole and is_map:
        made = _selected(writer, narrow)
    elif isinstance(writer, CopyOp) and writer.is_copy and is_map:
        made = _copied(writer, narrow)
    for each in made:
        each.layers = writer.layers
    return made


def _item_operands(quantiser: np.ndarray, rounding: Rounding) -> np.ndarray | None:
    """The rows that give at once the items that `rounding` would make of its levels. None unless each has its own."""
    scale, shift, top, step, low = quantiser.astype(np.float64)
    first = low * rounding.scale + rounding.shift
    whole = np.rint(first)
    misses = np.abs(first - whole) + top * np.abs(step * rounding.scale - 1)
    fits = (misses < _ROUNDING) & (whole >= 0) & (whole + top <= rounding.top) & np.isfinite(scale + shift)
    return np.array([scale, shift, top, whole + rounding.first], np.float32) if fits.all() else None


def _from_unquantised(writer: MapOp, narrow: NarrowOp) -> list[Operation]:
    x, y, operands = writer.inputs[0], writer.output, _item_operands(_quantiser(writer), narrow.rounding)
    if operands is None or (x.shape, x.order) != (y.shape, y.order) or not x.is_contiguous_along(y.order[-1]):
        return []
    return [replace(narrow, inputs=[x], quantiser=Rounding(*operands.tolist()))]


def _from_registers(writer: LinearOp, narrow: NarrowOp) -> list[Operation]:
    operands, tail = _item_operands(_quantiser(writer), narrow.rounding), writer.tail
    if operands is None:
        return []
    early = None if tail.stage == Stage.QUANTISED_EARLY else tail.early_levels
    inner = replace(writer, tail=replace(tail, stage=Stage.QUANTISED_LATE, early_levels=early, late_levels=operands))
    return [replace(_wrapped(inner), outputs=narrow.outputs, per_word=narrow.per_word)]


def _moved(narrow: NarrowOp, x: View) -> NarrowOp:
    return replace(NarrowOp.of(x, narrow.coding), quantiser=narrow.quantiser)


def _selected(writer: BlendOp, narrow: NarrowOp) -> list[Operation]:
    """Where items are in the order of their values, a maximum takes the same one."""
    if writer.axis == 1 or not (writer.selects and writer.inputs[0].order[-1] == 1 and narrow.rounding.scale > 0):
        return []
    before = _moved(narrow, writer.inputs[0])
    on_words = replace(writer, inputs=[before.output], outputs=[narrow.output], weights=None, per_word=narrow.per_word)
    return [before, on_words]


def _copied(writer: CopyOp, narrow: NarrowOp) -> list[Operation]:
    """A part of a Concat along the channels. It must begin where a run of words may."""
    x, whole, start, per_word = writer.inputs[0], narrow.inputs[0], writer.output.offset, narrow.per_word
    if x.rank != whole.rank:  # the Concat is read through a Reshape
        return []
    is_part = _lie_alike(writer.output, whole.part(1, start, x.shape[1])) and start + x.shape[1] <= whole.shape[1]
    is_aligned = word_count(start, per_word) * per_word == start
    if not (is_part and is_aligned and x.buffer.slot == ARENA_SLOT and x.is_contiguous_along(1)):
        return []
    before = _moved(narrow, x)
    target = narrow.output.part(1, start // per_word, before.output.shape[1])
    return [before, CopyOp(inputs=[before.output], outputs=[target])]
