"""Gives a model another batch or input size."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from numbers import Integral

import numpy as np

from irkit.analysis.dataflow import Dataflow
from irkit.analysis.traits import traits_of
from irkit.errors import InputError, IrkitError, ModelError, UnsupportedError, WeightsError, unknown_name
from irkit.ir.bounds import Bounds, Dimension, bounds_text, parse_range, sizes_of
from irkit.ir.graph import all_layers, consumers, descendants, has_weights, require_sound_structure, running_order
from irkit.ir.model import Layer, Model, Ref, Shape
from irkit.ir.names import Names
from irkit.ir.weights import SUPPLY_THE_WEIGHTS
from irkit.legacy.preprocess import channel_means, preprocessed_input
from irkit.legacy.shapes import infer_layer
from irkit.legacy.table import find_legacy, make_legacy
from irkit.loading import ModelSource, as_model
from irkit.ops.base import Fact, Op, Undetermined, guarded
from irkit.ops.body_shapes import in_any_iteration
from irkit.ops.builder import Builder
from irkit.ops.definitions.control import If
from irkit.ops.inference import declared_fact
from irkit.ops.port_maps import PortMap
from irkit.ops.reference import infer_op, run_op
from irkit.ops.table import find_op, make_op
from irkit.ops.traits import Family
from irkit.surgery.repairs import find_repair
from irkit.surgery.site import Progress, Site
from irkit.surgery.sizes import SizeChanges
from irkit.surgery.variables import with_resized_variables
from irkit.text import shape_text

Size = int | str | tuple[int, int | None]
Shapes = Mapping[str, Sequence[Size]] | Sequence[Size]


@dataclass(frozen=True)
class Repair:
    """A size that was written into a layer, and has been rewritten."""

    layer: str
    type: str
    change: str

    def __str__(self) -> str:
        return f"{self.layer} ({self.type}): {self.change}"


def reshape(model: ModelSource, shapes: Shapes, *, on_repair: Callable[[Repair], object] | None = None) -> Model:
    """The model for other input shapes, given by input name, or alone if there is one input.

    A size is a number, -1 for any, or bounds such as `(16, 96)` or `"16..96"`.

    Layers that hold the old size are repaired: Reshape targets, resizes, whole-map and pyramid pooling, tiling and
    prior boxes. `on_repair` is called for each, as in `on_repair=print`. The ports say what each layer was meant to do.
    """
    model = as_model(model)
    require_sound_structure(model)
    bounds = _by_input(model, shapes)
    wanted = {ref: sizes_of(each) for ref, each in bounds.items()}
    if model.as_written:
        wanted = {tensor.ref: tensor.shape for tensor in model.inputs} | wanted
        model = _with_written_ports(model, model.as_written)
    _require_fitting_mean(model, wanted)
    if any(-1 in shape for shape in wanted.values()):
        _require_no_fixed_sizes(model, wanted)
    made, repairs = _reshaped(model, wanted)
    for ref, each in bounds.items():
        made.layer(ref.layer).state_bounds(each)
    if on_repair:
        for repair in repairs:
            on_repair(repair)
    return made


def with_batch(model: Model, batch: int) -> dict[str, Bounds]:
    """The input shapes with another first axis."""
    return {each.name: (Dimension.of(batch), *each.bounds[1:]) for each in model.inputs if len(each.shape) > 1}


def _by_input(model: Model, shapes: Shapes) -> dict[Ref, Bounds]:
    inputs, names = {tensor.ref: tensor for tensor in model.inputs}, Names(model)
    if not isinstance(shapes, Mapping):
        if len(inputs) != 1:
            raise InputError(f"The model has {len(inputs)} inputs. Give the shapes in a mapping by input name.")
        shapes = {model.inputs[0].name: shapes}
    wanted = {}
    for name, shape in shapes.items():
        ref = names.find(name) if isinstance(name, str) else None
        if ref is None or ref not in inputs:
            raise unknown_name("input", name, [tensor.name for tensor in inputs.values()])
        sizes = list(shape) if isinstance(shape, (Sequence, np.ndarray)) else [None]
        wanted[ref] = tuple(each for each in map(_dimension, sizes) if each and each.size)
        if len(wanted[ref]) < len(sizes):
            raise InputError(f"The shape for {name!r} must be a list of positive sizes or bounds, not {shape!r}.")
        if len(sizes) != len(inputs[ref].shape) and not model.layer(ref.layer).has_any_rank:
            raise InputError(
                f"Input {name!r} is {inputs[ref].shape_text}. {bounds_text(wanted[ref])} has another rank."
            )
    return wanted


def _dimension(size: object) -> Dimension | None:
    if isinstance(size, Integral):
        return Dimension.of(int(size)) if -1 <= int(size) < 2**63 else None
    if isinstance(size, (tuple, list)) and len(size) == 2:
        return parse_range(f"{size[0]}..{'' if size[1] is None else size[1]}")
    return parse_range(size) if isinstance(size, str) else None


def _with_written_ports(model: Model, written: Model) -> Model:
    """Where a Parameter was edited by hand, the file's stale ports still say what each layer was meant to do."""
    made = model.copy()
    for (_, layer), (_, old) in zip(all_layers(made), all_layers(written), strict=True):
        for port, old_port in zip(layer.inputs + layer.outputs, old.inputs + old.outputs, strict=True):
            port.shape = port.shape if layer.is_constant else old_port.shape
    return made


