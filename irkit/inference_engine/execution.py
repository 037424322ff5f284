"""A loaded network and its requests."""

from __future__ import annotations

import threading
import time
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import deepcopy
from enum import IntEnum
from typing import Any

import numpy as np

import irkit
from irkit.inference_engine.data import Blob, DataPtr, InputInfoPtr, TensorDesc, blob_of, default_layout, tensor_in
from irkit.inference_engine.devices import admit
from irkit.inference_engine.errors import ArgumentError, EngineError, Partial, as_engine_errors
from irkit.inference_engine.network import IENetwork
from irkit.inference_engine.preprocessing import PreProcessInfo, accepted_shape, converted, normalised
from irkit.ir.element_types import element_type_of
from irkit.surgery.boundaries import by_name

Config = Mapping[str, str]
Inputs = Mapping[str, Any] | None
DEFAULT_CONFIG = {
    "CPU_BIND_THREAD": "YES",
    "CPU_THREADS_NUM": "0",
    "CPU_THROUGHPUT_STREAMS": "1",
    "DYN_BATCH_ENABLED": "NO",
    "DYN_BATCH_LIMIT": "0",
    "ENFORCE_BF16": "NO",
    "EXCLUSIVE_ASYNC_REQUESTS": "NO",
    "PERF_COUNT": "NO",
}


class StatusCode(IntEnum):
    OK = 0
    GENERAL_ERROR = -1
    NOT_IMPLEMENTED = -2
    NETWORK_NOT_LOADED = -3
    PARAMETER_MISMATCH = -4
    NOT_FOUND = -5
    OUT_OF_BOUNDS = -6
    UNEXPECTED = -7
    REQUEST_BUSY = -8
    RESULT_NOT_READY = -9
    NOT_ALLOCATED = -10
    INFER_NOT_STARTED = -11
    NETWORK_NOT_READ = -12


class WaitMode(IntEnum):
    RESULT_READY = -1
    STATUS_ONLY = 0


def look_up(kind: str, key: str, values: Mapping[str, Any]) -> Any:
    if key not in values:
        raise EngineError(f"Unsupported {kind} key {key}")
    return values[key]


def with_defaults(config: Config) -> dict[str, str]:
    """Benchmarks ask how many streams a setting such as CPU_THROUGHPUT_AUTO came to."""
    chosen = {key: "1" for key, value in config.items() if key.endswith("_STREAMS") and not str(value).isdigit()}
    return {**DEFAULT_CONFIG, **config, **chosen}


def metric(name: str, metrics: Mapping[str, Any]) -> Any:
    lists = {"SUPPORTED_CONFIG_KEYS": list(DEFAULT_CONFIG), "SUPPORTED_METRICS": [*metrics, "SUPPORTED_CONFIG_KEYS"]}
    return look_up("metric", name, {**metrics, **lists})


class ExecutableNetwork(Partial):
    """As with the engine's one stream, requests run in turn on one thread, and their callbacks on another."""

    def __init__(self, network: IENetwork, device: str, config: Config, num_requests: int) -> None:
        if num_requests < 0:
            raise ArgumentError(f"Incorrect number of requests specified: {num_requests}.")
        self._name, self._model, self._config = network.name, network._model, with_defaults(config)
        self._inputs, self._outputs = deepcopy(network.input_info), deepcopy(network.outputs)
        for name, data in self.inputs.items():
            if -1 in data.shape:
                raise EngineError(f"The input {name!r} is dynamic: {data.shape}. Fix its sizes with net.reshape first.")
        self._options: dict[str, Any] = {
            "precision": admit(self._model, device),
            "threads": int(self._config["CPU_THREADS_NUM"]) or None,
        }
        wanted = by_name(self._model, (network._refs[name] for name in self.outputs))
        self._network = irkit.compile(self._model, outputs=list(wanted), **self._options)

        self._runner, self._caller = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._in_callback, self._changed = threading.local(), threading.Condition()
        self.requests = [InferRequest(self) for _ in range(num_requests or 1)]
        self._idle = list(self.requests)
        """The one that has been idle longest comes first."""

    @property
    def input_info(self) -> dict[str, InputInfoPtr]:
        return dict(self._inputs)

    inputs = input_info

    @property
    def outputs(self) -> dict[str, DataPtr]:
        return dict(self._outputs)

    def infer(self, inputs: Inputs = None) -> dict[str, np.ndarray]:
        self.requests[0].infer(inputs)
        return self.requests[0].outputs

    def start_async(self, request_id: int, inputs: Inputs = None) -> InferRequest:
        if request_id not in range(len(self.requests)):
            raise ArgumentError("Incorrect request_id specified!")
        self.requests[request_id].async_infer(inputs)
        return self.requests[request_id]

    def wait(self, num_requests: int | None = None, timeout: int | None = None) -> int:
        """Until that many requests, by default all, are idle."""
        count = len(self.requests) if num_requests is None else num_requests
        return self._wait_for(lambda: sum(each._is_done() for each in self.requests) >= count, timeout)

    def get_idle_request_id(self) -> int:
        with self._changed:
            return self.requests.index(self._idle[0]) if self._idle else -1

    def get_metric(self, metric_name: str) -> Any:
        return metric(metric_name, {"NETWORK_NAME": self._name, "OPTIMAL_NUMBER_OF_INFER_REQUESTS": 1})

    def get_config(self, config_name: str) -> str:
        return look_up("config", config_name, self._config)

    def _wait_for(self, condition: Callable[[], bool], milliseconds: int | None) -> int:
        seconds = None if milliseconds is None or milliseconds < 0 else milliseconds / 1000
        with self._changed:
            is_met = self._changed.wait_for(condition, seconds)
        return int(StatusCode.OK if is_met else StatusCode.RESULT_NOT_READY)


