import numpy as np
import pytest

import irkit
from irkit.checker.profiles import resolve_target
from irkit.ir.attributes import Attributes
from irkit.ir.element_types import element_type
from irkit.ir.model import Element
from irkit.ir.provenance import producer
from irkit.ir.weights import Blob
from tests.checker.models import IMAGE, built, errors


def attention(g):
    x = g.input((1, 2, 4, 8), np.float32)
    return g.add("ScaledDotProductAttention", x, x, x, causal=False, name="it")


def packed_weights(kind):
    def make(g):
        weights = g.stored_const(
            Blob.of(np.arange(27, 27 + element_type(kind).bits, dtype=np.uint8)),
            element_type(kind),
            (8,),
            name="weights",
        )
        return g.add("Add", g.input((8,), np.float32), g.add("Convert", weights, destination_type="f32"))

    return built(make, 11)


def resize(g):
    options = {"mode": "cubic", "shape_calculation_mode": "sizes"}
    return g.add("Interpolate", g.input(IMAGE), [32, 32], [2, 3], opset=11, name="resize", **options)


@pytest.mark.parametrize(("release", "opset"), [("2022.2", 9), ("2023.0", 11), ("2024.6.0", 15), ("2026.2", 17)])
def test_the_highest_opset_of_a_release(release, opset):
    assert resolve_target("gpu", release).opset == opset


def test_an_op_may_join_its_opset_a_release_later():
    model = built(attention, 11)
    assert errors(model, "cpu", "2023.2") == [("opset", "it")]
    assert errors(model, "cpu", "2023.3") == []
    assert errors(irkit.convert(model, release="2023.2"), "cpu", "2023.2") == []


@pytest.mark.parametrize(
    ("kind", "release", "refused", "stored"),
    [("nf4", "2023.1", True, "f32"), ("nf4", "2023.2", False, "nf4"), ("u2", "2024.6", False, "u8")],
)
def test_weights_are_unpacked_for_a_release_that_lacks_or_misreads_their_type(kind, release, refused, stored):
    model = packed_weights(kind)
    assert errors(model, "cpu", release) == [("unread-type", "weights")] * refused
    converted = irkit.convert(model, release=release)
    assert [layer.attributes["element_type"] for layer in converted.layers if layer.is_constant] == [stored]


def test_a_release_newer_than_the_profile_is_judged_as_the_last():
    report = irkit.check(built(attention, 11), "gpu", release="2027.1")
    assert (report.target.release, report.verdict) == ("2026.5", "supported")
    assert any("2027.1" in each.message for each in report.findings if each.rule == "newer-release")


@pytest.mark.parametrize(("device", "release"), [("myriad", "2027.1"), ("npu", "2022.3"), ("cpu", "2024.9")])
def test_a_release_that_never_drove_the_device(device, release):
    with pytest.raises(irkit.IrkitError, match="has no release"):
        resolve_target(device, release)


@pytest.mark.parametrize(
    ("record", "device", "release"),
    [
        (Element("info", Attributes(name="OpenVINO Runtime", value="2025.4.1-20426-releases/2025/4")), "gpu", "2025.4"),
        (Element("Runtime_version", Attributes(value="2024.1.0-15008-f4afc983258")), "npu", "2024.1"),
        (Element("Runtime_version", Attributes(value="custom_releases/2023/3_ceeafaf64f3")), "cpu", "2023.3"),
        (Element("MO_version", Attributes(value="2022.1.0-7019-cdb9bec7210")), "npu", "2026.5"),
    ],
)
def test_the_maker_is_read_from_every_record(record, device, release):
    model = built(attention, 11)
    model.extras = (Element("rt_info", children=(record,)),)
    assert record.attributes["value"] in producer(model)
    assert resolve_target(device, model=model).release == release


def test_an_opset_error_does_not_hide_the_limit_on_the_same_layer():
    assert errors(built(resize, 11), "myriad", "2022.3") == [("opset", "resize"), ("interpolate-mode", "resize")]


@pytest.mark.parametrize("may_skip", [False, True])
@pytest.mark.parametrize(("axes", "named", "shape"), [([0], [], (2, 1, 3, 1)), ([0, -1], [[3]], (2, 1, 3))])
def test_a_lowered_squeeze_names_only_axes_of_size_1(axes, named, shape, may_skip):
    """2023.3 mistakes any other."""
    model = built(lambda g: g.add("Squeeze", g.input((2, 1, 3, 1)), axes, opset=15, allow_axis_skip=may_skip), 11)
    lowered = irkit.convert(model, release="2023.3")
    operands = [lowered.layer(each.sources[1].layer) for each in lowered.find(type="Squeeze")]
    assert [lowered.constant(each).tolist() for each in operands] == named
    assert lowered.outputs[0].shape == shape
