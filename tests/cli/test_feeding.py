"""-i and the preprocessing flags, seen through a model that returns its input."""

import numpy as np
import pytest
from PIL import Image

from tests.cli.models import passing
from tests.runtime.networks import Net

RGB = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
BGR_NCHW = RGB[None, :, :, ::-1].transpose(0, 3, 1, 2).astype(np.float32)


@pytest.fixture
def feed(cli, tmp_path):
    """Gives the arrays that reached the model, or the message of a refusal."""
    Image.fromarray(RGB).save(tmp_path / "a.png")

    def run(shapes, *arguments, dtype="f32"):
        model = passing(tmp_path / "m.xml", dtype, **shapes)
        done = cli("run", model, *arguments, "--backend", "reference", "-o", "out.npz", "--force")
        if done.status:
            assert done.status == 2
            return done.err
        with np.load("out.npz") as stored:
            return {name.removesuffix("_out"): array for name, array in stored.items()}

    return run


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((1, 3, 4, 6), BGR_NCHW),
        ((1, 4, 6, 3), RGB[None, :, :, ::-1]),
        ((3, 4, 6), BGR_NCHW[0]),
        ((-1, 3, -1, -1), BGR_NCHW),
        ((-1, -1, -1, 3), RGB[None, :, :, ::-1]),
        ((2, 3, 4, 6), BGR_NCHW.repeat(2, 0)),
        ((1, 1, 4, 6), np.rint(RGB @ [0.299, 0.587, 0.114])[None, None]),
    ],
)
def test_an_image_is_fed_as_bgr_in_the_layout_of_the_input(shape, expected, feed):
    np.testing.assert_array_equal(feed({"x": shape}, "-i", "a.png")["x"], expected.astype(np.float32), strict=True)


@pytest.mark.parametrize("mean", ["[1,2,3]", "(1, 2, 3)", "1,2,3", "x[1,2,3]"])
def test_channels_are_reversed_then_shifted_then_scaled(mean, feed):
    flags = ["--mean_values", mean, "--scale-values", "[2,4,8]", "--reverse_input_channels"]
    expected = (RGB - np.float32([1, 2, 3])) / [2, 4, 8]
    np.testing.assert_array_equal(feed({"x": (1, 4, 6, 3)}, "-i", "a.png", *flags)["x"][0], expected)
    np.testing.assert_array_equal(feed({"x": (1, 3, 4, 6)}, "-i", "a.png", *flags)["x"][0], expected.transpose(2, 0, 1))


def test_the_flags_apply_to_arrays_too_but_leave_other_inputs_alone(feed):
    np.savez("in.npz", x=BGR_NCHW, angles=[[1, 2, 3]])
    fed = feed({"x": (1, 3, 4, 6), "angles": (1, 3)}, "-i", "in.npz", "--mean_values", "10")
    np.testing.assert_array_equal(fed["x"], BGR_NCHW - 10)
    assert fed["angles"].tolist() == [[1, 2, 3]]


@pytest.mark.parametrize("files", [("a:0=a.npy", "b=b.npy"), ("a.npy", "b.npy"), ("b.npy", "a:0:a.npy"), ("ab.npz",)])
def test_several_inputs_go_by_name_or_in_order(files, feed):
    np.save("a.npy", [1])
    np.save("b.npy", [2])
    np.savez("ab.npz", [1], [2])
    fed = feed({"a:0": (1,), "b": (1,)}, *(word for file in files for word in ("-i", file)))
    assert (fed["a:0"].item(), fed["b"].item()) == (1, 2)


def test_the_size_input_of_a_two_stage_detector_is_filled(feed):
    assert feed({"x": (1, 3, 8, 12), "im_info": (1, 3)}, "-i", "a.png")["im_info"].tolist() == [[8, 12, 1]]


