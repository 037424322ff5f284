"""What an upgrade keeps, and what it refuses."""

import numpy as np
import pytest

import irkit
from irkit.errors import ModelError, UnsupportedError
from irkit.ir.attributes import Attributes
from irkit.ir.model import Element
from irkit.ir.weights import WeightsFile
from irkit.legacy.shapes import infer_layer
from irkit.legacy.upgrade import upgrade
from irkit.ops.base import Undetermined
from tests.legacy.building import Fed, OneLayer
from tests.support import SAMPLES, corpus_files

MAP = (1, 4, 6, 8)
CONVOLUTION = {"kernel": (3, 3), "output": 2}


def loaded(layer, folder):
    return irkit.load(layer.write(folder)[0])


def test_names_shapes_and_origins_survive():
    model = irkit.load(SAMPLES / "segmenter.xml")
    upgraded = upgrade(model)
    made = upgraded.model
    assert (made.ir_version, made.inputs, made.outputs) == (11, model.inputs, model.outputs)
    for layer in model.layers:
        ref = upgraded.tensors[layer.refs[0]]
        assert made.layer(ref.layer).name == made.layer(ref.layer).origin == made.tensor_name(ref) == layer.name
        assert made.port(ref).shape == layer.outputs[0].shape


def test_fp16_weights_stay_mapped_and_need_not_be_there(sample):
    sample.with_suffix(".bin").unlink()
    model = irkit.load(sample)
    blobs = [blob for layer in upgrade(model).model.layers for blob in layer.blobs.values()]
    mapped = sum(blob.size for blob in blobs if isinstance(blob.source, WeightsFile))
    assert mapped == sum(blob.size for layer in model.layers for blob in layer.blobs.values())


def test_a_modern_model_is_returned_as_it_is():
    modern = upgrade(irkit.load(SAMPLES / "segmenter.xml")).model
    assert upgrade(modern).model is modern


def test_each_output_of_a_split_keeps_its_name(tmp_path):
    x = np.arange(10.0).reshape(2, 5)
    result = OneLayer("Split", [Fed(x)], outputs=[(2, 2), (2, 3)]).run(tmp_path)
    assert {name: values.tolist() for name, values in result.items()} == {
        "layer.0": x[:, :2].tolist(),
        "layer.1": x[:, 2:].tolist(),
    }


def test_an_index_above_2048_survives_an_fp16_file(tmp_path):
    x = np.eye(1, 3000, 2049)
    result = OneLayer("ArgMax", [Fed(x)], {"top_k": 1, "axis": 1}, precision="FP16").run(tmp_path)
    assert result[0].dtype == np.float32 and result[0].item() == 2049


def test_eps_is_not_rounded_in_an_fp16_file(tmp_path):
    layer = OneLayer("Normalize", [Fed(np.array([[3e-6, 0]]))], {"eps": 16e-12}, {"weights": np.ones(2)})
    layer.precision = "FP16"
    np.testing.assert_allclose(layer.run(tmp_path)[0], [[0.6, 0]], rtol=1e-6)


def test_convert_truncates(tmp_path):
    layer = OneLayer("Convert", [Fed(np.array([2.7, -2.7]))], {"precision": "I32"}, output_precisions=("I32",))
    assert layer.run(tmp_path)[0].tolist() == [2, -2]


def test_depth_to_space_has_tensorflows_order(tmp_path):
    result = OneLayer("DepthToSpace", [Fed(np.arange(8.0).reshape(1, 8, 1, 1))], {"block_size": 2}).run(tmp_path)
    assert result[0].tolist() == [[[[0, 2], [4, 6]], [[1, 3], [5, 7]]]]


def test_shape_gives_the_sizes(tmp_path):
    assert OneLayer("Shape", [MAP], output_precisions=("I32",)).run(tmp_path)[0].tolist() == list(MAP)


def test_int8_statistics_get_a_note():
    model = irkit.load(SAMPLES / "segmenter.xml")
    assert upgrade(model).notes == ()
    model.extras += (Element("statistics"),)
    [note] = upgrade(model).notes
    assert "INT8" in note and "float" in note


def test_an_unknown_type_keeps_its_attributes_and_blobs(tmp_path):
    layer = OneLayer("LegacyOddity", [MAP], {"gain": 3}, {"table": np.array([0.5, 2])}, [MAP], precision="FP16")
    [kept] = [each for each in upgrade(loaded(layer, tmp_path)).model.layers if each.type == "LegacyOddity"]
    assert (kept.name, kept.attributes) == ("layer", {"gain": "3"})
    assert kept.blobs["table"].values(kept.blobs["table"].precision).tolist() == [0.5, 2]


def test_a_v2_convolution_takes_its_end_pads_from_the_port(tmp_path):
    attributes = {"kernel-x": 2, "kernel-y": 1, "output": 1}
    layer = OneLayer("Convolution", [(1, 1, 1, 3)], attributes, {"weights": np.ones(2)}, [(1, 1, 1, 3)])
    model = loaded(layer, tmp_path)
    model.ir_version = 2
    assert irkit.run(model, np.array([[[[1, 2, 4]]]]), backend="reference")[0].ravel().tolist() == [3, 6, 4]


