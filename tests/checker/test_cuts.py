import json
import shlex

import numpy as np
import pytest

import irkit
from irkit.ops.base import Fact
from tests.checker.models import IMAGE, built, convolution, errors
from tests.support import CORPUS, SAMPLES, corpus_files, needs_corpus


def cuts(model):
    """Each cut by its kind, after making sure that a cure cures."""
    found = irkit.check(model, "myriad", release="2021.4").cuts
    for cut in found:
        assert bool(errors(irkit.cut(model, outputs=cut.outputs))) == bool(cut.remaining)
    return {cut.kind: cut for cut in found}


def test_the_sample_is_cut_above_its_argmax_or_above_the_resize():
    latest, narrow = irkit.check(SAMPLES / "segmenter.xml", "myriad").cuts
    assert (latest.outputs, latest.shapes, latest.host_types) == (["scores"], [(1, 5, 128, 192)], {"ArgMax": 1})
    assert latest.transfer_bytes == 5 * 128 * 192 * 2
    assert narrow.outputs == ["classify"]
    assert 0.9 < narrow.flops_share < latest.flops_share < 1
    assert irkit.check(irkit.cut(SAMPLES / "segmenter.xml", outputs=latest.outputs), "myriad").ok


def test_the_share_counts_arithmetic():
    def make(g):
        return convolution(g, g.add("Sin", convolution(g, g.input(IMAGE), name="first")), channels=24)

    assert cuts(built(make))["latest"].flops_share == pytest.approx(0.25, abs=0.01)


def test_a_side_branch_keeps_the_other_output():
    def make(g):
        trunk = convolution(g, g.input(IMAGE), name="trunk")
        return [convolution(g, trunk, name="main"), g.add("Sin", g.add("Relu", trunk, name="side"))]

    found = cuts(built(make))
    assert set(found["latest"].outputs) == {"main", "side"}
    assert found["branch"].outputs == ["main"]


def test_a_skip_connection_around_the_blocker_becomes_an_output():
    def make(g):
        skip = convolution(g, g.input(IMAGE), name="skip")
        return g.add("Add", skip, g.add("Sin", convolution(g, skip, name="deep")))

    assert cuts(built(make))["latest"].outputs == ["skip", "deep"]


def test_one_port_of_a_split_is_named_by_its_number():
    def make(g):
        halves = g.add_many("Split", convolution(g, g.input(IMAGE)), g.ints(1), num_splits=2, name="split")
        return [g.add("Relu", halves[0], name="relu"), g.add("Sin", halves[1])]

    assert cuts(built(make))["latest"].outputs == ["split:1", "relu"]


@pytest.mark.parametrize("shape_depends_on_data", [False, True])
def test_no_cut_is_inside_a_shape_subgraph(shape_depends_on_data):
    def make(g):
        x = sized = convolution(g, g.input(IMAGE), name="data")
        if shape_depends_on_data:
            sized = g.add("NonZero", x, output=Fact((4, -1), np.int32), output_type="i32", name="found")
        size = g.add("Gather", g.add("ShapeOf", sized), g.ints([0]), g.ints(0))
        return g.add("Multiply", g.add("Sin", x), g.add("Convert", size, destination_type="f16"))

    assert cuts(built(make))["latest"].outputs == ["data", "found"][: 1 + shape_depends_on_data]


@pytest.mark.parametrize("length", [1, 20])
def test_a_cut_moves_up_when_its_own_output_would_be_refused(length):
    def make(g):
        x = convolution(g, g.input(IMAGE), name="data")
        truth = g.add("Less", x, g.filled((), np.float16), name="less")
        for _ in range(length):
            truth = g.add("LogicalNot", truth)
        return g.add("Select", truth, g.add("Sin", x), x)

    assert set(cuts(built(make))["latest"].outputs) in ({"data", "less"}, {"data"})


def test_an_early_blocker_gets_no_cut_but_the_fit_command():
    model = built(lambda g: convolution(g, g.add("Sin", g.add("Relu", g.input(IMAGE)))))
    report = irkit.check(model, "myriad", release="2021.4")
    assert not report.cuts
    assert any("useless" in each.message for each in report.findings)
    assert report.fit_command == "irkit fit model.xml -d MYRIAD --release 2021.4 -o fitted"


@pytest.mark.parametrize("name", ["a b; $(c) 'd'", "-x", "a,b"])
def test_a_name_stays_one_word_of_the_command(name):
    cut = cuts(built(lambda g: g.add("Sin", convolution(g, g.input(IMAGE), name=name))))["latest"]
    assert shlex.split(cut.command)[3:-2] in (["--output", name], [f"--output={name}"])


def pyramid(g, channels, activation="Relu"):
    x, outputs = g.input(IMAGE), []
    for level in range(2):
        x = g.add(activation, convolution(g, x, stride=2), name=f"active{level}")
        for count in channels:
            head = convolution(g, x, count, kernel=1, name=f"head{level}_{count}")
            outputs.append(g.add("Reshape", head, g.ints([1, -1]), special_zero=False))
    return g.add("Sigmoid", g.add("Concat", *outputs, axis=1))


@pytest.mark.parametrize("channels", [[21], [64, 7]])
def test_yolo_heads_are_offered_when_nothing_is_refused(channels):
    (cut,) = cuts(built(lambda g: pyramid(g, channels))).values()
    assert cut.outputs == [f"head{level}_{count}" for level in range(2) for count in channels]


def test_yolo_heads_list_the_blockers_above_them():
    assert cuts(built(lambda g: pyramid(g, [21], "Sin")))["yolo-heads"].remaining == ["active0", "active1"]


@pytest.mark.parametrize("channels", [[256], [6, 24]])
def test_another_pyramid_is_no_yolo(channels):
    assert cuts(built(lambda g: pyramid(g, channels))) == {}


@pytest.mark.parametrize("path", corpus_files("topologies/*.xml"))
def test_published_models_have_exactly_their_yolo_heads(path):
    sources = {each["file"]: each for each in json.loads((path.parent / "sources.json").read_text())}
    model = irkit.load(path)
    last = "convolution" if model.is_legacy else "next"
    expected = {head[last] for head in sources[path.name].get("head_convolutions", [])}
    offered = [cut for cut in irkit.check(model, "cpu").cuts if cut.kind == "yolo-heads"]
    assert {name for cut in offered for name in cut.outputs} == expected


@needs_corpus
@pytest.mark.parametrize(
    ("file", "release", "blocker", "output"),
    [
        ("models/deeplabv3-argmax-v3-fp16/model.xml", "2018R4", "ArgMax", "ResizeBilinear_3"),
        ("topologies/semantic-segmentation-adas-0001-v4-fp16.xml", None, "argmax", "Rectify/Mul_"),
    ],
)
def test_published_segmenters(file, release, blocker, output):
    assert errors(CORPUS / file, release=release) == [("unsupported-layer", blocker)]
    assert irkit.check(CORPUS / file, "myriad", release=release).cuts[0].outputs == [output]
    assert errors(irkit.cut(CORPUS / file, outputs=[output]), release=release) == []
