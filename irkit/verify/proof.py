"""Proves that an edit kept the numbers, by running the model before and after it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import chain, islice
from typing import Any, Literal

import numpy as np

from irkit.errors import InputError, IrkitError, ModelError
from irkit.ir.building import BaseBuilder
from irkit.ir.model import Layer, Model, Ref
from irkit.ir.names import Names, inputs_by_name
from irkit.ir.state import variables
from irkit.ops.generators import one_seed
from irkit.verify.differences import Difference, allowances, worst
from irkit.verify.judging import Judge, Output
from irkit.verify.structure import Structure
from irkit.verify.tolerances import EXACT, Tolerance

Arrays = Mapping[str, np.ndarray]
Runnable = Model | Callable[[Arrays], Arrays]
_CALLS = 3


@dataclass(frozen=True)
class Verification:
    method: Literal["run", "structure", "none"]
    differences: tuple[Difference, ...] = ()
    remark: str = ""
    """One or more sentences: what the run leaves open, or what was done in place of a comparison."""
    same_structure: bool = True

    @classmethod
    def skipped(cls, reason: str) -> Verification:
        return cls("none", remark=reason)

    @property
    def ok(self) -> bool:
        return self.same_structure and all(each.ok for each in self.differences)

    def __str__(self) -> str:
        if self.method == "none":
            return self.remark
        return " ".join([self._finding(), *allowances(self.differences), self.remark]).strip()

    def _finding(self) -> str:
        if self.method == "structure":
            if self.same_structure:
                return "Verified by structure, not by a run: each layer has the same attributes, weights and operands."
            return "Mismatch: the layers that remain differ from those of the original."
        largest = worst(self.differences)
        if not self.ok:
            return f"Mismatch: the largest difference is {largest}. The tolerance is {100 * largest.tolerance:.3g}%."
        return f"Verified by running before and after: the largest difference is {largest if largest.error else 0}."

    def to_dict(self) -> dict[str, Any]:
        differences = [{**asdict(each), "ok": each.ok} for each in self.differences]
        return {"method": self.method, "ok": self.ok, "differences": differences, "message": str(self)}


@one_seed()
def verify(
    before: Model,
    after: Runnable,
    inputs: Arrays | None = None,
    *,
    tolerance: float = EXACT,
    backend: str = "reference",
    is_session: bool = False,
) -> Verification:
    """Every output of `before` against the one of that name from `after`, on `inputs` or on seeded random ones.

    A stateful model is compared over several calls, if `after` is a model too or `is_session` says that it keeps state.
    """
    feed = inputs_for(before, inputs)
    outputs = [tensor.name for tensor in before.outputs]
    if isinstance(after, Model):
        outputs += [name for name in _scores_in_both(before, after) if name not in outputs]
        if variables(before):
            after, is_session = session_of(after, outputs=outputs, backend=backend), True
    actual = run_model(after, feed, outputs=outputs, backend=backend) if isinstance(after, Model) else after(feed)
    original = session_of(before, outputs=outputs, backend=backend)
    found = compare_outputs(before, outputs, original(feed), actual, tolerance, feed)
    if isinstance(after, Model) or not (is_session and found.differences and variables(before)):
        return found
    calls = [found]
    for later, expected in islice(_later_calls(before, original, feed), _CALLS - 1):
        calls.append(compare_outputs(before, outputs, expected, after(later), tolerance, later))
    differences = tuple(map(worst, zip(*(each.differences for each in calls), strict=True)))
    if len(calls) == 1:
        return replace(found, remark="Only the first call was compared: irkit found no input that fits a second.")
    return Verification("run", differences, f"The state was carried through {len(calls)} calls.")


def _later_calls(model: Model, session: Callable[[Arrays], Arrays], first: Arrays) -> Iterator[tuple[Arrays, Arrays]]:
    """Inputs and their results. They repeat the first call's, but one may have to grow, as a mask does."""
    feed, may_grow = first, [each.name for each in model.inputs if each.shape[-1:] == (-1,)]
    while True:
        grown = ({**feed, name: np.concatenate([feed[name], first[name]], -1)} for name in may_grow)
        for trial in chain([feed], grown):
            with suppress(ModelError, InputError):
                results = session(trial)
                break
        else:
            return
        yield (feed := trial), results


def _scores_in_both(before: Model, after: Model) -> list[str]:
    """Random input may give one label everywhere, or no box at all, so what they are chosen from is compared too."""
    graph, names = Structure(before), Names(after)
    scores = {ref: before.tensor_name(ref) for output in before.outputs for ref in graph.candidates(output.ref)}
    return [
        name
        for ref, name in scores.items()
        if (twin := names.find(name)) and after.port(twin).shape == before.port(ref).shape
    ]


