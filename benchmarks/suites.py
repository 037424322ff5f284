"""Each suite yields the rows of one table, the heading first. A ratio is irkit over the peer: below 1 is a win."""

import statistics
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import irkit
from benchmarks.networks import NETWORKS, Shape, resnet50_convolutions, written
from benchmarks.trial import Trial
from irkit.analysis.cost import layer_flops
from irkit.analysis.facts import quantizers
from irkit.ir.model import Layer
from irkit.kernels.processor import processor
from irkit.runtime.measuring import peak_flops

Rows = Iterator[Sequence[str]]
ENGINES = ("irkit", "openvino", "onnxruntime")
_AVX2_ONLY = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+f16c", "ONEDNN_MAX_CPU_ISA": "AVX2"}


@dataclass
class Bench:
    folder: Path
    rounds: int
    models: Sequence[Path]

    def network(self, name: str, shape: Shape | None = None) -> str:
        build, usual = NETWORKS[name]
        return str(written(self.folder, name, build, shape or usual))

    def race(self, trials: Sequence[Trial], environment: Mapping[str, str] | None = None) -> list[dict[str, float]]:
        """The trials take turns, so that a slow minute hits them alike. Each figure is its best of the rounds."""
        rounds = [[trial.run(environment or {}) for trial in trials] for _ in range(self.rounds)]
        _require_agreement(trials, rounds[0])
        keys = [key for key in rounds[0][0] if key != "values"]
        return [{key: min(each[key] for each in own) for key in keys} for own in zip(*rounds, strict=True)]


def _require_agreement(trials: Sequence[Trial], results: Sequence[dict[str, Any]]) -> None:
    """All but a few values, since a near tie may flip a label or reorder two boxes."""
    ours = np.array(results[0]["values"])
    for trial, result in zip(trials[1:], results[1:], strict=True):
        if trial.is_comparable and (trial.xml, trial.precision) == (trials[0].xml, trials[0].precision):
            theirs = np.array(result["values"])
            if np.mean(np.abs(ours - theirs) <= 1e-3 * np.abs(theirs).max()) < 0.98:
                sys.exit(f"irkit and {trial.engine} disagree on {trial.xml}.")


def _milliseconds(figures: Mapping[str, float]) -> str:
    return f"{1e3 * figures['run']:.3g}" if figures["run"] < 1 else f"{1e3 * figures['run']:.0f}"


def _mean(ratios: Sequence[float]) -> str:
    return f"**{statistics.geometric_mean(ratios):.2f}**"


def networks(bench: Bench) -> Rows:
    yield "Network", "Threads", "irkit, ms", "OpenVINO, ms", "ONNX Runtime, ms", "Ratio", "Share of peak"
    for threads in (1, 2):
        ratios = []
        for name in NETWORKS:
            xml = bench.network(name)
            ours, *peers = bench.race([Trial(engine, xml, threads) for engine in ENGINES])
            ratios.append(ours["run"] / min(peer["run"] for peer in peers))
            model = irkit.load(xml)
            share = sum(layer_flops(model, layer) for layer in model.layers) / ours["run"] / peak_flops(threads)
            yield name, str(threads), *map(_milliseconds, (ours, *peers)), f"{ratios[-1]:.2f}", f"{share:.0%}"
        yield "**geometric mean**", str(threads), "", "", "", _mean(ratios), ""


def modes(bench: Bench) -> Rows:
    """A column that this processor cannot fill, or that would repeat `networks`, is left out."""
    import openvino

    has_bf16 = "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    has_more_than_avx2 = processor().instructions == "AVX-512"
    yield (
        "Network",
        "FP16 over irkit's FP32",
        *["Over OpenVINO's default bf16"] * has_bf16,
        *["Both held to AVX2, over OpenVINO"] * has_more_than_avx2,
    )
    for name in NETWORKS:
        xml = bench.network(name)
        trials = [
            Trial("irkit", xml),
            Trial("irkit", xml, precision="f16"),
            Trial("openvino", xml, precision="default"),
        ]
        full, half, *default = bench.race(trials[: 2 + has_bf16])
        ratios = [half["run"] / full["run"], *(full["run"] / each["run"] for each in default)]
        if has_more_than_avx2:
            ours, theirs = bench.race([Trial(engine, xml) for engine in ENGINES[:2]], _AVX2_ONLY)
            ratios.append(ours["run"] / theirs["run"])
        yield name, *(f"{ratio:.2f}" for ratio in ratios)


def start(bench: Bench) -> Rows:
    yield (
        "Network",
        "OpenVINO's start, s",
        "Warm cache, ratio",
        "Cold cache, ratio",
        "Peak memory, MB",
        "Over the better peer",
    )
    for name in NETWORKS:
        trials = [Trial(engine, bench.network(name), seconds=0) for engine in ENGINES]
        trials[0].run({})
        ours, vendor, other = bench.race(trials)
        with tempfile.TemporaryDirectory() as empty:
            cold = trials[0].run({"IRKIT_CACHE_DIR": empty})
        starts = (f"{each['start'] / vendor['start']:.1f}" for each in (ours, cold))
        yield (
            name,
            f"{vendor['start']:.2f}",
            *starts,
            f"{ours['peak']:.0f}",
            f"{ours['peak'] / min(vendor['peak'], other['peak']):.2f}",
        )


