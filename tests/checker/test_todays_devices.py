"""The expected answers are those of the vendor's compilers."""

import json

import numpy as np
import pytest

import irkit
from irkit.checker.profiles import resolve_target
from irkit.ir.attributes import Attributes
from irkit.ir.model import Element
from irkit.ops.base import Fact
from tests.checker.agreement import predict
from tests.checker.legacy_probes import LegacyGraph
from tests.checker.models import IMAGE, built, convolution, errors
from tests.checker.test_releases import packed_weights
from tests.support import CORPUS, needs_corpus


def rules(model, device, release="2026.5"):
    return [rule for rule, _ in errors(model, device, release)]


@pytest.mark.parametrize(
    ("device", "release"),
    [
        ("npu", "2024.6"),
        ("npu", "2026.5"),
        ("gpu", "2021.1"),
        ("gpu", "2026.5"),
        ("cpu", "2020.4"),
        ("myriad", "2021.2"),
    ],
)
def test_common_ops_are_known(device, release):
    model = built(lambda g: g.add("Relu", convolution(g, g.input(IMAGE))))
    assert irkit.check(model, device, release=release).verdict == "supported"


@pytest.mark.parametrize(
    ("make", "refusing"),
    [
        (lambda g: g.add("Sqrt", g.input(IMAGE, np.int64)), {"npu", "gpu"}),
        (lambda g: g.add("Power", g.input(IMAGE, np.int32), g.input(IMAGE, np.int32)), {"gpu"}),
        (lambda g: g.add("Relu", g.input((1, 2, 2, 2, 2, 2))), {"npu"}),
        (lambda g: g.add("Selu", g.input(IMAGE), g.input((1,)), np.ones(1)), {"npu", "gpu", "cpu"}),
        (lambda g: g.add("Selu", g.input(IMAGE), np.ones(1), np.ones(1)), set()),
    ],
)
def test_limits_on_types_ranks_and_operands(make, refusing):
    assert {device for device in ("npu", "gpu", "cpu") if rules(built(make, 11), device)} == refusing


@pytest.mark.parametrize(
    ("kind", "refusing"), [("u4", set()), ("nf4", {"NPU3720"}), ("f8e4m3", {"NPU3720", "NPU", "Lunar Lake"})]
)
def test_the_platforms_differ_in_their_weights(kind, refusing):
    platforms = ("NPU3720", "NPU", "Lunar Lake", "NPU.5010")
    assert {each for each in platforms if rules(packed_weights(kind), each)} == refusing


@pytest.mark.parametrize(
    ("shape", "layout", "release", "expected"),
    [
        ("?,8,16,16", None, "2026.5", ["dynamic-input"]),
        ("?,8,16,16", "[N,C,H,W]", "2026.5", []),
        ("1..4,8,16,16", None, "2026.5", []),
        ("1,8,8..32,16", None, "2026.5", ["dynamic-input"]),
        ("1,8,8..32,16", None, "2026.0", []),
        ("1,8,?,16", None, "2026.0", ["dynamic-input-unbounded"]),
    ],
)
def test_the_npu_takes_few_open_sizes(shape, layout, release, expected):
    sizes = [int(size) if size.isdecimal() else -1 for size in shape.split(",")]
    model = built(lambda g: g.add("Relu", g.input(sizes)), 11)
    model.layers[0].attributes["shape"] = shape
    if layout:
        recorded = Element("attribute", Attributes(name="layout", version="0", layout=layout))
        model.layers[0].outputs[0].extras = (Element("rt_info", children=(recorded,)),)
    assert rules(model, "npu", release) == expected


@pytest.mark.parametrize(
    ("dtype", "channels", "expected"), [(np.int32, 1, "refused"), (np.int16, 8, "supported"), (np.int8, 1, "supported")]
)
def test_the_cpu_quantises_wide_integers_only_by_channel(dtype, channels, expected):
    def make(g):
        low, high = (g.const(np.full((1, channels, 1, 1), each), dtype) for each in (0, 6))
        return g.add(
            "FakeQuantize", g.input(IMAGE, dtype), low, high, low, high, levels=256, output=Fact(IMAGE, np.dtype(dtype))
        )

    assert predict(built(make, 11), resolve_target("cpu", "2024.6")) == expected


@pytest.mark.parametrize("device", ["cpu", "gpu", "npu"])
def test_an_input_of_open_rank_gets_the_command_that_fixes_it(device):
    model = built(lambda g: g.add("Relu", g.input(())), 11)
    model.layers[0].attributes["shape"] = "..."
    steps = [each.next_step for each in irkit.check(model, device).findings if each.severity == "error"]
    assert any("--input_shape" in step and "-o static.xml" in step for step in steps)


def test_a_legacy_file_is_judged_as_it_would_be_after_conversion():
    g = LegacyGraph()
    g.add("ReLU", g.input((1, 2, 2, 2, 2, 2)), name="it")
    assert {("ir-version", None), ("rank", "it")} <= set(errors(g.model, "npu", "2026.5"))


@needs_corpus
def test_the_recorded_verdicts():
    rows = json.loads((CORPUS / "probes/verdicts.json").read_text())
    small = [row for row in rows if not row["case"].endswith("/model")]
    models = {case: irkit.load(CORPUS / "probes" / f"{case}.xml") for case in {row["case"] for row in small}}
    wrong = [
        (row["case"], row["device"], row["release"])
        for row in small
        if predict(models[row["case"]], resolve_target(row["device"], row["release"]))
        != ("supported" if row["compiles"] else "refused")
    ]
    assert len(wrong) <= 0.005 * len(small), wrong


def test_a_recent_probe_depends_on_its_seed_alone():
    probes = pytest.importorskip("tests.checker.recent_probes")
    (name, first), (same_name, second) = probes.recent_probe(7), probes.recent_probe(7)
    assert (name, [each.shape for each in first.inputs]) == (same_name, [each.shape for each in second.inputs])
