"""Rewrites the layers that a device refuses, and keeps each rewrite only if the device takes all of it."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from irkit.checker.profiles import Target
from irkit.checker.verdicts import device_findings
from irkit.conversion.converting import LAST_OPSET_OF_V10
from irkit.conversion.downgrading import is_unreadable
from irkit.ir.model import Layer, Model
from irkit.rewrite.driver import Rewrite, Rewritten, rewrite
from irkit.rewrite.legacy import legacy_equivalents
from irkit.rewrite.legacy_driver import rewrite_legacy
from irkit.rewrite.table import downgrades, equivalents

_MOST_ROUNDS = 8
"""A replacement may itself need rewriting, but no chain of rewrites is this long."""


@dataclass
class Cured:
    model: Model
    roots: dict[int, int] = field(default_factory=dict)
    """For each new layer, by id: the layer of the given model that it helps to replace."""

    def root(self, layer_id: int) -> int:
        return self.roots.get(layer_id, layer_id)

    def replacements(self) -> dict[int, list[Layer]]:
        found = defaultdict(list)
        for layer in self.model.layers:
            if layer.id in self.roots:
                found[self.roots[layer.id]].append(layer)
        return found


def cure(model: Model, target: Target) -> Cured:
    first = _doubts(model, target)
    spared: set[int] = set()
    while True:
        cured, doubts = _rewritten(model, target, first, spared)
        failed = {cured.roots[layer_id] for layer_id in doubts if layer_id in cured.roots}
        if not failed:
            return cured
        spared |= failed


def _doubts(model: Model, target: Target) -> set[int]:
    """The layers that the device refuses, may refuse, or may compute wrongly."""
    return {
        finding.layer_id
        for finding in device_findings(model, target)
        if finding.layer_id is not None and finding.severity != "note" and finding.rule != "needs-extension"
    }


def _rewritten(model: Model, target: Target, doubts: set[int], spared: set[int]) -> tuple[Cured, set[int]]:
    cured = Cured(model)
    for _ in range(_MOST_ROUNDS):
        if not (chosen := doubts - spared):
            break
        step = _step(cured.model, chosen, target)
        if not step.replaced:
            break
        cured.model = step.model
        for old, made in step.replaced.items():
            cured.roots.update(dict.fromkeys((layer.id for layer in made), cured.root(old)))
        doubts = _doubts(cured.model, target)
    return cured, doubts


def _step(model: Model, chosen: Collection[int], target: Target) -> Rewritten:
    if model.is_legacy:
        return rewrite_legacy(model, lambda layer: legacy_equivalents(layer) if layer.id in chosen else ())
    opset = target.opset or 1

    def rewrites(_: object, layer: Layer) -> list[Rewrite]:
        if layer.id not in chosen or layer.is_input:
            return []
        # Plugins lag behind their readers, so a recent op is first tried in an older version.
        return downgrades(layer) if is_unreadable(layer, min(opset, LAST_OPSET_OF_V10)) else equivalents(layer)

    return rewrite(model, rewrites, opset)
