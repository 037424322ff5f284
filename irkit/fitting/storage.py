"""A plan's folder: the parts, `plan.json` and scripts. `docs/fit.md` describes the format."""

import json
import os
import re
from dataclasses import asdict
from pathlib import Path, PureWindowsPath
from types import NoneType
from typing import Any

from irkit import limits
from irkit.errors import FileError, IrkitError
from irkit.fitting.blobs import OAK_FILE, blob_commands, blob_sources
from irkit.fitting.deployment import snippet_sources
from irkit.fitting.parts import Change, Edge, Part, PlanContents, part_file, wanted_names
from irkit.fitting.staging import Staging
from irkit.ir.atomic import require_replaceable, write_file
from irkit.ir.bounds import Dimension, parse_range, sizes_of
from irkit.ir.decoding import decode_text
from irkit.ir.element_types import element_type, element_type_of
from irkit.ir.graph import has_weights
from irkit.ir.reader import as_path
from irkit.loading import load

FORMAT_VERSION = 1
PLAN_FILE = "plan.json"
_PART_STEM = re.compile(r"part\d+_[a-z0-9]*")


def plan_files(plan: PlanContents, folder: Path) -> list[Path]:
    """What a save writes, with plan.json last."""
    paths = []
    for place, part in enumerate(plan.parts):
        xml = folder / part_file(plan, place)
        paths += [xml, xml.with_suffix(".bin")] if has_weights(part.model) else [xml]
    return [*paths, *(folder / name for name in _scripts(plan)), folder / PLAN_FILE]


def _scripts(plan: PlanContents) -> dict[str, str]:
    for_blobs = blob_sources(plan)
    return snippet_sources(plan, mentions_oak=OAK_FILE in for_blobs) | for_blobs


def plan_document(plan: PlanContents) -> dict[str, Any]:
    def record(edge: Edge) -> dict[str, Any]:
        shape, kind = list(sizes_of(edge.bounds)), element_type_of(edge.dtype).name
        ranges = {"ranges": [str(each) for each in edge.bounds]} if -1 in shape else {}
        return {"name": edge.names[0], "aliases": list(edge.names[1:]), "shape": shape, "type": kind, **ranges}

    parts = [
        {
            "device": part.device,
            "plugin": part.plugin,
            "model": part_file(plan, place),
            "inputs": wanted_names(part.model),
            "outputs": [each.name for each in part.model.outputs],
            "commands": blob_commands(plan, place, Path()),
        }
        for place, part in enumerate(plan.parts)
    ]
    return {
        "format_version": FORMAT_VERSION,
        "device": plan.device,
        "release": plan.release,
        "exact": plan.exact,
        "device_share": plan.device_share,
        "inputs": [record(edge) for edge in plan._inputs],
        "outputs": [record(edge) for edge in plan._outputs],
        "parts": parts,
        "changes": [asdict(change) for change in plan.changes],
        "notes": list(plan.notes),
    }


def save_plan(plan: PlanContents, folder: str | os.PathLike[str]) -> None:
    """At every moment plan.json names a whole plan: the old, the new in a scratch folder, or the new in place."""
    folder = Path(folder)
    paths, document = plan_files(plan, folder), plan_document(plan)
    try:
        require_replaceable(*paths)
        with Staging(folder / PLAN_FILE) as staging:
            for place, part in enumerate(plan.parts):
                part.model.save(staging.folder / part_file(plan, place))
            for name, text in _scripts(plan).items():
                _write(staging.folder / name, text)
            retired = sorted(_stored_parts(folder) - {path.name for path in paths})
            parts = [{**part, "model": f"{staging.folder.name}/{part['model']}"} for part in document["parts"]]
            _write(staging.interim_index, _json({**document, "parts": parts, "replaces": retired}))
            _write(staging.folder / PLAN_FILE, _json(document))
            # An old script would run a mix of old and new parts.
            staging.publish([path.name for path in paths[:-1]], remove_first=[*_scripts(plan), *retired])
    except OSError as error:
        raise FileError(f"Cannot write the plan to {folder}: {error.strerror or error}.") from None


def _json(document: object) -> str:
    return json.dumps(document, indent=2) + "\n"


def _write(path: Path, text: str) -> None:
    write_file(path, lambda file: file.write(text.encode()))


