"""Compiled networks, and the functions that make and call them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from irkit.errors import InputError, ModelError
from irkit.ir.element_types import compute_dtype
from irkit.ir.graph import require_sound_structure
from irkit.ir.model import Model, Tensor
from irkit.ir.names import Names, names_of, positions
from irkit.ir.state import needed_layers, variables
from irkit.loading import ModelSource, as_model
from irkit.runtime.backend import Backend, Options
from irkit.runtime.inputs import Inlet
from irkit.runtime.preparation import open_backend
from irkit.runtime.result import Result
from irkit.runtime.routine import Routine
from irkit.runtime.session import Session, Values, state_notes

_MOST_INITIALISERS = 8


class Network:
    """A model that is ready to run. Threads may share one, and it pickles."""

    def __init__(self, model: Model, options: Options, wanted: tuple[str, ...] | None) -> None:
        self._recipe = model, options, wanted
        self.inputs = model.inputs
        self.outputs = _outputs(model, wanted)
        backend = open_backend(options)
        self._options = backend.options
        require_sound_structure(model)
        refs = [port.ref for port in self.outputs]
        needed = needed_layers(model, refs)
        used = [each for each in variables(model) if wanted is None or each.value.layer in needed]
        self._variables = {each.id: model.describe(each.id, each.value) for each in used}
        updates = {each.id: ref for each in used if (ref := each.new_value)}
        self._main = Routine(model, backend, refs, self._variables, updates)
        self._updated = list(updates)
        self._initialiser = lru_cache(_MOST_INITIALISERS)(partial(_initialiser, model, backend, self._variables))
        self.notes: tuple[str, ...] = (*self._main.notes, *state_notes(len(used)))
        """What the user should know of how the model is run."""

        read = {*self._main.inputs, *(self._initialiser(tuple(self._variables), ()).inputs if used else ())}
        self._inlet = Inlet(model, optional=[index for index in range(len(self.inputs)) if index not in read])
        self._executor = self._main.executor
        self._names = [port.name for port in self.outputs]
        self._positions = positions(names_of(model, self.outputs))

    def __call__(self, x: Any = None) -> Result:
        """Runs the model on an array, on a list with one for each input, or on a mapping by input name.

        A stateful model starts from fresh state at each call; a `session` keeps it.
        """
        return self._step(x, {})

    def session(self) -> Session:
        """A caller with state of its own, which starts from the initial values."""
        return Session(self)

    def _step(self, x: Any, state: dict[str, np.ndarray]) -> Result:
        arrays, values = self._start(x, state)
        results = self._main(arrays, values)
        state.update(values)
        state.update(zip(self._updated, results[len(self._names) :], strict=True))
        return Result(self._names, results[: len(self._names)], self._positions)

    def _start(self, x: Any, state: Values) -> tuple[dict[int, np.ndarray], Values]:
        """The checked inputs by position, and a value for every variable."""
        if len(state) == len(self._variables):
            return self._inlet.some(x, self._main.inputs), state
        missing = tuple(name for name in self._variables if name not in state)
        initialiser = self._initialiser(missing, tuple(sorted(state)))
        arrays = self._inlet.some(x, sorted({*self._main.inputs, *initialiser.inputs}))
        return arrays, {**state, **dict(zip(missing, initialiser(arrays, state), strict=True))}

    def _initial_value(self, name: str, state: Values) -> np.ndarray:
        initialiser = self._initialiser((name,), tuple(sorted(state)))
        if initialiser.inputs:
            raise InputError(
                f"The variable {name!r} has no value yet: its first one depends on the input "
                f"{self.inputs[initialiser.inputs[0]].name!r}. Call the session first, or assign the variable."
            )
        return initialiser({}, state)[0]

    def __reduce__(self) -> tuple[Any, ...]:
        # Plans hold addresses in this process and packing for this processor, so the other side compiles again.
        return Network, self._recipe

    def __repr__(self) -> str:
        model, options = self._recipe[0], self._options
        return f"<Network {model.name!r}: {options.precision} on {options.backend}, outputs {self._names}>"


def _initialiser(
    model: Model, backend: Backend, ports: Mapping[str, Tensor], missing: tuple[str, ...], known: tuple[str, ...]
) -> Routine:
    """What makes the first values of some variables, from the inputs and from those that have a value."""
    return Routine(model, backend, [ports[name].ref for name in missing], {name: ports[name] for name in known}, {})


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
    backend: str | None = None,
    *,
    tune: bool = False,
) -> Network:
    """Makes a model ready to run.

    precision: "fp16" rounds the weights and each layer's output to binary16; sums stay in FP32.
    threads: by default, as many as CPU affinity and container limits allow. Results do not depend on it.
    outputs: any layers or tensors, in place of the model's own outputs.
    backend: "numba" for the kernels, "reference" for the plain NumPy definitions. By default, the first that can run.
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
    backend: str | None = None,
    *,
    tune: bool = False,
) -> Result:
    """Compiles a model and runs it once. The options are those of `compile`."""
    return compile(model, precision, threads, outputs, backend, tune=tune)(x)
