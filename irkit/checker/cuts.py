"""Where to cut a model so that the device takes what is above the cut."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from irkit.analysis.cost import layer_flops, tensor_bytes
from irkit.checker.profiles import Target
from irkit.checker.subjects import TensorFacts
from irkit.checker.survey import Survey
from irkit.checker.verdicts import DeviceFinding, blockers, device_findings
from irkit.checker.yolo import head_tensors
from irkit.ir.graph import descendants
from irkit.ir.model import Model, Ref, Shape
from irkit.ir.names import Names, aliases
from irkit.ir.state import dependants, needed_layers, variables
from irkit.linter.findings import Finding
from irkit.text import shell_command

USEFUL_SHARE = 0.1
"""A cut that leaves the device less of the arithmetic than this is not offered."""
# A smaller transfer may cost this share of the arithmetic, and is sought among this many of the last layers.
_NARROWING_SHARE, _NARROWING_LAYERS = 0.05, 150
# A new output can itself be refused, which moves the cut up. Each round takes a pass over the model.
_ROUNDS = 8
_PURPOSES = {
    "latest": "keeps everything that no blocker feeds",
    "narrow": "ends earlier, with less to transfer",
    "branch": "keeps only the outputs that no blocker feeds",
    "yolo-heads": "ends at the YOLO's head convolutions, for decoding on the host",
}


@dataclass(frozen=True)
class Cut:
    kind: str
    """latest, narrow, branch or yolo-heads."""
    outputs: list[str]
    """Names to pass to `irkit.cut`."""
    shapes: list[Shape]
    flops_share: float
    """The share of the model's arithmetic that stays on the device."""
    transfer_bytes: int
    host_types: dict[str, int]
    """What is left for the host: a count of layers for each type."""
    remaining: list[str]
    """The refused layers above the cut. A cut that is a cure has none."""
    command: str
    refs: list[Ref] = field(repr=False)
    host_layers: frozenset[int] = field(repr=False)
    is_cure: bool = field(repr=False)
    """Whether the cut model has no error left: of a layer, or of the file as a whole."""

    @property
    def purpose(self) -> str:
        return _PURPOSES[self.kind]

    def to_dict(self) -> dict[str, Any]:
        keys = ("kind", "outputs", "flops_share", "transfer_bytes", "host_types", "remaining", "command")
        return {key: getattr(self, key) for key in keys} | {"shapes": [list(shape) for shape in self.shapes]}


def model_words(model: Model) -> list[str]:
    """The arguments that name a model and its weights in a command."""
    path = model.path or Path("model.xml")
    words = [f"./{path}" if str(path).startswith("-") else str(path)]
    weights = model.weights_file.path if model.path and model.weights_file else None
    if weights and weights.with_suffix("").resolve() != path.with_suffix("").resolve():
        words += ["-w", str(weights)]
    return words


