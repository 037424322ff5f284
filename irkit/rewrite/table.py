"""The rewrites for each op. Those of one op are tried in the order of their definition."""

from irkit.ir.model import Layer
from irkit.registry import Registry
from irkit.rewrite.driver import Rewrite
from irkit.rewrite.folding import as_constant

OLDER: Registry[Rewrite] = Registry("irkit.rewrite.modern")
"""From an op to an earlier version of itself."""
NEWER: Registry[Rewrite] = Registry("irkit.rewrite.modern")
"""From an op to a later version of itself."""
EQUIVALENT: Registry[Rewrite] = Registry("irkit.rewrite.modern")
"""From an op to other ops, or to a form that more devices take."""
WORKAROUNDS: Registry[Rewrite] = Registry("irkit.rewrite.modern")
"""For the faults of the releases up to 2022.3. Each declines where it is not needed."""
older, newer, equivalent, workaround = OLDER.register, NEWER.register, EQUIVALENT.register, WORKAROUNDS.register


def downgrades(layer: Layer) -> list[Rewrite]:
    """For a layer that a release cannot read."""
    return [as_constant, *OLDER.all(layer.kind), *EQUIVALENT.all(layer.kind)]


def equivalents(layer: Layer) -> list[Rewrite]:
    """For a layer that a device refuses, though it has that version of the op."""
    return [as_constant, *EQUIVALENT.all(layer.kind)]


def replacements(layer: Layer) -> list[Rewrite]:
    """For a layer whose version of the op a device lacks."""
    return [as_constant, *NEWER.all(layer.kind), *OLDER.all(layer.kind), *EQUIVALENT.all(layer.kind)]
