"""Layers that search or sum along axes."""

import math

import numpy as np

from irkit import limits
from irkit.ir.attributes import Attributes
from irkit.ir.model import Layer, Model, Ref, Shape
from irkit.legacy.base import LegacyLayer, positive, require_rank
from irkit.legacy.emitter import Emitter, edge_dtype
from irkit.legacy.table import effective_kind, legacy_layer
from irkit.ops.base import Fact
from irkit.ops.scaling import HOMOGENEOUS, Scaling
from irkit.ops.shape_checks import normal_axis, replaced, require
from irkit.ops.traits import AFTER_THE_FIRST
from irkit.text import shape_text


def _top_k(out: Emitter, data: Ref, count: int, axis: int, mode: str = "max", sort: str = "value") -> list[Ref]:
    return out.add_many("TopK", data, out.const(count), axis=axis, mode=mode, sort=sort, index_element_type="i32")


def _shrunk(data: Shape, axis: int, count: int) -> Shape:
    axis = normal_axis(axis, len(data))
    require(0 < count <= data[axis], f"It asks for the best {count} of {data[axis]} values.")
    return replaced(data, axis, count)


class _Scan(LegacyLayer):
    def flops(self) -> int:
        return math.prod(self.inputs[0])


@legacy_layer("ArgMax")
class ArgMax(_Scan):
    """The indices of the `top_k` largest values, as float32, along `axis` or within each batch item."""

    def parse(self, attributes: Attributes) -> None:
        self.count, self.gives_values = positive(attributes, "top_k"), attributes.flag("out_max_val", False)
        self.axis = attributes.integer("axis", None)

    def infer(self, data: Shape) -> Shape:
        if self.axis is not None:
            return _shrunk(data, self.axis, self.count)
        require(data, "Its input is a scalar.")
        _shrunk((math.prod(data[1:]),), 0, self.count)
        return (data[0], 2 if self.gives_values else 1, self.count, *[1] * (len(data) - 3))

    def upgrade(self, out: Emitter, data: Ref) -> Ref:
        shape = self.inputs[0]
        if self.axis is not None:
            values, indices = _top_k(out, data, self.count, self.axis % len(shape))
            return values if self.gives_values else indices
        values, indices = _top_k(out, out.reshape(data, (shape[0], math.prod(shape[1:]))), self.count, 1)
        return out.add("Concat", out.cast(indices), values, axis=1) if self.gives_values else indices

    @classmethod
    def index_range(cls, model: Model, ref: Ref) -> int:
        layer = model.layer(ref.layer)
        axis = layer.attributes.integer("axis", None)
        if axis is None:
            return math.prod(layer.inputs[0].shape[1:])
        return 0 if layer.attributes.flag("out_max_val", False) else layer.inputs[0].shape[axis]


@legacy_layer("TopK")
class TopK(_Scan):
    """The k largest or smallest values along `axis`, and their indices. A lone output is what its precision says."""

    score_operand = 0
    selects_values = True
    index_operands = AFTER_THE_FIRST
    operands = (2, 2)
    optional_outputs = 1

    def parse(self, attributes: Attributes) -> None:
        self.axis = attributes.integer("axis", -1)
        self.mode = attributes.choice("mode", ("max", "min"), "max")
        self.sort = attributes.choice("sort", ("index", "value", "none"), "index")

    def infer(self, data: Shape, count: Shape) -> list[Shape]:
        require(math.prod(count) == 1, f"Its k must be one number, but is {shape_text(count)}.")
        return [_shrunk(data, self.axis, self.integers(1)[0])] * 2

    def upgrade(self, out: Emitter, data: Ref, count: Ref) -> list[Ref]:
        axis = normal_axis(self.axis, len(self.inputs[0]))
        require_rank(self.outputs[0], len(self.inputs[0]), what="Its output")
        sort = "value" if self.sort == "value" else "index"
        values, indices = _top_k(out, data, self.outputs[0][axis], axis, self.mode, sort)
        only_indices = len(self.outputs) == 1 and edge_dtype(self.model, Ref(self.layer.id)).kind == "i"
        return [indices] if only_indices else [values, indices]

    @classmethod
    def index_range(cls, model: Model, ref: Ref) -> int:
        layer = model.layer(ref.layer)
        holds_indices = ref.port == 1 or edge_dtype(model, ref).kind == "i"
        return layer.inputs[0].shape[layer.attributes.integer("axis", -1)] if holds_indices else 0


