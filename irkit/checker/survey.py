"""A model as a device's compiler meets it: what it drops, what it folds, and which shapes wait for data."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from irkit.errors import IrkitError
from irkit.ir.graph import ancestors, consumers, sortable_layers
from irkit.ir.model import Layer, Model, Ref
from irkit.ops.base import Fact, Undetermined
from irkit.ops.inference import infer_model

_READS_ONLY_SHAPES = ("shapeof", "shape")
_LEGACY_READS_ONLY_SHAPES = (*_READS_ONLY_SHAPES, "priorbox", "priorboxclustered")
_NEVER_CONSTANT = ("readvalue", "assign", "memory", "randomuniform", "multinomial")
_SHAPE_FROM_DATA = ("nonzero", "nonmaxsuppression", "unique", "matrixnms", "multiclassnms", "generateproposals")


class Survey:
    """Sets of layer ids, each found in one pass. With `outputs`, it describes the model cut there."""

    def __init__(self, model: Model, outputs: Iterable[Ref] | None = None) -> None:
        self.model = model
        self.outputs = dict.fromkeys([each.ref for each in model.outputs] if outputs is None else outputs)
        ordered = sortable_layers(model)
        placed = {layer.id for layer in ordered}
        ordered += [layer for layer in model.layers if layer.id not in placed]
        if outputs is not None or not model.is_legacy:
            needed = ancestors(model, [*self.outputs, *self._stored_states()])
            ordered = [layer for layer in ordered if layer.id in needed or layer.kind == "assign"]
        self.layers = ordered
        """Those that the reader keeps, in running order."""
        self.constant: set[int] = set()
        """Layers whose values follow from weights and input shapes alone. Compilers fold them."""
        self.shape_only: set[int] = set()
        """Layers that compute on shapes, constant or not, and on no data."""
        self.varying: set[int] = set()
        """Layers whose output shape depends on the data."""
        for layer in ordered:
            self._classify(layer)

    def _stored_states(self) -> list[Ref]:
        return [ref for layer in self.model.layers if layer.kind == "assign" for ref in connected(layer)]

    def reads_only_shapes(self, layer: Layer) -> bool:
        return layer.kind in (_LEGACY_READS_ONLY_SHAPES if self.model.is_legacy else _READS_ONLY_SHAPES)

    def _classify(self, layer: Layer) -> None:
        sources = {ref.layer for ref in connected(layer)}
        complete = bool(layer.inputs) and all(port.source for port in layer.inputs)
        varies = not self.varying.isdisjoint(sources)
        if layer.is_constant:
            self.constant.add(layer.id)
        elif complete and self.reads_only_shapes(layer):
            self.shape_only.add(layer.id)
            if not varies:
                self.constant.add(layer.id)
        elif complete and layer.kind not in _NEVER_CONSTANT and sources <= self.constant:
            self.constant.add(layer.id)
            if not self.shape_only.isdisjoint(sources):
                self.shape_only.add(layer.id)
        elif complete and sources - self.constant and sources - self.constant <= self.shape_only:
            self.shape_only.add(layer.id)
        elif varies or (layer.kind in _SHAPE_FROM_DATA and not self.model.is_legacy):
            self.varying.add(layer.id)

    @cached_property
    def running(self) -> set[int]:
        """The layers that are left after folding. One that gives a folded layer only its shape is gone too."""
        if self.model.is_legacy:
            return {layer.id for layer in self.layers} - self.constant
        folded = {ref for layer_id in self.constant for ref in self.model.layer(layer_id).refs}
        states = {layer.id for layer in self.layers if layer.kind == "assign"}
        return ancestors(self.model, [*self.outputs, *self._stored_states()], folded) | states

    @cached_property
    def readers(self) -> dict[Ref, list[Layer]]:
        """For each tensor, the running layers that read it."""
        return {
            ref: [layer for layer, _ in readers if layer.id in self.running]
            for ref, readers in consumers(self.model).items()
        }

    def value(self, ref: Ref) -> np.ndarray:
        """A constant's value. Raises Undetermined if it cannot be had, as when the .bin is missing."""
        layer = self.model.layer(ref.layer)
        if layer.is_constant:
            return self.model.constant(layer)
        if ref not in self._facts:
            raise Undetermined
        return self._facts[ref].value

    @cached_property
    def _facts(self) -> dict[Ref, Fact]:
        return {} if self.model.is_legacy else infer_model(self.model, on_error=lambda layer, error: None)

    @cached_property
    def batch(self) -> int:
        """N, if some input is a batch of N images or volumes and every input starts with N. Otherwise 1."""
        shapes = [each.shape for each in self.model.inputs]
        sizes = {shape[0] if shape else 1 for shape in shapes}
        return max(sizes.pop(), 1) if len(sizes) == 1 and any(len(shape) in (4, 5) for shape in shapes) else 1

    @cached_property
    def at_batch_one(self) -> tuple[dict[Ref, Fact], set[int]]:
        """The tensors when the inputs hold one item of the batch, and the first layers that this breaks."""
        failed: set[int] = set()

        def record(layer: Layer, error: IrkitError) -> None:
            failed.add(layer.id)

        shapes = {each.name: (1, *each.shape[1:]) for each in self.model.inputs}
        facts = infer_model(self.model, shapes, on_error=record)
        spoiled: set[int] = set()
        for layer in self.layers:
            if any(ref.layer in failed or ref.layer in spoiled for ref in connected(layer)):
                spoiled.add(layer.id)
        return facts, failed - spoiled


def connected(layer: Layer) -> list[Ref]:
    """The tensors that feed a layer. An unconnected port is lint's to report."""
    return [port.source for port in layer.inputs if port.source is not None]
