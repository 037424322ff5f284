"""How the operands and results of TensorIterator, Loop and If are joined to their bodies."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from irkit.errors import ModelError, UnsupportedError
from irkit.ir.model import Element, Layer, Model, Ref, Shape, find_element
from irkit.ops.shape_checks import divided, normal_axis, replaced, require

T = TypeVar("T")


class Slicing(NamedTuple):
    """An input that is cut into one part for each iteration, or an output that is joined from them."""

    axis: int
    start: int
    end: int
    stride: int
    """The length of a part. If it is negative, the parts are taken from the last to the first."""

    def count(self, size: int) -> int:
        """The iterations over an axis of this size."""
        low, high = sorted(each + size + 1 if each < 0 else each for each in (self.start, self.end))
        if size > 0 and (low != 0 or high not in (size, size - 1)):  # releases disagree on whether the end counts
            raise UnsupportedError(
                f"Its port map has start={self.start} and end={self.end} on an axis of size {size}. "
                "irkit iterates over whole axes only: put a StridedSlice above the layer."
            )
        return divided(size, abs(self.stride), "sliced axis")

    def offset(self, step: Any, size: Any) -> Any:
        """Where an iteration's part starts on an axis of this size. Both are integers, or stand for them."""
        return step * self.stride if self.stride > 0 else size + (step + 1) * self.stride


class Link(NamedTuple):
    outer: int
    """The position among the layer's inputs, or among its outputs."""
    inner: int
    """The position in `body.inputs`, or in `body.outputs`."""
    slicing: Slicing | None

    def part_shape(self, whole: Shape) -> Shape:
        """What one iteration sees of an input."""
        if self.slicing is None:
            return whole
        return replaced(whole, normal_axis(self.slicing.axis, len(whole)), abs(self.slicing.stride))


class PortMap:
    def __init__(self, layer: Layer, prefix: str = "") -> None:
        """`prefix` is "then_" or "else_" for the branches of an If."""
        element = find_element(layer.extras, f"{prefix}port_map")
        if element is None or f"{prefix}body" not in layer.bodies:
            raise ModelError(f"It needs a <{prefix}body> and a <{prefix}port_map>.")
        self.body: Model = layer.bodies[f"{prefix}body"]
        require(
            not self.body.defects, f"Its body is broken. {' '.join(each.message for each in self.body.defects[:1])}"
        )
        self._parameters = {each.ref.layer: position for position, each in enumerate(self.body.inputs)}
        results = [each for each in self.body.layers if each.is_result]
        require(all(len(each.sources) == 1 for each in results), "Each Result of its body needs one input.")
        self._results = {each.id: position for position, each in enumerate(results)}

        self.inputs = [self._link(each, _external(each), self._parameters) for each in _joined(element, "input")]
        self.outputs = [self._link(each, at, self._results) for at, each in enumerate(_joined(element, "output"))]
        self.counter = self._purpose(element.find_all("input"), "current_iteration", self._parameters)
        """The body input that receives the number of the iteration."""
        self.condition = self._purpose(element.find_all("output"), "execution_condition", self._results)
        """The body output that says whether to go on."""
        edges = find_element(layer.extras, "back_edges")
        self.back_edges = {
            _inner(edge, "to-layer", self._parameters): _inner(edge, "from-layer", self._results)
            for edge in (edges.find_all("edge") if edges else [])
        }
        """For a body input, the body output that replaces it from the second iteration on."""

        fed = {link.inner for link in self.inputs} | {self.counter}
        require(fed.issuperset(self._parameters.values()), "Its port map leaves an input of its body unfed.")
        require(all(link.outer < len(layer.inputs) for link in self.inputs), "Its port map names an absent input.")

    def parameter_shapes(self, operands: Sequence[Shape]) -> dict[Ref, Shape]:
        """The shapes of the body's inputs for new operands. A carried value that may grow stays dynamic."""
        parameters, shapes = self.body.inputs, {}
        for link in self.inputs:
            parameter, new = parameters[link.inner], link.part_shape(operands[link.outer])
            if link.inner not in self.back_edges:
                if len(parameter.shape) == len(new) or self.body.layer(parameter.ref.layer).has_any_rank:
                    shapes[parameter.ref] = new
            elif len(parameter.shape) == len(new):
                sizes = zip(parameter.shape, new, strict=True)
                shapes[parameter.ref] = tuple(-1 if was < 0 else size for was, size in sizes)
        return shapes

    def fed(self, operands: Sequence[T]) -> dict[int, T]:
        """The layer's operands, by the position of the body's input that each feeds."""
        return {link.inner: operands[link.outer] for link in self.inputs}

    def _link(self, entry: Element, outer: int, known: dict[int, int]) -> Link:
        attributes, slicing = entry.attributes, None
        if "axis" in attributes:
            stride = attributes.integer("stride", 1)
            part = attributes.integer("part_size", abs(stride))
            if not stride or part != abs(stride):
                raise UnsupportedError(
                    f"Its port map has stride={stride} and part_size={part}, which is not implemented."
                )
            slicing = Slicing(
                attributes.integer("axis"), attributes.integer("start", 0), attributes.integer("end", -1), stride
            )
        return Link(outer, _inner(entry, "internal_layer_id", known), slicing)

    def _purpose(self, entries: list[Element], purpose: str, known: dict[int, int]) -> int | None:
        found = (each for each in entries if each.attributes.get("purpose") == purpose)
        return next((_inner(each, "internal_layer_id", known) for each in found), None)


def _external(entry: Element) -> int:
    return entry.attributes.integer("external_port_id")


def _joined(port_map: Element, tag: str) -> list[Element]:
    """In the order of their ports. Writers number the outputs from 0 or after the inputs, so only that order counts."""
    return sorted((each for each in port_map.find_all(tag) if _external(each) >= 0), key=_external)


def _inner(entry: Element, name: str, known: dict[int, int]) -> int:
    layer_id = entry.attributes.integer(name)
    require(layer_id in known, f"Its <{entry.tag}> has {name}={layer_id}, which is no input or output of its body.")
    return known[layer_id]
