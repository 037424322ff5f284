"""Which tensors are constant, shapes or indices, in any IR version. Each answer takes time linear in the model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import product

from irkit.analysis.traits import is_pure, traits_of
from irkit.errors import IrkitError, ModelError
from irkit.ir.graph import sortable_layers
from irkit.ir.model import Layer, Model, Ref
from irkit.legacy.table import find_legacy, make_legacy
from irkit.ops.port_maps import PortMap

OPEN = -1
"""The range of indices whose largest value the graph does not tell."""
_MOST_TERMS = 8  # a sum of n terms has 2**n corners


class Dataflow:
    """It needs no weights, and bears with cycles, loose edges and unknown types."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.traits = {layer.id: traits_of(model, layer) for layer in model.layers}
        self.layers = list(dict.fromkeys((*sortable_layers(model), *model.layers)))
        """In running order, and then those on or below a cycle."""
        self.from_inputs: set[int] = set()
        """The inputs and the layers that depend on one, if only on its shape."""
        self.constant: set[int] = set()
        """Layers whose values follow from weights and input shapes alone. Compilers fold them."""
        self.fixed: set[int] = set()
        """Layers whose values follow from weights and static ports alone, so that any part can have its own copy."""
        self.shape_only: set[int] = set()
        """Layers that compute on shapes, constant or not, and on no data."""
        self.varying: set[int] = set()
        """Layers whose output shape depends on the data."""
        for layer in self.layers:
            self._classify(layer)

    def _classify(self, layer: Layer) -> None:
        traits, makers = self.traits[layer.id], [ref.layer for ref in layer.connected]
        sources = {maker for position, maker in enumerate(makers) if position not in traits.type_operands}
        is_function = is_pure(self.model, layer) and 0 < len(makers) == len(layer.inputs)
        varies = not self.varying.isdisjoint(sources)
        if layer.is_input or not self.from_inputs.isdisjoint(makers):
            self.from_inputs.add(layer.id)
        if layer.is_constant or reads_static_shape(self.model, layer) or (is_function and self.fixed >= set(makers)):
            self.fixed.add(layer.id)
        if layer.is_constant:
            self.constant.add(layer.id)
        elif is_function and traits.reads_only_shapes:
            self.shape_only.add(layer.id)
            if not varies:
                self.constant.add(layer.id)
        elif is_function and sources - self.constant <= self.shape_only:
            if sources <= self.constant:
                self.constant.add(layer.id)
            if not self.shape_only.isdisjoint(sources):
                self.shape_only.add(layer.id)
        elif varies or (traits.shape_depends_on_data and not self.model.is_legacy):
            self.varying.add(layer.id)

    def is_data(self, ref: Ref) -> bool:
        """Whether the tensor is an input, or depends on the values of one."""
        return ref.layer not in self.constant and ref.layer not in self.shape_only

    @cached_property
    def float_indices(self) -> dict[Ref, int]:
        """The data that is made or read as indices and held in a float type, with the number of places or OPEN."""
        return self._indices.in_floats(self)

    def float_indices_inside(self, layer: Layer) -> Iterator[tuple[Dataflow, Ref, int]]:
        """As `float_indices`, for the bodies of a layer at any depth."""
        pending = list(self._indices.bodies[layer])
        while pending:
            inner = pending.pop()
            yield from ((inner, ref, places) for ref, places in self._indices.in_floats(inner).items())
            pending += [body for each in inner.layers for body in self._indices.bodies[each]]

    def index_arithmetic(self, ref: Ref) -> Callable[..., float] | None:
        """The trait of that name, for the layer that makes a tensor."""
        with suppress(IrkitError):  # lint names a bad attribute
            return self.traits[ref.layer].index_arithmetic(self.model.layer(ref.layer))
        return None

    @cached_property
    def folded_indices(self) -> set[Ref]:
        """Sizes, and constants that become indices before any data meets them. A compiler works these out exactly."""

        def passes(flow: Dataflow, ref: Ref) -> bool:  # in a body, a constant from outside looks like data
            return not flow.is_data(ref) or flow.traits[ref.layer].keeps_values

        found = self._indices.above(self._indices.uses, passes)
        return {ref for flow, ref in found if flow is self and not self.is_data(ref)}

    @cached_property
    def index_constants(self) -> set[Layer]:
        """The Const layers, those of bodies too, from which indices or sizes are computed, or which meet them."""
        found = self._indices.above({**self._indices.uses, **self._indices.companions}, lambda flow, ref: True)
        return {layer for flow, ref in found if (layer := flow.model.layer(ref.layer)).is_constant}

    @cached_property
    def _indices(self) -> _Indices:
        return _Indices(self)


Tensor = tuple[Dataflow, Ref]
"""A tensor of the model or of one of its bodies."""
Links = list[tuple[Tensor, Tensor]]
"""Across the edge of a body: a tensor, and one whose values it takes."""


