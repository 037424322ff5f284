"""Rewrites a legacy model as IR v11 ops, so that running, converting and exporting share one set of ops."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from irkit.errors import ModelError, UnsupportedError
from irkit.ir.graph import ancestors, require_sound_structure, running_order
from irkit.ir.model import Layer, Model, Ref, find_element
from irkit.legacy.emitter import Emitter, edge_dtype
from irkit.legacy.preprocess import recorded_means
from irkit.legacy.shapes import compare_with_ports, edge_text
from irkit.legacy.table import find_legacy, make_legacy
from irkit.ops.base import Fact, guarded
from irkit.ops.table import find_op

UPGRADED_VERSION = 11


@dataclass(frozen=True)
class Upgraded:
    model: Model
    """It has a tensor for each original one, so also layers that feed no Result, such as a Reshape's old Const."""
    tensors: dict[Ref, Ref]
    """The new tensor for each original one."""
    notes: tuple[str, ...] = ()
    """What the file holds that the new model leaves out."""


def upgrade(model: Model) -> Upgraded:
    """The same model in IR v11, with the same names. A model of v10 or v11 is returned as it is."""
    if not model.is_legacy:
        return Upgraded(model, {ref: ref for layer in model.layers for ref in layer.refs})
    graph = GraphUpgrade(model)
    graph.add_layers()
    made = graph.finish([tensor.ref for tensor in model.outputs])
    made.extras = tuple(extra for extra in model.extras if extra.tag == "meta_data")
    return Upgraded(made, graph.tensors, tuple(_notes(model)))


def _notes(model: Model) -> list[str]:
    notes = []
    if find_element(model.extras, "statistics"):
        notes.append("The file has INT8 statistics. They are ignored: the model runs in float.")
    recorded = find_element(model.extras, "pre-process")
    if recorded and any(channel.find("scale") for channel in recorded.children):
        notes.append("The scale in <pre-process> is not applied, as on the vendor's CPU engine.")
    return notes


class GraphUpgrade:
    """The upgrade of one graph: a whole model, or the body of a TensorIterator."""

    def __init__(self, source: Model) -> None:
        require_sound_structure(source)
        self.source = source
        self.out = Emitter(Model(UPGRADED_VERSION, source.name))
        self.out.model.weights_file = source.weights_file
        self.out.taken_names.update(source.tensor_name(ref) for layer in source.layers for ref in layer.refs)
        self.out.taken_names.update(layer.name for layer in source.layers)
        self.tensors: dict[Ref, Ref] = {}
        self._centred: dict[Ref, Ref] = {}
        self._tensor_names: set[str] = set()

    def add_layers(self) -> None:
        inputs = [layer for layer in self.source.layers if layer.is_input]  # first, so that they keep their order
        for layer in (*inputs, *(layer for layer in running_order(self.source) if not layer.is_input)):
            self.out.start(layer)
            with guarded(layer):
                self._add_layer(layer)
            if inputs and layer is inputs[-1]:
                self._subtract_means()

    def finish(self, outputs: Sequence[Ref]) -> Model:
        """Adds a Result for each of these original tensors, and drops what the upgrades made but did not use."""
        made = self.out.model
        needed = ancestors(made, [*self.tensors.values(), *(Ref(layer.id) for layer in made.sinks)])
        for layer in made.layers:
            if layer.id not in needed:
                made.remove(layer)
        for ref in outputs:
            self.out.origin = made.layer(self.tensors[ref].layer).origin
            self.out.result(self.tensors[ref])
        return made

    def _subtract_means(self) -> None:
        if found := recorded_means(self.source):
            ref, means = found
            self.out.origin = self.source.layer(ref.layer).name
            self._centred[ref] = self.out.add("Subtract", self.out.cast(self.tensors[ref]), self.out.const(means))

    def _add_layer(self, layer: Layer) -> None:
        operands = self._operands(layer)
        results = self._by_class(layer, operands) if find_legacy(layer) else self._passed_through(layer, operands)
        finished: list[Ref] = []
        for ref, result in zip(layer.refs, results, strict=False):
            shape = self.source.port(ref).shape
            result = self.out.reshape(self.out.cast(result, edge_dtype(self.source, ref)), shape)
            if not self.out.is_new(result) or result in finished:  # an identity still needs an op to carry its name
                result = self.out.new_reshape(result, shape)
            finished.append(result)
        self.tensors.update(zip(layer.refs, finished, strict=True))
        self._name(layer, finished)

    def _operands(self, layer: Layer) -> list[Ref]:
        sources = layer.sources
        for port, source in zip(layer.inputs, sources, strict=True):
            if port.shape != self.source.port(source).shape:
                raise ModelError(f"{edge_text(self.source, port, source)} `irkit lint` lists such faults.")
        return [self._centred.get(source, self.tensors[source]) for source in sources]

    def _by_class(self, layer: Layer, operands: list[Ref]) -> list[Ref]:
        legacy = make_legacy(self.source, layer)
        compare_with_ports(legacy)
        legacy.check_sizes()
        legacy.check_window()
        results = legacy.upgrade(self.out, *(operands if legacy.takes_integers else map(self.out.cast, operands)))
        return results if isinstance(results, list) else [results]

    def _passed_through(self, layer: Layer, operands: list[Ref]) -> list[Ref]:
        """An unknown layer stays as it is, for `irkit.register_layer` to serve."""
        entry = find_op(layer)
        if entry and not entry.is_custom:
            raise UnsupportedError(
                "irkit knows this type only in IR v10 and v11, where it may mean something else. "
                "Cut the model above it, or give it another type in the .xml and define that with irkit.register_layer."
            )
        made = self.out.layer(layer.type, operands, 1, layer.attributes.copy())
        made.version = None
        made.blobs = {
            name: replace(blob, precision=self.source.blob_type(layer, name).precision)
            for name, blob in layer.blobs.items()
        }
        return self.out.finish(
            made, [Fact(self.source.port(ref).shape, edge_dtype(self.source, ref)) for ref in layer.refs]
        )

    def _name(self, layer: Layer, results: list[Ref]) -> None:
        """The op that makes a layer's first output takes the layer's name, and each tensor keeps its own."""
        made = self.out.model
        for ref, result in reversed(list(zip(layer.refs, results, strict=True))):
            name = self.source.tensor_name(ref)
            made.layer(result.layer).name = name if ref.port else layer.name
            if name and name not in self._tensor_names:
                self._tensor_names.add(name)
                made.port(result).names = (name,)
