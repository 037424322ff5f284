import math

import numpy as np
import pytest

import irkit
from tests.diagnosis.models import chain, finish, overflowing, ramp, start, times
from tests.support import CORPUS, SAMPLES, needs_corpus

FACTORS = {"a": 2, "b": 3, "c": 5}


def errors(found):
    return {layer.name: (round(layer.error, 4), round(layer.own_error, 4)) for layer in found.layers}


def test_a_changed_weight_is_one_layers_own_error():
    found = irkit.compare(chain(FACTORS), ramp(), against=chain({**FACTORS, "b": 3.3}))
    assert errors(found) == {"x": (0, 0), "a": (0, 0), "b": (0.1, 0.1), "c": (0.1, 0)}
    assert not found.ok
    assert "first layer that differs is 'b'" in found.verdict


def test_models_with_no_name_in_common_pair_their_outputs():
    assert irkit.compare(chain(FACTORS), ramp(), against=chain({"all": 30})).ok
    assert not irkit.compare(chain(FACTORS), ramp(), against=chain({"all": 30.1})).ok


def test_branches_may_run_in_another_order():
    def model(order):
        builder, x = start()
        made = {name: times(builder, x, FACTORS[name], name) for name in order}
        return finish(builder, builder.add("Subtract", made["a"], made["b"], name="out"))

    found = irkit.compare(model("ab"), ramp(), against=model("ba"))
    assert errors(found) == dict.fromkeys(["x", "a", "b", "out"], (0, 0))


def test_a_cut_model_is_compared_where_it_ends():
    path = SAMPLES / "segmenter.xml"
    found = irkit.compare(path, against=irkit.cut(path, outputs=["conv2"]))
    assert (found.ok, [output.name for output in found.outputs]) == (True, ["conv2"])
    assert "'argmax'" in found.notes[0]


def test_an_output_of_another_shape_differs():
    builder, x = start()
    other = finish(builder, builder.add("Concat", x, x, axis=1, name="c"))
    assert irkit.compare(chain(FACTORS), ramp(), against=other).outputs[0].error == math.inf


def test_saved_tensors_show_where_a_device_went_wrong():
    x = ramp()
    found = irkit.compare(chain(FACTORS), x, against={"a": 2 * x, "c": (33 * x).ravel(), "spare": x})
    assert errors(found) == {"a": (0, 0), "c": (0.1, 0.1)}
    assert "FP16 does not explain it" in found.verdict
    assert "'spare'" in found.notes[0]


def test_saved_tensors_serve_as_exact_inputs(tmp_path):
    x = ramp()
    np.savez(tmp_path / "device.npz", a=2.2 * x, c=33 * x)
    assert errors(irkit.compare(chain(FACTORS), x, against=tmp_path / "device.npz")) == {"a": (0.1, 0.1), "c": (0.1, 0)}


@pytest.mark.parametrize("ceiling", [np.inf, 65504])
def test_a_device_that_overflows_or_saturates_is_explained(ceiling):
    big = np.full_like(ramp(), ceiling)
    found = irkit.compare(overflowing(), ramp(), against={"big": big, "out": big * 1e-5})
    assert (found.ok, found.first_overflow) == (False, "big")
    assert "FP16 can explain it" in found.verdict
    assert found.remedies


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ({}, "no tensors"),
        ({"cc": ramp()}, "Nearest: 'c'"),
        ({"c": ramp().transpose(0, 2, 3, 1)}, r"\[1,8,8,4\].*\[1,4,8,8\]"),
        ({"c": "text"}, "not real numbers"),
    ],
)
def test_saved_tensors_that_do_not_fit_are_refused(saved, message):
    with pytest.raises(irkit.IrkitError, match=message):
        irkit.compare(chain(FACTORS), ramp(), against=saved)


@needs_corpus
@pytest.mark.parametrize("name", ["face-detection-retail-0004-v4-fp16", "face-detection-retail-0004-v11-fp16"])
def test_the_vendors_boxes_agree_until_the_picture_is_mirrored(name):
    case = CORPUS / "models" / name
    [x] = np.load(case / "inputs.npz").values()
    found = irkit.compare(case / "model.xml", x, against=case / "expected.npz", rtol=1e-3)
    assert (found.ok, found.outputs[0].kind) == (True, "detections")

    mirrored = irkit.compare(case / "model.xml", x[..., ::-1], against=case / "expected.npz")
    assert not mirrored.ok
    assert "FP16 does not explain it" in mirrored.verdict