class _Indices:
    """Follows indices down from the layers that make them, and up from those that read them."""

    def __init__(self, flow: Dataflow) -> None:
        self.ranges: dict[Tensor, int] = {}
        """The data that is made as indices, or computed from such alone."""
        self.uses: dict[Tensor, int] = {}
        """What is read as an index or a size, or has the type of one."""
        self.companions: dict[Tensor, int] = {}
        """The operands of layers that compute on indices alone."""
        self.copies: defaultdict[Tensor, list[Tensor]] = defaultdict(list)
        """For an input of a body, or an output of the layer that holds it: the tensors whose values it takes."""
        self.extremes: dict[Tensor, list[float]] = {}
        """The least and the greatest value of those in `ranges`, where they can be told."""
        self.bodies: defaultdict[Layer, list[Dataflow]] = defaultdict(list)
        self._follow(flow)

    def _follow(self, flow: Dataflow) -> None:
        for layer in flow.layers:
            for tag, body in layer.bodies.items():
                try:
                    inner, links = _legacy_body(flow, layer) if flow.model.is_legacy else _body(flow, layer, tag)
                except IrkitError:  # a broken body is followed apart
                    inner, links = Dataflow(body), []
                for copy, original in links:
                    self.copies[copy].append(original)
                self.bodies[layer].append(inner)
                self._follow(inner)
            self._note_uses(flow, layer)
            if layer.id not in flow.constant and layer.id not in flow.shape_only:
                self._note_outputs(flow, layer)

    def _note_uses(self, flow: Dataflow, layer: Layer) -> None:
        traits = flow.traits[layer.id]
        makes_sizes = layer.id in flow.shape_only and all(len(port.shape) < 2 for port in layer.outputs)
        for ref in layer.refs:
            if _has_index_type(flow.model, ref) or makes_sizes:
                self.uses[flow, ref] = OPEN
        for position, ref in enumerate(layer.connected):
            if position in traits.index_operands or (makes_sizes and not traits.reads_only_shapes):
                picks = traits.moves_values and position > 0
                places = max(layer.inputs[0].shape, default=1) if picks else OPEN
                self.uses[flow, ref] = max(places, self.uses.get((flow, ref), OPEN))

    def _note_outputs(self, flow: Dataflow, layer: Layer) -> None:
        traits = flow.traits[layer.id]
        operands = [(flow, ref) for ref in traits.data_operands(layer)]
        data = [each for each in operands if flow.is_data(each[1])]
        on_indices = bool(data) and not (traits.is_heavy or layer.bodies) and all(each in self.ranges for each in data)
        if on_indices:
            self.companions.update(dict.fromkeys(operands, OPEN))
        for ref in layer.refs:
            is_integer = _has_index_type(flow.model, ref)
            # In a float, even the quotient of a large index has more digits than FP16 holds.
            in_floats = on_indices and is_float(flow.model, ref)
            keeps_range = traits.selects_values or in_floats or (is_integer and flow.index_arithmetic(ref))
            passed = data if keeps_range else self.copies.get((flow, ref), [])
            inherited = [self.ranges[each] for each in passed if each in self.ranges]
            if (own := _own_range(flow, ref)) > 0:
                self.extremes[flow, ref] = [0, own - 1]
            elif inherited and (values := self._corners(flow, ref, passed)):
                self.extremes[flow, ref] = [min(values), max(values)]
                inherited.append(int(max(map(abs, values))) + 1)
            if places := own or max(inherited, default=0):
                self.ranges[flow, ref] = places
            elif is_integer:
                self.ranges[flow, ref] = OPEN

    def _corners(self, flow: Dataflow, ref: Ref, passed: list[Tensor]) -> list[float]:
        """Values among which are a tensor's least and greatest, as in `row * width + column`. Empty if unknown."""
        layer, traits = flow.model.layer(ref.layer), flow.traits[ref.layer]
        if traits.selects_values or (flow, ref) in self.copies:
            return [value for each in passed for value in self.extremes.get(each, ())]
        function = flow.index_arithmetic(ref)
        if function is None or len(layer.inputs) > _MOST_TERMS:
            return []
        bounds = [self.extremes.get((flow, each)) or _constant_extremes(flow, each) for each in layer.connected]
        with suppress(TypeError, ValueError):  # lint names a wrong number of operands
            values = [float(function(*corner)) for corner in product(*bounds)]
            return values if all(abs(value) < 2**63 for value in values) else []
        return []

    def in_floats(self, flow: Dataflow) -> dict[Ref, int]:
        ranges = self._all_ranges
        refs = (ref for layer in flow.layers for ref in layer.refs if flow.is_data(ref))
        return {ref: ranges[flow, ref] for ref in refs if (flow, ref) in ranges and is_float(flow.model, ref)}

    @cached_property
    def _all_ranges(self) -> dict[Tensor, int]:
        """Where the maker of indices does not tell their range, their reader may."""
        read = self.above(self.uses, lambda flow, ref: flow.traits[ref.layer].keeps_values)
        return self.ranges | {each: places for each, places in read.items() if self.ranges.get(each, OPEN) == OPEN}

    def above(self, starts: Mapping[Tensor, int], passes: Callable[[Dataflow, Ref], bool]) -> dict[Tensor, int]:
        """`starts` and the tensors whose values flow into them, each with the largest range that it serves."""
        found: dict[Tensor, int] = {}
        pending = sorted(starts.items(), key=lambda each: each[1])
        while pending:
            tensor, places = pending.pop()
            if tensor not in found:
                found[tensor] = places
                flow, ref = tensor
                operands = [(flow, each) for each in _carried(flow, ref)] if passes(flow, ref) else []
                pending += [(each, places) for each in self.copies.get(tensor, operands)]
        return found


