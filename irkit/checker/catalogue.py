"""What the profiles say with no model at hand: which releases there are, and where a layer type runs."""

import re
from dataclasses import replace
from typing import Any

from irkit.checker.device import LEGACY, DeviceProfile, LayerType, Support
from irkit.checker.profiles import Target
from irkit.errors import unknown_name
from irkit.ir.model import FIRST_MODERN_VERSION

_SUPPORTS: tuple[Support, ...] = ("accepted", "extension", "refused", "unknown")


def device_entry(target: Target, only_release: bool) -> dict[str, Any]:
    profile = target.profile
    wanted = {target.release} if only_release else target.hardware_releases
    releases = [each for name, each in profile.releases.items() if name in wanted]
    return {
        "device": profile.name,
        "title": target.title,
        "aliases": [*profile.aliases, *(alias for variant in profile.variants for alias in variant.aliases)],
        "releases": [
            {"release": each.name, "ir_versions": list(each.ir_versions), "opset": each.opset, "note": each.note}
            for each in releases
        ],
    }


def layer_entries(name: str, targets: list[Target], only_release: bool) -> list[dict[str, Any]]:
    """One entry for each device and each version of the type. `Pad-12` names one version."""
    match = re.fullmatch(r"(.+)-(\d{1,4})", name)
    kind, version = (match[1].lower(), int(match[2])) if match else (name.lower(), None)
    types = {each for target in targets for each in target.profile.layers if each.kind == kind}
    types = {each for each in types if version in (None, each.version)}
    if not types:
        known = (target.profile.spellings[each.kind] for target in targets for each in target.profile.layers)
        raise unknown_name("layer type", name, known)
    return [_layer_entry(target, each, only_release) for target in targets for each in sorted(types)]


def _reading(profile: DeviceProfile, layer_type: LayerType) -> list[str]:
    """The releases that can read a file with this type."""
    if layer_type.version == LEGACY:
        return [name for name, each in profile.releases.items() if min(each.ir_versions) < FIRST_MODERN_VERSION]
    modern = ((name, each) for name, each in profile.releases.items() if max(each.ir_versions) >= FIRST_MODERN_VERSION)
    return [name for name, each in modern if each.reads(layer_type)]


def _layer_entry(target: Target, layer_type: LayerType, only_release: bool) -> dict[str, Any]:
    profile = target.profile
    wanted = {target.release} if only_release else target.hardware_releases
    releases = [name for name in _reading(profile, layer_type) if name in wanted]
    by_support: dict[str, list[str]] = {
        each: [name for name in releases if profile.support(layer_type, name) == each] for each in _SUPPORTS
    }
    entries = [entry for name in releases if (entry := profile.entry(layer_type, name))]
    evidence = [each for entry in entries for each in entry.evidence if not each.releases.isdisjoint(releases)]
    limits = [
        limit
        for limit in profile.limits_on(layer_type)
        if any(each.kind == layer_type.kind for each in limit.types)
        and any(replace(target, release=name).has(limit) for name in by_support["accepted"])
    ]
    return {
        "device": profile.name,
        "type": profile.spell(layer_type),
        "ir": "legacy" if layer_type.version == LEGACY else "modern",
        **by_support,
        "limits": [
            {
                "rule": limit.id,
                "reason": limit.reason,
                "releases": [name for name in releases if name in limit.releases],
            }
            for limit in limits
        ],
        "evidence": list(dict.fromkeys(f"{each.kind}: {each.source}" for each in evidence)),
    }
