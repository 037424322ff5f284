"""A random graph keeps its outputs through every edit and export."""

import numpy as np
import pytest

import irkit
from irkit.ir.graph import consumers
from tests.fuzz.graphs import DEEP_TOLERANCE, other_feeds, random_graph, seeds
from tests.onnx.peer import on_onnx_runtime
from tests.ops.peer import core, ov
from tests.runtime.networks import assert_close


class Case:
    """A random graph on disk, with a feed and the outputs of the NumPy definitions."""

    def __init__(self, seed, folder):
        self.seed, self.folder = seed, folder
        model, self.feed = random_graph(400_000 + seed)
        self.model = irkit.load(self.saved(model, "graph"))
        self.expected = irkit.run(self.model, self.feed, backend="reference")
        # A repaired resize may give a size that a later layer refuses, and OpenVINO does not check a PReLU's slopes.
        self.may_refuse_more_sizes = any(layer.kind in ("interpolate", "prelu") for layer in model.layers)

    def saved(self, model, name):
        """OpenVINO must read each file, and find the shapes that its ports state."""
        model.save(path := self.folder / f"{name}.xml")
        for theirs, ours in zip(core().read_model(path).outputs, model.outputs, strict=True):
            assert theirs.partial_shape.compatible(ov.PartialShape(ours.shape))
        return path

    def assert_outputs(self, found):
        assert_close([found[name] for name in self.expected], self.expected, DEEP_TOLERANCE)

    def reshaped_by_openvino(self, feed):
        """The path of the graph at the sizes of the feed, or None if it cannot take them."""
        graph = core().read_model(self.model.path)
        try:
            graph.reshape({x.output(0): ov.PartialShape(feed[x.friendly_name].shape) for x in graph.get_parameters()})
        except RuntimeError:
            return None
        ov.save_model(graph, path := self.folder / "theirs.xml", compress_to_fp16=False)
        return path


@pytest.fixture(scope="module", params=seeds(25))
def case(request, tmp_path_factory):
    return Case(request.param, tmp_path_factory.mktemp("graph"))


def test_export_to_onnx(case):
    """ONNX Runtime vouches for the definitions too. OpenVINO cannot: its CPU plugin gets some of these graphs wrong."""
    case.assert_outputs(on_onnx_runtime(irkit.to_onnx(case.model), case.feed))


def test_convert_for_an_old_release(case):
    old = irkit.convert(case.model, release=("2021.4", "2022.3", "2020.4")[case.seed % 3])
    case.assert_outputs(irkit.run(case.saved(old, "old"), case.feed, threads=1))


def test_fit(case):
    irkit.fit(case.model, "myriad", "2021.4").save(case.folder / "plan")
    case.assert_outputs(irkit.load_plan(case.folder / "plan")(case.feed))


def test_reshape(case):
    """irkit agrees with OpenVINO, except where it says that it has repaired a layer."""
    for feed in other_feeds(case.feed, case.seed):
        repairs, shapes = [], {name: each.shape for name, each in feed.items()}
        theirs = case.reshaped_by_openvino(feed)
        try:
            ours = irkit.reshape(case.model, shapes, on_repair=repairs.append)
        except irkit.IrkitError:
            assert theirs is None or case.may_refuse_more_sizes
            continue
        expected = irkit.run(ours if repairs else theirs, feed, backend="reference")
        assert_close(irkit.run(case.saved(ours, "ours"), feed, threads=1), expected, DEEP_TOLERANCE)


def test_the_two_sides_of_a_cut_make_the_whole(case):
    computed = [ref for ref in consumers(case.model) if case.model.layer(ref.layer).inputs]
    ref = computed[np.random.default_rng(case.seed).integers(len(computed))]
    name = f"{case.model.layer(ref.layer).name}:{ref.port}"
    head, tail = irkit.cut(case.model, outputs=[name]), irkit.cut(case.model, inputs=[name])
    middle = irkit.run(case.saved(head, "head"), {x.name: case.feed[x.name] for x in head.inputs}, backend="reference")
    assert_close(irkit.run(case.model, case.feed, threads=1, outputs=[name]), middle, DEEP_TOLERANCE)
    feed = {x.name: case.feed.get(x.name, middle[0]) for x in tail.inputs}
    case.assert_outputs(irkit.run(case.saved(tail, "tail"), feed, threads=1))
