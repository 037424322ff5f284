"""A model in parts that connect by name, and how they run together."""

from __future__ import annotations

import os
from functools import cached_property
from typing import Any

import numpy as np

from irkit.fitting.parts import HOST, PlanContents, wanted_names
from irkit.fitting.storage import read_plan, save_plan
from irkit.ir.names import positions
from irkit.runtime.inputs import Inlet
from irkit.runtime.result import Result
from irkit.runtime.session import Session, Stepping, Values


class Plan(PlanContents):
    """Call it like a Network: every part then runs on this machine's CPU."""

    def compile(self, precision: str = "fp32", threads: int | None = None, backend: str | None = None) -> CompiledPlan:
        """As `irkit.compile`. `precision` is that of the device's parts; the host's run in FP32."""
        return CompiledPlan(self, precision, threads, backend)

    def __call__(self, x: Any = None) -> Result:
        return self._compiled(x)

    def session(self) -> Session:
        """As `Network.session`."""
        return self._compiled.session()

    @cached_property
    def _compiled(self) -> CompiledPlan:
        return self.compile()

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the parts, plan.json and the scripts into a folder."""
        save_plan(self, folder)

    def __str__(self) -> str:
        from irkit.reporting.plan_view import plan_text

        return plan_text(self)

    def _repr_html_(self) -> str:
        from irkit.reporting.plan_page import plan_cell

        return plan_cell(self)

    def __repr__(self) -> str:
        from irkit.reporting.plan_view import headline

        return f"<Plan: {headline(self)}>"


def load_plan(path: str | os.PathLike[str]) -> Plan:
    """Reads the plan.json that `irkit fit` or `Plan.save` wrote. `path` may also be its folder."""
    return Plan(**vars(read_plan(path)))


class CompiledPlan:
    """The parts of a plan as networks, run one after another."""

    def __init__(self, plan: Plan, precision: str, threads: int | None, backend: str | None) -> None:
        from irkit.runtime.network import compile  # making a plan should not pay for the runtime

        self.inputs, self.outputs = plan.inputs, plan.outputs
        self._networks = [
            compile(part.model, "fp32" if part.device == HOST else precision, threads, backend=backend)
            for part in plan.parts
        ]
        self.notes = tuple(dict.fromkeys(note for network in self._networks for note in network.notes))
        self._wanted = [wanted_names(part.model) for part in plan.parts]
        self._links = [edge.names[0] for edge in plan._inputs]
        read = {name for names in self._wanted for name in names}
        self._inlet = Inlet(plan._input_model, [place for place, name in enumerate(self._links) if name not in read])
        self._positions = positions(edge.names for edge in plan._outputs)
        self._variables = {name: port for network in self._networks for name, port in network._variables.items()}

    def __call__(self, x: Any = None) -> Result:
        return self._step(x, {})

    def session(self) -> Session:
        """As `Network.session`. Each variable lies in one of the parts."""
        return Session(self)

    def _step(self, x: Any, state: dict[str, np.ndarray]) -> Result:
        given = (self._links[place] for place in self._inlet.required)
        tensors, new_state = dict(zip(given, self._inlet.arrays(x), strict=True)), {}
        for network, wanted in zip(self._networks, self._wanted, strict=True):
            own = _own_state(network, state)
            tensors.update(network._step({place: tensors[name] for place, name in enumerate(wanted)}, own))
            new_state.update(own)
        state.update(new_state)
        names = [port.name for port in self.outputs]
        return Result(names, [tensors[name] for name in names], self._positions)

    def _initial_value(self, name: str, state: Values) -> np.ndarray:
        network = next(each for each in self._networks if name in each._variables)
        return network._initial_value(name, _own_state(network, state))


def _own_state(network: Stepping, state: Values) -> dict[str, np.ndarray]:
    return {name: state[name] for name in network._variables if name in state}
