"""Forms that the corpus lacks, run by the original Inference Engine and, once upgraded, by today's OpenVINO."""

import numpy as np
import pytest

import irkit
from irkit.legacy.upgrade import upgrade
from tests.judge import output_error
from tests.legacy.building import Fed, OneLayer, run_on_old_engine
from tests.support import needs_oracles

TOLERANCE = 1e-4
MAP = (1, 4, 7, 9)
PRIOR_INPUTS = [(1, 2, 3, 4), (1, 3, 30, 50)]
RANDOM = np.random.default_rng(1)


def convolution(type, outputs=None, **attributes):
    attributes = {"kernel": (3, 3), "output": 2, **attributes}
    count = 2 * MAP[1] * int(np.prod(attributes["kernel"])) // attributes.get("group", 1)
    return OneLayer(type, [MAP], attributes, {"weights": count, "biases": 2}, outputs)


def pooling(method, outputs=None, **attributes):
    attributes = {"pool-method": method, "kernel": (3, 3), "strides": (2, 2), **attributes}
    return OneLayer("Pooling", [MAP], attributes, outputs=outputs)


def resample(kind, before, after, antialias=0):
    attributes = {"type": f"caffe.ResampleParameter.{kind}", "antialias": antialias, "factor": 1}
    return OneLayer("Resample", [(1, 2, *before)], attributes, outputs=[(1, 2, *after)])


def sequence(cell, states, outputs, axis, direction, **attributes):
    gates = {"LSTM": 4, "GRU": 3, "RNN": 1}[cell]
    blobs = {"weights": gates * 40, "biases": 5 * (gates + attributes.get("linear_before_reset", 0))}
    attributes |= {"hidden_size": 5, "axis": axis, "direction": direction}
    inputs = [(2, 4, 3), *[(2 if axis else 4, 5)] * states]
    return OneLayer(f"{cell}Sequence", inputs, attributes, blobs, output_precisions=(None,) * outputs)


def prior_box(**attributes):
    common = {"min_size": (10, 20), "max_size": (), "aspect_ratio": (2, 3), "flip": 1, "clip": 0, "variance": 0.1}
    return OneLayer("PriorBox", PRIOR_INPUTS, {"offset": 0.5, "step": 8, **common, **attributes})


def strided_slice(*bounds, **masks):
    return OneLayer("StridedSlice", [MAP, *map(np.array, bounds)], masks)


def floats(*values):
    return Fed(np.array(values, float))


