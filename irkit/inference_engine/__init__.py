"""Stands in for `openvino.inference_engine`, the Python API of 2018 to 2021. See docs/old-scripts.md."""

from irkit.inference_engine.core import IECore, IEPlugin, get_version, read_network
from irkit.inference_engine.data import Blob, DataPtr, InputInfoPtr, TensorDesc
from irkit.inference_engine.execution import ExecutableNetwork, InferRequest, StatusCode, WaitMode
from irkit.inference_engine.network import IENetwork
from irkit.inference_engine.preprocessing import ColorFormat, MeanVariant, PreProcessInfo, ResizeAlgorithm

__all__ = [
    "Blob",
    "ColorFormat",
    "DataPtr",
    "ExecutableNetwork",
    "IECore",
    "IENetwork",
    "IEPlugin",
    "InferRequest",
    "InputInfoPtr",
    "MeanVariant",
    "PreProcessInfo",
    "ResizeAlgorithm",
    "StatusCode",
    "TensorDesc",
    "WaitMode",
    "get_version",
    "read_network",
]
__version__ = get_version()
