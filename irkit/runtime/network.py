"""Compiled networks, and the functions that make and call them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from irkit.errors import InputError, ModelError
from irkit.ir.element_types import compute_dtype
from irkit.ir.model import Model, Tensor
from irkit.ir.names import Names, names_of, positions
from irkit.loading import ModelSource, as_model
from irkit.runtime.backend import Options
from irkit.runtime.inputs import Inlet
from irkit.runtime.preparation import open_backend, prepare
from irkit.runtime.result import Result


class Network:
    """A model that is ready to run. Threads may share one, and it pickles."""

    def __init__(self, model: Model, options: Options, wanted: tuple[str, ...] | None) -> None:
        self._recipe = model, options, wanted
        self.inputs = model.inputs
        self.outputs = _outputs(model, wanted)
        prepared = prepare(model, [port.ref for port in self.outputs], backend := open_backend(options))
        self.notes: tuple[str, ...] = tuple(prepared.upgraded.notes)
        """What the user should know of how the model is run."""

        graph = prepared.graph
        read = {*graph.outputs, *(ref for node in graph.nodes for ref in node.inputs)}
        self._inlet = Inlet(model, optional=[index for index, ref in enumerate(graph.inputs) if ref not in read])
        needed = replace(graph, inputs=tuple(ref for ref in graph.inputs if ref in read))
        self._executor = backend.executor(needed, self._inlet.facts())
        self._names = [port.name for port in self.outputs]
        self._positions = positions(names_of(model, self.outputs))

    def __call__(self, x: Any = None) -> Result:
        """Runs the model on an array, on a list with one for each input, or on a mapping by input name."""
        return Result(self._names, self._executor(self._inlet.arrays(x)), self._positions)

    def __reduce__(self) -> tuple[Any, ...]:
        # Plans hold addresses in this process and packing for this processor, so the other side compiles again.
        return Network, self._recipe

    def __repr__(self) -> str:
        model, options, _ = self._recipe
        return f"<Network {model.name!r}: {options.precision} on {options.backend}, outputs {self._names}>"


def _outputs(model: Model, wanted: tuple[str, ...] | None) -> list[Tensor]:
    if wanted is None:
        ports = model.outputs
        if not ports:
            raise ModelError("The model has no outputs. Name the layers that you want with outputs= or --output.")
    else:
        names = Names(model)
        ports = [model.describe(name, names.tensor(name)) for name in wanted]
    return [replace(port, dtype=compute_dtype(port.dtype)) for port in ports]


def compile(
    model: ModelSource,
    precision: str = "fp32",
    threads: int | None = None,
    outputs: str | Iterable[str] | None = None,
    backend: str = "numba",
    *,
    tune: bool = False,
) -> Network:
    """Makes a model ready to run.

    precision: "fp16" rounds the weights and each layer's output to binary16; sums stay in FP32.
    threads: by default, as many as CPU affinity and container limits allow. Results do not depend on it.
    outputs: any layers or tensors, in place of the model's own outputs.
    backend: "reference" runs the plain NumPy definitions.
    tune: times the methods for each convolution and remembers the winner for this processor.
    """
    options = Options(precision, threads, backend, tune)
    if outputs is not None and not isinstance(outputs, Iterable):
        raise InputError(f"outputs must be a name or a list of names, not {outputs!r}.")
    wanted = None if outputs is None else (outputs,) if isinstance(outputs, str) else tuple(outputs)
    return Network(as_model(model), options, wanted or None)


def run(
    model: ModelSource,
    x: Any = None,
    precision: str = "fp32",
    threads: int | None = None,
    outputs: str | Iterable[str] | None = None,
    backend: str = "numba",
    *,
    tune: bool = False,
) -> Result:
    """Compiles a model and runs it once. The options are those of `compile`."""
    return compile(model, precision, threads, outputs, backend, tune=tune)(x)
