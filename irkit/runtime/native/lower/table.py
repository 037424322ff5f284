"""The table of lowerings."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from irkit.kernels.library import Kernel
from irkit.registry import Registry
from irkit.runtime.graph import Graph, Node
from irkit.runtime.native.views import View

Lower = Callable[..., View | Sequence[View] | None]
"""Takes the `Lowering`, the node and its op. Returns the outputs, or None to leave the node to its definition."""
AnyLower = TypeVar("AnyLower", bound=Lower)
KernelSet = Sequence[Kernel] | Callable[[Graph, Node], Sequence[Kernel]]


class Entry(NamedTuple):
    lower: Lower
    uses: KernelSet
    any_type: bool


LOWERINGS: Registry[Entry] = Registry(__package__)


def lowers(*types: str, uses: KernelSet = (), any_type: bool = False) -> Callable[[AnyLower], AnyLower]:
    """Enters a lowering, with the kernels that it may use. It sees only floats, unless it takes `any_type`."""

    def enter(lower: AnyLower) -> AnyLower:
        LOWERINGS.add(Entry(lower, uses, any_type), *types)
        return lower

    return enter
