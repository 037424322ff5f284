"""Which converter wrote a file, by what it recorded there."""

import re
from collections.abc import Iterator

from irkit.ir.graph import all_elements
from irkit.ir.metadata import METADATA_TAGS
from irkit.ir.model import Element, Model

_UNSET = ("", "()", "[]", "{}", "none", "false", "no")


def recorded_elements(model: Model, *tags: str) -> Iterator[Element]:
    """The metadata elements with one of these tags, at any depth."""
    metadata = (extra for extra in model.extras if extra.tag in METADATA_TAGS)
    return (element for element in all_elements(metadata) if element.tag in tags)


def recorded_value(element: Element) -> str:
    text = element.attributes.get("value", "").strip()
    return "" if text.lower() in _UNSET else text


def producer(model: Model) -> str | None:
    """The converter and its version, as the file has them."""
    tools = {"MO_version": "Model Optimizer", "Runtime_version": "OpenVINO"}
    found: dict[str, str] = {}
    for tag, tool in tools.items():
        for element in recorded_elements(model, tag):
            found.setdefault(recorded_value(element), tool)
    for element in recorded_elements(model, "info"):  # how OpenVINO writes a key with a space in it
        if element.attributes.get("name") == "OpenVINO Runtime":
            found.setdefault(recorded_value(element), "OpenVINO")
    return ", ".join(f"{tool} {version}" for version, tool in found.items() if version) or None


def maker_release(model: Model) -> tuple[int, int] | None:
    """The release of the converter that wrote the file. Those of 2018 called themselves 1.N."""
    version = producer(model) or ""
    if match := re.search(r"(?<![\w.])(20\d\d|1)\.(\d)\.\d", version):
        return (2018 if match[1] == "1" else int(match[1]), int(match[2]))
    branch = re.search(r"releases/(20\d\d)/(\d)", version)  # a build of one's own names only its branch
    return (int(branch[1]), int(branch[2])) if branch else None
