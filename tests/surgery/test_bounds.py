import json
import shlex

import numpy as np
import pytest
from PIL import Image

import irkit
from irkit.ir.model import Model
from irkit.ops.builder import Builder


def bounded(shape="1..8,3,4..16,4"):
    g = Builder(Model(11))
    x = g.parameter("x", (-1, 3, -1, 4))
    g.result(g.add("Sigmoid", g.add("ReLU", x, name="relu"), name="y"))
    g.model.layer(x.layer).attributes["shape"] = shape
    return g.model


@pytest.fixture
def path(tmp_path):
    bounded().save(tmp_path / "bounded.xml")
    return tmp_path / "bounded.xml"


def test_info_shows_bounds(cli, path):
    assert "[1..8,3,4..16,4]" in cli("info", path).out
    [x] = json.loads(cli("info", path, "--json").out)["inputs"]
    assert x["shape"] == [-1, 3, -1, 4] and x["bounds"] == [[1, 8], [3, 3], [4, 16], [4, 4]]


@pytest.mark.parametrize(("batch", "height"), [(9, 4), (1, 3), (1, 17), (0, 4)])
def test_a_run_refuses_sizes_out_of_bounds(batch, height):
    assert irkit.run(bounded(), np.zeros((8, 3, 16, 4)), backend="reference")[0].shape == (8, 3, 16, 4)
    with pytest.raises(irkit.IrkitError, match=r"\[1\.\.8,3,4\.\.16,4\]"):
        irkit.run(bounded(), np.zeros((batch, 3, height, 4)), backend="reference")


def test_random_input_keeps_to_the_bounds(cli, tmp_path):
    bounded("2..,3,..16,4").save(tmp_path / "m.xml")
    assert "[2,3,16,4]" in cli("run", tmp_path / "m.xml", "--backend", "reference").out


def test_an_image_takes_the_nearest_size_within_the_bounds(cli):
    irkit.reshape(bounded(), ["2..4", 3, "4..16", "..999"]).save("m.xml")
    Image.new("RGB", (30, 20)).save("image.png")
    assert "[2,3,16,30]" in cli("run", "m.xml", "-i", "image.png", "--backend", "reference").out


@pytest.mark.parametrize(
    ("options", "written"),
    [
        (["--input_shape", "[?,3,?,4]"], "?,3,?,4"),
        (["--input_shape", "[..4,3,16..96,4..]"], "..4,3,16..96,4.."),
        (["--input_shape", "[2..2,3,20,4]"], "2,3,20,4"),
        (["--batch", "9"], "9,3,4..16,4"),
    ],
)
def test_reshape_writes_bounds(cli, path, options, written):
    assert cli("reshape", path, *options, "-o", path.with_name("new.xml")).status == 0
    assert irkit.load(path.with_name("new.xml")).layers[0].attributes["shape"] == written


def test_bounds_in_python():
    assert irkit.reshape(bounded(), [(1, 4), 3, "16..96", (2, None)]).inputs[0].shape_text == "[1..4,3,16..96,2..]"


@pytest.mark.parametrize("size", ["9..2", "..0", "1..2..3", "a..b", (4, 2), (1.5, 2), (1, 2, 3)])
def test_bounds_that_hold_no_size_are_refused(size):
    with pytest.raises(irkit.IrkitError, match="positive sizes or bounds"):
        irkit.reshape(bounded(), [1, 3, size, 4])


def saved_plan(model, folder):
    irkit.fit(model, "cpu", "2022.3").save(folder)
    return irkit.load_plan(folder)


@pytest.mark.parametrize(
    "edit",
    [
        lambda model, _: irkit.cut(model, "relu"),
        lambda model, _: irkit.drop(model, "relu"),
        lambda model, _: irkit.rename_outputs(model, {"y": "z"}),
        lambda model, _: irkit.fold_preprocessing(model, mean_values=[1, 2, 3], reverse_input_channels=True),
        lambda model, _: irkit.convert(model, release="2022.1", precision="fp16"),
        saved_plan,
        lambda model, folder: saved_plan(model, folder).parts[0].model,
    ],
)
def test_bounds_survive(edit, tmp_path):
    assert edit(bounded(), tmp_path).inputs[0].bounds == ((1, 8), (3, 3), (4, 16), (4, 4))


@pytest.mark.parametrize("device", ["npu", "myriad"])
def test_a_report_names_the_open_axes_and_its_command_cures_them(cli, path, device):
    [finding] = [each for each in irkit.check(path, device).findings if each.severity == "error"]
    assert "axis 0 (1..8), axis 2 (4..16)" in finding.message
    assert cli(*shlex.split(finding.next_step.partition("irkit ")[2])).status == 0
    assert irkit.load("static.xml").inputs[0].shape == (1, 3, 16, 4) and irkit.check("static.xml", device).ok


def test_ir_v10_names_each_open_axis():
    with pytest.raises(irkit.IrkitError, match=r"axis 0 \(1\.\.8\), axis 2 \(4\.\.16\).*--input_shape"):
        irkit.convert(bounded(), ir_version=10)
