"""Rewrites the layers that a device refuses, and keeps each rewrite only if the device takes all of it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from irkit.checker.profiles import Target
from irkit.checker.verdicts import device_findings
from irkit.conversion.converting import LAST_OPSET_OF_V10
from irkit.conversion.downgrading import is_unreadable
from irkit.ir.model import Layer, Model
from irkit.rewrite.driver import Rewrite, Rewritten, rewrite
from irkit.rewrite.legacy import legacy_equivalents
from irkit.rewrite.legacy_driver import rewrite_legacy
from irkit.rewrite.table import NEWER, OLDER, equivalents, replacements

_MOST_ROUNDS = 8
"""A replacement may itself need rewriting, but no chain of rewrites is this long."""
_ABOUT_THE_TYPE = ("unsupported-layer", "unknown-layer")

Doubts = dict[int, bool]
"""The layers that the device refuses, may refuse or may compute wrongly, and whether that is for their type alone."""


@dataclass
class Cured:
    model: Model
    roots: dict[int, int] = field(default_factory=dict)
    """For each new layer, by id: the layer of the given model that it helps to replace."""
    first_rewrites: dict[int, Rewrite] = field(default_factory=dict)
    """For each of those roots: the rewrite with which its replacement began."""

    def root(self, layer_id: int) -> int:
        return self.roots.get(layer_id, layer_id)

    def replacements(self) -> dict[int, list[Layer]]:
        found = defaultdict(list)
        for layer in self.model.layers:
            if layer.id in self.roots:
                found[self.roots[layer.id]].append(layer)
        return found


def cure(model: Model, target: Target) -> Cured:
    """Where the device refuses what came of a layer, all starts again with that layer's next rewrite."""
    first = _doubts(model, target)
    failed: defaultdict[int, list[Rewrite]] = defaultdict(list)
    while True:
        cured, doubts = _rewritten(model, target, first, failed)
        roots = {cured.roots[layer_id] for layer_id in doubts if layer_id in cured.roots}
        if not roots:
            return cured
        for root in roots:
            failed[root].append(cured.first_rewrites[root])


def _doubts(model: Model, target: Target) -> Doubts:
    doubts: Doubts = {}
    for finding in device_findings(model, target):
        if finding.layer_id is not None and finding.severity != "note" and finding.rule != "needs-extension":
            doubts[finding.layer_id] = doubts.get(finding.layer_id) or finding.rule in _ABOUT_THE_TYPE
    return doubts


def _rewritten(
    model: Model, target: Target, doubts: Doubts, failed: Mapping[int, list[Rewrite]]
) -> tuple[Cured, Doubts]:
    cured, barred = Cured(model), dict(failed)
    for _ in range(_MOST_ROUNDS):
        step = _step(cured.model, doubts, barred, target) if doubts else None
        if not step or not step.replaced:
            break
        for old, made in step.replaced.items():
            root = cured.root(old)
            cured.first_rewrites.setdefault(root, step.used[old])
            cured.roots.update(dict.fromkeys((layer.id for layer in made), root))
            way_back = _way_back(cured.model.layer(old), step.used[old])
            barred.update({layer.id: way_back for layer in made if layer.id != old})
        cured.model = step.model
        doubts = _doubts(cured.model, target)
    return cured, doubts


def _way_back(layer: Layer, used: Rewrite) -> list[Rewrite]:
    """An op that has changed its version must not change back."""
    older, newer = list(OLDER.all(layer.kind)), list(NEWER.all(layer.kind))
    return older if used in newer else newer if used in older else []


def _step(model: Model, doubts: Doubts, barred: Mapping[int, list[Rewrite]], target: Target) -> Rewritten:
    opset = target.opset or 1

    def candidates(layer: Layer) -> Sequence[Rewrite]:
        if model.is_legacy:
            return legacy_equivalents(layer)
        # Plugins lag behind their readers, so a recent op is tried in another version, whatever the doubt.
        is_recent = is_unreadable(layer, min(opset, LAST_OPSET_OF_V10))
        return replacements(layer) if doubts[layer.id] or is_recent else equivalents(layer)

    def rewrites(layer: Layer) -> list[Callable[..., Any]]:
        is_chosen = layer.id in doubts and not layer.is_input
        return [each for each in candidates(layer) if each not in barred.get(layer.id, ())] if is_chosen else []

    return rewrite_legacy(model, rewrites) if model.is_legacy else rewrite(model, lambda _, x: rewrites(x), opset)
