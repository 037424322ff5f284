"""Writes a model in its own IR version."""

import os
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from lxml import etree

from irkit.errors import FileError, InputError, UnsupportedError, WeightsError
from irkit.ir import atomic
from irkit.ir.attributes import names_text
from irkit.ir.graph import all_blobs, all_layers, has_weights
from irkit.ir.model import Element, Layer, Model, Port, blame
from irkit.ir.packing import early_packed_types
from irkit.ir.provenance import maker_release
from irkit.ir.reader import as_path, sibling
from irkit.ir.weights import SUPPLY_THE_WEIGHTS, Blob, keep_loaded_models_valid


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Without its .bin, a model is written as XML alone, with the offsets that the absent file has."""
    xml, weights = saved_paths(path)
    _require_the_makers_packing(model)
    layout = _Layout(model)
    try:
        root = _net(model, layout)
    except ValueError as error:  # lxml refuses control characters
        raise InputError(f"The model holds text that XML cannot store: {error}.") from None
    etree.indent(root, "\t")
    text = b'<?xml version="1.0" ?>\n' + etree.tostring(root, encoding="utf-8") + b"\n"
    if not layout.has_weights:
        if os.path.lexists(weights):
            raise FileError(
                f"The model has no weights, so a load of {xml} would take {weights} for them. "
                "Choose another name, or if that is the model's .bin, name it with -w (weights= in Python)."
            )
        atomic.write_file(xml, lambda file: file.write(text))
        return
    _require_every_blob(model)
    keep_loaded_models_valid(weights)
    atomic.write_pair(xml, lambda file: file.write(text), weights, layout.write)


def _require_the_makers_packing(model: Model) -> None:
    """A join may bring together the constants of one release and the metadata of another."""
    early = early_packed_types(maker_release(model))
    for graph, layer in all_layers(model):
        for name, blob in layer.blobs.items():
            if blob.is_packed_early != ((kind := graph.blob_precision(layer, name).lower()) in early):
                with blame(layer):
                    raise UnsupportedError(
                        f"Its {kind} values are not packed as the maker that the model records packs them. "
                        "First store them in 8 bits: run `irkit convert --release 2026.5` on the older file."
                    )


def _require_every_blob(model: Model) -> None:
    for _, layer in all_layers(model):
        with blame(layer):
            for blob in layer.blobs.values():
                blob.raw()


def saved_paths(path: str | os.PathLike[str]) -> tuple[Path, Path]:
    """The .xml and the .bin that a save to `path` replaces."""
    xml = as_path(path)
    if xml.suffix.lower() != ".xml":
        raise InputError(f"A model is saved as NAME.xml, with NAME.bin beside it; {str(path)!r} does not end in .xml.")
    return xml, sibling(xml, ".bin")


class _Layout:
    """Where each blob goes in the new .bin. Blobs that shared bytes share them again.

    An unedited model keeps its .bin whole, because an unknown layer may point into it in a way of its own.
    """

    def __init__(self, model: Model) -> None:
        self.has_weights = has_weights(model)
        has_new_blobs = any(blob.source is not model.weights_file for blob in all_blobs(model))
        self._offsets: dict[tuple[int, int, int], int] = {}
        self._placed: list[Blob] = []
        self._end = 0
        self._keeps_offsets = not has_new_blobs and (model.path is not None or not self.has_weights)
        if self._keeps_offsets and model.weights_file and model.weights_file.size:
            self._placed.append(Blob(model.weights_file, 0, model.weights_file.size))
        if not self.has_weights and model.weights_file and has_new_blobs:
            raise WeightsError(
                f"This edit adds constants, so it needs the weights file {model.weights_file.path}, which is missing. "
                + SUPPLY_THE_WEIGHTS
            )

    def place(self, blob: Blob) -> dict[str, str]:
        key = (id(blob.source), blob.offset, blob.size)
        if self._keeps_offsets:
            self._offsets[key] = blob.offset
        elif key not in self._offsets:
            self._offsets[key] = self._end
            self._end += blob.size
            self._placed.append(blob)
        return {"offset": str(self._offsets[key]), "size": str(blob.size)}

    def write(self, file: BinaryIO) -> None:
        for blob in self._placed:
            file.write(blob.raw().data)


def _present(**attributes: str | None) -> dict[str, str]:
    return {name: value for name, value in attributes.items() if value is not None}


def _net(model: Model, layout: _Layout) -> etree._Element:
    root = etree.Element("net", {"name": model.name, "version": str(model.ir_version), **model.tag_attributes})
    if model.precision:
        root.set("precision", model.precision)
    else:
        root.attrib.pop("precision", "")
    _graph(root, model, layout)
    return root


def _graph(parent: etree._Element, model: Model, layout: _Layout) -> None:
    layers, edges = etree.SubElement(parent, "layers"), etree.SubElement(parent, "edges")
    for layer in model.layers:
        _layer(layers, layer, model.is_legacy, layout)
        for port in layer.inputs:
            if port.source is not None:
                start = {"from-layer": str(port.source.layer), "from-port": str(model.port(port.source).id)}
                end = {"to-layer": str(layer.id), "to-port": str(port.id)}
                etree.SubElement(edges, "edge", {**start, **end, **(port.edge_attributes or {})})
    for defect in model.defects:
        if defect.edge:
            _element(edges, defect.edge, layout)
    for extra in model.extras:
        _element(parent, extra, layout)


def _layer(parent: etree._Element, layer: Layer, legacy: bool, layout: _Layout) -> None:
    head = _present(id=str(layer.id), name=layer.name, type=layer.type, version=layer.version)
    head |= _present(precision=layer.precision, output_names=names_text(layer.output_names) or None)
    element = etree.SubElement(parent, "layer", {**head, **layer.tag_attributes})
    attributes, blobs = layer.attributes.copy(), dict(layer.blobs)
    if layer.is_constant and not legacy and "custom" in blobs:
        attributes.update(layout.place(blobs.pop("custom")))
    if attributes or layer.data_element:
        _element(element, replace(layer.data_element or Element("data"), attributes=attributes), layout)
    for tag, ports in (("input", layer.inputs), ("output", layer.outputs)):
        if ports:
            side = etree.SubElement(element, tag)
            for port in ports:
                _port(side, port, layout)
    if blobs:
        holder = etree.SubElement(element, "blobs")
        for name, blob in blobs.items():
            etree.SubElement(
                holder, name, layout.place(blob) | _present(precision=blob.precision) | blob.tag_attributes
            )
    for extra in layer.extras:
        _element(element, extra, layout)
    for tag, body in layer.bodies.items():
        _graph(etree.SubElement(element, tag, body.tag_attributes), body, layout)


def _port(parent: etree._Element, port: Port, layout: _Layout) -> None:
    head = _present(id=str(port.id), precision=port.precision, names=names_text(port.names) or None)
    element = etree.SubElement(parent, "port", {**head, **port.tag_attributes})
    for size in port.shape:
        etree.SubElement(element, "dim").text = str(size)
    for extra in port.extras:
        _element(element, extra, layout)


def _element(parent: etree._Element, kept: Element, layout: _Layout) -> None:
    element = etree.SubElement(parent, kept.tag, {**kept.attributes, **(layout.place(kept.blob) if kept.blob else {})})
    element.text = kept.text
    for child in kept.children:
        _element(element, child, layout)