PROBES = [
    convolution("Convolution", kernel=(1, 1), pads_begin=(2, 2)),
    convolution("Convolution", kernel=(2, 4), auto_pad="same_lower", strides=(2, 3), dilations=(2, 1)),
    convolution("Deconvolution", [(1, 2, 16, 20)], strides=(2, 2)),
    convolution("Deconvolution", [(1, 2, 14, 18)], strides=(2, 2), pads_begin=(1, 1)),
    convolution("Deconvolution", strides=(2, 2), auto_pad="same_lower"),
    convolution("Deconvolution", strides=(2, 2), dilations=(2, 3), pads_begin=(1, 1), group=2),
    pooling("max", [(1, 4, 2, 3)]),
    pooling("max", kernel=(1, 1), strides=(4, 3)),
    pooling("avg", [(1, 4, 4, 5)]),
    pooling("avg", pads_begin=(1, 0), pads_end=(2, 2)),
    pooling("avg", kernel=(4, 2), auto_pad="same_lower"),
    pooling("avg", [(1, 4, 1, 1)], kernel=(9, 12), pads_begin=(1, 1)),
    pooling("avg", pads_begin=(0, 0), pads_end=(3, 3), rounding_type="floor"),
    OneLayer("Interp", [MAP], {"height": 3, "width": 4, "pad_beg": 0, "pad_end": 0, "align_corners": 0}),
    OneLayer("Interp", [MAP], {"pad_beg": 0, "pad_end": -1, "zoom_factor": 2}),
    resample("NEAREST", (6, 10), (9, 15)),
    resample("NEAREST", (10, 14), (3, 5)),
    resample("NEAREST", (20, 30), (6, 9)),
    resample("LINEAR", (8, 6), (4, 9)),
    resample("LINEAR", (6, 9), (12, 3), antialias=1),
    resample("LINEAR", (12, 12), (3, 5), antialias=1),
    OneLayer("ScaleShift", [MAP], {"broadcast": 1}, {"weights": 4, "biases": 4}),
    OneLayer("PReLU", [(3, 4, 4)], {}, {"weights": 4}),
    OneLayer("Activation", [floats([0, 2, -1])], {"type": "not"}),
    OneLayer("Eltwise", [MAP, MAP, MAP], {"operation": "less"}),
    OneLayer("Eltwise", [Fed(np.array([[7, -7]])), Fed(np.array([[2, 2]]))], {"operation": "div"}, {}, None, ("I32",)),
    OneLayer("Norm", [MAP], {"local-size": 4, "alpha": 0.3, "beta": 0.75, "region": "across", "k": 1.5}),
    OneLayer("Norm", [MAP], {"local-size": 3, "alpha": 0.3, "beta": 0.75, "region": "same", "k": 2}),
    OneLayer("Normalize", [MAP], {"eps": 0.1, "across_spatial": 1}, {"weights": 4}, precision="FP16"),
    OneLayer("MVN", [(2, 3, 4, 2, 3)], {"eps": 0.3, "across_channels": 1, "normalize_variance": 1}),
    OneLayer("GRN", [(2, 5, 3)], {"bias": 0.5}),
    OneLayer("ArgMax", [(2, 5)], {"top_k": 2, "out_max_val": 1}),
    OneLayer("ArgMax", [Fed(RANDOM.integers(0, 3, MAP) * 1.0)], {"top_k": 3, "axis": 3, "out_max_val": 0}),
    OneLayer("TopK", [MAP, np.array([2])], {"axis": 2, "mode": "max", "sort": "value"}, {}, None, ("I32",)),
    OneLayer("ReduceMean", [MAP, Fed(np.array([1, -1]))], {"keep_dims": False}, outputs=[(1, 7)]),
    OneLayer("OneHot", [Fed(np.array([[0, 5, 2]]))], {"depth": 3, "axis": 1}),
    OneLayer("Range", [floats(1), floats(8), floats(2)], outputs=[(3,)]),
    OneLayer("Fill", [np.array([2, 3]), floats(1.5)]),
    OneLayer("Crop", [MAP], {"axis": (2, 3), "offset": (1, 2), "dim": (3, 3)}, outputs=[(1, 4, 4, 5)]),
    strided_slice([0, 1], [0, 5], [1, 2], ellipsis_mask=(1, 0), begin_mask=(1, 1), end_mask=(1, 1)),
    strided_slice([0, 1, 1, 2], [1, 3, 4, 0], [1, 1, 1, 1]),
    strided_slice([0, 1, 1, 2], [1, 3, 4, 5]),
    OneLayer("FakeQuantize", [(1, 4, 3, 4), *(sign * RANDOM.random(4) for sign in (-1, 1, -1, 1))], {"levels": 2}),
    sequence("GRU", 1, 2, 0, "Backward", linear_before_reset=1),
    sequence("RNN", 1, 2, 1, "Backward"),
    sequence("LSTM", 0, 1, 1, "Forward"),
    OneLayer("RNNCell", [(2, 3), (2, 5)], {"hidden_size": 5, "activations": "relu"}, {"weights": 40, "biases": 5}),
    prior_box(scale_all_sizes=0),
    prior_box(max_size=30),
    prior_box(min_size=(), fixed_size=(8, 15), density=(2, 3)),
]


def assert_same(wanted, found):
    assert set(wanted) == set(found)
    for name, values in wanted.items():
        assert (found[name].shape, found[name].dtype) == (values.shape, values.dtype)
        assert output_error("tensor", values, found[name]) <= TOLERANCE


@needs_oracles
@pytest.mark.parametrize("probe", PROBES, ids=str)
def test_old_engine_gives_the_same_and_lint_passes(probe, tmp_path):
    path, feed = probe.write(tmp_path)
    assert_same(run_on_old_engine(path, feed), irkit.run(path, feed, backend="reference"))
    assert irkit.lint(path).ok


@pytest.mark.parametrize("probe", PROBES, ids=str)
def test_openvino_gives_the_same_from_the_upgraded_file(probe, tmp_path):
    ov = pytest.importorskip("openvino")
    path, feed = probe.write(tmp_path)
    upgrade(irkit.load(path)).model.save(tmp_path / "upgraded.xml")
    compiled = ov.Core().compile_model(tmp_path / "upgraded.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    wanted = {port.any_name: values for port, values in compiled(feed).items()}
    assert_same(wanted, irkit.run(path, feed, backend="reference"))
