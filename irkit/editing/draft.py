"""A model under edit: which layers wait for new shapes, and which tensors are its outputs."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from irkit.editing.dialect import Dialect
from irkit.editing.legacy import LegacyDialect
from irkit.editing.modern import ModernDialect
from irkit.errors import InputError, IrkitError, ModelError
from irkit.ir.building import BaseBuilder
from irkit.ir.graph import consumers, require_sound_structure, running_order
from irkit.ir.model import Layer, Model, Ref, Shape
from irkit.ir.state import needed_layers
from irkit.linter.linting import lint
from irkit.ops.base import guarded
from irkit.surgery.annotations import rename_layer
from irkit.surgery.boundaries import by_name, move_to_end, set_outputs
from irkit.text import shape_text


class Draft:
    def __init__(self, source: Model) -> None:
        require_sound_structure(source)
        self.outputs = {tensor.name: tensor.ref for tensor in source.outputs}
        self.unnamed: set[int] = set()
        """New layers whose names irkit chose."""
        self.faults: dict[int, IrkitError] = {}
        """For each layer that has no shapes now: the fault, its own or one above it. A later call may mend it."""
        self._stale: set[int] = set()
        read = needed_layers(source, self.outputs.values())
        self.kept_inputs = {tensor.ref.layer for tensor in source.inputs} - read
        """Those that stay although nothing reads them."""
        self._open(source.copy())

    def _open(self, model: Model) -> None:
        self.model = model
        self.dialect: Dialect = LegacyDialect(model) if model.is_legacy else ModernDialect(model)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """A change that fails leaves no trace."""
        model, state = self.model.copy(), (dict(self.outputs), dict(self.faults), set(self._stale))
        try:
            yield
        except BaseException:
            self.outputs, self.faults, self._stale = state
            self._open(model)
            raise

    @contextmanager
    def adding(self) -> Iterator[None]:
        """As `transaction`, for a change that only adds layers, and so needs no copy."""
        count, builder = len(self.model.layers), self.dialect.builder
        names = set(builder.taken_names)
        try:
            yield
        except BaseException:
            for layer in self.model.layers[count:]:
                self.model.remove(layer)
            builder.taken_names = names
            raise

    def move_output(self, old: Ref, new: Ref) -> None:
        """It keeps its place, and its name too unless the new tensor has one. Two that meet become one."""
        is_nameless = new.layer in self.unnamed and not self.model.layer(old.layer).is_input
        own_name = next((name for name, ref in self.outputs.items() if ref == new), None)
        own_name = own_name or (None if is_nameless else next(iter(by_name(self.model, [new]))))
        self.outputs = dict(
            (own_name or name, new) if ref == old != new else (name, ref) for name, ref in self.outputs.items()
        )

    def operand_shapes(self, layer: Layer) -> list[Shape]:
        return [self.model.port(ref).shape for ref in layer.connected]

    def require_shapes(self, layers: Iterable[int]) -> None:
        for each in layers:
            if each in self.faults:
                raise self.faults[each]

    def infer(self, changed: Iterable[Layer]) -> None:
        """Infers these layers again, and what that changes below them."""
        self._stale.update(layer.id for layer in changed)
        self.faults, readers = {}, consumers(self.model)
        for layer in running_order(self.model):
            if above := next((self.faults[ref.layer] for ref in layer.connected if ref.layer in self.faults), None):
                self.faults[layer.id] = above
            elif layer.id in self._stale:
                try:
                    with explained(layer, self.operand_shapes(layer)):
                        if self.dialect.infer(layer):
                            self._stale.update(reader.id for ref in layer.refs for reader, _ in readers[ref])
                    self._stale.remove(layer.id)
                except IrkitError as error:
                    self.faults[layer.id] = error

    def faults_in_use(self) -> list[IrkitError]:
        """Those of the layers that the outputs need; of all layers, while there are no outputs."""
        needed = needed_layers(self.model, self.outputs.values()) if self.outputs else self.faults
        return list(dict.fromkeys(fault for layer, fault in self.faults.items() if layer in needed))

    def finished(self) -> Model:
        if not self.outputs:
            raise InputError("The model has no outputs yet. Name them with set_outputs.")
        for fault in self.faults_in_use():
            raise fault
        made = self.model.copy()
        kept = needed_layers(made, self.outputs.values()) | self.kept_inputs
        for layer in made.layers:
            if layer.id not in kept and not layer.is_result:
                made.remove(layer)
        for result, ref in made.results:
            if ref not in self.outputs.values():
                made.remove(result)
        move_to_end(made, running_order(made))
        self._hand_over_names(made)
        set_outputs(made, self.outputs, keep_inputs=True)
        for finding in lint(made).findings:
            if finding.severity == "error":
                subject = "The model" if finding.layer is None else f"Layer {finding.layer!r}"
                raise ModelError(f"{subject}: {finding.message}").at(finding.layer)
        return made

    def _hand_over_names(self, model: Model) -> None:
        """An output that a nameless layer now makes keeps its name, which programs know it by."""
        builder = BaseBuilder(model)
        for name, ref in self.outputs.items():
            maker = model.layer(ref.layer)
            if ref.layer not in self.unnamed or model.tensor_name(ref) == name:
                continue
            for layer in model.layers:
                for port in layer.outputs:
                    port.names = tuple(each for each in port.names if each != name)
                if layer.name == name and not layer.is_input:
                    rename_layer(model, layer, builder.unused_name(f"{name}/inner"))
            if len(maker.outputs) == 1:  # releases before 2022.1 know an output by its layer
                rename_layer(model, maker, name)


@contextmanager
def explained(layer: Layer, operands: Iterable[Shape]) -> Iterator[None]:
    """Every error names the layer and the shapes that it was given."""
    try:
        with guarded(layer):
            yield
    except ModelError as error:
        shapes = list(map(shape_text, operands))
        if any(each not in str(error) for each in shapes):
            error.args = (f"{error} Its operands are {', '.join(shapes)}.",)
        raise
