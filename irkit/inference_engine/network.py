"""A model as the old API showed it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import irkit
from irkit.inference_engine.data import DataPtr, InputInfoPtr, default_layout
from irkit.inference_engine.errors import ArgumentError, EngineError, Partial, as_engine_errors
from irkit.ir import atomic
from irkit.ir.element_types import element_type, element_type_of
from irkit.ir.graph import running_order
from irkit.ir.model import Layer, Model, Ref
from irkit.ir.reader import PathLike
from irkit.ir.weights import keep_loaded_models_valid
from irkit.surgery.boundaries import by_name

Port = str | tuple[str, int]


class IENetwork(Partial):
    """Inputs and outputs go by the names of their layers, in the order of those names."""

    def __init__(
        self, model: PathLike | bytes, weights: PathLike | bytes | None = None, init_from_buffer: bool = False
    ) -> None:
        if init_from_buffer and isinstance(model, str):
            model = model.encode()
        with as_engine_errors():
            self._model = irkit.load(model, weights or None)
        self.name = self._model.name
        self._refs: dict[str, Ref] = {}
        self._inputs: dict[str, InputInfoPtr] = {}
        self._outputs: dict[str, DataPtr] = {}
        self._layers: dict[str, IENetLayer] = {}
        for tensor in self._model.inputs:
            precision = _precision(self._model, tensor.ref)
            data = self._expose(tensor.ref, "FP32" if precision == "FP16" else precision)
            self._inputs[data.name] = InputInfoPtr(data)
        for tensor in self._model.outputs:
            data = self._expose(tensor.ref, "I32" if _precision(self._model, tensor.ref) in ("I32", "I64") else "FP32")
            self._outputs[data.name] = data

    @classmethod
    def from_ir(cls, model: PathLike, weights: PathLike) -> IENetwork:
        return cls(model, weights)

    def _expose(self, ref: Ref, precision: str) -> DataPtr:
        data = _described(self._model, ref, precision)
        self._refs[data.name] = ref
        return data

    @property
    def input_info(self) -> dict[str, InputInfoPtr]:
        return dict(sorted(self._inputs.items()))

    inputs = input_info

    @property
    def outputs(self) -> dict[str, DataPtr]:
        return dict(sorted(self._outputs.items()))

    @property
    def layers(self) -> dict[str, IENetLayer]:
        layers = (layer for layer in running_order(self._model) if not layer.is_result)
        self._layers = self._layers or {layer.name: IENetLayer(self, layer.id) for layer in layers}
        return dict(self._layers)

    @property
    def batch_size(self) -> int:
        shapes = [each.shape for each in self.input_info.values()]
        return next((shape[0] for shape in shapes if len(shape) not in (0, 1, 3)), 1)

    @batch_size.setter
    def batch_size(self, batch: int) -> None:
        if batch <= 0:
            raise ArgumentError(f"Invalid batch size {batch}! Batch size should be positive integer value")
        if batch != self.batch_size:
            shapes = {name: each.shape for name, each in self._inputs.items() if len(each.shape) not in (0, 1, 3)}
            if not shapes:
                raise EngineError("Cannot set batch for 0D/1D/3D input. Use reshape.")
            self.reshape({name: [batch, *shape[1:]] for name, shape in shapes.items()})

    def reshape(self, input_shapes: Mapping[str, Sequence[int]]) -> None:
        for name in input_shapes:
            if name not in self._inputs:
                raise ArgumentError(f"Specified '{name}' layer not in network inputs {list(self.input_info)}")
        names = {tensor.ref: tensor.name for tensor in self._model.inputs}
        wanted = {names[self._refs[name]]: [int(size) for size in shape] for name, shape in input_shapes.items()}
        with as_engine_errors():
            self._model = irkit.reshape(self._model, wanted)
        for data in (*self._inputs.values(), *self._outputs.values()):
            data.shape = list(self._model.port(self._refs[data.name]).shape)

    def add_outputs(self, outputs: Port | list[Port]) -> None:
        for each in outputs if isinstance(outputs, list) else [outputs]:
            name, port = (each, 0) if isinstance(each, str) else each
            layer = next((layer for layer in self._model.layers if layer.name == name and layer.outputs), None)
            if layer is None:
                raise EngineError(f"Cannot add output! Layer {name} wasn't found!")
            if not 0 <= port < len(layer.outputs):
                raise EngineError(f"port index {port} exceeds the number of layer outputs {len(layer.outputs)}")
            ref = Ref(layer.id, port)
            precision = _precision(self._model, ref)
            data = self._expose(ref, "FP32" if self._model.is_legacy and precision == "FP16" else precision)
            self._outputs.setdefault(data.name, data)

    def get_ov_name_for_tensor(self, orig_name: str) -> str:
        for ref in (ref for layer in self._model.layers for ref in layer.refs):
            if orig_name in self._model.port(ref).names:
                return self._model.engine_name(ref)
        raise EngineError(f'Framework tensor with name "{orig_name}" was not mapped to OpenVINO data!')

    def serialize(self, path_to_xml: PathLike, path_to_bin: PathLike = "") -> None:
        with as_engine_errors():
            model = self._model
            if len(self._outputs) > len(model.outputs):
                model = irkit.cut(model, list(by_name(model, (self._refs[name] for name in self.outputs))))
            if not path_to_bin or Path(path_to_bin).resolve() == Path(path_to_xml).with_suffix(".bin").resolve():
                model.save(path_to_xml)
            else:
                _save_apart(model, Path(path_to_xml), Path(path_to_bin))


def _save_apart(model: Model, xml: Path, weights: Path) -> None:
    """`Model.save` would replace the .bin beside the .xml."""
    with TemporaryDirectory() as folder:
        model.save(made := Path(folder, "model.xml"))
        atomic.require_replaceable(xml, weights)
        keep_loaded_models_valid(weights)
        atomic.write_file(weights, lambda file: file.write(made.with_suffix(".bin").read_bytes()))
        atomic.write_file(xml, lambda file: file.write(made.read_bytes()))


class IENetLayer(Partial):
    """A layer as the file has it. Releases up to 2020 showed these."""

    def __init__(self, network: IENetwork, layer_id: int) -> None:
        self._network, self._id = network, layer_id
        self.name, self.type, self.affinity = self._layer.name, self._layer.type, ""

    @property
    def _layer(self) -> Layer:
        return self._network._model.layer(self._id)

    @property
    def params(self) -> dict[str, str]:
        return dict(self._layer.attributes)

    @property
    def parents(self) -> list[str]:
        return [self._network._model.engine_name(ref) for ref in self._layer.connected]

    @property
    def children(self) -> list[str]:
        return [each.name for each in self._network._model.consumers(self._layer) if not each.is_result]

    @property
    def in_data(self) -> list[DataPtr]:
        return [_described(self._network._model, ref) for ref in self._layer.connected]

    @property
    def out_data(self) -> list[DataPtr]:
        return [_described(self._network._model, ref) for ref in self._layer.refs]

    @property
    def shape(self) -> list[int]:
        return self.out_data[0].shape

    @property
    def layout(self) -> str:
        return self.out_data[0].layout

    @property
    def precision(self) -> str:
        return self.out_data[0].precision

    @property
    def blobs(self) -> dict[str, np.ndarray]:
        """Read-only, so that a script which edits them in place fails instead of running the old weights."""
        with as_engine_errors():
            weights = self._network._model.weights(self._layer)
        flat = {name: each.ravel() for name, each in weights.items()}
        for each in flat.values():
            each.flags.writeable = False
        return flat

    weights = blobs


def _precision(model: Model, ref: Ref) -> str:
    """Types that NumPy lacks, such as BF16, go by the one that holds them."""
    return element_type_of(element_type(model.precision_of(ref)).dtype).precision


def _described(model: Model, ref: Ref, precision: str | None = None) -> DataPtr:
    shape = model.port(ref).shape
    return DataPtr(model.engine_name(ref), precision or _precision(model, ref), list(shape), default_layout(shape))
