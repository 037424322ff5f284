"""One reader for every IR version, led by what the file contains."""

import math
import os
from dataclasses import replace
from pathlib import Path

from lxml import etree

from irkit.errors import FileError, InputError, LimitError, ModelError, UnsupportedError
from irkit.ir.atomic import require_finished_save
from irkit.ir.attributes import Attributes, parse_integer, parse_names, parse_size
from irkit.ir.graph import all_layers
from irkit.ir.model import FIRST_MODERN_VERSION, MOST_DIMENSIONS, Defect, Element, Layer, Model, Port, Ref, Shape
from irkit.ir.packing import early_packed_types
from irkit.ir.provenance import maker_release
from irkit.ir.weights import Blob, WeightsFile
from irkit.ir.xml_text import parse_file

PathLike = str | os.PathLike[str]
Bytes = bytes | bytearray | memoryview
_End = tuple[int, int]
"""One end of an edge: the ids of a layer and of its port."""
IR_VERSIONS = (1, 2, 3, 4, 5, 6, 7, 10, 11)
_IN_MEMORY = Path("<bytes>.xml")
_BODY_TAGS = ("body", "then_body", "else_body")
_EDGE_ENDS = ("from-layer", "from-port", "to-layer", "to-port")
_OLD_DATA_TAGS = ("fc", "lrn", "norm", "crop", "crop-data", "batch_norm", "elementwise")


def read(path: PathLike | Bytes, weights: PathLike | Bytes | None = None) -> Model:
    """The model with its ports as the file has them, even where its other statements overrule them."""
    if isinstance(path, Bytes):
        xml, default_bin = _IN_MEMORY, _IN_MEMORY.with_suffix(".bin")
        root = parse_file(xml, bytes(path))
    else:
        xml, default_bin = _locate(as_path(path))
        require_finished_save(xml, default_bin)
        root = parse_file(xml)
    if str(root.tag).lower() != "net" or root.find("layers") is None:
        raise FileError(f"{xml} is XML, but not an IR model: it has no <net> with <layers>.")
    weights_file = _weights_file(weights, default_bin)
    version = _integer(root, "version")
    if version not in IR_VERSIONS:
        raise UnsupportedError(f"{xml} has IR version {version}. irkit reads versions 2 to 7, 10 and 11.")
    reader = _Reader(version, weights_file, root.get("precision"))
    try:
        model = reader.graph(root)
    except RecursionError:  # only with the limit on nesting raised
        raise LimitError(f"{xml} is nested more deeply than Python can follow.") from None
    _lend_output_names(model)
    _mark_early_packing(model)
    model.name, model.path = root.get("name", ""), None if xml is _IN_MEMORY else xml
    model.tag_attributes = _other_attributes(root, ("name", "version"))
    return model


def _weights_file(weights: PathLike | Bytes | None, default: Path) -> WeightsFile:
    if isinstance(weights, Bytes):
        return WeightsFile(_IN_MEMORY.with_suffix(".bin"), bytes(weights))
    if weights is not None and not os.path.isfile(as_path(weights)):
        raise FileError(f"The weights file {weights} does not exist.")
    return WeightsFile(default if weights is None else Path(weights))


def _mark_early_packing(model: Model) -> None:
    early = early_packed_types(maker_release(model))
    for graph, layer in all_layers(model):
        for name, blob in layer.blobs.items():
            if graph.blob_precision(layer, name).lower() in early:
                layer.blobs[name] = replace(blob, is_packed_early=True)


def _lend_output_names(model: Model) -> None:
    """A tensor answers to the names that its Results give it, and goes by that of the first."""
    first: dict[Ref, Layer] = {}
    for result, ref in model.results:
        port, names = model.port(ref), result.output_names
        leads = first.setdefault(ref, result) is result and model.tensor_name(ref) not in names
        if model.layer(ref.layer).is_input and names:  # it keeps its name
            leads, port.names = False, port.names or (model.tensor_name(ref),)
        port.names = tuple(dict.fromkeys((*names, *port.names) if leads else (*port.names, *names)))


def as_path(path: PathLike, of: str = "a model") -> Path:
    if not isinstance(path, (str, os.PathLike)) or "\0" in str(path):
        raise InputError(f"Expected the path of {of}, not {repr(path)[:80]}.")
    return Path(path)


def _locate(path: Path) -> tuple[Path, Path]:
    if os.path.isdir(path):
        path = _only_model_in(path)
    if path.suffix.lower() == ".bin":
        xml = sibling(path, ".xml")
        if not os.path.exists(xml):
            raise FileError(f"{path} holds only weights. The model itself is in {xml.name}, which is not beside it.")
        return xml, path
    if not os.path.isfile(path):
        fault = "is not a regular file" if os.path.exists(path) else "does not exist"
        advice = f" Did you mean {path}.xml?" if os.path.isfile(f"{path}.xml") else ""
        raise FileError(f"The model file {path} {fault}.{advice}")
    return path, sibling(path, ".bin")