_REDUCTIONS = ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp", "And", "Or")


@legacy_layer(*(f"Reduce{name}" for name in _REDUCTIONS))
class Reduce(_Scan):
    """Reduces over the axes in its second input."""

    index_operands = AFTER_THE_FIRST
    operands = (2, 2)

    def parse(self, attributes: Attributes) -> None:
        self.keep_dims = attributes.flag("keep_dims", True)
        self.name = next(name for name in _REDUCTIONS if f"reduce{name.lower()}" == effective_kind(self.layer))

    def infer(self, data: Shape, axes: Shape) -> Shape:
        reduced = {normal_axis(axis, len(data)) for axis in self.integers(1)}
        if self.keep_dims:
            return tuple(1 if axis in reduced else size for axis, size in enumerate(data))
        return tuple(size for axis, size in enumerate(data) if axis not in reduced)

    def upgrade(self, out: Emitter, data: Ref, axes: Ref) -> Ref:
        axes = out.indices(self, 1, axes)
        # OpenVINO needs a fixed rank, so with axes that come at run time it is the port that drops them.
        is_known = out.fact(axes).has_value
        keep_dims, unknown = self.keep_dims or not is_known, (-1,) * len(self.inputs[0])

        def reduce(name: str, values: Ref) -> Ref:
            output = None if is_known else Fact(unknown, out.dtype(values))
            return out.add(f"Reduce{name}", values, axes, output=output, keep_dims=keep_dims)

        if self.name in ("And", "Or"):
            return reduce(f"Logical{self.name}", out.truth(data))
        if self.name == "SumSquare":
            return reduce("Sum", out.add("Multiply", data, data))
        if self.name in ("LogSum", "LogSumExp"):
            return out.add("Log", reduce("Sum", data if self.name == "LogSum" else out.add("Exp", data)))
        return reduce(self.name, data)

    @classmethod
    def scaling_of(cls, model: Model, layer: Layer) -> Scaling | None:
        of_degree_one = ("reducesum", "reducemean", "reducemax", "reducemin", "reducel1")
        of_squares = {"reducel2": Scaling(({0: 1},), squared=(0,)), "reducesumsquare": Scaling(({0: 2},))}
        kind = effective_kind(layer)
        return HOMOGENEOUS if kind in of_degree_one else of_squares.get(kind)


@legacy_layer("CTCGreedyDecoder")
class CTCGreedyDecoder(LegacyLayer):
    """The best class of each step, without repeats and blanks, filled up with -1."""

    operands = (1, 2)

    def infer(self, scores: Shape, mask: Shape | None = None) -> Shape:
        require_rank(scores, 3)
        steps, batch, _ = scores
        require(mask is None or math.prod(mask) == steps * batch, f"Its mask must be {shape_text(scores[:2])}.")
        return (batch, steps, 1, 1)

    def upgrade(self, out: Emitter, scores: Ref, mask: Ref | None = None) -> Ref:
        steps, batch, _ = self.inputs[0]
        limits.TENSOR_BYTES.enforce(4 * steps * batch, "Its mask")
        if mask is None:
            mask = out.const(np.ones((steps, batch)))
        else:
            # Caffe's masks start with a 0 that marks a new sequence. In IR v11 that would end it.
            first_step = out.const(np.eye(steps, 1))
            mask = out.add("Maximum", out.reshape(mask, (steps, batch)), first_step)
        return out.add("CTCGreedyDecoder", scores, mask, ctc_merge_repeated=True)

    @classmethod
    def index_range(cls, model: Model, ref: Ref) -> int:
        return model.layer(ref.layer).inputs[0].shape[-1]
