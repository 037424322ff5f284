import json
import runpy
import subprocess

import numpy as np
import pytest

import irkit
from irkit.ops.base import Fact
from tests.conversion.models import Graph, data, run
from tests.fitting.test_fit import fitted, layout
from tests.support import ORACLES


def versions(part):
    return {layer.type: layer.opset for layer in part.model.layers}


def dropped_forms():
    """In IR v10, with a scalar output, and with ops that the NPU takes only in another version or form."""
    g = Graph()
    g.model.ir_version = 10
    features = g.conv(g.x, "conv")
    boxes, images = g.const([[0, 1, 5, 6.5]]), g.const([0], np.int32)
    pooled = g.add(
        "ROIAlign", features, boxes, images, pooled_h=2, pooled_w=2, sampling_ratio=2, spatial_scale=1, mode="avg"
    )
    picked = g.add("GatherND", features, g.const([[0, 3], [0, 1]], np.int32), batch_dims=0)
    total = g.add("ReduceSum", features, [0, 1, 2, 3], keep_dims=False)
    return g.ending(pooled, picked, g.add("LogSoftmax", features, axis=-1), total)


def test_ops_and_the_ir_version_are_upgraded():
    [part] = fitted(dropped_forms(), "2026.5", "npu").parts
    assert (part.device, part.model.ir_version) == ("npu", 11)
    assert (versions(part)["ROIAlign"], versions(part)["GatherND"]) == (9, 8)


@pytest.mark.skipif(not (ORACLES and (ORACLES / "npu").exists()), reason="ORACLES does not hold the NPU's compiler")
def test_the_real_compiler_takes_the_part_and_not_the_original(tmp_path):
    dropped_forms().save(tmp_path / "old.xml")
    irkit.fit(dropped_forms(), "npu", "2026.5").parts[0].model.save(tmp_path / "new.xml")
    command = [ORACLES / "npu", tmp_path / "old.xml", tmp_path / "new.xml"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300)
    assert [row["compiles"] for row in json.loads(done.stdout)] == [False, True]


def test_ir_v10_stays_where_the_device_takes_it():
    g = Graph()
    g.model.ir_version = 10
    assert fitted(g.ending(g.conv(g.x, "conv")), "2026.5", "npu").parts[0].model.ir_version == 10


def test_what_depends_on_data_stays_off_the_npu():
    g = Graph()
    places = g.add("NonZero", g.add("ReLU", g.conv(g.x, "conv")), output=Fact((4, -1), np.int64))
    plan = fitted(g.ending(places), "2026.5", "npu")
    assert layout(plan) == [("npu", ["Convolution", "ReLU"]), ("host", ["NonZero"])]


def test_indices_that_nothing_reads_do_not_move_a_pooling():
    g = Graph((1, 4, 32, 32))
    window = {"kernel": (2, 2), "strides": (2, 2), "dilations": (1, 1), "pads_begin": (0, 0), "pads_end": (0, 0)}
    pooled, indices = g.add_many("MaxPool", g.conv(g.x, "conv"), opset=8, **window)
    g.model.port(indices).precision = "FP32"  # as the vendor's quantiser writes it
    assert layout(fitted(g.ending(pooled), "2026.5", "npu")) == [("npu", ["Convolution", "MaxPool"])]


def test_a_dynamic_input_is_named():
    g = Graph((1, 4, -1, 8))
    with pytest.raises(irkit.IrkitError, match=r"axis 2 .*--input_shape"):
        irkit.fit(g.ending(g.conv(g.x, "conv")), "npu")


def test_an_input_of_text_is_refused():
    g = Graph()
    model = g.ending(g.x)
    model.layer(g.x.layer).attributes["element_type"], model.port(g.x).precision = "string", "STRING"
    with pytest.raises(irkit.IrkitError, match="only numbers"):
        irkit.fit(model, "npu")


def test_a_plan_with_nothing_on_the_device_says_so():
    g = Graph((1, 2, 2, 2, 2, 2))
    with pytest.raises(irkit.IrkitError, match=r"Nothing is left for NPU.*at most 5 axes"):
        irkit.fit(g.ending(g.add("ReLU", g.x)), "npu", release="2026.5")


def test_the_next_rewrite_is_tried_when_the_device_refuses_the_first(tmp_path):
    """This device has no version of Interpolate, so the older one does not help."""
    (tmp_path / "own.toml").write_text(
        'format = 1\nname = "own"\nextends = "npu"\n[[limit]]\nid = "resize"\ntypes = "Interpolate-*"\n'
        'reason = "it is refused."\nevidence = "probes"\n'
    )
    plan = fitted(doubling(), "2026.5", tmp_path / "own.toml")
    assert layout(plan) == [("own", ["Convolution", "Gather", "Gather"])]


def doubling():
    g = Graph()
    modes = {"shape_calculation_mode": "sizes", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return g.ending(g.add("Interpolate", g.conv(g.x, "conv"), [16, 16], [2, 3], opset=11, mode="nearest", **modes))


def test_the_gpu_of_2021_1_gets_the_first_interpolate():
    [part] = fitted(doubling(), "2021.1", "gpu").parts
    assert (part.device, versions(part)["Interpolate"]) == ("gpu", 1)


@pytest.mark.parametrize("device", ["NPU", "NPU3720", "GPU"])
def test_a_legacy_file_fits_and_its_snippet_runs(device, sample, tmp_path):
    pytest.importorskip("openvino")
    plan = irkit.fit(sample, device, "2026.5")
    assert [(part.device, part.model.ir_version) for part in plan.parts] == [(device[:3].lower(), 11)]
    plan.save(tmp_path / "plan")
    code = (snippet := tmp_path / "plan/snippet.py").read_text()
    assert f"'{device[:3]}'" in code
    snippet.write_text(code.replace(f"'{device[:3]}'", "'CPU'"))  # there is no such hardware
    x = 255 * np.abs(data(plan.inputs[0].shape))
    labels = runpy.run_path(str(snippet))["infer"]({"data": x})["argmax"]
    assert (labels == run(sample, x)["argmax"]).mean() > 0.999  # near ties may fall either way
