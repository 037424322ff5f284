"""Lets a convolution that ends in a FakeQuantize store words, where only an integer kernel reads its result."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from irkit.kernels.records import ARENA_SLOT
from irkit.runtime.native.graph.nodes import Stage, Tail
from irkit.runtime.native.tile_ops.base import Operation
from irkit.runtime.native.tile_ops.convolutions import ConvolutionOp, DepthwiseOp
from irkit.runtime.native.tile_ops.integers import NarrowOp, Rounding
from irkit.runtime.native.tile_ops.linear import LinearOp, Words
from irkit.runtime.native.tile_ops.winograd import WinogradOp
from irkit.runtime.native.tile_ops.word_storing import WordStoringOp

_ROUNDING = 1e-3
"""In steps: so far may FP32 put a level from the integer that stands for it."""


def with_words_stored(operations: Sequence[Operation]) -> list[Operation]:
    reads = Counter(view.buffer for operation in operations for view in operation.inputs)
    makers = {operation.output: operation for operation in operations if isinstance(operation, LinearOp)}
    changed: dict[Operation, Operation | None] = {}
    for narrow in (each for each in operations if isinstance(each, NarrowOp) and each.axis == 1):
        floats = narrow.inputs[0]
        maker = makers.get(floats)
        if not (maker and _can_store_words(maker) and reads[floats.buffer] == 1 and floats.buffer.slot == ARENA_SLOT):
            continue
        if not narrow.is_planar and (tail := _to_integers(maker.tail, narrow.rounding)):
            changed[narrow], changed[maker] = (
                None,
                WordStoringOp(
                    inputs=maker.inputs,
                    outputs=narrow.outputs,
                    layers=maker.layers,
                    inner=replace(maker, tail=tail),
                    per_word=narrow.per_word,
                ),
            )
    return [kept for each in operations if (kept := changed.get(each, each))]


def _can_store_words(maker: LinearOp) -> bool:
    if isinstance(maker, (ConvolutionOp, WinogradOp)):
        return isinstance(maker.weights, Words) and maker.weights.shape[0] == 1
    return isinstance(maker, DepthwiseOp)


def _to_integers(tail: Tail, rounding: Rounding) -> Tail | None:
    """The tail, giving the integers that `rounding` would make of its levels. None unless each has its own."""
    name = {Stage.QUANTISED_EARLY: "early_levels", Stage.QUANTISED_LATE: "late_levels"}.get(tail.stage)
    if name is None:
        return None
    scale, shift, top, step, low = getattr(tail, name)
    first = low.astype(np.float64) * rounding.scale + rounding.shift
    whole = np.rint(first)
    misses = np.abs(first - whole) + top * np.abs(step * np.float64(rounding.scale) - 1)
    if not ((misses < _ROUNDING) & (whole >= 0) & (whole + top <= rounding.top)).all():
        return None
    levels = np.array([scale, shift, top, np.ones_like(step), whole + rounding.first], np.float32)
    return replace(tail, early_levels=levels) if name == "early_levels" else replace(tail, late_levels=levels)