def verify_cut(before: Model, after: Model, inputs: Arrays | None = None, *, tolerance: float = EXACT) -> Verification:
    """Feeds the cut model the original's inner values. If the original cannot run that far, compares the layers."""
    before = _without_namesakes(before, after)
    names = Names(before)
    outputs = [tensor.name for tensor in after.outputs if names.find(tensor.name) is not None]
    starts = [tensor.name for tensor in after.inputs]
    feed = None if inputs is None else inputs_for(before, inputs)
    try:
        feed = feed or inputs_for(before, None)
        inner = [name for name in starts if name not in feed]
        expected = run_model(before, feed, outputs=list(dict.fromkeys(inner + outputs)))
    except IrkitError as error:
        if inputs is not None and isinstance(error, InputError):
            raise
        same = _same_layers(before, after, outputs)
        return Verification("structure", remark=f"irkit cannot run the original: {error}", same_structure=same)
    actual = run_model(after, {name: feed[name] if name in feed else expected[name] for name in starts})
    return compare_outputs(before, outputs, expected, actual, tolerance, feed)


def _without_namesakes(before: Model, after: Model) -> Model:
    """`before`, in which the name of each end of `after` leads to that tensor, though other layers had the name too."""
    ends = [tensor.ref for tensor in after.outputs if tensor.ref.layer in before]
    for layer in (each for each in after.layers if each.id in before):
        operands = zip(before.layer(layer.id).connected, layer.connected, strict=False)
        ends += [old for old, new in operands if after.layer(new.layer).is_input]
    meant = {ref.layer for ref in ends}
    names = {before.layer(each).name for each in meant}
    namesakes = [each.id for each in before.layers if each.name in names and each.id not in meant and each.inputs]
    if not namesakes:
        return before
    builder = BaseBuilder(before.copy())
    for layer in map(builder.model.layer, namesakes):
        layer.name = builder.unused_name(layer.name)
    return builder.model


@one_seed()
def compare_outputs(
    model: Model, outputs: Iterable[str], expected: Arrays, actual: Arrays, tolerance: float, feed: Arrays
) -> Verification:
    """`outputs` name tensors of `model`, which gave `expected` when it ran on `feed`."""
    names, judge = Names(model), Judge(model, Tolerance(tolerance), feed)
    found = judge.differences([Output(name, names.tensor(name), expected[name], actual[name]) for name in outputs])
    return (
        Verification("run", tuple(found))
        if found
        else Verification.skipped("The result runs, but has no output of the original to compare.")
    )


def inputs_for(model: Model, given: Arrays | None) -> dict[str, np.ndarray]:
    """A value for each input, by its main name: the one given, else a seeded random one."""
    from irkit.runtime.inputs import random_inputs

    names = Names(model)
    main = {tensor.ref: tensor.name for tensor in model.inputs}
    known = {main.get(names.tensor(name), name): value for name, value in (given or {}).items()}
    if all(tensor.name in known for tensor in model.inputs):
        return known
    return {**random_inputs(model), **known}


@one_seed()
def run_model(model: Model, feed: Arrays, *, outputs: list[str] | None = None, backend: str = "reference") -> Arrays:
    return session_of(model, outputs=outputs, backend=backend)(feed)


def session_of(
    model: Model, *, outputs: list[str] | None = None, backend: str = "reference"
) -> Callable[[Arrays], Arrays]:
    """It takes its own share of a feed, which may be another model's and have more inputs."""
    from irkit.runtime.network import compile  # an edit that verifies nothing should not pay for the runtime

    session, known = compile(model, outputs=outputs, backend=backend).session(), inputs_by_name(model)
    return lambda feed: session({name: array for name, array in feed.items() if name in known})


def _same_layers(before: Model, after: Model, outputs: Iterable[str]) -> bool:
    """Walks both graphs up from the outputs, in step."""
    old_names, new_names = Names(before), Names(after)
    pending = [(old_names.tensor(name), new_names.tensor(name)) for name in outputs]
    seen: set[tuple[Ref, Ref]] = set()
    while pending:
        old_ref, new_ref = pair = pending.pop()
        if pair in seen:
            continue
        seen.add(pair)
        old, new = before.layer(old_ref.layer), after.layer(new_ref.layer)
        if before.port(old_ref).shape != after.port(new_ref).shape:
            return False
        if new.is_input:
            same = after.tensor_name(new_ref) == before.tensor_name(old_ref)
        elif new.id not in before:  # a copy, which makes an inner tensor an output
            same = len(new.inputs) == 1
            pending.append((old_ref, new.sources[0]))
        elif new.is_constant and old.kind == "shapeof":
            same = tuple(after.constant(new)) == before.port(old.sources[0]).shape
        else:
            same = old_ref.port == new_ref.port and _same_layer(old, new)
            pending.extend(zip(old.sources, new.sources, strict=False))
        if not same:
            return False
    return True


def _same_layer(old: Layer, new: Layer) -> bool:
    def definition(layer: Layer) -> tuple[object, ...]:
        return layer.type, layer.version, layer.attributes, len(layer.inputs), set(layer.blobs), set(layer.bodies)

    return definition(old) == definition(new) and all(
        np.array_equal(blob.raw(), new.blobs[name].raw()) for name, blob in old.blobs.items()
    )
