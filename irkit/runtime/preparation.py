"""From a model of any IR version to the graph that runs, and the back end that runs it."""

import sys
import warnings
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cache

from irkit.errors import UnsupportedError
from irkit.ir.graph import ancestors, require_sound_structure
from irkit.ir.model import Model, Ref
from irkit.legacy.upgrade import Upgraded, upgrade
from irkit.ops.state import remove_state
from irkit.ops.table import require_known_types
from irkit.runtime.backend import Backend, Options
from irkit.runtime.graph import Graph, build_graph


@dataclass(frozen=True)
class Prepared:
    graph: Graph
    """Its inputs are in the order of the model's, and then come the variables that are fed."""
    upgraded: Upgraded
    """`upgraded.tensors` gives the graph's tensor for each of the model's."""


def open_backend(options: Options) -> Backend:
    """Its own options name the back end that was chosen."""
    if options.backend == "reference":
        return Backend(options)
    if obstacle := _native_obstacle():
        if options.backend == "numba":
            raise UnsupportedError(f"The numba back end cannot run here. {obstacle} The reference back end can.")
        _warn_once(obstacle)
        return Backend(replace(options, backend="reference"))
    from irkit.runtime.native.backend import NativeBackend

    return NativeBackend(replace(options, backend="numba"))


@cache
def _native_obstacle() -> str | None:
    if sys.maxsize < 2**32:
        return "irkit's kernels need a 64-bit Python."
    try:
        from irkit.kernels.library import require_numba  # loads LLVM, which the reference does without

        require_numba()
    except (ImportError, OSError) as error:
        return f"Numba cannot be loaded ({error}). To get it, install irkit with its `numba` extra."
    return None


@cache
def _warn_once(obstacle: str) -> None:
    warnings.warn(f"Models run on the NumPy back end, which is slower. {obstacle}", RuntimeWarning, stacklevel=3)


def prepare(
    model: Model, outputs: Sequence[Ref], backend: Backend, fed: Container[str] = (), compressed: bool = False
) -> Prepared:
    """Layers that `outputs` do not need are never looked at, so an unknown one there does no harm.

    The variables in `fed` become inputs, and the others have their initial values. With `compressed`, weights
    stay as they are stored.
    """
    require_sound_structure(model)
    needed = ancestors(model, outputs)
    kept = [layer for layer in model.layers if layer.id in needed or layer.is_input]
    upgraded = upgrade(model.copy(kept))
    remove_state(upgraded.model, fed)
    require_known_types(upgraded.model)
    visible = _visible_tensors(model, upgraded) if backend.options.precision == "fp16" else set()
    graph = build_graph(upgraded.model, [upgraded.tensors[ref] for ref in outputs], backend, visible, compressed)
    ordered = dict.fromkeys([*(upgraded.tensors[port.ref] for port in model.inputs), *graph.inputs])
    return Prepared(graph.between(ordered, graph.outputs), upgraded)


def _visible_tensors(model: Model, upgraded: Upgraded) -> set[Ref]:
    """The tensors of the user's file and its weights, as opposed to what an upgrade makes on the way."""
    weighted = {layer.name for layer in model.layers if layer.blobs}
    weights = [layer for layer in upgraded.model.layers if layer.is_constant and layer.origin in weighted]
    return {*upgraded.tensors.values(), *(Ref(layer.id) for layer in weights)}