def _only_model_in(folder: Path) -> Path:
    """Model zoos keep a subfolder for each precision, and macOS leaves a hidden twin of each file."""
    found = sorted(folder.glob("[!.]*.[xX][mM][lL]")) or sorted(folder.glob("[!.]*/[!.]*.[xX][mM][lL]"))
    if len(found) != 1:
        listed = ": " + ", ".join(str(each.relative_to(folder)) for each in found[:8]) if found else ""
        raise FileError(f"The folder {folder} holds {len(found)} .xml files{listed}. Name the model's .xml.")
    return found[0]


def sibling(path: Path, suffix: str) -> Path:
    """The other file of a pair, in whichever case its suffix exists."""
    spellings = [suffix.upper(), suffix] if path.suffix.isupper() else [suffix, suffix.upper()]
    candidates = [path.with_suffix(each) for each in (*spellings, suffix.title())]
    return next((each for each in candidates if os.path.exists(each)), path.with_suffix(suffix))


def _integer(element: etree._Element, name: str) -> int:
    text = element.get(name)
    try:
        return parse_integer(text or "")
    except ValueError:
        fault = f"has no {name!r}" if text is None else f"has {name}={text[:40]!r}, which is not a whole number"
        raise ModelError(f"Line {element.sourceline}: <{element.tag}> {fault}.") from None


def _other_attributes(element: etree._Element, known: tuple[str, ...]) -> dict[str, str]:
    return {str(key): str(value) for key, value in element.items() if key not in known}


def _dimension(element: etree._Element) -> int:
    text = element.text or ""
    if (size := parse_size(text)) is None:
        raise ModelError(f"Line {element.sourceline}: <dim>{text[:40]}</dim> is not a size.")
    return size


def _shape(port: etree._Element) -> Shape:
    shape = tuple([_dimension(child) for child in port if child.tag == "dim"])
    if len(shape) > MOST_DIMENSIONS:
        raise ModelError(f"Line {port.sourceline}: a port has {len(shape)} dimensions; {MOST_DIMENSIONS} is the most.")
    if 0 in shape and math.prod(filter(None, map(abs, shape))) >= 2**59:  # no limit on bytes would catch it
        raise ModelError(f"Line {port.sourceline}: the empty shape {list(shape)} has sizes too large for any array.")
    return shape


