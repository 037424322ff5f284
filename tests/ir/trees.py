"""What an IR pair says, read with the standard library alone, in a form that ignores layout."""

import re
from xml.etree import ElementTree

BLOB_TAGS = ("weights", "biases")


def content(xml, weights=None):
    """Nested tuples. With a .bin, each offset is replaced by the bytes that it points to."""
    weights = weights or xml.with_suffix(".bin")
    text = re.sub(r"<!--.*?-->", "", xml.read_text(encoding="utf-8-sig"), flags=re.DOTALL).strip()
    root = ElementTree.fromstring(text)
    if int(root.get("version")) < 10:  # there, ids order the ports
        for ports in (*root.iter("input"), *root.iter("output")):
            ports[:] = sorted(ports, key=lambda port: int(port.get("id")))
    return _content(root, weights.read_bytes() if weights.exists() else None)


def _content(element, weights):
    attributes = dict(element.attrib)
    if weights is not None and {"offset", "size"} <= attributes.keys():
        offset = int(attributes.pop("offset"))
        attributes["bytes"] = weights[offset : offset + int(attributes["size"])]
    children = [_content(child, weights) for child in _children(element)]
    if element.tag == "edges":
        children.sort()
    elif element.tag in ("net", "layer", "body", "then_body", "else_body"):
        children.sort(key=lambda child: child[0])
    text = "" if children else (element.text or "").strip()
    return element.tag, sorted(attributes.items()), text, children


def _children(element):
    """Blobs mean the same inside <blobs> and outside it, and an empty holder means nothing."""
    for child in element:
        if child.tag == "blobs":
            yield from _children(child)
        elif child.tag in BLOB_TAGS and child.get("size") == "0":
            continue
        elif child.tag not in ("data", "input", "output", "edges") or len(child) or child.attrib:
            yield child
