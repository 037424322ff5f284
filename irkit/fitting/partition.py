"""Shares the layers of a model between the device and the host, in as few parts as the heavy layers allow.

Parts run in turn, so they form stages that alternate between the two sides. A refused layer needs a host stage and a
heavy one a device stage. These fix the number of stages. A light layer goes to the device if that adds no stage.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from irkit.analysis.cost import layer_flops
from irkit.analysis.dataflow import Dataflow
from irkit.ir.model import Layer, Model, Ref
from irkit.ir.state import variables

_HEAVY_SHARE = 0.2


@dataclass
class Stage:
    on_device: bool
    layers: list[Layer] = field(default_factory=list)
    """Those that compute on data. Each part has its own copy of the constants that it needs."""
    inputs: list[Ref] = field(default_factory=list)
    outputs: list[Ref] = field(default_factory=list)


class Workload(Dataflow):
    """The layers that are to be shared out, with their cost and the tensors of data that each needs."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.reads: dict[int, list[Ref]] = {}
        for layer in self.layers:
            self.reads[layer.id] = list(dict.fromkeys(ref for each in layer.sources for ref in self.data_behind(each)))
        self.working = [each for each in self.layers if not (each.id in self.fixed or each.is_input or each.is_result)]
        self.flops = {layer.id: layer_flops(model, layer) for layer in self.working}
        self.readers: defaultdict[Ref, list[Layer]] = defaultdict(list)
        for layer in self.working:
            for ref in self.reads[layer.id]:
                self.readers[ref].append(layer)
        self.units = self._units()
        """The working layers in running order, in groups that no part's edge may divide."""

    def _units(self) -> list[list[Layer]]:
        """A variable's reader and writer form one with all layers between them. Any other layer stands alone."""
        if not (state := variables(self.model)):
            return [[layer] for layer in self.working]
        import networkx as nx  # slow to import

        place = {layer.id: index for index, layer in enumerate(self.working)}
        graph: nx.DiGraph = nx.DiGraph()
        graph.add_nodes_from(place)
        graph.add_edges_from((ref.layer, each) for each in place for ref in self.reads[each] if ref.layer in place)
        for variable in state:
            nx.add_cycle(graph, [layer.id for layer in variable.layers])
        merged = nx.condensation(graph)
        members = {unit: sorted(place[each] for each in merged.nodes[unit]["members"]) for unit in merged}
        order = nx.lexicographical_topological_sort(merged, key=lambda unit: members[unit][0])
        return [[self.working[index] for index in members[unit]] for unit in order]

    def data_behind(self, ref: Ref) -> list[Ref]:
        return self.reads[ref.layer] if ref.layer in self.fixed else [ref]

    def with_dependants(self, layer_ids: Collection[int]) -> set[int]:
        """A fixed layer or an input belongs to no one part, so a refusal of it passes to the layers that read it.

        Any other passes to the layer's unit.
        """
        found = set(layer_ids)
        for layer in self.layers:
            shared = (ref.layer for ref in layer.sources if ref.layer not in self.flops)
            if not found.isdisjoint(shared):
                found.add(layer.id)
        return {layer.id for unit in self.units if any(each.id in found for each in unit) for layer in unit}


def partition(flow: Workload, host: Collection[int]) -> list[Stage]:
    """Stages in running order, with the layers of `host` on the host."""
    sides = {**dict.fromkeys(_heavy(flow, host), True), **dict.fromkeys(host, False)}
    options = [_stages(flow, sides, device_first) for device_first in (True, False)]
    stages = min(options, key=lambda each: (len(each), -device_flops(flow, each)))
    _connect(flow, stages)
    return stages


def device_flops(flow: Workload, stages: list[Stage]) -> int:
    return sum(flow.flops[layer.id] for stage in stages if stage.on_device for layer in stage.layers)


def _heavy(flow: Workload, host: Collection[int]) -> list[int]:
    """The layers that are worth a part of their own. There is one at least, if the device takes any layer."""
    free = [layer for layer in flow.working if layer.id not in host]
    enough = min(_HEAVY_SHARE * sum(flow.flops.values()), max((flow.flops[layer.id] for layer in free), default=0))
    products = [layer.id for layer in free if layer.bodies or flow.traits[layer.id].is_heavy]
    large = [layer.id for layer in free if flow.flops[layer.id] >= enough]
    if enough < _HEAVY_SHARE * sum(flow.flops.values()):
        return products or large[:1]
    return products + large


def _stages(flow: Workload, sides: dict[int, bool], device_first: bool) -> list[Stage]:
    def on_device(stage: int) -> bool:
        return (stage % 2 == 0) == device_first

    def side(unit: list[Layer], otherwise: bool) -> bool:
        return next((sides[layer.id] for layer in unit if layer.id in sides), otherwise)

    def misplaced(unit: list[Layer], stage: int) -> bool:
        return side(unit, on_device(stage)) != on_device(stage)

    def ready(unit: list[Layer], placed: dict[int, int]) -> int:
        return max((placed.get(ref.layer, 0) for layer in unit for ref in flow.reads[layer.id]), default=0)

    def all_at(unit: list[Layer], stage: int) -> dict[int, int]:
        return {layer.id: stage for layer in unit}

    earliest: dict[int, int] = {}
    for unit in flow.units:
        stage = ready(unit, earliest)
        earliest |= all_at(unit, stage + 1 if misplaced(unit, stage) else stage)
    last = max(earliest.values(), default=0)

    latest: dict[int, int] = {}
    for unit in reversed(flow.units):
        readers = (reader for layer in unit for ref in layer.refs for reader in flow.readers[ref])
        stage = min((latest.get(reader.id, last) for reader in readers), default=last)
        latest |= all_at(unit, stage - 1 if misplaced(unit, stage) else stage)

    chosen: dict[int, int] = {}
    stages = [Stage(on_device(stage)) for stage in range(last + 1)]
    for unit in flow.units:
        stage = ready(unit, chosen)
        # A layer with no arithmetic gains nothing on the device, and stays with the layer that feeds it.
        wanted = side(unit, any(flow.flops[layer.id] for layer in unit) or on_device(stage))
        if wanted != on_device(stage) and stage < latest[unit[0].id]:
            stage += 1
        chosen |= all_at(unit, stage)
        stages[stage].layers += unit
    return _merged([stage for stage in stages if stage.layers])


def _merged(stages: list[Stage]) -> list[Stage]:
    merged: list[Stage] = []
    for stage in stages:
        if merged and merged[-1].on_device == stage.on_device:
            merged[-1].layers += stage.layers
        else:
            merged.append(stage)
    return merged


def _connect(flow: Workload, stages: list[Stage]) -> None:
    """Fills in the tensors that enter and leave each stage."""
    home = {layer.id: stage for stage in stages for layer in stage.layers}
    outputs = list(dict.fromkeys(tensor.ref for tensor in flow.model.outputs))
    if any(ref.layer not in home for ref in outputs) and (not stages or stages[-1].on_device):
        stages.append(Stage(on_device=False))  # for an output that is a constant or an input
    for ref in outputs:
        home.get(ref.layer, stages[-1]).outputs.append(ref)
    for stage in stages:
        needed = [ref for layer in stage.layers for ref in flow.reads[layer.id]]
        needed += [ref for output in stage.outputs for ref in flow.data_behind(output)]
        stage.inputs = [ref for ref in dict.fromkeys(needed) if home.get(ref.layer) is not stage]
    for ref in dict.fromkeys(ref for stage in stages for ref in stage.inputs):
        if ref.layer in home and ref not in outputs:
            home[ref.layer].outputs.append(ref)
