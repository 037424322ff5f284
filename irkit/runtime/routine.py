"""Some tensors of a model, compiled as a function of its inputs and its variables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from irkit.ir.model import Model, Ref, Tensor
from irkit.runtime.backend import Backend
from irkit.runtime.inputs import input_fact
from irkit.runtime.preparation import prepare
from irkit.runtime.session import Values


class Routine:
    """A network has one for its calls, and others that give variables their first values."""

    def __init__(
        self,
        model: Model,
        backend: Backend,
        outputs: Sequence[Ref],
        fed: Mapping[str, Tensor],
        updates: Mapping[str, Ref],
    ) -> None:
        """It makes `outputs` and then `updates`, the new values of some of the variables that are `fed`."""
        prepared = prepare(
            model, [*outputs, *updates.values()], backend, fed, compressed=backend.options.backend != "reference"
        )
        graph, tensors = prepared.graph, prepared.upgraded.tensors
        self.notes = tuple(prepared.upgraded.notes)
        read = {*graph.outputs, *(ref for node in graph.nodes for ref in node.inputs)}
        inputs = {index: port for index, port in enumerate(model.inputs) if tensors[port.ref] in read}
        variables = {name: port for name, port in fed.items() if tensors.get(port.ref) in read}
        self.inputs, self.variables = list(inputs), list(variables)
        """The positions of the inputs that it reads, and the ids of the variables."""

        ports = [*inputs.values(), *variables.values()]
        carried = {tensors[port.ref]: tensors[updates.get(name, port.ref)] for name, port in variables.items()}
        graph = replace(graph, inputs=tuple(tensors[port.ref] for port in ports), carried=carried)
        self.executor = backend.executor(graph, [input_fact(model, port) for port in ports])

    def operands(self, arrays: Mapping[int, np.ndarray], values: Values) -> list[np.ndarray]:
        return [arrays[index] for index in self.inputs] + [values[name] for name in self.variables]

    def __call__(self, arrays: Mapping[int, np.ndarray], values: Values) -> list[np.ndarray]:
        return self.executor(self.operands(arrays, values))
