"""The rules of lint. docs/lint.md lists them."""

from irkit.errors import IrkitError
from irkit.ir.model import Layer
from irkit.linter.findings import Finding, Severity

_REMOVE_WITH_IRKIT = "Start again from the original file, and remove layers with `irkit cut` or `irkit drop`."
RESHAPE_WITH_IRKIT = "Set the input size with `irkit reshape`, which recomputes every port and repairs fixed sizes."

NEXT_STEPS: dict[str, str | None] = {
    "duplicate-id": "Give every layer, and every port of a layer, an id of its own.",
    "duplicate-edge": "Keep one edge for each input port.",
    "dangling-edge": _REMOVE_WITH_IRKIT,
    "unconnected-port": _REMOVE_WITH_IRKIT,
    "cycle": None,
    "no-output": None,
    "duplicate-name": None,
    "unused-input": None,
    "unused-layer": None,
    "unpaired-state": "Give each reader one writer with the same id.",
    "edge-shape": None,
    "shape-mismatch": None,
    "window-outside-input": None,
    "window-exceeds-input": None,
    "resized-by-hand": RESHAPE_WITH_IRKIT,
    "invalid-layer": None,
    "unchecked-layer": None,
    "blob-size": None,
    "pre-process": None,
    "weights-missing": "Put the .bin beside the .xml, or name it with -w.",
    "weights-unreadable": None,
    "weights-short": "Download the .bin again, from the same folder as the .xml.",
    "weights-precision": "Use the .bin from the same folder as the .xml.",
    "weights-spare": None,
    "weights-not-finite": None,
    "weights-overflow-fp16": None,
}
"""Every rule, with the advice that goes with it."""


def finding(rule: str, severity: Severity, layer: Layer | None, message: str) -> Finding:
    return Finding(rule, severity, layer.name if layer else None, message, NEXT_STEPS[rule])


def cause_of(error: IrkitError) -> str:
    """An error's message without the layer that it blames, which a finding holds apart."""
    message, prefix = str(error), f"Layer {error.layer!r} ("
    return message[len(prefix) :].partition("): ")[2] if message.startswith(prefix) else message
