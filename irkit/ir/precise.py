"""OpenVINO's mark on a layer that must stay in FP32 on a device that prefers FP16."""

from dataclasses import replace

from irkit.ir.attributes import Attributes
from irkit.ir.model import Element, Layer, find_element

_MARK = Element("attribute", Attributes(name="precise", version="0"))


def is_precise(layer: Layer) -> bool:
    info = find_element(layer.extras, "rt_info")
    return info is not None and any(map(_is_mark, info.children))


def _is_mark(element: Element) -> bool:
    """The newest releases read `precise`, and save it under another name."""
    name, value = element.attributes.get("name"), element.attributes.get("value", "")
    return name == "precise" or (name == "DisablePrecisionConversion" and ":f16" in value)


def mark_precise(layer: Layer) -> None:
    if not is_precise(layer):
        info = find_element(layer.extras, "rt_info") or Element("rt_info")
        others = (each for each in layer.extras if each is not info)
        layer.extras = (replace(info, children=(*info.children, _MARK)), *others)
