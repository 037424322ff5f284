"""What a file records about its images and classes: followed by default, never twice, and kept true by edits."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import irkit
from tests.cli.models import passing, with_record
from tests.runtime.networks import Net
from tests.support import CORPUS, needs_corpus

RGB = np.random.default_rng(0).integers(0, 256, (4, 8, 3), np.uint8)
BGR = RGB[..., ::-1]
MEAN, SCALE = np.array([10, 20, 30]), np.array([2, 4, 8])
RECORD = {"reverse_input_channels": "YES", "mean_values": "10 20 30", "scale_values": "2 4 8"}
PREPARED = (RGB - MEAN) / SCALE
ULTRALYTICS = {"model_type": "YOLO", "pad_value": 114, "reverse_input_channels": "YES", "scale_values": 255}


@pytest.fixture(autouse=True)
def picture(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.png")


@pytest.fixture
def seen(cli):
    """Runs a model on the picture, and gives its one output as height by width by channels."""

    def run(model, *flags):
        done = cli("run", model, "-i", "a.png", *flags, "--backend", "reference", "-o", "y.npy", "--force")
        assert done.status == 0, done.err
        return np.load("y.npy")[0].transpose(1, 2, 0)

    return run


def recorded(shape=(1, 3, 4, 8), **entries):
    return with_record(passing(Path("m.xml"), x=shape), **entries)


def convolutions(**entries):
    """Two that change nothing."""
    net = Net()
    ref = net.parameter("x", (1, 3, 4, 8))
    for name in ("first", "second"):
        window = {"strides": [1, 1], "dilations": [1, 1], "pads_begin": [0, 0], "pads_end": [0, 0]}
        ref = net.add("Convolution", ref, net.const(np.eye(3).reshape(3, 3, 1, 1), np.float32), name=name, **window)
    net.finished(ref).save("m.xml")
    return with_record(Path("m.xml"), **entries)


@pytest.mark.parametrize(
    ("entries", "flags", "expected"),
    [
        (RECORD, [], PREPARED),
        (RECORD, ["--no_model_info"], BGR),
        (RECORD, ["--no-model-info", "--scale_values", "2"], BGR / 2),
        (RECORD, ["--scale_values", "1"], RGB - MEAN),
        (RECORD, ["--reverse_input_channels", "--mean_values", "5"], (RGB - 5.0) / SCALE),
        ({"reverse_input_channels": "False", "mean_values": "", "scale_values": "None"}, [], BGR),
        ({"reverse_input_channels": "True", "mean_values": "[10.0, 20.0, 30.0]"}, [], RGB - MEAN),
        ({"reverse_input_channels": "False", "label_info": "{}"}, [], RGB),
        ({"reverse_input_channels": "True", "label_info": "{}"}, [], BGR),
        ({"intensity_mode": "scale_to_unit", "mean_values": 0.5, "scale_values": 0.25}, [], (BGR / 255 - 0.5) / 0.25),
        ({**RECORD, "embedded_processing": "YES"}, [], BGR),
    ],
)
def test_a_flag_replaces_the_recorded_value_of_its_name(entries, flags, expected, seen):
    np.testing.assert_allclose(seen(recorded(**entries), *flags), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("entries", "size", "expected"),
    [
        (
            {"resize_type": "fit_to_window_letterbox", "pad_value": 9},
            (7, 8),
            np.pad(BGR, [(1, 2), (0, 0), (0, 0)], constant_values=9),
        ),
        ({"resize_type": "fit_to_window"}, (4, 11), np.pad(BGR, [(0, 0), (0, 3), (0, 0)])),
        ({"resize_type": "crop"}, (4, 4), BGR[:, 2:6]),
        (ULTRALYTICS, (4, 4), RGB[:, 2:6] / 255),
    ],
)
def test_the_picture_keeps_its_proportions(entries, size, expected, seen):
    np.testing.assert_allclose(seen(recorded((1, 3, *size), **entries)), expected, atol=1e-6)


def test_open_sizes_of_a_padding_model_fit_its_grids(seen):
    assert seen(recorded((-1, 3, -1, -1), resize_type="fit_to_window_letterbox")).shape == (32, 32, 3)


@pytest.mark.parametrize(
    ("entries", "size"), [({"resize_type": "fit_to_window_letterbox"}, (320, 640)), ({}, (224, 224))]
)
def test_a_yolo_with_open_sizes_sees_the_picture_at_its_usual_size(entries, size, seen):
    assert seen(recorded((-1, 3, -1, -1), **ULTRALYTICS, **entries)).shape == (*size, 3)


def test_arrays_are_fed_as_they_are(cli):
    np.save("x.npy", given := np.ones((1, 3, 4, 8), np.float32))
    done = cli("run", recorded(**RECORD), "-i", "x.npy", "-o", "y.npy", "--backend", "reference")
    np.testing.assert_array_equal(np.load("y.npy"), given)
    assert "model_info" not in done.out


@pytest.mark.parametrize(
    "command", ["run", "compare", "profile", "mend -o n.xml", "convert -o n.xml", "fit -d CPU -o plan"]
)
def test_every_command_says_that_it_follows_the_file(command, cli):
    name, *flags = command.split()
    arguments = (name, convolutions(**RECORD), "-i", "a.png", *flags, *["--force"] * bool(flags))
    assert "model_info gave the image's channel order, mean and scale" in cli(*arguments).out
    done = cli(*arguments, "--no_model_info")
    assert done.status == 0 and "model_info" not in done.out


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("scale_values", "0"),
        ("mean_values", "a b"),
        ("resize_type", "fold"),
        ("intensity_mode", "window"),
        ("iou_threshold", "nan"),
    ],
)
def test_a_record_that_cannot_be_followed_is_refused(key, value, cli, seen):
    done = cli("run", model := recorded(**{key: value}), "-i", "a.png")
    assert done.status == 2
    assert f"{key} = '{value}'" in done.err and "--no_model_info" in done.err
    np.testing.assert_array_equal(seen(model, "--no_model_info"), BGR)
    assert cli("info", model).status == 0


def test_what_the_converter_folded_in_is_left_out(cli, seen):
    model = with_record(recorded(**RECORD), "conversion_parameters", scale=2, mean_values="[1,2,3]")
    np.testing.assert_array_equal(seen(model), RGB)
    assert "leaves out the mean and scale" in cli("run", model, "-i", "a.png").out
    assert "scale_values = 2 4 8 (already in the model" in cli("info", model).out


@pytest.mark.parametrize("values", [{}, {"mean_values": MEAN, "scale_values": SCALE}])
def test_steps_that_were_folded_without_a_record_are_seen_in_the_graph(values, cli, seen):
    folded = irkit.fold_preprocessing(convolutions(), reverse_input_channels=True, **values)
    folded.extras = ()
    folded.save("n.xml")
    assert cli("convert", with_record(Path("n.xml"), **RECORD), "--ir_version", "10", "-o", "old.xml").status == 0
    for model in ("n.xml", "old.xml"):
        np.testing.assert_allclose(seen(model), PREPARED, atol=1e-5)


def test_a_networks_own_arithmetic_is_not_taken_for_a_recorded_step(seen):
    net = Net()
    net.finished(net.add("Multiply", net.parameter("x", (1, 3, 4, 8)), net.const(255, np.float32))).save("m.xml")
    np.testing.assert_allclose(seen(with_record(Path("m.xml"), scale_values=255)), BGR, rtol=1e-6)


@pytest.mark.parametrize("takes_bytes", [False, True])
def test_what_prepostprocessor_folded_in_is_left_out(takes_bytes, cli, seen):
    ov = pytest.importorskip("openvino")
    steps = ov.preprocess.PrePostProcessor(ov.Core().read_model(convolutions(**RECORD)))
    steps.input().model().set_layout(ov.Layout("NCHW"))
    if takes_bytes:
        steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().preprocess().convert_element_type(ov.Type.f32).reverse_channels()
    steps.input().preprocess().mean([10.0, 20.0, 30.0]).scale([2.0, 4.0, 8.0])
    ov.save_model(steps.build(), "n.xml", compress_to_fp16=False)
    assert cli("convert", "n.xml", "--ir_version", "10", "-o", "old.xml").status == 0
    for model in ("n.xml", "old.xml"):
        np.testing.assert_allclose(seen(model), PREPARED, atol=1e-5)


def test_a_reversal_by_prepostprocessor_leaves_the_scale_to_the_caller(seen):
    ov = pytest.importorskip("openvino")
    net = Net()
    net.finished(net.add("Relu", net.parameter("x", (1, 3, 4, 8)))).save("m.xml")
    model = with_record(Path("m.xml"), reverse_input_channels="YES", scale_values="2 4 8")
    steps = ov.preprocess.PrePostProcessor(ov.Core().read_model(model))
    steps.input().model().set_layout(ov.Layout("NCHW"))
    steps.input().preprocess().reverse_channels()
    ov.save_model(steps.build(), "n.xml")
    np.testing.assert_allclose(seen("n.xml"), RGB / SCALE, atol=1e-5)


@pytest.mark.parametrize(
    "edit",
    [
        "preprocess",
        "preprocess --reverse_input_channels",
        "preprocess --scale_values 2,4,8",
        "preprocess --mean_values 10,20,30 --scale_values 2,4,8",
        "preprocess --layout NHWC",
        "preprocess --layout NHWC --type u8",
        "preprocess --type u8 --reverse_input_channels",
        "convert --ir_version 10",
        "cut --output first",
        "drop --layer second",
    ],
)
def test_an_edited_model_gives_the_same_for_the_same_picture(edit, cli, seen):
    name, *flags = edit.split()
    assert cli(name, convolutions(**RECORD), *flags, "-i", "a.png", "-o", "n.xml").status == 0
    np.testing.assert_allclose(seen("n.xml"), PREPARED, atol=1e-5)


def test_a_plan_follows_the_record_of_its_model(cli, seen):
    model = convolutions(**RECORD, labels="r g b")
    assert cli("fit", model, "-d", "MYRIAD", "--release", "2021.4", "--no-verify", "-o", "plan").status == 0
    np.testing.assert_allclose(seen("plan"), PREPARED, atol=1e-5)
    assert "pixels  r (0)" in cli("run", "plan", "-i", "a.png").out


def test_a_mean_that_is_folded_without_its_scale_gets_a_warning(cli):
    with pytest.warns(UserWarning, match="now comes before this mean"):
        irkit.fold_preprocessing(convolutions(**RECORD), mean_values=1)


def test_a_cut_forgets_what_is_no_longer_true(cli):
    model = irkit.fold_preprocessing(convolutions(**ULTRALYTICS, labels="r g b"), scale_values=255)
    assert irkit.cut(model, inputs="second").rt_info == {"model_info": {"labels": "r g b"}}
    left = {"pad_value": "114", "reverse_input_channels": "YES", "labels": "r g b", "resize_type": "crop"}
    assert irkit.cut(model, "first").rt_info["model_info"] == left
    assert irkit.join(model, passing(Path("n.xml"), y=(1, 3, 4, 8))).rt_info["model_info"] == left


@pytest.mark.parametrize(
    ("entries", "names", "flags", "expected"),
    [
        ({"labels": "a traffic_light c"}, None, [], "traffic_light (1)"),
        ({"labels": "a traffic_light c"}, "{0: 'a', 1: 'traffic light', 2: 'c'}", [], "traffic light (1)"),
        ({"labels": "a b c"}, None, ["--labels", "mine.txt"], "two (1)"),
        ({"labels": "a b c"}, None, ["--no_model_info"], "class 1"),
        ({"labels": "a b"}, None, [], "3 classes and model_info has 2 labels, so they are not used"),
    ],
)
def test_labels_come_from_the_file_where_they_fit(entries, names, flags, expected, cli):
    np.save("x.npy", [[0.1, 0.7, 0.2]])
    Path("mine.txt").write_text("one\ntwo\nthree")
    model = with_record(recorded((1, 3), **entries), "framework", **({"names": names} if names else {}))
    out = cli("run", model, "-i", "x.npy", *flags, "--backend", "reference").out
    assert expected in out and "b (1)" not in out


@pytest.mark.parametrize(
    ("entries", "flags", "count"),
    [
        ({}, [], 1),
        ({"iou_threshold": 0.9}, [], 2),
        ({"confidence_threshold": 0.2}, [], 2),
        ({"confidence_threshold": 0.2}, ["--threshold", "0.95"], 0),
    ],
)
def test_thresholds_come_from_the_file(entries, flags, count, cli):
    rows = np.zeros((1, 21, 5), np.float32)
    rows[0, :3] = [[16, 16, 10, 10, 0.9], [17, 16, 10, 10, 0.8], [4, 12, 4, 4, 0.3]]
    np.save("rows.npy", rows.transpose(0, 2, 1))
    model = with_record(passing(Path("m.xml"), x=(1, 3, 32, 32), rows=(1, 5, 21)), **entries)
    done = cli("run", model, "-i", "a.png", "-i", "rows.npy", *flags, "--json", "--backend", "reference")
    assert len(done.json["outputs"][1]["boxes"]) == count


@pytest.mark.parametrize(
    ("shape", "entries"),
    [((1, 3, 32, 32), {}), ((1, -1, -1, 3), {"embedded_processing": "YES", "orig_height": 32, "orig_width": 32})],
)
def test_boxes_are_given_in_the_picture_whoever_pads_it(shape, entries, cli):
    np.save("rows.npy", np.float32([[[8, 12, 24, 20, 0.9, 0]]]))
    model = passing(Path("m.xml"), x=shape, rows=(1, 1, 6))
    with_record(model, resize_type="fit_to_window_letterbox", labels="cat", **entries)
    done = cli("run", model, "-i", "a.png", "-i", "rows.npy", "--backend", "reference")
    assert "cat (0) at x 0.250 to 0.750, y 0.250 to 0.750" in done.out


@pytest.mark.parametrize(("entries", "is_advised"), [({}, True), (ULTRALYTICS, False)])
def test_a_yolo_without_a_record_gets_advice(entries, is_advised, cli):
    np.save("rows.npy", np.float32([[[8, 12, 24, 20, 0.9, 0]]]))
    model = with_record(passing(Path("m.xml"), x=(1, 3, 32, 32), rows=(1, 1, 6)), **entries)
    done = cli("run", model, "-i", "a.png", "-i", "rows.npy", "--backend", "reference")
    assert ("--scale_values 255" in done.out) == is_advised


@needs_corpus
def test_the_first_run_finds_red(cli):
    case = CORPUS / "faults/recorded-preprocessing"
    [output] = cli("run", case, "-i", case / "red.png", "--json").json["outputs"]
    assert output["top"][0]["label"] == "red"
    with np.load(case / "expected.npz") as expected:
        np.testing.assert_allclose(output["values"], next(iter(expected.values())).ravel(), atol=1e-5)


@needs_corpus
def test_a_model_is_made_to_take_camera_frames(cli):
    case = CORPUS / "faults/input-layout-and-type"
    with np.load(case / "inputs.npz") as inputs, np.load(case / "expected.npz") as expected:
        [pixels], [wanted] = inputs.values(), expected.values()
    flags = ["--layout", "NHWC", "--type", "u8", "--scale_values", "255"]
    assert cli("preprocess", case, *flags, "-o", "camera.xml").status == 0
    frame = np.rint(255 * pixels).astype(np.uint8).transpose(0, 2, 3, 1)
    assert [(each.dtype, each.shape) for each in irkit.load("camera.xml").inputs] == [(frame.dtype, frame.shape)]
    [found] = irkit.run("camera.xml", frame, backend="reference").values()
    np.testing.assert_allclose(found, wanted, atol=0.01)  # the frame has rounded the pixels to 8 bits


def folded_without_a_record(factor=1.0):
    """A division by 255 in the graph, which model_info still asks for. Large factors overflow FP16."""
    net = Net()
    ref = net.add("Roll", net.parameter("x", (1, 3, 4, 8)), net.const([0], np.int64), net.const([2], np.int64))
    for each in (1 / 255, factor, factor, 1 / factor, 1 / factor):
        ref = net.add("Multiply", ref, net.const(each, np.float32))
    net.finished(ref).save("m.xml")
    return with_record(Path("m.xml"), scale_values=255)


@pytest.mark.parametrize(("edit", "made"), [("mend", "n.xml"), ("fit -d MYRIAD --release 2022.3", "plan")])
def test_a_step_in_the_graph_is_not_repeated_after_its_layer_changed(edit, made, cli, seen):
    name, *flags = edit.split()
    assert cli(name, folded_without_a_record(1e4), *flags, "-i", "a.png", "-o", made).status == 0
    np.testing.assert_allclose(seen(made), BGR / 255, atol=1e-5)


def test_a_step_whose_layer_is_dropped_leaves_the_record(cli):
    irkit.drop(irkit.fold_preprocessing(convolutions(**RECORD)), types="Divide").save("n.xml")
    steps = cli("info", "n.xml", "--json").json["preprocessing"]
    assert [each["name"] for each in steps] == ["reverse_input_channels", "mean_values"]


def test_fit_gives_the_command_that_makes_a_blob_take_raw_pixels(cli):
    net = Net()
    net.finished(net.add("Relu", net.parameter("x", (1, 3, 16, 16)))).save("m.xml")
    out = cli("fit", with_record(Path("m.xml"), **ULTRALYTICS), "-d", "OAK", "-o", "plan").out
    assert "lacks the channel order and scale" in out and "irkit preprocess m.xml -o raw.xml" in out
    assert "first fold in the channel order and scale" in cli("check", "m.xml", "-d", "OAK", "--release", "2021.4").out
    assert cli("preprocess", "m.xml", "-o", "raw.xml").status == 0
    assert "irkit preprocess" not in cli("fit", "raw.xml", "-d", "OAK", "-o", "other").out


@pytest.mark.parametrize("pair", [("m.xml", "raw.xml"), ("raw.xml", "m.xml")])
def test_compare_says_if_the_two_models_want_their_image_prepared_differently(pair, cli):
    irkit.fold_preprocessing(convolutions(**RECORD)).save("raw.xml")
    done = cli("compare", *pair, "-i", "a.png", "--backend", "reference")
    assert done.status == 1 and f"{pair[1]} asks for other preprocessing" in done.out
