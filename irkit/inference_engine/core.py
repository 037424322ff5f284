"""The two ways to a device: IEPlugin until 2020, and IECore from 2019 R2."""

from __future__ import annotations

import platform
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import irkit
from irkit.inference_engine.devices import devices_in, supported_layers
from irkit.inference_engine.errors import Partial, as_engine_errors
from irkit.inference_engine.execution import Config, ExecutableNetwork, look_up, metric, with_defaults
from irkit.inference_engine.network import IENetwork
from irkit.ir.reader import PathLike


class Version(NamedTuple):
    major: int
    minor: int
    build_number: str
    description: str


def get_version() -> str:
    """Scripts choose their calls by the release at its start."""
    return f"2021.4-irkit-{irkit.__version__}"


def read_network(path_to_xml: PathLike, path_to_bin: PathLike) -> IENetwork:
    return IENetwork(path_to_xml, path_to_bin)


class IECore(Partial):
    def __init__(self, xml_config_file: str = "") -> None:
        self._configs: defaultdict[str, dict[str, str]] = defaultdict(dict)

    @property
    def available_devices(self) -> list[str]:
        return ["CPU"]

    def read_network(
        self, model: PathLike | bytes, weights: PathLike | bytes = "", init_from_buffer: bool = False
    ) -> IENetwork:
        return IENetwork(model, weights, init_from_buffer)

    def load_network(
        self,
        network: IENetwork | PathLike,
        device_name: str = "CPU",
        config: Config | None = None,
        num_requests: int = 1,
    ) -> ExecutableNetwork:
        network = network if isinstance(network, IENetwork) else IENetwork(network)
        settings = {**self._configs[device_name], **(config or {})}
        with as_engine_errors():
            return ExecutableNetwork(network, device_name, settings, num_requests)

    def query_network(self, network: IENetwork, device_name: str, config: Config | None = None) -> dict[str, str]:
        with as_engine_errors():
            return supported_layers(network._model, device_name)

    def add_extension(self, extension_path: str, device_name: str = "") -> None:
        """The layers of the vendor's CPU extension are built in. Any other is refused by name when it is loaded."""

    def set_config(self, config: Config, device_name: str) -> None:
        devices_in(device_name)
        self._configs[device_name].update(config)

    def get_config(self, device_name: str, config_name: str) -> str:
        return look_up("config", config_name, with_defaults(self._configs[device_name]))

    def get_metric(self, device_name: str, metric_name: str) -> Any:
        devices_in(device_name)
        metrics: Mapping[str, Any] = {
            "AVAILABLE_DEVICES": [""],
            "FULL_DEVICE_NAME": f"irkit on {platform.machine()}",
            "OPTIMIZATION_CAPABILITIES": ["FP32", "FP16", "INT8", "BIN"],
            "RANGE_FOR_ASYNC_INFER_REQUESTS": (1, 1, 1),
            "RANGE_FOR_STREAMS": (1, 1),
        }
        return metric(metric_name, metrics)

    def get_versions(self, device_name: str) -> dict[str, Version]:
        return {name: Version(2, 1, get_version(), "irkit") for name in (device_name, *devices_in(device_name))}


class IEPlugin(Partial):
    def __init__(self, device: str, plugin_dirs: object = None) -> None:
        devices_in(device)
        self.device, self.version, self._core = device, get_version(), IECore()

    def load(self, network: IENetwork, num_requests: int = 1, config: Config | None = None) -> ExecutableNetwork:
        return self._core.load_network(network, self.device, config, num_requests)

    def get_supported_layers(self, net: IENetwork) -> set[str]:
        return set(self._core.query_network(net, self.device))

    def set_initial_affinity(self, net: IENetwork) -> None:
        devices = self._core.query_network(net, self.device)
        for name, layer in net.layers.items():
            layer.affinity = devices.get(name, "")

    def add_cpu_extension(self, extension_path: str) -> None:
        self._core.add_extension(extension_path)

    def set_config(self, config: Config) -> None:
        self._core.set_config(config, self.device)
