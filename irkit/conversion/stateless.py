"""Turns a model's state into inputs and outputs, for runtimes that keep none."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from irkit.analysis.dataflow import Dataflow
from irkit.checker.device import Release
from irkit.conversion.downgrading import LAST_OPSET_OF_2022
from irkit.ir.building import BaseBuilder
from irkit.ir.graph import ancestors, has_weights, redirect, running_order
from irkit.ir.model import Model, Ref
from irkit.ir.names import aliases
from irkit.ir.state import Variable, variables
from irkit.ops.state import constant_value, refuse_state_in_bodies
from irkit.surgery.boundaries import open_inputs, own_copy, set_outputs
from irkit.text import counted
from irkit.verify.proof import Arrays, Verification, session_of, verify


@dataclass(frozen=True)
class StatePorts:
    """What takes the place of one variable."""

    variable: Variable
    input: str
    output: str
    initial: str | None
    """An output with the first value, if that depends on the data."""


class Stateless:
    """How the state of one model is taken out."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.derived: list[Variable] = []
        """Variables that only keep what the first call made of the inputs. Every call now makes that."""
        self.ports: list[StatePorts] = []
        if not (state := variables(model)):
            return
        flow, builder = Dataflow(model), BaseBuilder(model)
        exposed = {each.ref for each in (*model.inputs, *model.outputs)}
        for ref in {ref for each in state for ref in (each.value, each.new_value) if ref} - exposed:
            builder.taken_names.difference_update(aliases(model, ref))  # the new ports may inherit these
        from_data = [each for each in state if any(map(flow.is_data, each.readers[0].connected))]
        self.derived = _derived(model, from_data)
        for variable in (each for each in state if each not in self.derived):
            before, after = map(builder.unused_name, _port_names(variable))
            initial = builder.unused_name(f"{variable.id}.initial") if variable in from_data else None
            self.ports.append(StatePorts(variable, before, after, initial))

    def convert(self) -> Model:
        """The new inputs and outputs follow the model's own, in one order."""
        refuse_state_in_bodies(self.model)
        if not any(layer.reads_state or layer.writes_state for layer in self.model.layers):
            return self.model
        made = self.model.copy()
        fed = open_inputs(made, {each.input: each.variable.value for each in self.ports})
        for each in self.ports:
            made.layer(fed[each.variable.value].layer).state_bounds(each.variable.bounds)
        stand_ins = _remove_state_layers(made, fed)
        outputs = {each.name: each.ref for each in self.model.outputs}
        outputs |= {each.output: each.variable.new_value or each.variable.value for each in self.ports}
        outputs |= {each.initial: each.variable.readers[0].sources[0] for each in self.ports if each.initial}
        exposed = {each.name: each.ref for each in self.model.outputs if each.ref not in stand_ins}
        for name in [each for each in outputs if each not in exposed]:
            ref = stand_ins.get(outputs[name], outputs[name])
            is_taken = ref in exposed.values() or made.layer(ref.layer).is_terminal
            exposed[name] = own_copy(made, ref, name) if is_taken else ref
        set_outputs(made, {name: exposed[name] for name in outputs}, keep_inputs=True)
        return made

    def notes(self) -> Iterator[str]:
        if self.ports:
            first, others = self.ports[0], ", and so on" if len(self.ports) > 1 else ""
            yield (
                f"The state of {counted(len(self.ports), 'variable')} is now in inputs and outputs: feed "
                f"{first.output!r} of one call to {first.input!r} of the next{others}. "
                "The first call needs the initial values, which for a cache are empty arrays."
            )
        if initial := [each.initial for each in self.ports if each.initial]:
            yield f"Initial values that depend on the inputs are outputs too: {', '.join(map(repr, initial))}."
        if self.derived:
            above = ancestors(self.model, [each.value for each in self.derived])
            names = ", ".join(repr(each.name) for each in self.model.inputs if each.ref.layer in above)
            yield (
                f"What the first call made of {names} was kept in {counted(len(self.derived), 'variable')}, and is now "
                "made at every call. Feed the same values there throughout a sequence."
            )

    def carrying(self, run: Callable[[Arrays], Arrays]) -> Callable[[Arrays], Arrays]:
        """A session of the converted model, which `run` runs: it starts as the original does, and feeds state back."""
        from irkit.runtime.network import compile  # a conversion that verifies nothing should not pay for the runtime

        state: dict[str, np.ndarray] = {}

        def call(feed: Arrays) -> Arrays:
            if self.ports and not state:
                _, values = compile(self.model, backend="reference")._start(feed, {})
                state.update({each.input: values[each.variable.id] for each in self.ports})
            results = run({**feed, **state})
            state.update({each.input: results[each.output] for each in self.ports})
            return results

        return call


def ignored_initial_values(model: Model, reader: Release | None) -> Iterator[str]:
    """A warning if the release would start from other state than irkit and today's OpenVINO do."""
    if not (reader and (reader.opset or 0) <= LAST_OPSET_OF_2022 and has_weights(model)):
        return
    values = ((each.id, constant_value(model, ref)) for each in variables(model) for ref in each.readers[0].connected)
    if name := next((name for name, value in values if value is None or value.any()), None):
        yield (
            f"The CPU plugin of this release ignores initial values, and starts variables such as {name!r} from zeros. "
            "Set the state in your program, or convert with --stateless."
        )


def verify_stateless(before: Model, after: Model, inputs: Arrays | None, *, tolerance: float) -> Verification:
    return verify(before, Stateless(before).carrying(session_of(after)), inputs, tolerance=tolerance, is_session=True)


def _remove_state_layers(model: Model, fed: Mapping[Ref, Ref]) -> dict[Ref, Ref]:
    """Gives the tensor that stands in for each of theirs: the variable's new input, or else their operand."""
    values = {layer.id: each.value for each in variables(model) for layer in each.readers}
    stand_ins = dict(fed)
    for layer in running_order(model):
        if layer.reads_state or layer.writes_state:
            for ref in layer.refs:
                source = fed.get(values.get(layer.id, ref)) or layer.sources[0]
                stand_ins[ref] = stand_ins.get(source, source)
            model.remove(layer)
    redirect(model, stand_ins)
    return stand_ins


def _derived(model: Model, from_data: list[Variable]) -> list[Variable]:
    """Those that never change, and start from the inputs and from others like them."""
    candidates = {each.value.layer: each for each in from_data if each.new_value is None}
    changing: set[int] = set()
    for layer in running_order(model):
        if (layer.reads_state and layer.id not in candidates) or any(ref.layer in changing for ref in layer.connected):
            changing.add(layer.id)
    return [each for layer_id, each in candidates.items() if layer_id not in changing]


def _port_names(variable: Variable) -> tuple[str, str]:
    """OpenVINO names a variable by joining the input and the output that it replaced, so those names come back."""
    for name in variable.readers[0].outputs[0].names:
        if variable.id.startswith(name) and len(rest := variable.id.removeprefix(name)) > 1:
            return name, rest
    return f"{variable.id}.in", f"{variable.id}.out"
