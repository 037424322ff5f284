"""Times each layer of a model, and sets it against the limits of the machine."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import Any

import numpy as np

from irkit.analysis.cost import layer_flops
from irkit.diagnosis.profile.timings import LayerProfile, Profile
from irkit.errors import InputError
from irkit.ir.model import Layer, Model, Ref, Shape
from irkit.loading import ModelSource, as_model
from irkit.runtime.backend import Options
from irkit.runtime.inputs import Inlet, random_inputs
from irkit.runtime.measuring import Measurement, StepTime, measure, memory_bandwidth, peak_flops
from irkit.runtime.network import Network
from irkit.runtime.stepper import Stepper
from irkit.text import percent

_BUDGET_SECONDS = 1.0
_FEWEST_REPEATS, _MOST_REPEATS = 3, 200
_TURNS = 5
_TRUSTED_GAP = 0.15


def profile(
    model: ModelSource,
    x: Any = None,
    *,
    precision: str = "fp32",
    threads: int | None = None,
    repeats: int | None = None,
) -> Profile:
    """Times each layer on this machine's CPU. Without `x`, the input is seeded random values.

    Each time is a median over `repeats` runs: by default about a second's worth, and at least three.
    """
    if repeats is not None and not (isinstance(repeats, (int, np.integer)) and repeats > 0):
        raise InputError(f"repeats must be a whole number above 0, not {repeats!r}.")
    model, options = as_model(model), Options(precision, threads)
    arrays = Inlet(model).arrays(random_inputs(model) if x is None else x)
    layers = _layers_as_run(model, arrays, options)
    network, feed = Network(model, options, None), dict(enumerate(arrays))
    edge_bytes = sum(each.nbytes for each in (*arrays, *network(feed).values()))
    measured, run_seconds = _measure_in_turns(network, feed, repeats)
    peak, bandwidth = peak_flops(measured.threads, network._options.backend), memory_bandwidth(measured.threads)
    return Profile(
        layers=_layer_profiles(model, layers, measured.steps, peak / bandwidth),
        run_seconds=run_seconds,
        precision=options.precision,
        threads=measured.threads,
        peak_gflops=peak / 1e9,
        bandwidth=bandwidth,
        peak_memory=edge_bytes + measured.working_bytes + measured.weight_bytes,
        notes=[*network.notes, *_doubts(measured, run_seconds)],
    )


def _doubts(measured: Measurement, run_seconds: float) -> list[str]:
    ratio = sum(step.seconds for step in measured.steps) / run_seconds
    if abs(ratio - 1) <= _TRUSTED_GAP:
        return []
    return [
        f"The layers add up to {percent(ratio)} of a whole run. Either other programs are using the processor, "
        "or the model is so small that the call from Python is much of its time."
    ]


def _layers_as_run(model: Model, arrays: Sequence[np.ndarray], options: Options) -> list[Layer]:
    """The layers that depend on the input, with this run's sizes in place of dynamic ones."""
    stepper = Stepper(model, [port.ref for port in model.outputs], options)
    layers = [step.layer.copy() for step in stepper.steps]
    if any(-1 in port.shape for layer in layers for port in layer.outputs):
        shapes: dict[Ref | None, Shape] = {}
        for step, results in stepper.walk(arrays):
            shapes.update((ref, result.shape) for ref, result in zip(step.tensors, results, strict=True))
        for layer in layers:
            for port, ref in (
                *zip(layer.outputs, layer.refs, strict=True),
                *((each, each.source) for each in layer.inputs),
            ):
                port.shape = shapes.get(ref, port.shape)
    return layers


def _measure_in_turns(network: Network, feed: Any, repeats: int | None) -> tuple[Measurement, float]:
    """Ordinary runs and timed ones take turns, so that a change in the machine's load meets both."""

    def run_seconds() -> float:
        start = time.perf_counter()
        network(feed)
        return time.perf_counter() - start

    repeats = repeats or min(max(round(_BUDGET_SECONDS / run_seconds()), _FEWEST_REPEATS), _MOST_REPEATS)
    turns = min(_TURNS, repeats)
    runs, measurements = [], []
    for turn in range(turns):
        length = len(range(turn, repeats, turns))
        runs.append(median(run_seconds() for _ in range(length)))
        measurements.append(measure(network, feed, length))
    typical = measurements[0]
    typical.steps = [
        steps[0]._replace(seconds=median(step.seconds for step in steps))
        for steps in zip(*(each.steps for each in measurements), strict=True)
    ]
    return typical, median(runs)


def _steps_by_layer(steps: Sequence[StepTime], names: Sequence[str]) -> dict[str, list[StepTime]]:
    """A step counts for its main layer. A change of layout that has none counts for the layer before it."""
    found: defaultdict[str, list[StepTime]] = defaultdict(list)
    owner = names[0] if names else ""
    for step in steps:
        owner = step.layers[0] if step.layers else owner
        found[owner].append(step)
    return found


def _layer_profiles(model: Model, layers: list[Layer], steps: Sequence[StepTime], ridge: float) -> list[LayerProfile]:
    """`ridge` is the intensity at which the machine's two limits meet."""
    by_layer = _steps_by_layer(steps, [layer.name for layer in layers])
    hosts = {name: step.layers[0] for step in steps for name in step.layers[1:] if name not in by_layer}
    costs = [layer_flops(model, layer) for layer in layers]
    fused: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
    for layer, flops in zip(layers, costs, strict=True):
        if layer.name in hosts:
            fused[hosts[layer.name]].append((layer.name, flops))
    total = sum(step.seconds for step in steps) or 1.0
    rows = []
    for layer, flops in zip(layers, costs, strict=True):
        own = by_layer.pop(layer.name, [])  # two layers of one name must not both get the time
        if own or not layer.is_input:
            rows.append(
                _layer_profile(layer, flops, own, fused.pop(layer.name, []), hosts.get(layer.name), total, ridge)
            )
    precisions = {row.name: row.precision for row in rows}
    return [replace(row, precision=precisions.get(row.fused_into)) if row.fused_into else row for row in rows]


def _precision(steps: Sequence[StepTime]) -> str | None:
    """Copies and the like, which serve an integer kernel, do not count."""
    precisions = [step.precision for step in sorted(steps, key=lambda step: -step.seconds)]
    return "INT8" if "INT8" in precisions else next(iter(precisions), None)


def _layer_profile(
    layer: Layer,
    flops: int,
    steps: Sequence[StepTime],
    fused: Sequence[tuple[str, int]],
    host: str | None,
    total_seconds: float,
    ridge: float,
) -> LayerProfile:
    seconds = sum((step.seconds for step in steps), 0.0)
    read, written = sum(step.bytes_read for step in steps), sum(step.bytes_written for step in steps)
    fused_flops = sum(cost for _, cost in fused)
    intensity = (flops + fused_flops) / max(read + written, 1) if steps else None
    return LayerProfile(
        name=layer.name,
        type=layer.type,
        kernel=" + ".join(dict.fromkeys(step.kernel for step in steps)) or ("fused" if host else "none"),
        fused=tuple(name for name, _ in fused),
        fused_into=host,
        seconds=seconds,
        share=seconds / total_seconds,
        flops=flops,
        fused_flops=fused_flops,
        bytes_read=read,
        bytes_written=written,
        bytes=read + written,
        intensity=intensity,
        gflops=(flops + fused_flops) / seconds / 1e9 if seconds else None,
        memory_bound=None if intensity is None else intensity < ridge,
        precision=_precision(steps),
    )
