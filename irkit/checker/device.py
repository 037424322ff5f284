"""A device profile in memory: its releases, the layer types that each takes, and the limits on them."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from irkit.checker.conditions import Condition
from irkit.ir.model import Model
from irkit.ir.packing import early_packed_types
from irkit.ir.provenance import maker_release

Support = Literal["accepted", "extension", "refused", "unknown"]
Releases = frozenset[str]
LEGACY, EVERY_VERSION = 0, -1
ANY_TYPE = "*"


class LayerType(NamedTuple):
    """`Pad` is the legacy layer, `Pad-12` the op as opset 12 brought it in, and `Pad-*` every version of the op."""

    kind: str
    version: int

    def patterns(self) -> list[LayerType]:
        """The spellings in a profile that cover this type."""
        versions = [LEGACY] if self.version == LEGACY else [self.version, EVERY_VERSION]
        return [LayerType(kind, version) for kind in (self.kind, ANY_TYPE) for version in versions]


@dataclass(frozen=True)
class Evidence:
    kind: str
    """measured, source, docs, report or inferred."""
    source: str
    releases: Releases


@dataclass(frozen=True)
class Release:
    name: str
    ir_versions: tuple[int, ...]
    opset: int | None
    evidence: tuple[Evidence, ...]
    note: str | None
    unread_ops: frozenset[LayerType] = frozenset()
    """An opset grows over several releases. These ops joined theirs later."""
    unread_element_types: frozenset[str] = frozenset()
    misread_element_types: frozenset[str] = frozenset()
    """Packed types whose bits it takes in another order than the latest release."""

    def misreads(self, model: Model) -> frozenset[str]:
        """The types that this release and the model's maker pack in different orders."""
        return self.misread_element_types ^ early_packed_types(maker_release(model))

    def reads(self, op: LayerType) -> bool:
        return self.opset is None or (op.version <= self.opset and op not in self.unread_ops)


@dataclass(frozen=True)
class LayerSupport:
    """Which releases take a type. Of the others, nothing is known."""

    accepted: Releases
    extension: Releases
    refused: Releases
    evidence: tuple[Evidence, ...]
    reason: str | None
    advice: str | None
    vendor: str | None
    """The vendor's message, where it is not the usual one for a missing type."""
    vendor_type: str | None
    """The type that the vendor's message names, where the compiler has rewritten the layer first."""

    def support(self, release: str) -> Support:
        if release in self.accepted:
            return "accepted"
        if release in self.extension:
            return "extension"
        return "refused" if release in self.refused else "unknown"


@dataclass(frozen=True)
class LayerLimit:
    """A condition under which a type that the device has is still refused, or is not to be trusted."""

    id: str
    types: frozenset[LayerType]
    releases: Releases
    variants: frozenset[str]
    """The titles of the variants that have the limit. Empty if all hardware has it."""
    applies: Condition
    outcome: str
    """refused, unknown or warning."""
    on_constants: bool
    """Whether it concerns layers that the compiler tries to fold, in place of those that run."""
    reason: str
    vendor: str | None
    advice: str | None
    evidence: tuple[Evidence, ...]


@dataclass(frozen=True)
class PrecisionSupport:
    """A float type that some releases refuse for a whole model, or of which nothing is known."""

    type: str
    refused: Releases
    unknown: Releases
    vendor: str | None
    evidence: tuple[Evidence, ...]


@dataclass(frozen=True)
class Variant:
    """Hardware that shares a profile, but not all of its releases or limits."""

    title: str
    aliases: tuple[str, ...]
    releases: Releases
    is_default: bool = False


@dataclass
class DeviceProfile:
    name: str
    title: str
    aliases: tuple[str, ...] = ()
    releases: dict[str, Release] = field(default_factory=dict)
    """Oldest first."""
    came_later: bool = False
    """Whether OpenVINO has releases from before the device."""
    discontinued: bool = False
    """Whether OpenVINO has releases that no longer drive it."""
    evidence: dict[str, Evidence] = field(default_factory=dict)
    variants: list[Variant] = field(default_factory=list)
    folds_constants: Releases = frozenset()
    computes_in_fp16: bool = False
    """Whether it holds every float as FP16, whatever type the model declares."""
    prefers_static_shapes: bool = False
    """Whether a plan keeps off it the layers whose shapes depend on the data, even those that it compiles."""
    plugin: str | None = None
    """The name under which OpenVINO loads a model on it, if that is not the profile's."""
    compiles_to_blob: bool = False
    memory_mb: int | None = None
    """The memory of its own that a model must fit into, if it has any."""
    planned_releases: dict[str, str] = field(default_factory=dict)
    """By a name of the device: the release that `fit` takes if the user names none."""
    unsupported_messages: dict[str, str] = field(default_factory=dict)
    """By release: the vendor's text for a type that it lacks."""
    layers: dict[LayerType, list[LayerSupport]] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)
    """Each type as the profile writes it, by its lower-case form."""
    terms: dict[str, Condition] = field(default_factory=dict)
    """Named conditions that several limits share."""
    limits: dict[str, LayerLimit] = field(default_factory=dict)
    precisions: list[PrecisionSupport] = field(default_factory=list)

    def entry(self, layer_type: LayerType, release: str) -> LayerSupport | None:
        """The last entry that speaks of this release, so that a profile can overrule the one that it extends."""
        entries = (entry for key in layer_type.patterns() for entry in reversed(self.layers.get(key, ())))
        return next((entry for entry in entries if entry.support(release) != "unknown"), None)

    def support(self, layer_type: LayerType, release: str) -> Support:
        entry = self.entry(layer_type, release)
        return entry.support(release) if entry else "unknown"

    def releases_with(self, layer_type: LayerType, *supports: Support) -> list[str]:
        return [release for release in self.releases if self.support(layer_type, release) in supports]

    def limits_on(self, layer_type: LayerType) -> list[LayerLimit]:
        patterns = layer_type.patterns()
        return [limit for limit in self.limits.values() if not limit.types.isdisjoint(patterns)]

    def spell(self, layer_type: LayerType) -> str:
        name = self.spellings.get(layer_type.kind, layer_type.kind)
        suffixes = {LEGACY: "", EVERY_VERSION: "-*"}
        return name + suffixes.get(layer_type.version, f"-{layer_type.version}")

    def span_text(self, releases: Collection[str]) -> str:
        """`2019 R1 to 2020.1, 2021.4`."""
        runs: list[list[str]] = [[]]
        for name in self.releases:
            if name in releases:
                runs[-1].append(release_title(name))
            else:
                runs.append([])
        return ", ".join(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs if run)


def release_title(name: str) -> str:
    """`2018R4` as the vendor writes it."""
    return re.sub(r"^(\d{4})R", r"\1 R", name)
