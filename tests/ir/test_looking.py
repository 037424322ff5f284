"""What a model tells of its graph, weights and metadata."""

import pickle

import networkx
import numpy as np
import pytest

import irkit
from tests.support import SAMPLES, corpus_files
from tests.surgery.models import branching, every_version, in_version, names

SAMPLE = SAMPLES / "segmenter.xml"


def test_layers_are_found_and_walked():
    model = irkit.load(SAMPLE)
    assert model.find() == list(model.layers)
    assert names(model.find("c*", type="convolution")) == ["conv1", "conv2", "conv3", "conv4", "classify"]
    assert names(model.find(type="Interp")) == ["context", "scores"]
    assert model.find("conv") == []
    assert set(names(model.producers("merge"))) == {"context", "relu1"}
    assert names(model.consumers(model.layers[3])) == ["pool1", "merge"]
    with pytest.raises(irkit.IrkitError, match="Nearest: 'conv"):
        model.consumers("conv9")


@every_version
def test_weights_are_the_same_in_every_version(version):
    legacy = branching("FP16")
    stored = np.frombuffer(legacy.find("stem")[0].blobs["weights"].raw(), np.float16)
    model = in_version(legacy, version)
    weights = model.weights(model.find(type="Convolution")[0])["weights"]
    assert weights.dtype == np.float32 and weights.flags.writeable
    np.testing.assert_array_equal(weights, stored.reshape(4, 3, 3, 3))
    assert model.weights("relu") == {}


@pytest.mark.parametrize("path", corpus_files("models/*/model.xml"))
def test_every_published_convolution_has_weights_of_its_rank(path):
    model = irkit.load(path)
    for layer in model.find(type="Convolution")[:3] + model.find(type="BinaryConvolution")[:1]:
        weights = model.weights(layer)["weights"]
        assert (weights.ndim, len(weights)) == (len(layer.inputs[0].shape), layer.outputs[0].shape[1])


@pytest.fixture
def quantised(tmp_path):
    ov = pytest.importorskip("openvino")
    ops, x = ov.opset13, ov.opset13.parameter([1, 2], np.float32, name="x")
    x.layout = ov.Layout("NC")
    centred = ops.subtract(ops.convert(ops.constant(np.uint8([[1, 2], [3, 4]])), np.float32), np.float32(2))
    product = ops.matmul(x, ops.multiply(centred, np.float32([[0.5], [2]])), False, True, name="product")
    made = ov.Model([ops.add(product, product, name="twice")], [x])
    made.get_results()[0].set_layout(ov.Layout("CN"))
    made.set_rt_info("cat dog", ["model_info", "labels"])
    ov.save_model(made, tmp_path / "model.xml", compress_to_fp16=True)
    return irkit.load(tmp_path / "model.xml")


def test_weights_are_dequantised(quantised):
    assert quantised.weights("product")["weights"].tolist() == [[-0.5, 0], [2, 4]]


def test_metadata_and_layouts(quantised):
    assert quantised.rt_info["model_info"] == {"labels": "cat dog"}
    assert (quantised.inputs[0].layout, quantised.outputs[0].layout) == ("NC", "CN")
    assert quantised.find("x")[0].outputs[0].rt_info == {"layout": "[N,C]"}
    assert irkit.load(SAMPLE).inputs[0].layout is None


def test_networkx_keeps_both_edges_of_a_sum(quantised):
    graph = quantised.to_networkx()
    assert len(graph) == len(quantised.layers) and graph.number_of_edges("product", "twice") == 2
    assert networkx.shortest_path(graph, "x", "twice") == ["x", "product", "twice"]


def test_a_blob_knows_its_precision(quantised):
    blob = irkit.load(SAMPLE).find("conv1")[0].blobs["weights"]
    stored = np.fromfile(SAMPLE.with_suffix(".bin"), np.float16, blob.size // 2, offset=blob.offset)
    for precision, dtype in [(None, np.float16), ("FP16", np.float16), ("FP32", np.float32)]:
        assert blob.values(precision).dtype == dtype
        np.testing.assert_array_equal(blob.values(precision), stored)
    assert [1, 2, 3, 4] in [layer.blobs["custom"].values().tolist() for layer in quantised.find(type="Const")]


def test_a_model_loads_from_bytes(tmp_path):
    xml, weights = SAMPLE.read_bytes(), SAMPLE.with_suffix(".bin").read_bytes()
    pickle.loads(pickle.dumps(irkit.load(xml, weights=weights))).save(tmp_path / "again.xml")
    wanted = irkit.load(SAMPLE).weights("classify")["biases"]
    for model in (irkit.load(tmp_path / "again.xml"), irkit.load(SAMPLE, bytearray(weights))):
        np.testing.assert_array_equal(model.weights("classify")["biases"], wanted)
    for broken, message in [(irkit.load(xml), "missing"), (irkit.load(xml, weights[:99]), "too short")]:
        with pytest.raises(irkit.IrkitError, match=message):
            broken.weights("classify")
    with pytest.raises(irkit.IrkitError, match="not XML"):
        irkit.load(b"model.xml")
