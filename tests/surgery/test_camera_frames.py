"""Another layout and type for an input, and the record of what has been folded in."""

import numpy as np
import pytest

import irkit
from irkit.cli import main
from tests.support import SAMPLES, needs_oracles
from tests.surgery.models import assert_close, branching, every_version, in_version, on_vendor_engine, run

FRAME = np.random.default_rng(0).integers(0, 256, (1, 8, 12, 3), np.uint8)
CAMERA = {"layout": "NHWC", "dtype": "u8"}


@pytest.fixture
def command(capsys):
    def call(*words):
        assert not main([str(each) for each in words], standalone_mode=False)
        return capsys.readouterr().out

    return call


@pytest.mark.parametrize("version", [pytest.param(5, marks=needs_oracles), 10, 11])
def test_the_vendors_engine_takes_a_frame(version, tmp_path):
    model = in_version(branching(), version)
    made = irkit.fold_preprocessing(
        model, mean_values=[9, 99, 199], scale_values=99, reverse_input_channels=True, **CAMERA
    )
    wanted = run(model, ((FRAME[..., ::-1] - np.float32([9, 99, 199])) / 99).transpose(0, 3, 1, 2))["prob"]
    assert made.inputs[0].shape == FRAME.shape and not irkit.lint(made).findings
    assert version < 10 or made.inputs[0].dtype == np.uint8
    assert_close(on_vendor_engine(made, {"data": FRAME}, tmp_path)["prob"], wanted)
    assert_close(run(made, FRAME)["prob"], wanted)


def test_bounds_follow_their_axes_and_the_layout_is_recorded():
    model = irkit.reshape(in_version(branching(), 11), [-1, 3, (4, 8), 12])
    made = irkit.fold_preprocessing(model, layout="nhwc", dtype=np.uint8)
    assert (made.inputs[0].shape_text, made.inputs[0].layout) == ("[?,4..8,12,3]", "NHWC")
    assert irkit.fold_preprocessing(made, layout="NCHW").inputs[0].shape_text == "[?,3,4..8,12]"


def test_an_old_mean_is_subtracted_after_the_new_layout(tmp_path):
    branching().save(path := tmp_path / "model.xml")
    means = "".join(f'<channel id="{n}"><mean value="{100 + n}"/></channel>' for n in range(3))
    path.write_text(path.read_text().replace("</net>", f"<pre-process>{means}</pre-process></net>"))
    wanted = run(branching(), (FRAME - np.float32([100, 101, 102])).transpose(0, 3, 1, 2))["right"]
    assert_close(run(irkit.fold_preprocessing(path, **CAMERA), FRAME)["right"], wanted)


@every_version
def test_the_record_is_shown_and_a_second_folding_warns(version, command, tmp_path):
    in_version(branching(), version).save(plain := tmp_path / "plain.xml")
    np.save(frame := tmp_path / "frame.npy", FRAME)
    once, twice = tmp_path / "once.xml", tmp_path / "twice.xml"
    assert "Warning" not in command("preprocess", plain, "--scale_values", 255, "--layout", "NHWC", "-o", once)
    said = command("preprocess", once, "--scale_values", 2, "--type", "u8", "-i", frame, "-o", twice)
    assert "already holds scale_values = data[255]" in said and "Verified" in said
    assert "data[255]; data[2]" in command("info", twice)
    with pytest.warns(UserWarning, match="already takes NHWC"):
        irkit.fold_preprocessing(once, layout="NHWC")
    with pytest.warns(UserWarning, match="already holds"):
        irkit.fold_preprocessing(irkit.convert(once, ir_version=10 if version == 11 else 11), scale_values=2)


@every_version
def test_a_model_that_takes_frames_can_be_scaled_again(version, command, tmp_path):
    model = in_version(branching(), version)
    model.save(path := tmp_path / "model.xml")
    flags = ["--layout", "NHWC", "--type", "u8", "--scale_values", "[10,20,30]", "--force", "-o", path]
    assert ["Warning" in command("preprocess", path, *flags) for _ in range(2)] == [False, True]
    wanted = run(model, (FRAME / np.float32([100, 400, 900])).transpose(0, 3, 1, 2))["prob"]
    assert_close(run(path, FRAME)["prob"], wanted)
    assert [layer.name for layer in irkit.load(path).layers if layer.precision == "U8"] == ["data"] * (version < 10)


def test_an_exporters_hint_goes_once_it_is_followed(tmp_path):
    in_version(branching(), 11).save(path := tmp_path / "model.xml")
    hints = '<rt_info><model_info><scale_values value="255"/><labels value="a b"/></model_info></rt_info></net>'
    path.write_text(path.read_text().replace("</net>", hints))
    assert irkit.fold_preprocessing(path, scale_values=255).rt_info["model_info"] == {"labels": "a b"}


def test_fit_stops_advising_what_is_done(command, tmp_path):
    model = irkit.cut(SAMPLES / "segmenter.xml", ["relu1"])
    for name, each in {"plain": model, "raw": irkit.fold_preprocessing(model, scale_values=255)}.items():
        each.save(path := tmp_path / f"{name}.xml")
        said = command("fit", path, "-d", "MYRIAD", "--release", "2021.4", "--no-verify", "-o", tmp_path / name)
        assert ("irkit preprocess" in said) == (name == "plain")


@pytest.mark.parametrize("options", [{"layout": "HWC"}, {"dtype": "i64"}, {"dtype": "pixels"}, {"layout": 4}])
def test_wrong_options_are_refused(options):
    with pytest.raises(irkit.IrkitError):
        irkit.fold_preprocessing(in_version(branching(), 11), **options)
