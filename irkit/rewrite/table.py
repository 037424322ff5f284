"""The rules for each op. Those of one op are tried in the order of their definition."""

from irkit.ir.model import Layer
from irkit.registry import Registry
from irkit.rewrite.driver import Rule
from irkit.rewrite.folding import as_constant

OLDER: Registry[Rule] = Registry("irkit.rewrite.modern")
"""From an op to an earlier version of itself."""
EQUIVALENT: Registry[Rule] = Registry("irkit.rewrite.modern")
"""From an op to other ops, or to a form that more devices take."""
older, equivalent = OLDER.register, EQUIVALENT.register


def lowering_rules(layer: Layer) -> list[Rule]:
    """For a layer that a release cannot read."""
    return [as_constant, *OLDER.all(layer.kind), *EQUIVALENT.all(layer.kind)]


def device_rules(layer: Layer) -> list[Rule]:
    """For a layer that a device refuses."""
    return [as_constant, *EQUIVALENT.all(layer.kind)]