class InferRequest(Partial):
    """Memory for each input and output, and the state of a stateful model."""

    def __init__(self, owner: ExecutableNetwork) -> None:
        self._owner, self._session = owner, owner._network.session()
        self._inputs = {name: Blob(data.tensor_desc) for name, data in owner.inputs.items()}
        self._outputs = {name: blob_of(np.zeros([max(n, 0) for n in d.shape]), d) for name, d in owner.outputs.items()}
        self._preprocessing = {name: deepcopy(data.preprocess_info) for name, data in owner.inputs.items()}
        self._batch: int | None = None
        self._callback: Callable[[int], object] | None = None
        self._status = StatusCode.INFER_NOT_STARTED
        self._error: Exception | None = None
        self._unfinished = 0
        """The asynchronous runs whose callbacks have not returned. A callback may start the next."""
        self.latency = 0.0

    @property
    def input_blobs(self) -> dict[str, Blob]:
        return dict(self._inputs)

    @property
    def output_blobs(self) -> dict[str, Blob]:
        return deepcopy(self._outputs)

    @property
    def inputs(self) -> dict[str, np.ndarray]:
        return {name: blob.buffer for name, blob in self._inputs.items()}

    @property
    def outputs(self) -> dict[str, np.ndarray]:
        return {name: blob.buffer.copy() for name, blob in self._outputs.items()}

    @property
    def preprocess_info(self) -> dict[str, PreProcessInfo]:
        return dict(self._preprocessing)

    def set_blob(self, blob_name: str, blob: Blob, preprocess_info: PreProcessInfo | None = None) -> None:
        """The request reads, or writes, the blob's own memory from now on."""
        blobs = self._inputs if blob_name in self._inputs else self._outputs
        if blob_name not in blobs:
            raise EngineError(f"Failed to find input or output with name: '{blob_name}'")
        own, given = blobs[blob_name].tensor_desc, blob.tensor_desc
        info = preprocess_info or self._preprocessing.get(blob_name)
        if info and blobs is self._inputs:
            shape = accepted_shape(info, self._owner.inputs[blob_name].shape, given.dims)
            own = TensorDesc(own.precision, shape, own.layout)
        if (own.precision, own.dims) != (given.precision, given.dims):
            raise EngineError(f"Failed to set blob: {blob_name!r} is {own}, not {given}.")
        blobs[blob_name] = blob
        if preprocess_info and blobs is self._inputs:
            self._preprocessing[blob_name] = deepcopy(preprocess_info)

    def set_batch(self, size: int) -> None:
        """Later runs write only the first `size` items of each output."""
        if size <= 0:
            raise ArgumentError(f"Batch size should be positive integer number but {size} specified")
        if self._owner._config["DYN_BATCH_ENABLED"] != "YES":
            raise EngineError("Dynamic batch is not enabled.")
        batches = {(data.shape or [0])[0] for data in (*self._owner.inputs.values(), *self._owner.outputs.values())}
        if len(batches) > 1:
            raise EngineError("This topology has no dynamic batch: its inputs and outputs differ in their first axis.")
        if size > batches.pop():
            raise EngineError(f"Invalid dynamic batch size {size} for this request.")
        self._batch = size

    def set_completion_callback(self, py_callback: Callable[[int, Any], object], py_data: object = None) -> None:
        self._callback = lambda status: py_callback(status, py_data)

    def infer(self, inputs: Inputs = None) -> None:
        self._fill(inputs)
        self._run()
        self._status, self._error = StatusCode.OK, None

    def async_infer(self, inputs: Inputs = None) -> None:
        owner = self._owner
        with owner._changed:
            self._fill(inputs)
            owner._runner.submit(self._run_and_call_back)
            owner._idle.remove(self)
            self._unfinished += 1

    def wait(self, timeout: int | None = None) -> int:
        """For `timeout` milliseconds; by default, or with -1, until the result is ready."""
        if waited := self._owner._wait_for(self._is_done, timeout):
            return waited
        if self._error:
            raise self._error
        return int(self._status)

    def get_perf_counts(self) -> dict[str, dict[str, Any]]:
        """Times the layers in a run of its own, on the present inputs."""
        with as_engine_errors():
            profile = irkit.profile(self._owner._model, self._feed(), repeats=1, **self._owner._options)
        counts = {}
        for index, layer in enumerate(profile.layers):
            microseconds = round(layer.seconds * 1e6)
            counts[layer.name] = {
                "status": "EXECUTED" if layer.seconds else "NOT_RUN",
                "exec_type": f"irkit_{self._owner._options['precision'].upper()}",
                "layer_type": layer.type,
                "real_time": microseconds,
                "cpu_time": microseconds,
                "execution_index": index,
            }
        return dict(sorted(counts.items()))

    def query_state(self) -> list[VariableState]:
        return [VariableState(self, name) for name in self._session.state]

    def _fill(self, inputs: Inputs) -> None:
        """By NumPy's assignment, as the engine did: so an image needs no batch axis, and any type is cast."""
        if self not in self._owner._idle:
            raise EngineError("[ REQUEST_BUSY ] Wait for the request before you start it again.")
        for name, values in (inputs or {}).items():
            if name not in self._inputs:
                raise ArgumentError(f"No input with name {name} found in network")
            try:
                self._inputs[name].buffer[...] = values
            except ValueError as error:
                raise ArgumentError(str(error)) from None

    def _feed(self) -> dict[str, np.ndarray]:
        model = self._owner._model
        return {each.name: self._prepared(model.engine_name(each.ref)) for each in model.inputs}

    def _prepared(self, name: str) -> np.ndarray:
        """The engine built the means into the loaded network, so a request cannot change those."""
        data = self._owner.inputs[name]
        values = converted(self._preprocessing[name], tensor_in(self._inputs[name]), data.shape)
        return normalised(data.preprocess_info, values)

    def _run(self) -> None:
        start = time.perf_counter()
        with as_engine_errors():
            result = self._session(self._feed())
        for (name, data), values in zip(self._owner.outputs.items(), result.values(), strict=True):
            made, held = blob_of(values, data), self._outputs[name]
            if made.tensor_desc.dims == held.tensor_desc.dims:
                items = slice(self._batch) if self._batch else ...
                tensor_in(held)[items] = tensor_in(made)[items]
            else:  # its size depends on the data
                self._outputs[name] = made
        self.latency = (time.perf_counter() - start) * 1000

    def _run_and_call_back(self) -> None:
        owner, error = self._owner, None
        try:
            self._run()
        except Exception as raised:  # `wait` raises it
            error = raised
        status = StatusCode.GENERAL_ERROR if error else StatusCode.OK
        with owner._changed:
            self._status, self._error = status, error
            owner._idle.append(self)
            owner._changed.notify_all()
        with suppress(RuntimeError):  # the script has ended without waiting
            owner._caller.submit(self._call_back, int(status))

    def _call_back(self, status: int) -> None:
        self._owner._in_callback.is_set = True
        try:
            if self._callback:
                self._callback(status)
        except Exception:  # there is no caller to raise it to
            traceback.print_exc()
        finally:
            with self._owner._changed:
                self._unfinished -= 1
                self._owner._changed.notify_all()

    def _is_done(self) -> bool:
        """A callback cannot wait for callbacks."""
        return self in self._owner._idle and (not self._unfinished or hasattr(self._owner._in_callback, "is_set"))


class VariableState(Partial):
    def __init__(self, request: InferRequest, name: str) -> None:
        self._request, self.name = request, name

    @property
    def state(self) -> Blob:
        values = self._request._session.state[self.name]
        precision, shape = element_type_of(values.dtype).precision, list(values.shape)
        return Blob(TensorDesc(precision, shape, default_layout(shape)), values)

    @state.setter
    def state(self, blob: Blob) -> None:
        with as_engine_errors():
            self._request._session.state[self.name] = tensor_in(blob)

    def reset(self) -> None:
        session = self._request._session
        others = {name: value for name, value in session.state.items() if name != self.name}
        session.reset()
        for name, value in others.items():
            session.state[name] = value