class CutFinder:
    """For a model with no cycle and no loose edge."""

    def __init__(self, survey: Survey, target: Target, errors: Sequence[Finding], refused: Collection[int]) -> None:
        """`errors` are all that the model has. Only the layers in `refused` are a reason to cut."""
        self.survey, self.model, self.target, self.refused = survey, survey.model, target, refused
        self.errors = errors
        self.curable = blockers(each for each in errors if isinstance(each, DeviceFinding)).difference(refused)
        self.working = [
            layer for layer in survey.layers if layer.id in survey.running and not (layer.is_input or layer.is_result)
        ]

    def suggestions(self) -> list[Cut]:
        """Best first. Each is a cure, but for that at a YOLO's heads, which has another purpose."""
        useful = self.latest if self.latest and self.latest.flops_share >= USEFUL_SHARE else None
        found = [useful, self._narrow(useful), self._branch()] if useful else []
        cuts: dict[frozenset[Ref], Cut] = {}
        for cut in (each for each in found if each and each.is_cure):
            cuts.setdefault(frozenset(cut.refs), cut)
        if heads := self._yolo_heads():
            cuts[frozenset(heads.refs)] = heads
        numbered = enumerate(cuts.values(), 1)
        return [replace(cut, command=self._command(cut.outputs, number)) for number, cut in numbered]

    @cached_property
    def latest(self) -> Cut | None:
        """Keeps everything that no blocker feeds."""
        if not self.refused:
            return None
        lost = set(self.refused)
        for attempt in range(_ROUNDS):
            lost = dependants(self.model, lost)
            refs = self._frontier(lost)
            if not refs:
                break
            again = self._refused_when_cut(refs)
            if again <= self.curable:
                return self._describe("latest", refs, again)
            lost |= again - self.curable
            if attempt == _ROUNDS // 2:  # a long run of logic, none of which may be an output: give it all to the host
                tensors = (ref for layer in self.working for ref in layer.refs)
                lost.update(ref.layer for ref in tensors if TensorFacts(self.survey, ref).type == "boolean")
        return None

    def _is_data(self, ref: Ref) -> bool:
        """Whether the device computes this tensor from the input's values."""
        return self.survey.is_data(ref) and not self.model.layer(ref.layer).is_input

    def _frontier(self, lost: set[int]) -> list[Ref]:
        """The tensors that the host needs to run `lost`, and the shape subgraphs that those layers read."""
        wanted = set(self.survey.outputs)
        for layer in reversed(self.working):
            taken_over = layer.id in self.survey.shape_only and not wanted.isdisjoint(layer.refs)
            if (layer.id in lost or taken_over) and layer.id not in self.survey.constant:
                wanted.update(layer.connected)
        return [
            ref
            for layer in self.working
            for ref in layer.refs
            if layer.id not in lost and ref in wanted and self._is_data(ref)
        ]

    def _refused_when_cut(self, refs: list[Ref]) -> set[int]:
        return blockers(device_findings(self.model, self.target, Survey(self.model, refs)))

    def _cure(self, kind: str, refs: list[Ref]) -> Cut | None:
        if not refs or self._refused_when_cut(refs):
            return None
        cut = self._describe(kind, refs, set())
        return cut if cut.flops_share >= USEFUL_SHARE else None

    def _branch(self) -> Cut | None:
        lost = dependants(self.model, self.refused)
        return self._cure(
            "branch", [ref for ref in self.survey.outputs if ref.layer not in lost and self._is_data(ref)]
        )

    def _narrow(self, latest: Cut) -> Cut | None:
        """A minimum cut by bytes through the last, cheap layers above the latest cut."""
        import networkx as nx  # slow to import, and a model that passes does not need it

        movable, budget = self._cheap_tail(latest), latest.transfer_bytes // 2
        graph: nx.DiGraph = nx.DiGraph()
        graph.add_nodes_from(("device", "host"))
        needed = [(ref, layer.id) for layer in map(self.model.layer, movable) for ref in layer.connected]
        for ref, reader in [*needed, *((ref, "host") for ref in latest.refs)]:
            maker = ref.layer if ref.layer in movable else "device"
            if self._is_data(ref) or self.model.layer(ref.layer).is_input:
                graph.add_edge(maker, ref, capacity=tensor_bytes(self.model, ref))
                graph.add_edge(ref, reader)
                graph.add_edge(reader, maker)  # with no capacity, so that no data flow back to the device
        size, (_, host_side) = nx.minimum_cut(graph, "device", "host")
        if size > budget:
            return None
        return self._cure("narrow", self._frontier({*latest.host_layers, *(host_side & movable)}))

    def _cheap_tail(self, latest: Cut) -> set[int]:
        """The last layers above a cut, as many as little arithmetic pays for. No layer that stays reads them."""
        tail: set[int] = set()
        pinned = needed_layers(self.model, [each.value for each in variables(self.model)])
        budget = _NARROWING_SHARE * sum(self._flops.values())
        for layer in reversed(self.working):
            if layer.id in latest.host_layers:
                continue
            cost = self._flops[layer.id]
            if layer.id not in pinned and cost <= budget and len(tail) < _NARROWING_LAYERS:
                tail.add(layer.id)
                budget -= cost
            else:
                pinned.update(ref.layer for ref in layer.connected)
        return tail

    def _yolo_heads(self) -> Cut | None:
        heads = head_tensors(self.survey)
        if not heads:
            return None
        decoder = descendants(self.model, {layer.id for ref in heads for layer in self.survey.readers.get(ref, ())})
        others = [ref for ref in self.survey.outputs if ref.layer not in decoder and self._is_data(ref)]
        refs = list(dict.fromkeys([*heads, *others]))
        return self._describe("yolo-heads", refs, self._refused_when_cut(refs))

    @cached_property
    def _flops(self) -> dict[int, int]:
        return {layer.id: layer_flops(self.model, layer) for layer in self.working}

    @cached_property
    def _names(self) -> Names:
        return Names(self.model)

    def _name(self, ref: Ref) -> str:
        """The layer's name, which people see in a viewer, unless it would lead to another tensor."""
        layer = self.model.layer(ref.layer)
        candidates = [layer.name if len(layer.outputs) == 1 else f"{layer.name}:{ref.port}", *aliases(self.model, ref)]
        return next((name for name in candidates if self._names.find(name) == ref), candidates[0])

    def _command(self, names: list[str], number: int = 1) -> str:
        listed = ",".join(names)
        option = [f"--output={listed}"] if listed.startswith("-") else ["--output", listed]
        target = "cut.xml" if number == 1 else f"cut{number}.xml"
        return shell_command(["irkit", "cut", *model_words(self.model), *option, "-o", target])

    def _describe(self, kind: str, refs: list[Ref], refused: Collection[int]) -> Cut:
        kept = needed_layers(self.model, refs)
        host = [layer for layer in self.working if layer.id not in kept]
        total, names = sum(self._flops.values()), [self._name(ref) for ref in refs]
        gone = {layer.name for layer in self.model.layers} - {self.model.layer(each).name for each in kept}
        unmoved = (each for each in self.errors if each.layer is None or not isinstance(each, DeviceFinding))
        return Cut(
            kind,
            names,
            [self.model.port(ref).shape for ref in refs],
            1 - sum(self._flops[layer.id] for layer in host) / total if total else 1.0,
            sum(tensor_bytes(self.model, ref) for ref in refs),
            dict(Counter(layer.type for layer in host).most_common()),
            [self.model.layer(each).name for each in sorted(refused)],
            self._command(names),
            refs,
            frozenset(layer.id for layer in host),
            not refused and all(each.layer in gone for each in unmoved),
        )
