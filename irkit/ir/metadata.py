"""The <rt_info> of models, layers and ports, as Python values."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from irkit.ir.model import Element, Port

METADATA_TAGS = ("meta_data", "rt_info")
"""Before IR v11, a model has the first."""
_NAMED_BY_ATTRIBUTE = ("attribute", "info", "user_data")


def rt_info(extras: Iterable[Element]) -> dict[str, Any]:
    """Nested dictionaries of text."""
    return _entries(child for block in extras if block.tag in METADATA_TAGS for child in block.children)


def _entries(elements: Iterable[Element]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for element in elements:
        fields = {key: text for key, text in element.attributes.items() if key != "version"}
        name = fields.pop("name", element.tag) if element.tag in _NAMED_BY_ATTRIBUTE else element.tag
        if element.children or len(fields) > 1:
            entries[name] = fields | _entries(element.children)
        else:
            entries[name] = next(iter(fields.values()), element.text or "")
    return entries


def recorded_layout(port: Port) -> str | None:
    """`[N,C,H,W]` as `NCHW`. Axes with longer names keep the file's spelling."""
    text = rt_info(port.extras).get("layout")
    if not text or not isinstance(text, str):
        return None
    axes = text.strip("[]").split(",")
    return "".join(axes) if all(len(axis) == 1 or axis == "..." for axis in axes) else text
