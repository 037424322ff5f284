"""Runs a model one layer of the user's file at a time, holding only the tensors that are still needed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from irkit.analysis.dataflow import Dataflow
from irkit.ir.graph import ancestors, running_order
from irkit.ir.model import Layer, Model, Ref
from irkit.ir.state import Variable, variables
from irkit.ops.interpreter import Interpreter, Values
from irkit.runtime.backend import Backend, Options
from irkit.runtime.graph import Graph
from irkit.runtime.preparation import Prepared, open_backend, prepare
from irkit.runtime.routine import Routine
from irkit.runtime.session import state_notes


@dataclass(frozen=True, eq=False)
class Step:
    layer: Layer
    part: Graph
    """The nodes that compute the layer. It takes its inputs as they come, and in FP16 rounds what it makes."""
    tensors: tuple[Ref, ...]
    """The user's model's own tensor for each of the part's outputs."""

    def operands(self, values: Values) -> list[np.ndarray]:
        return [values[ref] for ref in self.part.inputs]


class Stepper:
    """The steps that make `outputs`, in running order. A layer that is folded to a constant has none.

    A stateful model starts from fresh state.
    """

    def __init__(self, model: Model, outputs: Sequence[Ref], options: Options) -> None:
        self.model, self.outputs = model, tuple(outputs)
        self.backend = open_backend(options)
        needed = ancestors(model, outputs)
        state = [each for each in variables(model) if each.value.layer in needed]
        prepared = _with_fresh_state(model, outputs, self.backend, state)
        self.graph = prepared.graph
        self.notes = (*prepared.upgraded.notes, *state_notes(len(state)))
        self.tensors: Mapping[Ref, Ref] = prepared.upgraded.tensors
        """The graph's tensor for each of the model's."""
        self.steps = list(self._steps())
        self.advance = Interpreter({step: (step.part.inputs, step.part.outputs) for step in self.steps}).advance
        """Takes a step, the values and the step's results. The values are by tensor of the prepared graph."""

    def start(self, arrays: Sequence[np.ndarray]) -> Values:
        """`arrays` holds one checked array for each input of the model."""
        return dict(zip(self.graph.inputs, arrays, strict=True))

    def walk(self, arrays: Sequence[np.ndarray]) -> Iterator[tuple[Step, list[np.ndarray]]]:
        """Each step, with its results."""
        values = self.start(arrays)
        for step in self.steps:
            results = self.backend.executor(step.part)(step.operands(values))
            self.advance(step, values, results)
            yield step, results

    def _steps(self) -> Iterator[Step]:
        known = set(self.graph.inputs)
        computed = known | self.graph.places.keys()
        for layer in running_order(self.model):
            if made := tuple(ref for ref in layer.refs if self.tensors.get(ref) in computed):
                part = self.graph.part(known, tuple(self.tensors[ref] for ref in made))
                own = [*part.constants, *part.places, *(part.inputs if layer.is_input else ())]
                yield Step(layer, replace(part, rounded=self.graph.rounded.intersection(own)), made)
                known.update(part.outputs)


def _with_fresh_state(model: Model, outputs: Sequence[Ref], backend: Backend, state: list[Variable]) -> Prepared:
    """Constant initial values come in after folding, which would otherwise take the layers that read only state."""
    from_inputs = Dataflow(model).from_inputs if state else ()
    fed = {each.id: each.value for each in state if each.value.layer not in from_inputs}
    prepared = prepare(model, outputs, backend, fed)
    if not fed:
        return prepared
    values = Routine(model, backend, list(fed.values()), {}, {})({}, {})
    initial = {prepared.upgraded.tensors[ref]: value for ref, value in zip(fed.values(), values, strict=True)}
    inputs = tuple(ref for ref in prepared.graph.inputs if ref not in initial)
    graph = replace(prepared.graph, inputs=inputs, constants={**prepared.graph.constants, **initial})
    return replace(prepared, graph=graph)
