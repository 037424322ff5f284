"""A model as a device's compiler meets it: what it drops, what it folds, and which shapes wait for data."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from irkit.analysis.dataflow import Dataflow
from irkit.ir.graph import ancestors, consumers
from irkit.ir.model import Layer, Model, Ref, Shape
from irkit.ir.state import needed_layers
from irkit.ops.base import Fact, Undetermined
from irkit.ops.inference import infer_model
from irkit.ops.traits import Family


class Survey(Dataflow):
    """With `outputs`, it describes the model cut there. Its `layers` are those that the reader keeps."""

    def __init__(self, model: Model, outputs: Iterable[Ref] | None = None, *, is_body: bool = False) -> None:
        super().__init__(model)
        self.is_body = is_body
        self.outputs = dict.fromkeys([each.ref for each in model.outputs] if outputs is None else outputs)
        writers = [layer.id for layer in model.sinks if not layer.is_result]
        if outputs is not None and writers:
            writers = list(needed_layers(model, self.outputs).intersection(writers))
        self._ends = [*self.outputs, *map(Ref, writers)]
        if outputs is not None or not model.is_legacy:
            needed = ancestors(model, self._ends)
            self.layers = [layer for layer in self.layers if layer.id in needed]

    @cached_property
    def inputs(self) -> list[Ref]:
        """A limit may ask for them at every layer, and the model finds them by a pass over all."""
        return [each.ref for each in self.model.inputs]

    @cached_property
    def bounded_inputs(self) -> set[int]:
        """The input layers that state an upper bound for every size."""
        ranked = (layer for layer in self.model.layers if layer.is_input and not layer.has_any_rank)
        return {layer.id for layer in ranked if all(each.most is not None for each in layer.stated_bounds)}

    @cached_property
    def running(self) -> set[int]:
        """The layers that are left after folding. One that gives a folded layer only its shape is gone too."""
        if self.model.is_legacy:
            kept: set[int] = set()
            for layer in self.layers:  # prior boxes are constant, but the old compilers do not fold them
                traits = self.traits[layer.id]
                follows = not traits.reads_only_shapes and any(ref.layer in kept for ref in layer.connected)
                if layer.id not in self.constant or traits.family is Family.PRIOR_BOXES or follows:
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
    def weighted_rows(self) -> dict[int, int]:
        """For each running product with one constant matrix: the number of rows that meet it."""
        rows = {}
        for layer in self.layers:
            if layer.kind == "matmul" and layer.id in self.running and len(layer.connected) == 2 and layer.outputs:
                weights, result = layer.inputs[1].shape, layer.outputs[0].shape
                if layer.connected[1].layer in self.constant and len(weights) > 1 and math.prod(weights[:-2]) == 1:
                    rows[layer.id] = abs(math.prod(result[:-1]))
        return rows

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
