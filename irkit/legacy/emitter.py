"""The Builder, with what the upgrades of legacy layers have in common."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from irkit.ir.model import Model, Ref, Shape
from irkit.legacy.base import LegacyLayer
from irkit.ops.base import Undetermined
from irkit.ops.builder import Builder


class Emitter(Builder):
    """Every tensor that an upgrade makes is float32 or int32. FP16 weights stay FP16 behind a Convert, as in IR v11."""

    def same_type(self, refs: Sequence[Ref]) -> list[Ref]:
        """Integers stay so only if all are."""
        return list(refs) if len({self.dtype(ref) for ref in refs}) == 1 else [self.cast(ref) for ref in refs]

    def truth(self, ref: Ref) -> Ref:
        return self.add("NotEqual", ref, 0)

    def sizes(self, values: Sequence[int]) -> Ref:
        return self.const(values, np.int64)

    def scalar(self, value: float, like: Ref) -> Ref:
        """A single number with the rank and the type of `like`, which is the form that plugins fuse."""
        return self.const(np.full([1] * self.rank(like), value), self.dtype(like))

    def scaled(self, ref: Ref, factor: float, shift: float = 0) -> Ref:
        if factor != 1:
            ref = self.add("Multiply", ref, self.scalar(factor, ref))
        return ref if shift == 0 else self.add("Add", ref, self.scalar(shift, ref))

    def cropped(self, ref: Ref, shape: Shape, start: Shape | None = None) -> Ref:
        """The box of the given shape at `start`, by default at the origin."""
        whole = self.shape(ref)
        if whole == shape:
            return ref
        box = zip(start or (0,) * len(shape), shape, whole, strict=True)
        return self.slices(ref, [slice(None) if size == full else slice(at, at + size) for at, size, full in box])

    def indices(self, legacy: LegacyLayer, position: int, ref: Ref) -> Ref:
        """An input of sizes or axes, as a flat int64 tensor: a new constant if its value is at hand."""
        try:
            return self.sizes(legacy.integers(position))
        except Undetermined:
            return self.reshape(self.cast(ref, np.int64), (math.prod(self.shape(ref)),))

    def blob(self, legacy: LegacyLayer, name: str, shape: Shape) -> Ref:
        """A blob as a constant in its stored type. Its bytes stay in the .bin."""
        kind = legacy.model.blob_type(legacy.layer, name)
        return self.stored_const(replace(legacy.layer.blobs[name], precision=kind.precision), kind, shape)

    def weights(self, legacy: LegacyLayer, name: str, shape: Shape, given: Ref | None = None) -> Ref:
        """A blob, or the input `given` in its place, as a float32 tensor of this shape."""
        if given is None:
            return self.cast(self.blob(legacy, name, shape))
        maker = self.model.layer(given.layer)
        if maker.kind == "convert":
            maker = self.model.layer(maker.sources[0].layer)
        if self.shape(given) == shape or not maker.is_constant:
            return self.reshape(given, shape)
        kind = self.model.blob_type(maker, "custom")
        return self.cast(self.stored_const(maker.blobs["custom"], kind, shape))

    def per_channel(self, legacy: LegacyLayer, name: str, like: Ref, given: Ref | None = None) -> Ref:
        """Weights with one value, or one for each channel, shaped to broadcast against `like`."""
        count = legacy.stored_count(name) if given is None else math.prod(self.shape(given))
        return self.weights(legacy, name, channel_shape(count, self.rank(like)), given)

    def biased(self, legacy: LegacyLayer, ref: Ref, given: Ref | None = None) -> Ref:
        if given is None and "biases" not in legacy.layer.blobs:
            return ref
        return self.add("Add", ref, self.per_channel(legacy, "biases", ref, given))


def dry_run(legacy: LegacyLayer, emit: Callable[..., list[Ref]], inputs: Sequence[Shape]) -> list[Shape]:
    """The shapes that `emit` makes from inputs of these shapes. It lends a layer the shape rule of an IR v11 op."""
    scratch = Emitter(Model(11))
    scratch.origin = legacy.layer.name
    return [scratch.shape(ref) for ref in emit(scratch, *(scratch.parameter("input", shape) for shape in inputs))]


def channel_shape(count: int, rank: int) -> Shape:
    return (1, count, *[1] * (rank - 2)) if rank > 1 else (count,)


def edge_dtype(model: Model, ref: Ref) -> np.dtype:
    """The old engine computes in float32 whatever the storage, but for tensors that are declared as integers."""
    is_index = model.precision_of(ref).upper() in ("I32", "I64")
    return np.dtype(np.int32 if is_index else np.float32)