def test_random_input_follows_the_seed_and_the_shape(feed):
    first, again, other = (feed({"x": (-1, 5)}, "--input_shape", "[7,5]", "--seed", seed)["x"] for seed in (1, 1, 2))
    assert first.shape == (7, 5)
    assert (first == again).all()
    assert (first != other).all()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["-i", "missing.png"], "missing.png does not exist"),
        (["-i", "dta=a.png"], "Nearest: 'data'"),
        (["-i", "a.png", "-i", "a.png"], "No input is left"),
        (["-i", "m.xml"], "not an image"),
        (["--input_shape", "[1,3,8,8]"], "irkit reshape"),
        (["--input_shape", "[1,3,x,8]"], "not a list of sizes"),
        (["--mean_values", "[1,2]"], "has 2 values"),
        (["--mean_values", "[1,2,3],[4,5,6]"], "2 lists for 1 inputs"),
        (["--mean_values", "nan"], "not a number"),
        (["--scale_values", "0"], "cannot be 0"),
    ],
)
def test_a_mistake_gets_one_clear_line(arguments, expected, feed):
    message = feed({"data": (1, 3, 4, 6)}, *arguments)
    assert expected in message
    assert message.count("\n") == 1


def test_what_cannot_be_done_is_not_ignored(feed):
    assert "uint8" in feed({"x": (1, 3, 4, 6)}, "--scale_values", "255", dtype="u8")
    assert "three channels" in feed({"x": (1, 1, 4, 6)}, "--reverse_input_channels")
    assert "does not fit 'x' [1,10]" in feed({"x": (1, 10)}, "-i", "a.png")
    assert "No data for 'y' [1,2]" in feed({"x": (1, 3, 4, 6), "y": (1, 2)}, "-i", "a.png")


@pytest.mark.parametrize("values", [RGB[..., 0] / np.float32(100) - 1, RGB[..., 0] * np.int32(1000) - 7])
def test_a_float_or_32_bit_image_keeps_its_values(values, feed):
    Image.fromarray(values.astype(np.float32 if values.dtype.kind == "f" else np.int32)).save("deep.tif")
    np.testing.assert_array_equal(feed({"x": (1, 1, 4, 6)}, "-i", "deep.tif")["x"][0, 0], np.float32(values))
    halved = feed({"x": (1, 3, 2, 3)}, "-i", "deep.tif")["x"]
    assert values.min() <= halved.min() < halved.max() <= values.max()
    assert halved.mean() == pytest.approx(values.mean(), rel=0.2)


@pytest.mark.parametrize("name", ["deep.png", "deep.tif"])
def test_run_says_that_it_scales_a_16_bit_image(name, cli, tmp_path):
    Image.fromarray(RGB[..., 0].astype(np.uint16) * 257).save(name)
    assert "16-bit values scaled" in cli("run", passing(tmp_path / "m.xml", "f32", x=(1, 1, 4, 6)), "-i", name).out


def test_a_cast_that_changes_the_data_is_refused_or_reported(cli, feed, tmp_path):
    assert "cannot hold the value" in feed({"x": (1, 3, 4, 6)}, "-i", "a.png", dtype="i8")
    np.save("x.npy", [0.5, 2])
    done = cli("convert", passing(tmp_path / "m.xml", "i32", x=(2,)), "-i", "x.npy", "-o", "new.xml")
    assert done.status == 0
    assert done.err.startswith("Warning: Input 'x'") and done.err.endswith("0.5 becomes 0.\n")
    assert done.err.count("\n") == 1


@pytest.mark.parametrize("command", ["run", "profile", "compare", "convert -o out.xml"])
def test_random_input_that_does_not_fit_names_the_flag(command, cli, tmp_path):
    net = Net()
    net.finished(net.add("Add", net.parameter("x", (1, -1)), net.weights(1, 5))).save(tmp_path / "model.xml")
    done = cli(*command.split(), "model.xml")
    assert done.status == 2 and "--input_shape" in done.err