class _Reader:
    def __init__(self, version: int, weights: WeightsFile, precision: str | None) -> None:
        self.version, self.weights, self.precision = version, weights, precision

    def graph(self, element: etree._Element) -> Model:
        model = Model(self.version)
        model.weights_file, model.precision = self.weights, self.precision
        model.tag_attributes = _other_attributes(element, ())
        layers = [self.layer(each, model.is_legacy) for each in element.iterfind("layers/layer")]
        defects = []
        spare_id = max((layer.id for layer in layers), default=0)
        for layer in layers:
            if layer.id in model:
                message = f"Layers {model.layer(layer.id).name!r} and {layer.name!r} both have the id {layer.id}."
                defects.append(Defect("duplicate-id", layer.name, message))
                layer.id = spare_id = spare_id + 1
            for ports in (layer.inputs, layer.outputs):
                if len({port.id for port in ports}) < len(ports):
                    defects.append(Defect("duplicate-id", layer.name, f"Two ports of {layer.name!r} have the same id."))
            if layer.is_result and len(layer.inputs) > 1:
                message = f"The Result {layer.name!r} has {len(layer.inputs)} input ports, and may have only one."
                defects.append(Defect("invalid-layer", layer.name, message))
            model.add(layer)
            for name, blob in layer.blobs.items():
                layer.blobs[name] = replace(blob, inherited_precision=model.blob_precision(layer, name))
        model.defects = (*defects, *self.connect(model, element))
        model.extras = tuple(self.element(child) for child in element if child.tag not in ("layers", "edges"))
        return model

    def connect(self, model: Model, element: etree._Element) -> list[Defect]:
        makers = [layer for layer in model.layers if not layer.is_result]  # some files give a Result an idle port
        outputs = {(ref.layer, model.port(ref).id): ref for layer in makers for ref in layer.refs}
        inputs = {(layer.id, port.id): port for layer in model.layers if not layer.is_input for port in layer.inputs}
        defects = []
        for edge in element.iterfind("edges/edge"):
            start = _integer(edge, "from-layer"), _integer(edge, "from-port")
            end = _integer(edge, "to-layer"), _integer(edge, "to-port")
            source, target = outputs.get(start), inputs.get(end)
            if source is not None and target is not None and target.source in (None, source):
                target.source = source
                if len(edge.attrib) > len(_EDGE_ENDS):
                    target.edge_attributes = _other_attributes(edge, _EDGE_ENDS)
            else:
                defects.append(self.edge_defect(model, edge, start, end, source, target))
        return defects

    def edge_defect(
        self, model: Model, edge: etree._Element, start: _End, end: _End, source: Ref | None, target: Port | None
    ) -> Defect:
        def described(layer_id: int, port_id: int) -> str:
            return f"port {port_id} of " + (repr(model.layer(layer_id).name) if layer_id in model else f"id {layer_id}")

        blamed = next((model.layer(each).name for each in (end[0], start[0]) if each in model), None)
        subject = f"The edge from {described(*start)} to {described(*end)} (line {edge.sourceline})"
        if source is not None and target is not None:
            return Defect("duplicate-edge", blamed, f"{subject} feeds a port that is already fed.", self.element(edge))
        verb, layer_id = ("starts", start[0]) if source is None else ("ends", end[0])
        missing = "port" if layer_id in model else "layer"
        message = f"{subject} {verb} at a {missing} that does not exist."
        return Defect("dangling-edge", blamed, message, self.element(edge))

    def layer(self, element: etree._Element, legacy: bool) -> Layer:
        if not element.get("type"):
            raise ModelError(f"Line {element.sourceline}: <layer> has no 'type'.")
        layer = Layer(_integer(element, "id"), element.get("name", ""), element.get("type", "").strip())
        layer.version, layer.precision = element.get("version"), element.get("precision")
        layer.tag_attributes = _other_attributes(element, ("id", "name", "type", "version", "precision"))
        if self.version > FIRST_MODERN_VERSION and layer.tag_attributes.get("output_names"):
            layer.output_names = parse_names(layer.tag_attributes.pop("output_names"))
        extras, has_data = [], False
        for child in element:
            tag = str(child.tag)
            if tag in ("input", "output"):
                ports = [self.port(port) for port in child.iterfind("port")]
                # The legacy reader orders operands by port id, the modern one by their place in the file.
                ordered = sorted(ports, key=lambda port: port.id) if legacy else ports
                (layer.inputs if tag == "input" else layer.outputs).extend(ordered)
            elif tag in ("blobs", "weights", "biases"):
                blobs = {str(each.tag): self.blob(each) for each in (child if tag == "blobs" else [child])}
                layer.blobs.update({name: blob for name, blob in blobs.items() if blob.size})
            elif tag in _BODY_TAGS:
                layer.bodies[tag] = self.graph(child)
            elif not has_data and (tag in ("data", layer.kind, *_OLD_DATA_TAGS) or tag.endswith("_data")):
                has_data = True
                self.data(layer, child, legacy)
            else:
                extras.append(self.element(child))
        layer.extras = tuple(extras)
        return layer

    def data(self, layer: Layer, element: etree._Element, legacy: bool) -> None:
        layer.attributes = Attributes(_other_attributes(element, ()))
        if element.tag != "data" or len(element):
            layer.data_element = replace(self.element(element), attributes=Attributes())
        if layer.is_constant and not legacy and "offset" in layer.attributes:
            layer.blobs["custom"] = self.blob(element)
            del layer.attributes["offset"], layer.attributes["size"]

    def port(self, element: etree._Element) -> Port:
        shape = _shape(element)
        port = Port(_integer(element, "id"), shape, element.get("precision"))
        if names := element.get("names"):
            port.names = parse_names(names)
        port.tag_attributes = _other_attributes(element, ("id", "precision", "names"))
        if len(element) > len(shape):
            port.extras = tuple(self.element(child) for child in element if child.tag != "dim")
        return port

    def blob(self, element: etree._Element) -> Blob:
        offset, size = _integer(element, "offset"), _integer(element, "size")
        if offset < 0 or size < 0:
            raise ModelError(f"Line {element.sourceline}: a blob has offset {offset} and size {size}.")
        if size:
            self.weights.bytes_needed = max(self.weights.bytes_needed, offset + size)
        others = {} if element.tag in ("data", "mean") else _other_attributes(element, ("offset", "size", "precision"))
        return Blob(self.weights, offset, size, element.get("precision"), others)

    def element(self, element: etree._Element) -> Element:
        blob = self.blob(element) if element.tag == "mean" and element.get("offset") is not None else None
        attributes = Attributes(_other_attributes(element, ("offset", "size") if blob else ()))
        text = element.text if element.text and element.text.strip() else None
        return Element(str(element.tag), attributes, tuple(self.element(child) for child in element), text, blob)