def _stored_parts(folder: Path) -> set[str]:
    """The files of the folder's parts. Only names that irkit gives count, so no plan.json can remove other files."""
    try:
        document = _read_document(folder / PLAN_FILE)
        models = [_field(part, "model", str) for part in _items(document, "parts", dict)]
        named = [Path(name) for name in (*models, *_items(document, "replaces", str, []))]
    except IrkitError:
        return set()
    return {path.stem + suffix for path in named if _PART_STEM.fullmatch(path.stem) for suffix in (".xml", ".bin")}


def read_plan(path: str | os.PathLike[str]) -> PlanContents:
    path = as_path(path, "a plan")
    file = path / PLAN_FILE if os.path.isdir(path) else path
    document = _read_document(file)
    try:
        plan = _plan(document, file.parent)
        _require_connected(plan)
    except IrkitError as error:
        raise FileError(f"The plan {file} cannot be used. {error}") from None
    return plan


def _read_document(file: Path) -> object:
    if not os.path.isfile(file):
        raise FileError(f"The plan {file} does not exist. `irkit fit` writes one.")
    try:
        limits.XML_BYTES.enforce(file.stat().st_size, str(file))
        return json.loads(decode_text(file.read_bytes()))
    except OSError as error:
        raise FileError(f"Cannot read {file}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise FileError(f"{file} is not a plan, since it is not JSON: {error}.") from None


def _field(record: object, key: str, kind: type | tuple[type, ...], default: object = None) -> Any:
    value = record.get(key, default) if isinstance(record, dict) else None
    if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
        raise FileError(f"Its {key!r} is missing, or is not what `irkit fit` writes there.")
    return value


def _items(record: object, key: str, kind: type, default: object = None) -> list[Any]:
    return [_field({key: item}, key, kind) for item in _field(record, key, list, default)]


def _plan(document: object, folder: Path) -> PlanContents:
    version = _field(document, "format_version", int)
    if version != FORMAT_VERSION:
        remedy = "Upgrade irkit." if version > FORMAT_VERSION else "Make it again with `irkit fit`."
        raise FileError(f"It has format version {version}, and this irkit reads version {FORMAT_VERSION}. {remedy}")
    return PlanContents(
        _field(document, "device", str),
        _field(document, "release", str),
        tuple(_part(each, folder) for each in _items(document, "parts", dict)),
        tuple(map(_edge, _items(document, "inputs", dict))),
        tuple(map(_edge, _items(document, "outputs", dict))),
        changes=tuple(map(_change, _items(document, "changes", dict, []))),
        notes=tuple(_items(document, "notes", str, [])),
        exact=_field(document, "exact", bool, True),
        device_share=_field(document, "device_share", (int, float), 0),
    )


def _change(record: object) -> Change:
    layer, type, action, detail = (_field(record, key, str) for key in ("layer", "type", "action", "detail"))
    return Change(layer, type, action, detail, _field(record, "refused", bool, False))


def _edge(record: object) -> Edge:
    names = (_field(record, "name", str), *_items(record, "aliases", str, []))
    shape, ranges = _items(record, "shape", int), dict(enumerate(_items(record, "ranges", str, [])))
    bounds = tuple(parse_range(ranges.get(axis, "")) or Dimension.of(size) for axis, size in enumerate(shape))
    return Edge(names, bounds, element_type(_field(record, "type", str)).dtype)


def _part(record: object, folder: Path) -> Part:
    name = _field(record, "model", str)
    spelled = PureWindowsPath(name)  # it knows the separators and roots of every system
    if "\0" in name or spelled.anchor or ".." in spelled.parts or spelled.suffix.lower() != ".xml":
        raise FileError(f"A part must be an .xml inside the plan's folder, and {name!r} is not.")
    _require_inside(folder / name, folder)
    model = load(folder / name)
    if model.weights_file:
        _require_inside(model.weights_file.path, folder)
    plugin, commands = _field(record, "plugin", (str, NoneType)), _field(record, "commands", dict, {})
    return Part(model, _field(record, "device", str), plugin, compiles_to_blob=bool(commands))


def _require_inside(path: Path, folder: Path) -> None:
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        raise FileError(f"A part must lie inside the plan's folder, and {path} is a link that leaves it.")


def _require_connected(plan: PlanContents) -> None:
    known = {edge.names[0] for edge in plan._inputs}
    for number, part in enumerate(plan.parts, 1):
        for name in wanted_names(part.model):
            if name not in known:
                raise FileError(f"Part {number} reads {name!r}, which no input and no earlier part gives.")
        known.update(each.name for each in part.model.outputs)
    for tensor in plan.outputs:
        if tensor.name not in known:
            raise FileError(f"No part makes the output {tensor.name!r}.")
