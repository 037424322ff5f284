"""Finds the shape, the type and, where it is constant, the value of every tensor of an IR v10 or v11 model."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from irkit.errors import IrkitError, unknown_name
from irkit.ir.element_types import find_element_type
from irkit.ir.graph import running_order, sortable_layers
from irkit.ir.model import Layer, Model, Ref
from irkit.ops.base import Fact, Op, Undetermined
from irkit.ops.reference import infer_op, run_op
from irkit.ops.shape_checks import agree, merged
from irkit.ops.table import find_op, make_op

ErrorHandler = Callable[[Layer, IrkitError], object]


def declared_fact(model: Model, ref: Ref) -> Fact:
    """A tensor as its port states it, with the value if it is a Const whose bytes are there."""
    layer = model.layer(ref.layer)
    kind = find_element_type(model.precision_of(ref))
    known = kind and layer.is_constant and all(blob.available for blob in layer.blobs.values())
    return Fact(
        model.port(ref).shape, kind.dtype if kind else object, partial(model.constant, layer) if known else None
    )


def infer_model(
    model: Model, input_shapes: Mapping[str, Sequence[int]] | None = None, on_error: ErrorHandler | None = None
) -> dict[Ref, Fact]:
    """A fact for every tensor. A constant is read or folded only when its value is asked for.

    Where no shape rule can tell (an unknown type, no .bin, sizes that depend on data), the ports stand in, or -1
    below an input whose new shape contradicts its port. `on_error(layer, error)` adds faulty layers to these cases.
    """
    inputs = {each.name: each for each in model.inputs}
    given = {}
    for name, shape in (input_shapes or {}).items():
        if name not in inputs:
            raise unknown_name("input", name, inputs)
        given[inputs[name].ref] = Fact(shape, inputs[name].dtype)
    return infer_graph(model, given, on_error)


def infer_body(body: Model, inputs: Sequence[Fact]) -> list[Fact]:
    """The outputs of a body, whatever its ports say. What no shape rule tells is -1; an open rank is Undetermined."""
    walk = Inference(body, {})
    for each, fact in zip(body.inputs, inputs, strict=True):
        walk.facts[each.ref] = fact if fact.dtype == each.dtype else Fact(fact.shape, each.dtype)
    walk.stale.update(layer.id for layer in body.layers if not layer.is_constant)
    for layer in running_order(body):
        walk.visit(layer)
    if not walk.vague.isdisjoint(each.ref for each in body.outputs):
        raise Undetermined
    return [walk.facts[each.ref] for each in body.outputs]


def settle_ports(model: Model) -> None:
    """Writes into the ports, in place, each size or rank that they leave open and the shape rules tell."""
    facts = infer_model(model, on_error=lambda layer, error: None)
    for layer in model.layers:
        tensors = [port.source for port in layer.inputs] + layer.refs
        for port, ref in zip(layer.inputs + layer.outputs, tensors, strict=True):
            if ref in facts and (not port.shape or _refines(facts[ref].shape, port.shape)):
                port.shape = facts[ref].shape


def infer_graph(model: Model, given: Mapping[Ref, Fact], on_error: ErrorHandler | None = None) -> dict[Ref, Fact]:
    """As `infer_model`, from the facts of some inputs."""
    walk = Inference(model, given)
    for layer in sortable_layers(model) if on_error else running_order(model):
        try:
            walk.visit(layer)
        except IrkitError as error:
            if on_error is None:
                raise
            on_error(layer, error)
            walk.fall_back(layer)
    for layer in model.layers:
        if layer.outputs and Ref(layer.id) not in walk.facts:  # on or below a cycle
            walk.fall_back(layer)
    return walk.facts


class Inference:
    """Facts that grow layer by layer, in running order."""

    def __init__(self, model: Model, given: Mapping[Ref, Fact]) -> None:
        self.model, self.facts = model, dict(given)
        self.folds: dict[int, _Fold] = {}
        self.stale = {ref.layer for ref, fact in given.items() if not _refines(fact.shape, model.port(ref).shape)}
        """The layers whose ports were written for other input shapes."""
        self.vague: set[Ref] = set()
        """Tensors whose rank or type is open. No shape rule can be held against them."""

    def visit(self, layer: Layer) -> None:
        if (layer.is_result and not layer.outputs) or Ref(layer.id) in self.facts:
            return
        if self.stale and any(port.source and port.source.layer in self.stale for port in layer.inputs):
            self.stale.add(layer.id)
        if layer.is_input or layer.is_constant or find_op(layer) is None:
            return self.fall_back(layer)
        op, sources = make_op(layer), layer.sources
        if not self.vague.isdisjoint(sources):
            return self.fall_back(layer)
        inputs = [self.facts[source] for source in sources]
        try:
            outputs = infer_op(op, inputs)
        except Undetermined:
            return self.fall_back(layer)
        fold = None
        if inputs and op.is_pure and all(each.has_value for each in inputs):
            above = [self.folds[source.layer] for source in sources if source.layer in self.folds]
            fold = self.folds[layer.id] = _Fold(op, inputs, above)
        for ref, port, fact in zip(layer.refs, layer.outputs, outputs, strict=False):
            if fold and not fact.has_value:
                fact = Fact(fact.shape, fact.dtype, partial(fold.value, ref.port))
            elif not fact.is_static and layer.id not in self.stale and agree(fact.shape, port.shape):
                fact = Fact(merged(fact.shape, port.shape), fact.dtype)
            self.facts[ref] = fact

    def visit_again(self, layer: Layer, *, trusts_ports: bool) -> None:
        """After an edit of the layer or its operands. If it fails, the old facts stay."""
        old = {ref: self.facts.pop(ref) for ref in layer.refs if ref in self.facts}
        self.folds.pop(layer.id, None)
        self.stale = set() if trusts_ports else {layer.id}
        try:
            self.visit(layer)
        except IrkitError:
            self.facts.update(old)
            raise
        finally:
            self.stale = set()

    def fall_back(self, layer: Layer) -> None:
        for ref in layer.refs:
            fact = declared_fact(self.model, ref)
            if fact.dtype == object or (not fact.rank and _may_lack_rank(layer)):
                self.vague.add(ref)
            self.facts[ref] = Fact([-1] * fact.rank, fact.dtype) if layer.id in self.stale else fact


def _may_lack_rank(layer: Layer) -> bool:
    """A port with no dimensions stands for a scalar and for an unknown rank alike. Only a source says which."""
    return layer.has_any_rank if layer.is_input or layer.is_constant else True


def _refines(shape: Sequence[int], declared: Sequence[int]) -> bool:
    return len(shape) == len(declared) and all(old in (new, -1) for new, old in zip(shape, declared, strict=True))


class _Fold:
    """The outputs of a layer whose inputs are all constant, computed on first use."""

    def __init__(self, op: Op, inputs: Sequence[Fact], above: Sequence[_Fold]) -> None:
        self.op, self.inputs, self.above = op, inputs, above
        self.results: list[np.ndarray] = []

    def value(self, port: int) -> np.ndarray:
        pending = [self]  # a stack, since a long chain would overflow Python's
        while pending:
            fold = pending[-1]
            if waiting := [each for each in fold.above if not each.results]:
                pending.extend(waiting)
                continue
            fold.results = fold.results or run_op(fold.op, [each.value for each in fold.inputs])
            pending.pop()
        return self.results[port]
