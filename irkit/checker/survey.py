"""A model as a device's compiler meets it: what it drops, what it folds, and which shapes wait for data."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from irkit.ir.graph import ancestors, consumers, sortable_layers
from irkit.ir.model import Layer, Model, Ref, Shape
from irkit.ops.base import Fact, Undetermined
from irkit.ops.inference import infer_model

_READS_ONLY_SHAPES = ("shapeof", "shape")
_PRIOR_BOXES = ("priorbox", "priorboxclustered")
_NEVER_CONSTANT = ("readvalue", "assign", "memory", "randomuniform", "multinomial")
_SHAPE_FROM_DATA = ("nonzero", "nonmaxsuppression", "unique", "matrixnms", "multiclassnms", "generateproposals")


class Survey:
    """Sets of layer ids, each found in one pass. With `outputs`, it describes the model cut there."""

    def __init__(self, model: Model, outputs: Iterable[Ref] | None = None, *, is_body: bool = False) -> None:
        self.model, self.is_body = model, is_body
        self.outputs = dict.fromkeys([each.ref for each in model.outputs] if outputs is None else outputs)
        self._ends = [*self.outputs, *(Ref(layer.id) for layer in model.sinks if not layer.is_result)]
        ordered = sortable_layers(model)
        placed = {layer.id for layer in ordered}
        ordered += [layer for layer in model.layers if layer.id not in placed]
        if outputs is not None or not model.is_legacy:
            needed = ancestors(model, self._ends)
            ordered = [layer for layer in ordered if layer.id in needed]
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

    def reads_only_shapes(self, layer: Layer) -> bool:
        return layer.kind in _READS_ONLY_SHAPES or (self.model.is_legacy and layer.kind in _PRIOR_BOXES)

    def _classify(self, layer: Layer) -> None:
        operands = layer.connected[:1] if layer.kind == "convertlike" else layer.connected  # the other lends a type
        sources = {ref.layer for ref in operands}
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
            kept: set[int] = set()
            for layer in self.layers:  # prior boxes are constant, but the old compilers do not fold them
                follows = layer.kind not in _READS_ONLY_SHAPES and any(ref.layer in kept for ref in layer.connected)
                if layer.id not in self.constant or layer.kind in _PRIOR_BOXES or follows:
                    kept.add(layer.id)
            return kept
        folded = {ref for layer_id in self.constant for ref in self.model.layer(layer_id).refs}
        return ancestors(self.model, self._ends, folded)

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
        facts, _ = self._as_written
        if ref not in facts:
            raise Undetermined
        return facts[ref].value

    def _infer(self, input_shapes: dict[str, Shape]) -> tuple[dict[Ref, Fact], set[int]]:
        """Every tensor's fact, and the layers whose shape rule objects."""
        failed: set[int] = set()
        if self.model.is_legacy:
            return {}, failed
        return infer_model(self.model, input_shapes, on_error=lambda layer, error: failed.add(layer.id)), failed

    @cached_property
    def _as_written(self) -> tuple[dict[Ref, Fact], set[int]]:
        return self._infer({})

    @cached_property
    def batch(self) -> int:
        """N, if some input is a batch of N images or volumes and every input starts with N. Otherwise 1."""
        shapes = [each.shape for each in self.model.inputs]
        sizes = {shape[0] if shape else 1 for shape in shapes}
        return max(sizes.pop(), 1) if len(sizes) == 1 and any(len(shape) in (4, 5) for shape in shapes) else 1

    @cached_property
    def needing_batch(self) -> set[int]:
        """The layers whose operands stop fitting when the inputs hold one item of the batch."""
        _, failed = self._infer({each.name: (1, *each.shape[1:]) for each in self.model.inputs})
        return failed and failed - self._as_written[1]
