"""Reads a profile's TOML, and names every mistake in it. `docs/devices.md` describes the format."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from irkit.checker.conditions import Condition
from irkit.checker.device import (
    EVERY_VERSION,
    LEGACY,
    DeviceProfile,
    Evidence,
    LayerLimit,
    LayerSupport,
    LayerType,
    PrecisionSupport,
    Release,
    Releases,
    Variant,
)
from irkit.checker.subjects import LAYER_FACTS, TENSOR_FACTS
from irkit.errors import FileError, InputError, IrkitError, unknown_name
from irkit.ir.decoding import decode_text
from irkit.ir.element_types import find_element_type

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FORMAT = 1
_LARGEST_FILE = 4 << 20
_EVIDENCE_KINDS = ("measured", "source", "docs", "report", "inferred")
_LAYER_TYPE = re.compile(r"(\*|\w+)(?:-(\*|[1-9]\d{0,3}))?")
_KINDS = {str: "text", int: "a whole number", list: "a list", dict: "a table", bool: "true or false"}
_TOP_KEYS = (
    "format", "name", "title", "aliases", "extends", "folds_constants", "computes_in_fp16", "plugin",
    "compiles_to_blob", "releases", "evidence", "unsupported_message", "terms", "variant", "precision", "layers",
    "limit", "driven_by", "notes", "first_read", "misread", "prefers_static_shapes",
    "memory_mb", "planned_release",
)  # fmt: skip
# Stored copies of the Myriad profile may lack these keys, since its name once stood for them.
_IMPLIED_BY_NAME = {"myriad": {"computes_in_fp16": True, "plugin": "MYRIAD", "compiles_to_blob": True}}


def read_profile(path: Path, find_base: Callable[[str], DeviceProfile]) -> DeviceProfile:
    """`find_base` gives the profile that `extends` names."""
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise FileError(f"Cannot read the profile {path}: {error.strerror}.") from None
    if len(content) > _LARGEST_FILE:
        raise FileError(f"{path} is too large to be a device profile.")
    try:
        document = tomllib.loads(re.sub(r"\r\n?", "\n", decode_text(content)).rstrip("\0\x1a"))
        return _profile(document, find_base)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise FileError(f"The profile {path} is not valid TOML: {error}.") from None
    except IrkitError as error:
        raise FileError(f"The profile {path} has a mistake. {error}") from None


class _Table:
    """A TOML table with known keys, read by type."""

    def __init__(self, content: object, keys: Collection[str]) -> None:
        if not isinstance(content, dict):
            raise InputError(f"Expected a table, not {content!r}.")
        for key in content:
            if key not in keys:
                raise unknown_name("key", key, keys)
        self.content = content

    def optional(self, key: str, kind: type, default: Any = None) -> Any:
        value = self.content.get(key, default)
        if key in self.content and type(value) is not kind:
            raise InputError(f"{key!r} must be {_KINDS[kind]}, not {value!r}.")
        return value

    def required(self, key: str, kind: type) -> Any:
        if key not in self.content:
            raise InputError(f"The key {key!r} is missing.")
        return self.optional(key, kind)

    def words(self, key: str) -> list[str]:
        """Names between spaces or commas, or a list of names."""
        value = self.content.get(key, [])
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) for item in items):
            raise InputError(f"{key!r} must be text or a list of text, not {value!r}.")
        return " ".join(items).replace(",", " ").split()

    def choice(self, key: str, allowed: Collection[str], default: str | None = None) -> Any:
        value = self.optional(key, str, default) if default else self.required(key, str)
        if value not in allowed:
            raise unknown_name(f"value of {key!r}", value, allowed)
        return value

    def releases(self, key: str, profile: DeviceProfile, default: str = "") -> Releases:
        return _release_span(self.words(key) if key in self.content else default.split(), list(profile.releases))

    def evidence(self, profile: DeviceProfile) -> tuple[Evidence, ...]:
        names = self.words("evidence")
        if not names:
            raise InputError("The key 'evidence' is missing. Name an entry of [evidence] that the rule rests on.")
        for name in names:
            if name not in profile.evidence:
                raise unknown_name("evidence", name, profile.evidence)
        return tuple(profile.evidence[name] for name in names)

    def types(self, profile: DeviceProfile) -> list[LayerType]:
        found = [_layer_type(word, profile) for word in self.words("types")]
        if not found:
            raise InputError("The key 'types' is missing or empty.")
        return found


def _layer_type(word: str, profile: DeviceProfile) -> LayerType:
    if not (match := _LAYER_TYPE.fullmatch(word)):
        raise InputError(f"{word!r} is not a layer type. Write Pad (legacy), Pad-12 or Pad-*.")
    name, version = match.groups()
    profile.spellings.setdefault(name.lower(), name)
    return LayerType(name.lower(), EVERY_VERSION if version == "*" else int(version or LEGACY))


def _release_span(spans: list[str], names: list[str]) -> Releases:
    """Each span is `A`, `A..B`, `A..` or `..B`, with both ends included."""
    found: set[str] = set()
    for span in spans:
        first, dots, last = span.partition("..")
        ends = [first or names[0], (last or names[-1]) if dots else first]
        for end in ends:
            if end not in names:
                raise unknown_name("release", end, names)
        start, stop = map(names.index, ends)
        if start > stop:
            raise InputError(f"The releases {span!r} run backwards.")
        found.update(names[start : stop + 1])
    return frozenset(found)


@contextmanager
def _inside(place: str) -> Iterator[None]:
    try:
        yield
    except IrkitError as error:
        raise InputError(f"In {place}: {error}") from None


def _profile(document: dict[str, Any], find_base: Callable[[str], DeviceProfile]) -> DeviceProfile:
    # A newer format may have keys that this one lacks, so the version is judged first.
    if (version := document.get("format")) != FORMAT:
        if isinstance(version, int) and version > FORMAT:
            raise InputError(f"It has format {version}, and this irkit reads format {FORMAT}. Upgrade irkit.")
        _Table(document, _TOP_KEYS)
        raise InputError(f"It must start with `format = {FORMAT}`.")
    top = _Table(_IMPLIED_BY_NAME.get(str(document.get("name")).lower(), {}) | document, _TOP_KEYS)
    base = top.optional("extends", str)
    profile = deepcopy(find_base(base)) if base else DeviceProfile("", "")
    profile.name = top.required("name", str).lower()
    profile.title, profile.aliases = top.optional("title", str, profile.name), tuple(top.words("aliases"))
    profile.computes_in_fp16 = top.optional("computes_in_fp16", bool, profile.computes_in_fp16)
    profile.prefers_static_shapes = top.optional("prefers_static_shapes", bool, profile.prefers_static_shapes)
    profile.plugin = top.optional("plugin", str, profile.plugin)
    profile.compiles_to_blob = top.optional("compiles_to_blob", bool, profile.compiles_to_blob)
    profile.memory_mb = top.optional("memory_mb", int, profile.memory_mb)
    if profile.memory_mb is not None and profile.memory_mb < 1:
        raise InputError(f"'memory_mb' must be positive, not {profile.memory_mb}.")
    _read_releases(top, profile)
    with _inside("[first_read]"):
        _read_late_additions(_Table(top.optional("first_read", dict, {}), profile.releases), profile)
    for name, kinds in _by_release(top, "misread", profile).items():
        profile.releases[name] = replace(profile.releases[name], misread_element_types=frozenset(kinds.split()))
    if "driven_by" in document:
        _keep_releases(top.releases("driven_by", profile), profile)
    for name, note in _by_release(top, "notes", profile).items():
        profile.releases[name] = replace(profile.releases[name], note=note)
    for name, release in top.optional("planned_release", dict, {}).items():
        if str(release) not in profile.releases:
            raise unknown_name("release in [planned_release]", release, profile.releases)
        profile.planned_releases[name] = str(release)
    if "folds_constants" in document:
        profile.folds_constants = top.releases("folds_constants", profile)
    profile.unsupported_messages.update(_by_release(top, "unsupported_message", profile))
    for name, text in top.optional("terms", dict, {}).items():
        with _inside(f"the term {name!r}"):
            profile.terms[name] = Condition(str(text), LAYER_FACTS, TENSOR_FACTS, profile.terms)
    _refuse_repeated_ids(top.optional("limit", list, []))
    for section, read in (("variant", _variant), ("precision", _precision), ("layers", _layers), ("limit", _limit)):
        for number, entry in enumerate(top.optional(section, list, []), 1):
            with _inside(f"[[{section}]] number {number}"):
                read(entry, profile)
    return profile


def _by_release(top: _Table, key: str, profile: DeviceProfile) -> dict[str, str]:
    """A table that gives a text for each span of releases."""
    with _inside(f"[{key}]"):
        return {
            release: str(text)
            for span, text in top.optional(key, dict, {}).items()
            for release in _release_span(span.replace(",", " ").split(), list(profile.releases))
        }


def _keep_releases(kept: Releases, profile: DeviceProfile) -> None:
    if not kept:
        raise InputError("'driven_by' names no release.")
    names = list(profile.releases)
    profile.came_later |= names[0] not in kept
    profile.discontinued |= names[-1] not in kept
    profile.releases = {name: each for name, each in profile.releases.items() if name in kept}


def _read_late_additions(table: _Table, profile: DeviceProfile) -> None:
    """No release reads the ops and element types that a later one is the first to read."""
    ops: set[LayerType] = set()
    element_types: set[str] = set()
    for name, release in reversed(profile.releases.items()):
        profile.releases[name] = replace(
            release,
            unread_ops=release.unread_ops | ops,
            unread_element_types=release.unread_element_types | element_types,
        )
        for word in table.words(name):
            if kind := find_element_type(word):
                element_types.add(kind.name)
            else:
                ops.add(_layer_type(word, profile))


def _refuse_repeated_ids(limits: list[object]) -> None:
    """A limit replaces the one with its id. Within one file, that can only be a slip."""
    ids = Counter(str(each["id"]) for each in limits if isinstance(each, dict) and "id" in each)
    for name, count in ids.items():
        if count > 1:
            raise InputError(f"{count} limits have the id {name!r}.")


def _read_releases(top: _Table, profile: DeviceProfile) -> None:
    """Releases cite evidence and evidence names releases, so the names are entered first."""
    entries = top.optional("releases", dict, {})
    profile.releases.update({name: Release(name, (), None, (), None) for name in entries})
    if not profile.releases:
        raise InputError("The table [releases] is missing or empty.")
    for name, entry in top.optional("evidence", dict, {}).items():
        with _inside(f"the evidence {name!r}"):
            table = _Table(entry, ("kind", "source", "releases"))
            profile.evidence[name] = Evidence(
                table.choice("kind", _EVIDENCE_KINDS),
                table.required("source", str),
                table.releases("releases", profile, ".."),
            )
    for name, entry in entries.items():
        with _inside(f"the release {name!r}"):
            if isinstance(entry, dict) and any(key.isdigit() for key in entry):
                raise InputError('A name with a dot needs quotes, as in "2021.4" = { ... }.')
            table = _Table(entry, ("ir", "opset", "evidence", "note"))
            versions = table.required("ir", list)
            if not versions or any(type(version) is not int for version in versions):
                raise InputError(f"'ir' must list IR versions, as in [10, 11], not {versions!r}.")
            opset, note = table.optional("opset", int), table.optional("note", str)
            profile.releases[name] = Release(name, tuple(versions), opset, table.evidence(profile), note)


def _variant(entry: object, profile: DeviceProfile) -> None:
    table = _Table(entry, ("title", "aliases", "releases", "default", "evidence"))
    table.evidence(profile)
    releases, is_default = table.releases("releases", profile, ".."), table.optional("default", bool, False)
    profile.variants.append(Variant(table.required("title", str), tuple(table.words("aliases")), releases, is_default))


def _precision(entry: object, profile: DeviceProfile) -> None:
    table = _Table(entry, ("type", "refused", "unknown", "vendor", "evidence"))
    kind = table.choice("type", ("f16", "f32"))
    refused, unknown = table.releases("refused", profile), table.releases("unknown", profile)
    vendor = table.optional("vendor", str)
    profile.precisions.append(PrecisionSupport(kind, refused, unknown, vendor, table.evidence(profile)))


def _layers(entry: object, profile: DeviceProfile) -> None:
    texts = ("reason", "advice", "vendor", "vendor_type")
    table = _Table(entry, ("types", "accepted", "extension", "refused", "evidence", *texts))
    accepted, extension, refused = (table.releases(key, profile) for key in ("accepted", "extension", "refused"))
    if not accepted | extension | refused:
        raise InputError("It names no release. Give 'accepted', 'extension' or 'refused'.")
    if doubled := accepted & extension | accepted & refused | extension & refused:
        raise InputError(f"It gives two answers for {profile.span_text(doubled)}.")
    support = LayerSupport(
        accepted, extension, refused, table.evidence(profile), *(table.optional(key, str) for key in texts)
    )
    for layer_type in table.types(profile):
        profile.layers.setdefault(layer_type, []).append(support)


def _limit(entry: object, profile: DeviceProfile) -> None:
    keys = ("id", "types", "releases", "when", "outcome", "on_constants", "reason", "vendor", "advice", "evidence")
    table = _Table(entry, (*keys, "variants"))
    titles = {alias: variant.title for variant in profile.variants for alias in variant.aliases}
    for alias in table.words("variants"):
        if alias not in titles:
            raise unknown_name("variant", alias, titles)
    listed = {each.kind: profile.spellings[each.kind] for each in profile.layers}
    types = table.types(profile)
    for layer_type in types:
        if listed.keys().isdisjoint((layer_type.kind, "*")) and layer_type.kind not in ("*", "input", "parameter"):
            raise unknown_name("layer type", profile.spellings[layer_type.kind], listed.values())
    limit = LayerLimit(
        table.required("id", str),
        frozenset(types),
        table.releases("releases", profile, ".."),
        frozenset(titles[alias] for alias in table.words("variants")),
        Condition(table.optional("when", str, "True"), LAYER_FACTS, TENSOR_FACTS, profile.terms),
        table.choice("outcome", ("refused", "unknown", "warning"), "refused"),
        table.optional("on_constants", bool, False),
        table.required("reason", str),
        table.optional("vendor", str),
        table.optional("advice", str),
        table.evidence(profile),
    )
    profile.limits[limit.id] = limit