@pytest.mark.parametrize(
    ("layer", "error", "words"),
    [
        (OneLayer("Convolution", [MAP], CONVOLUTION, {"weights": 71}), ModelError, "284 bytes.*72 FP32"),
        (OneLayer("Convolution", [MAP], CONVOLUTION), ModelError, "no <weights>"),
        (OneLayer("Convolution", [MAP], CONVOLUTION, {"weights": 72}, [(1, 2, 6, 8)]), ModelError, r"\[1,2,4,6\]"),
        (OneLayer("ScaleShift", [MAP], {}, {"weights": 4, "biases": 3}), ModelError, "<biases>"),
        (OneLayer("Pooling", [MAP], {"kernel": (2, 2), "strides": (4, 4)}, {}, [(1, 4, 3, 2)]), ModelError, "outside"),
        (OneLayer("Reshape", [MAP], {"dim": (1, 190)}), ModelError, "192 values"),
        (OneLayer("Split", [MAP], outputs=[(1, 2, 6, 8), (1, 3, 6, 8)]), ModelError, "add up to 5"),
        (OneLayer("Crop", [MAP], {"axis": 2, "offset": 4, "dim": 3}), ModelError, "does not lie inside"),
        (OneLayer("Eltwise", [MAP, (1, 3, 6, 8)], outputs=[MAP]), ModelError, "do not broadcast"),
        (OneLayer("ReLU", [MAP, MAP], outputs=[MAP]), ModelError, "2 input ports"),
        (OneLayer("Interp", [MAP], {"height": 3, "width": 3, "pad_beg": 1}), UnsupportedError, "pad_beg"),
        (OneLayer("Resample", [MAP], {"type": "CUBIC", "factor": 2}), UnsupportedError, "type='CUBIC'"),
        (OneLayer("Eltwise", [MAP, MAP], {"operation": "mul", "coeff": (1, 2)}), UnsupportedError, "coeff"),
        (OneLayer("Swish", [MAP], outputs=[MAP]), UnsupportedError, "only in IR v10"),
    ],
    ids=str,
)
def test_a_contradiction_is_refused_by_name(layer, error, words, tmp_path):
    with pytest.raises(error, match=words) as caught:
        upgrade(loaded(layer, tmp_path))
    assert caught.value.layer == "layer"


def test_a_cut_keeps_the_means_of_an_input_that_is_no_image(tmp_path):
    model = loaded(OneLayer("Abs", [(1, 1, 3)]), tmp_path)
    channel = Element("channel", Attributes(id="0"), (Element("mean", Attributes(value="5")),))
    model.extras = (Element("pre-process", children=(channel,)),)
    assert irkit.run(irkit.cut(model, "layer"), [[[1, 2, 3]]], backend="reference")[0].tolist() == [[[4, 3, 2]]]


def test_means_must_cover_every_channel(tmp_path):
    model = loaded(OneLayer("ReLU", [MAP]), tmp_path)
    channel = Element("channel", Attributes(id="0"), (Element("mean", Attributes(value="1")),))
    model.extras = (Element("pre-process", children=(channel,)),)
    with pytest.raises(ModelError, match="one mean for each channel"):
        upgrade(model)


@pytest.mark.parametrize(
    ("layer", "wanted"),
    [
        (OneLayer("Convolution", [MAP], {**CONVOLUTION, "strides": (2, 2)}), (2, 2, 5, 9)),
        (OneLayer("Pooling", [MAP], {"kernel": (3, 3), "strides": (2, 2)}), (2, 4, 6, 10)),
        (OneLayer("Interp", [MAP], {"zoom_factor": 2}), (2, 4, 24, 40)),
        (OneLayer("Interp", [MAP], {"height": 5, "width": 7}), (2, 4, 5, 7)),
        (OneLayer("Reshape", [MAP], {"dim": (0, -1, 2)}), (2, 480, 2)),
    ],
    ids=str,
)
def test_shapes_follow_a_new_input(layer, wanted, tmp_path):
    model = loaded(layer, tmp_path)
    assert infer_layer(model, model.layers[-1], [(2, 4, 12, 20)]) == [wanted]


def test_a_shape_that_needs_the_missing_bin_is_undetermined(tmp_path):
    model = loaded(OneLayer("Reshape", [MAP, np.array([1, -1])]), tmp_path)
    (tmp_path / "model.bin").unlink()
    with pytest.raises(Undetermined):
        infer_layer(model, model.layers[-1], [MAP, (2,)])


@pytest.mark.parametrize("path", corpus_files("topologies/*-v[2-7]-*.xml"))
def test_every_sound_legacy_topology_upgrades(path, tmp_path):
    model = irkit.load(path)
    if model.defects:
        with pytest.raises(ModelError, match="irkit lint"):
            upgrade(model)
        return
    with (tmp_path / "zeros.bin").open("wb") as file:
        file.truncate(model.weights_file.bytes_needed)
    assert upgrade(irkit.load(path, tmp_path / "zeros.bin")).model.outputs == model.outputs