def _require_fitting_mean(model: Model, wanted: dict[Ref, Shape]) -> None:
    means = channel_means(model)
    for tensor in model.inputs:
        kept = slice(1, None) if any(mean and mean.blob for mean in means) else slice(1, 2)
        fits = wanted.get(tensor.ref, tensor.shape)[kept] == tensor.shape[kept]
        if means and tensor.name == preprocessed_input(model) and not fits:
            raise UnsupportedError(
                f"The mean in <pre-process> fits {tensor.name!r} only as {shape_text(tensor.shape)}, in any batch."
            )


def _require_no_fixed_sizes(model: Model, wanted: dict[Ref, Shape]) -> None:
    """Tries a size for each dynamic one. A layer that needs a repair there would be wrong at most sizes."""
    if model.is_legacy:
        raise UnsupportedError("Legacy IR has no dynamic sizes. Run `irkit convert --ir_version 11` first.")
    trial = {
        ref: tuple(
            2 * old if size < 0 < old else size for old, size in zip_longest(model.port(ref).shape, shape, fillvalue=-1)
        )
        for ref, shape in wanted.items()
    }
    if repairs := _reshaped(model, trial)[1]:
        raise UnsupportedError(
            f"Layer {repairs[0].layer!r} ({repairs[0].type}) has a fixed size, so the model cannot be made dynamic. "
            "Give fixed sizes, and it will be repaired."
        )


def _reshaped(model: Model, wanted: Mapping[Ref, Shape]) -> tuple[Model, list[Repair]]:
    return with_resized_variables(model, wanted, _with_inputs)


def _with_inputs(model: Model, wanted: Mapping[Ref, Shape]) -> tuple[Model, list[Repair]]:
    pairs = [(tensor.shape, wanted.get(tensor.ref, tensor.shape)) for tensor in model.inputs]
    old, new = max(pairs, key=lambda pair: (pair[0][:1] != pair[1][:1], len(pair[0])), default=((), ()))
    changes = SizeChanges(*((old[0], new[0]) if old and new else (1, 1)))
    walk = _Walk(model, changes)
    made = walk.run(wanted)
    if "batch" in made.tag_attributes and changes.old_batch != changes.new_batch:
        made.tag_attributes["batch"] = str(changes.new_batch)
    return made, walk.repairs


