import struct
import subprocess

import numpy as np
import pytest

import irkit
from irkit.checker.memory import memory_need
from irkit.checker.survey import Survey
from tests.conversion.models import Graph
from tests.support import ORACLES, needs_oracles


def residual(height, width, batch=1):
    """Three maps of 64 channels are alive at once."""
    g = Graph((batch, 3, height, width))
    window = {"strides": (1, 1), "dilations": (1, 1), "pads_begin": (0, 0), "pads_end": (0, 0)}

    def mixed(x, channels):
        return g.add("Convolution", x, g.const(np.ones((channels, g.shape(x)[1], 1, 1), np.float32)), **window)

    wide = mixed(g.x, 64)
    return g.ending(mixed(g.add("Add", wide, mixed(g.add("Tanh", mixed(wide, 64)), 64)), 3))


def enlarging(kernel, stride, pad=0, extra=0, groups=1):
    """A transposed convolution on 32 channels, most of whose memory may be its spread input."""
    g = Graph((1, 32, 96, 128))
    weights = g.const(np.ones((groups, 32 // groups, max(8 // groups, 1), kernel, kernel), np.float32))
    window = {"strides": (stride,) * 2, "dilations": (1, 1), "pads_begin": (pad,) * 2, "pads_end": (pad,) * 2}
    large = g.add("GroupConvolutionBackpropData", g.add("Tanh", g.x), weights, output_padding=(extra,) * 2, **window)
    return g.ending(g.add("ReduceMax", large, [1], keep_dims=True))


def findings(model, device="myriad"):
    return [each for each in irkit.check(model, device, "2022.3").findings if each.rule == "device-memory"]


@pytest.mark.parametrize(
    ("size", "severities"), [((360, 640), []), ((1080, 1280), ["warning"]), ((1080, 1920), ["error"])]
)
def test_the_verdict_follows_the_size(size, severities):
    assert [each.severity for each in findings(residual(*size))] == severities


def test_the_message_gives_both_figures_and_fit_is_not_offered():
    report = irkit.check(residual(1080, 1920), "OAK", "2022.3")
    assert "about 809 MB, and Myriad has 512 MB" in str(report.findings[0].message)  # (3 * 64 + 3) maps in FP16
    assert report.fit_command is None


def test_a_batch_runs_one_item_at_a_time():
    assert not findings(residual(360, 640, batch=16))


def test_a_device_with_no_memory_of_its_own_is_not_judged():
    assert not findings(residual(1080, 1920), "cpu")


def test_a_broken_transposed_convolution_is_still_reported():
    model = enlarging(3, 3)
    [layer] = [each for each in model.layers if "output_padding" in each.attributes]
    layer.attributes["output_padding"] = "x"
    assert any("output_padding" in each.message for each in irkit.check(model, "myriad").findings)


def test_a_profile_sets_the_memory(tmp_path):
    (profile := tmp_path / "small.toml").write_text('format = 1\nname = "small"\nextends = "myriad"\nmemory_mb = 32')
    assert "has 32 MB" in findings(residual(360, 640), profile)[0].message


def test_fit_refuses_what_cannot_load_and_notes_what_may_not():
    with pytest.raises(irkit.IrkitError, match=r"809 MB.*--input_shape"):
        irkit.fit(residual(1080, 1920), "OAK")
    assert any("may not load" in note for note in irkit.fit(residual(1080, 1280), "OAK").notes)


@needs_oracles
@pytest.mark.parametrize(
    ("model", "margin"),
    [
        (residual(360, 640), 0.1),
        (enlarging(3, 3), 0.25),
        (enlarging(3, 3, extra=1), 0.4),
        (enlarging(4, 2, pad=1, groups=32), 0.4),
        (enlarging(16, 8, pad=4), 0.4),
    ],
    ids=["residual", "spread input", "output padding", "depthwise", "large kernel"],
)
def test_the_estimate_is_near_the_header_of_a_real_blob(model, margin, tmp_path):
    plan = irkit.fit(model, "OAK")
    plan.save(tmp_path)
    subprocess.run([ORACLES / "python-2021.4", tmp_path / "make_blob.py"], check=True, timeout=120)
    (working,) = struct.unpack_from("<I", (tmp_path / "part1_myriad.blob").read_bytes(), 92)
    assert memory_need(Survey(plan.parts[0].model), 2).tensors == pytest.approx(working, rel=margin)