def _body(outer: Dataflow, layer: Layer, tag: str) -> tuple[Dataflow, Links]:
    inner, ports = Dataflow(layer.bodies[tag]), PortMap(layer, tag.removesuffix("body"))
    inputs, outputs = ([(inner, each.ref) for each in side] for side in (inner.model.inputs, inner.model.outputs))
    links = [(inputs[link.inner], (outer, layer.sources[link.outer])) for link in ports.inputs]
    links += [(inputs[target], outputs[source]) for target, source in ports.back_edges.items()]
    links += [((outer, Ref(layer.id, link.outer)), outputs[link.inner]) for link in ports.outputs]
    return inner, links


def _legacy_body(outer: Dataflow, layer: Layer) -> tuple[Dataflow, Links]:
    """A legacy body has no Input layers, so a copy that has them is followed. It shares the body's constants."""
    from irkit.legacy.emitter import edge_dtype  # slow to import, and few models need them
    from irkit.legacy.layers.iterator import TensorIterator

    iterator = make_legacy(outer.model, layer) if find_legacy(layer) else None
    if not isinstance(iterator, TensorIterator):
        raise ModelError("Only a TensorIterator has a body.")
    closed = iterator.closed_body([edge_dtype(outer.model, ref) for ref in layer.sources])
    for each in iterator.body.layers:
        if each.is_constant:
            closed.add(each)
    inner = Dataflow(closed)
    inputs = [(inner, each.ref) for each in closed.inputs]
    links = [(inputs[feed], (outer, layer.sources[link.outer])) for feed, link in enumerate(iterator.feeds)]
    links += [(inputs[feed], (inner, source)) for source, feed in iterator.back_edges]
    for link in iterator.results:
        links.append(((outer, Ref(layer.id, link.outer)), (inner, Ref(link.layer.id, link.position))))
    return inner, links


def _constant_extremes(flow: Dataflow, ref: Ref) -> list[float]:
    """Of a Const, which may have been converted or reshaped. Empty for any other tensor, and without the .bin."""
    layer = flow.model.layer(ref.layer)
    while layer.id in flow.constant and flow.traits[layer.id].keeps_values:
        layer = flow.model.layer(layer.connected[0].layer)
    with suppress(IrkitError):
        if layer.is_constant and (values := flow.model.constant(layer)).size:
            return [float(values.min()), float(values.max())]
    return []


def _carried(flow: Dataflow, ref: Ref) -> Iterable[Ref]:
    """The operands whose values go on in `ref`. Weights, scores to be ranked and shapes to be read do not."""
    traits = flow.traits[ref.layer]
    starts_anew = traits.is_heavy or traits.reads_only_shapes or _own_range(flow, ref)
    carries = traits.keeps_values or (is_float(flow.model, ref) and not starts_anew)
    return traits.data_operands(flow.model.layer(ref.layer)) if carries else ()


def _own_range(flow: Dataflow, ref: Ref) -> int:
    try:
        return flow.traits[ref.layer].index_range(flow.model, ref)
    except (IrkitError, IndexError):  # lint names a bad axis or a missing operand
        return OPEN


def reads_static_shape(model: Model, layer: Layer) -> bool:
    """Whether the layer is a ShapeOf that the ports alone can turn into a constant."""
    if layer.kind != "shapeof" or model.is_legacy or len(layer.connected) != 1 or len(layer.outputs) != 1:
        return False
    shape = model.port(layer.connected[0]).shape
    return -1 not in shape and layer.outputs[0].shape == (len(shape),)


def is_float(model: Model, ref: Ref) -> bool:
    kind = model.type_of(ref)
    return kind is not None and kind.dtype.kind == "f"


def _has_index_type(model: Model, ref: Ref) -> bool:
    """Narrower integers hold pixels and quantised values."""
    kind = model.type_of(ref)
    return kind is not None and kind.dtype.kind in "iu" and kind.dtype.itemsize >= 4