class _Walk:
    """Visits the layers in running order: repairs each, then gives its ports the shapes that follow."""

    def __init__(self, old: Model, changes: SizeChanges) -> None:
        self.old, self.model = old, old.copy()
        self.progress = Progress(old, Builder(self.model), changes, consumers(old), Dataflow(old).from_inputs, {})
        self.facts = self.progress.facts
        self.repairs: list[Repair] = []
        self.affected: set[int] = set()
        """The layers below an input whose shape changes."""

    def run(self, wanted: Mapping[Ref, Shape]) -> Model:
        changed = (ref.layer for ref, shape in wanted.items() if shape != self.old.port(ref).shape)
        self.affected = descendants(self.old, changed)
        for tensor in self.old.inputs:
            shape = wanted.get(tensor.ref, tensor.shape)
            self.progress.changes.record(tensor.shape, shape)
            self.model.layer(tensor.ref.layer).state_shape(shape)
        resizes_last = sorted(self.model.layers, key=self._is_resize)  # after the maps they meet
        for layer in running_order(Model(self.model.ir_version, layers=resizes_last)):
            if layer.is_constant or layer.is_input:
                self.facts.update({ref: declared_fact(self.model, ref) for ref in layer.refs if ref not in self.facts})
            else:
                self._visit(layer)
        self._remove_replaced_constants()
        return self.model

    def _visit(self, layer: Layer) -> None:
        try:
            with guarded(layer):
                self._repair(layer)
                outputs = self._outputs(layer)
                for port, ref in zip(layer.inputs, layer.sources, strict=True):
                    port.shape = self.facts[ref].shape
                self._set_outputs(layer, outputs)
                self._check(layer)
        except ModelError as error:
            raise _explained(error, self.model, layer) from error

    def _repair(self, layer: Layer) -> None:
        repair = find_repair(self.model, layer) if layer.inputs and layer.outputs else None
        try:
            change = repair and repair(Site(self.progress, layer))
        except Undetermined:
            return  # `_outputs` meets the same lack, and says what it is
        if change:
            self.repairs.append(Repair(layer.name, layer.type, change))

    def _outputs(self, layer: Layer) -> list[Fact]:
        declared = [declared_fact(self.model, ref) for ref in layer.refs]
        operands = [self.facts[ref] for ref in layer.sources]
        same = all(fact.shape == port.shape for fact, port in zip(operands, layer.inputs, strict=True))
        if not declared or (same and self.model.is_legacy and self._runs_by_ports(layer)):
            return declared
        try:
            if self.model.is_legacy:
                shapes = infer_layer(self.model, layer, [each.shape for each in operands])
                return [Fact(shape, fact.dtype) for shape, fact in zip(shapes, declared, strict=True)]
            return self._modern_outputs(layer, operands)
        except Undetermined:
            if layer.id not in self.affected:
                return declared
            self._require_run_time_shapes(layer)
            return [Fact([-1] * fact.rank, fact.dtype) for fact in declared]

    def _is_resize(self, layer: Layer) -> bool:
        return traits_of(self.model, layer).family is Family.RESIZE

    def _runs_by_ports(self, layer: Layer) -> bool:
        """With the same inputs, a legacy layer keeps its ports. A resize follows other maps than its input."""
        return not self._is_resize(layer) and layer.attributes == self.old.layer(layer.id).attributes

    def _modern_outputs(self, layer: Layer, operands: list[Fact]) -> list[Fact]:
        if find_op(layer) is None:
            raise Undetermined
        for tag in layer.bodies:
            self._reshape_body(layer, tag, operands)
        op = make_op(layer)
        outputs = infer_op(op, operands)
        if not (op.is_pure and all(each.has_value for each in operands)):
            return outputs
        return [Fact(fact.shape, fact.dtype, partial(_folded, op, operands, port)) for port, fact in enumerate(outputs)]

    def _reshape_body(self, layer: Layer, tag: str, operands: list[Fact]) -> None:
        ports = PortMap(layer, tag.removesuffix("body"))
        if isinstance(op := make_op(layer), If) and all(e.body is not ports.body for e in op.branches(operands[0])):
            return  # the branch that is not taken may be for other sizes
        walk, parameters = _Walk(ports.body, self.progress.changes), ports.body.inputs
        for outer, inner, slicing in ports.inputs:
            if operands[outer].has_value and not slicing and inner not in ports.back_edges:
                walk.facts[parameters[inner].ref] = operands[outer]
        shapes = ports.parameter_shapes([each.shape for each in operands])
        if any(-1 in shape for shape in shapes.values()):
            with suppress(Undetermined, ModelError):  # a carried value that does not grow can have its size
                settled = zip(parameters, in_any_iteration(ports, operands)[0], strict=True)
                shapes = {each.ref: fact.shape for each, fact in settled if each.ref in shapes}
        layer.bodies[tag] = walk.run(shapes)
        self.repairs += walk.repairs

    def _require_run_time_shapes(self, layer: Layer) -> None:
        """A shape may be left open only where the data decides it."""
        if (find_legacy(layer) if self.model.is_legacy else find_op(layer)) is None:
            raise UnsupportedError(
                "irkit does not know how the shapes of this type follow its inputs. "
                "Cut the model above it, or define it with irkit.register_layer."
            )
        if self.model.weights_file and not has_weights(self.old):
            raise WeightsError(
                f"Its new shape depends on a constant in {self.model.weights_file.path}, which is missing. "
                + SUPPLY_THE_WEIGHTS
            )
        if self.model.is_legacy:
            raise UnsupportedError("Only its ports give its shape, so irkit cannot tell what that becomes.")

    def _set_outputs(self, layer: Layer, outputs: Sequence[Fact]) -> None:
        for ref, port, fact in zip(layer.refs, layer.outputs, outputs, strict=False):
            if layer.id in self.progress.computed:
                self.progress.changes.record(port.shape, fact.shape)
            port.shape, self.facts[ref] = fact.shape, fact

    def _check(self, layer: Layer) -> None:
        if layer.id not in self.affected:
            return
        for port, old in zip(layer.outputs, self.old.layer(layer.id).outputs, strict=True):
            is_emptied = 0 in port.shape and 0 not in old.shape
            if is_emptied or min(port.shape, default=1) < (1 if self.model.is_legacy else -1):
                raise ModelError(f"Its output would be {list(port.shape)}.")
        if self.model.is_legacy and find_legacy(layer):
            legacy = make_legacy(self.model, layer)
            legacy.check_sizes()
            legacy.check_window()

    def _remove_replaced_constants(self) -> None:
        was_read = {ref.layer for ref, readers in self.progress.readers.items() if readers}
        read: set[int] = set()
        for layer in reversed(running_order(self.model)):
            if layer.id in was_read and layer.id not in read and layer.id not in self.progress.computed:
                self.model.remove(layer)
            else:
                read.update(ref.layer for ref in layer.sources)


def _folded(op: Op, operands: Sequence[Fact], port: int) -> np.ndarray:
    return run_op(op, [each.value for each in operands])[port]


def _explained(error: IrkitError, model: Model, layer: Layer) -> IrkitError:
    if traits_of(model, layer).family is Family.MATRIX_PRODUCT:
        advice = "Its weights fix the size of its input: change only the batch, or cut the model above it."
    else:
        advice = "Cut the model above this layer, or try a shape that its strides and constants allow."
    return InputError(f"The model cannot take this shape. {error} {advice}").at(error.layer)