def scaling(bench: Bench) -> Rows:
    yield "Change", "Time grows by", "Peak memory grows by"
    cases: list[tuple[str, str, Shape, Shape]] = [
        ("resnet50, batch 1 to 10", "resnet50", (1, 3, 224, 224), (10, 3, 224, 224)),
        ("mobilenet_v1, batch 1 to 10", "mobilenet_v1", (1, 3, 128, 128), (10, 3, 128, 128)),
        ("mobilenet_v1, 128x128 to 256x640", "mobilenet_v1", (1, 3, 128, 128), (1, 3, 256, 640)),
        ("shufflenet_v2, batch 1 to 10", "shufflenet_v2", (1, 3, 112, 112), (10, 3, 112, 112)),
        ("adas, 512x512 to 1024x2560", "adas", (1, 3, 512, 512), (1, 3, 1024, 2560)),
    ]
    for label, name, *shapes in cases:
        small, large = bench.race([Trial("irkit", bench.network(name, shape)) for shape in shapes])
        yield label, f"{large['run'] / small['run']:.1f}", f"{large['peak'] / small['peak']:.1f}"
    long = Trial("irkit", bench.network("mobilenet_v1"), runs=1000).run({})
    yield "mobilenet_v1, run 1 to run 1,000", "", f"{long['peak'] / long['first_peak']:.2f}"


def convolutions(bench: Bench) -> Rows:
    kinds = [(batch, alone) for alone in (True, False) for batch in (1, 16)]
    yield "Convolution", *(f"{'Alone' if alone else 'As a model'}, batch {batch}" for batch, alone in kinds)
    columns: list[list[float]] = [[] for _ in kinds]
    for inputs, side, *sizes in resnet50_convolutions():
        label = "{2}x{2}/{3}, {4} to {1}, {0}x{0}".format(side, *sizes, inputs)
        for (batch, alone), ratios in zip(kinds, columns, strict=True):
            name = "conv" + "-".join(map(str, sizes))
            xml = written(
                bench.folder,
                name,
                lambda net, sizes=sizes: net.convolve(net.input, *sizes).name,
                (batch, inputs, side, side),
            )
            ours, theirs = bench.race(
                [Trial(engine, str(xml), seconds=0.2, convolution_only=alone) for engine in ENGINES[:2]]
            )
            ratios.append(ours["run"] / theirs["run"])
        yield label, *(f"{ratios[-1]:.2f}" for ratios in columns)
    yield "**geometric mean**", *map(_mean, columns)


def _chooses_rows(layer: Layer) -> bool:
    """On random input many scores tie, and then the choice is open. An ArgMax flips only a few labels."""
    if layer.kind == "topk":
        return layer.outputs[0].shape[layer.attributes.integer("axis")] != 1
    return layer.kind == "nonmaxsuppression"


def models(bench: Bench) -> Rows:
    """The static float ones among `--models`, each as IR v11 so that OpenVINO can read it."""
    yield "Model", "irkit, ms", "OpenVINO, ms", "Ratio"
    ratios = []
    for path in bench.models:
        model, name = irkit.load(path), _name(path)
        if quantizers(model) or any(-1 in port.shape for port in model.inputs):
            continue
        if model.is_legacy:
            irkit.convert(model, ir_version=11).save(path := bench.folder / f"{name}.xml")
        is_comparable = not any(map(_chooses_rows, model.layers))
        trials = [Trial(engine, str(path), seconds=0.5, is_comparable=is_comparable) for engine in ENGINES[:2]]
        ours, theirs = bench.race(trials)
        ratios.append(ours["run"] / theirs["run"])
        yield name, _milliseconds(ours), _milliseconds(theirs), f"{ratios[-1]:.2f}"
    if ratios:
        yield "**geometric mean**", "", "", _mean(ratios)


def quantised(bench: Bench) -> Rows:
    """The static ones among `--models` that OpenVINO reads and runs on its own integer kernels, which may saturate."""
    yield "Model", "Threads", "irkit, ms", "OpenVINO, ms", "Ratio", "Peak memory, ratio"
    for threads in (1, 2):
        ratios = []
        for path in bench.models:
            model = irkit.load(path)
            if quantizers(model) and not model.is_legacy and all(-1 not in port.shape for port in model.inputs):
                trials = [Trial(engine, str(path), threads, is_comparable=False) for engine in ENGINES[:2]]
                ours, theirs = bench.race(trials)
                ratios.append(ours["run"] / theirs["run"])
                times, memory = map(_milliseconds, (ours, theirs)), ours["peak"] / theirs["peak"]
                yield _name(path), str(threads), *times, f"{ratios[-1]:.2f}", f"{memory:.2f}"
        if ratios:
            yield "**geometric mean**", str(threads), "", "", _mean(ratios), ""


def text(bench: Bench) -> Rows:
    """Those among `--models` that take tokens. One with state generates, and the others read sentences."""
    yield "Model", "Job", "Threads", "irkit, ms", "OpenVINO, ms", "Ratio", "Peak memory, ratio"
    for threads in (1, 2):
        ratios = []
        for path in bench.models:
            model = irkit.load(path)
            if any(port.name.endswith("input_ids") for port in model.inputs):
                job = "generate" if any(layer.kind == "assign" for layer in model.layers) else "varied"
                # OpenVINO's defaults round a decoder's cache and the operands of compressed weights to 8 bits.
                trials = [Trial(engine, str(path), threads, job=job, is_comparable=False) for engine in ENGINES[:2]]
                ours, theirs = bench.race(trials)
                ratios.append(ours["run"] / theirs["run"])
                times, memory = map(_milliseconds, (ours, theirs)), ours["peak"] / theirs["peak"]
                yield _name(path), job, str(threads), *times, f"{ratios[-1]:.2f}", f"{memory:.2f}"
        if ratios:
            yield "**geometric mean**", "", str(threads), "", "", _mean(ratios), ""


def _name(path: Path) -> str:
    return path.parent.name if path.stem.endswith("model") else path.stem


SUITES = {suite.__name__: suite for suite in (networks, modes, start, scaling, convolutions, models, quantised, text)}
