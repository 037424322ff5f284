"""One engine on one model, in a process of its own: `python -m benchmarks.trial JSON` prints its figures as JSON."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.text import JOBS

_COMPARED_VALUES = 2000


@dataclass(frozen=True)
class Trial:
    engine: str
    xml: str
    threads: int = 1
    precision: str = "f32"
    seconds: float = 1.0
    runs: int = 3
    """It ends when it has run both so long and so often."""
    convolution_only: bool = False
    """Takes the engine's own timing of the convolution, without the changes of layout around it."""
    job: str | None = None
    """One of `benchmarks.text`, in place of the same input again and again."""
    is_comparable: bool = True
    """Whether every engine should give the same values."""

    def run(self, environment: Mapping[str, str]) -> dict[str, Any]:
        command = [sys.executable, "-m", "benchmarks.trial", json.dumps(asdict(self))]
        # An installed package has its bytecode, so a checkout must be allowed to write it.
        environment = {**os.environ, "CI": "true", "PYTHONDONTWRITEBYTECODE": "", **environment}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{self.engine} failed on {self.xml}:\n{done.stderr}")
        return json.loads(done.stdout.splitlines()[-1])


class Engine(NamedTuple):
    inputs: dict[str, tuple[int, ...]]
    call: Callable[[Any], np.ndarray]
    convolution_seconds: Callable[[list[np.ndarray]], float] | None = None


def _irkit(trial: Trial) -> Engine:
    import irkit

    network = irkit.compile(trial.xml, trial.precision, trial.threads)

    def convolution_seconds(feed: list[np.ndarray]) -> float:
        from irkit.runtime.measuring import measure

        return sum(
            step.seconds for step in measure(network, feed, 5).steps if step.layers and step.kernel != "transpose"
        )

    call = network.session() if trial.job == "generate" else network
    return Engine({port.name: port.shape for port in network.inputs}, lambda feed: call(feed)[0], convolution_seconds)


def _openvino(trial: Trial) -> Engine:
    import openvino

    settings: dict[str, Any] = {"INFERENCE_NUM_THREADS": trial.threads, "PERF_COUNT": trial.convolution_only}
    if trial.precision != "default":
        settings["INFERENCE_PRECISION_HINT"] = trial.precision
    compiled = openvino.Core().compile_model(trial.xml, "CPU", settings)
    request = compiled.create_infer_request()

    def convolution_seconds(feed: list[np.ndarray]) -> float:
        request.infer(feed)
        return sum(each.real_time.total_seconds() for each in request.profiling_info if each.node_type == "Convolution")

    inputs = {
        port.any_name if port.names else port.node.friendly_name: tuple(
            size.get_length() if size.is_static else -1 for size in port.partial_shape
        )
        for port in compiled.inputs
    }
    return Engine(inputs, lambda feed: request.infer(feed, True)[0], convolution_seconds)


def _onnxruntime(trial: Trial) -> Engine:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = trial.threads
    session = onnxruntime.InferenceSession(Path(trial.xml).with_suffix(".onnx"), options)
    names = [port.name for port in session.get_inputs()]
    return Engine(
        {port.name: tuple(port.shape) for port in session.get_inputs()},
        lambda feed: session.run(None, dict(zip(names, feed, strict=True)))[0],
    )


def _peak_megabytes() -> float:
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, getrusage starts from the parent's peak
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def _figures(trial: Trial) -> dict[str, Any]:
    began = time.perf_counter()
    engine = {"irkit": _irkit, "openvino": _openvino, "onnxruntime": _onnxruntime}[trial.engine](trial)
    random = np.random.default_rng(0)
    later = list(JOBS[trial.job](engine.inputs)) if trial.job else []
    feed: Any = later.pop(0) if later else [random.random(shape, np.float32) for shape in engine.inputs.values()]
    output = engine.call(feed).ravel()
    start, first_peak = time.perf_counter() - began, _peak_megabytes()
    values = output[:: output.size // _COMPARED_VALUES | 1].tolist()
    del output
    times: list[float] = []
    end = time.perf_counter() + trial.seconds
    while later or (not trial.job and (len(times) < trial.runs or time.perf_counter() < end)):
        feed = later.pop(0) if later else feed
        began = time.perf_counter()
        if trial.convolution_only and engine.convolution_seconds:
            times.append(engine.convolution_seconds(feed))
        else:
            engine.call(feed)
            times.append(time.perf_counter() - began)
    return {
        "run": statistics.mean(times) if trial.job else statistics.median(times),  # planning is part of a job
        "start": start,
        "first_peak": first_peak,
        "peak": _peak_megabytes(),
        "values": values,
    }


if __name__ == "__main__":
    print(json.dumps(_figures(Trial(**json.loads(sys.argv[1])))))
