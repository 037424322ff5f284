"""Choosing a cut in the graph of a page, by eye and by the keyboard, in a real browser."""

import html
import os
import shlex
import subprocess
import sys

import numpy as np
import pytest

import irkit
from tests.diagnosis.models import chain, finish, ramp, start, times
from tests.reporting.support import HOSTILE_NAMES, column, invoke, names, node, page_of, table
from tests.support import ROOT, corpus_files


def forked():
    """x, split in two: `left` doubles one half, and `right` and `far` read the other. `join` gathers all three."""
    builder, x = start((1, 4, 2, 2))
    lengths = builder.const([1, 3])
    small, large = builder.add_many("VariadicSplit", x, builder.const(1), lengths, name="split")
    left = builder.add("Multiply", small, builder.const(np.float32(2), name="gain"), name="left")
    right = times(builder, large, 3, "right")
    far = builder.add("Add", right, large, name="far")
    builder.model.port(right).names = ("result", "p3")
    return finish(builder, builder.add("Concat", left, far, name="join", axis=1))


@pytest.fixture
def page(visit, tmp_path):
    return visit(page_of("check", forked(), tmp_path))


def shape(page, text):
    return page.locator(".shape").filter(has=page.get_by_text(text, exact=True))


def selected(page):
    return page.text_content("#details h2")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def run_picked_cut(page, folder):
    """Gives the command to a real shell."""
    program = f'irkit() {{ {shlex.quote(sys.executable)} -m irkit "$@"; }}\n'
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    subprocess.run(["sh", "-c", program + page.inner_text("#picks code")], cwd=folder, env=environment, check=True)
    return irkit.load(folder / "picked.xml")


def is_inside(inner, outer):
    return all(
        outer[start] - 1 <= inner[start] and inner[start] + inner[size] <= outer[start] + outer[size] + 1
        for start, size in (("x", "width"), ("y", "height"))
    )


def ends(page, selector):
    """For each path, the layer whose top its last arrow points at, and whether the arrow has a head."""
    script = """paths => paths.map((path) => {
        const at = (back) => path.getPointAtLength(path.getTotalLength() - back).matrixTransform(path.getScreenCTM());
        const [barb, tip] = [at(0), at(Math.hypot(ARROW.length, ARROW.halfWidth))];
        const name = document.elementFromPoint(tip.x, tip.y + 6).closest(".node").querySelector(".name").textContent;
        return [name, barb.y < tip.y && barb.x > tip.x];
    })"""
    return page.locator(selector).evaluate_all(script)


needs_sh = pytest.mark.skipif(os.name == "nt", reason="The command is given to sh")


def test_each_output_has_its_own_wire_with_its_shape(page):
    split, right = (node(page, name).bounding_box() for name in ("split", "right"))
    first, second = (shape(page, text).first.bounding_box() for text in ("[1,1,2,2]", "[1,3,2,2]"))
    assert first["x"] + first["width"] < second["x"]
    assert split["y"] + split["height"] / 2 < first["y"] == second["y"] < right["y"]
    assert page.locator(".shape").count() == page.locator(".wire").count() == 7


def test_a_layer_lights_its_own_wires_which_end_in_arrows(page):
    node(page, "right").click()
    assert ends(page, ".incoming") == [["right", True]]  # and not the branch to `far`
    assert ends(page, ".outgoing") == [["far", True]]
    node(page, "far").click()
    assert ends(page, ".incoming") == [["far", True]] * 2


def test_links_lead_to_readers_and_producers(page):
    node(page, "split").click()
    outputs = page.locator("#details .outputs li")
    assert [each.locator(".link").all_text_contents() for each in outputs.all()] == [["left"], ["right", "far"]]
    outputs.get_by_role("button", name="far").click()
    assert names(page, ".node.selected") == ["far"]
    page.locator("#details .inputs").get_by_role("button", name="right").click()
    assert selected(page) == "right"
    press(page, "ArrowDown", "ArrowDown")
    assert "an output of the model" in page.inner_text("#details")


@needs_sh
def test_picked_tensors_gather_into_one_command_that_works(page, tmp_path):
    assert page.is_hidden("#picks")
    shape(page, "[1,3,2,2]").first.click()
    for name in ("far", "left"):
        node(page, name).click()
        page.get_by_role("button", name="Cut here").click()
    assert names(page, ".node.dropped") == ["join"]
    page.get_by_role("button", name="Remove far").click()
    assert sorted(names(page, ".node.dropped")) == ["far", "join", "right"]

    x = ramp((1, 4, 2, 2))
    large, left = irkit.run(run_picked_cut(page, tmp_path), x, backend="reference").values()
    np.testing.assert_array_equal(large, x[:, 1:])
    np.testing.assert_array_equal(left, 2 * x[:, :1])

    page.get_by_role("button", name="Clear").click()
    assert page.is_hidden("#picks")
    assert page.locator('.dropped, .shape.picked, .pick[aria-pressed="true"]').count() == 0


@needs_sh
def test_awkward_and_shared_names_still_lead_to_the_picked_tensors(visit, tmp_path):
    awkward = [*HOSTILE_NAMES, "a", "a,b", " two  spaces ", "new\nline", "--help", "a:0", "{U+0041}"]
    model = chain(dict.fromkeys([*awkward, "last"], 2))
    layers = model.find(type="Multiply")
    layers[-1].outputs[0].names = ("a:0",)
    page = visit(page_of("check", model, tmp_path))
    page.fill("#search", "Parameter")
    press(page, "Escape", *["ArrowDown", "Enter"] * len(layers))

    outputs = irkit.run(run_picked_cut(page, tmp_path), ramp(), backend="reference")
    np.testing.assert_array_equal(list(outputs.values()), [ramp() * 2**n for n in range(1, len(layers) + 1)])
    assert not (tmp_path / "planted").exists()


def test_a_tensor_that_no_name_leads_to_cannot_be_picked(visit, tmp_path):
    model = chain({"twin": 2, "second": 2, "last": 2})
    model.find("second")[0].name = "twin"
    page = visit(page_of("check", model, tmp_path))
    node(page, "twin").last.click()
    press(page, "Enter")
    assert "No cut can name it" in page.inner_text("#details")
    assert page.is_hidden("#picks")


@pytest.mark.parametrize(
    ("text", "layer"), [("result", "right"), ("P3", "right"), ("split.1", "split"), ("gain", "left")]
)
def test_search_finds_a_tensor(page, text, layer):
    page.fill("#search", text)
    assert names(page, ".node.match") == [layer] == [selected(page)]


def test_a_whole_type_finds_that_type_alone(visit, tmp_path):
    builder, x = start()
    window = {"strides": (1, 1), "dilations": (1, 1), "pads_begin": (0, 0), "pads_end": (0, 0)}
    plain = builder.add("Convolution", x, builder.const(ramp((4, 4, 1, 1))), name="plain", **window)
    grouped = builder.add("GroupConvolution", plain, builder.const(ramp((4, 1, 1, 1, 1))), name="grouped", **window)
    page = visit(page_of("check", finish(builder, times(builder, grouped, 2, "Convolution/scale")), tmp_path))
    card = table(page, "Layers")
    for text, found in [("convolution ", ["plain"]), ("convol", ["plain", "grouped", "Convolution/scale"])]:
        page.fill("#search", text)
        card.get_by_role("searchbox").fill(text)
        assert names(page, ".node.match") == column(card, 1) == found


def test_a_type_that_the_model_lacks_finds_nothing_and_a_whole_name_is_always_found(visit, tmp_path):
    builder, x = start()
    window = {"strides": (1, 1), "dilations": (1, 1), "pads_begin": (0, 0), "pads_end": (0, 0)}
    grouped = builder.add("GroupConvolution", x, builder.const(ramp((4, 1, 1, 1, 1))), name="multiply", **window)
    page = visit(page_of("check", finish(builder, times(builder, grouped, 2, "scale")), tmp_path))
    card = table(page, "Layers")
    page.fill("#search", "Convolution")
    card.get_by_role("searchbox").fill("Convolution")
    assert names(page, ".node.match") == column(card, 1) == []
    page.fill("#search", "multiply")
    assert names(page, ".node.match") == ["multiply", "scale"]


def test_a_table_with_no_column_of_types_is_filtered_by_those_of_its_layers(visit, tmp_path):
    model = chain({"one": 2, "other": 2})
    one, other = model.find(type="Multiply")
    one.type, other.type = "Mystery", "GroupMystery"
    card = table(visit(page_of("check", model, tmp_path)), "Findings")
    for text, found in [("Myst", {"one", "other"}), ("Mystery", {"one"})]:
        card.get_by_role("searchbox").fill(text)
        assert set(card.locator("tbody .link").all_text_contents()) == found


def test_the_keyboard_finds_moves_picks_and_leaves(page):
    press(page, "/")
    page.keyboard.type("left")
    press(page, "Escape")
    assert (page.input_value("#search"), selected(page)) == ("", "left")
    assert page.locator("#graph:focus-visible").evaluate("graph => getComputedStyle(graph).outlineStyle") == "solid"

    for key, layer in [("Right", "far"), ("Right", "far"), ("Up", "right"), ("Up", "split"), ("Up", "x")]:
        press(page, f"Arrow{key}")
        assert selected(page) == layer
    press(page, "Enter")
    assert page.is_hidden("#picks")  # nothing comes before an input
    press(page, "ArrowDown", "Enter")
    assert page.inner_text("#picks code").endswith("--output split.0 --output split.1")
    page.locator(".pick").first.focus()
    press(page, "Enter", "Escape")
    assert page.inner_text("#picks code").endswith("picked.xml --output split.1")
    press(page, "Escape")
    assert page.locator(".node.selected, #highlights path, #details h2").count() == 0
    assert page.is_visible("#picks")


def test_the_keyboard_pans_zooms_and_keeps_its_layer_in_sight(check_page):
    box = check_page.locator(".node.selected .box")
    before = box.bounding_box()
    check_page.focus("#graph")
    press(check_page, "Shift+ArrowLeft")
    assert box.bounding_box()["x"] > before["x"]
    press(check_page, "+")
    assert box.bounding_box()["width"] > before["width"]
    press(check_page, *["ArrowUp"] * 20)
    assert "Input" in check_page.inner_text("#details")
    assert is_inside(box.bounding_box(), check_page.locator("#graph").bounding_box())


@pytest.mark.parametrize(("width", "height"), [(380, 700), (800, 600)])
def test_in_a_narrow_window_a_layer_and_its_details_are_both_in_sight(check_page, width, height):
    check_page.set_viewport_size({"width": width, "height": height})
    window = {"x": 0, "y": 0, "width": width, "height": height}
    for target in (node(check_page, "scores"), table(check_page, "Layers").get_by_role("button", name="conv2")):
        target.click()
        assert all(is_inside(check_page.locator(each).bounding_box(), window) for each in ("#details", ".selected"))
    assert check_page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_page_works_in_a_frame_that_starts_hidden_as_in_a_notebook(visit, tmp_path):
    source = html.escape(page_of("check", forked(), tmp_path).read_text(encoding="utf-8"))
    frame = f'<iframe hidden sandbox="allow-scripts" width="900" height="700" srcdoc="{source}"></iframe>'
    (tmp_path / "notebook.html").write_text(frame, encoding="utf-8")
    notebook = visit(tmp_path / "notebook.html")
    notebook.locator("iframe").evaluate("frame => frame.hidden = false")
    page = notebook.frame_locator("iframe")
    shape(page, "[1,1,2,2]").first.click()
    assert page.locator("#picks code").inner_text().endswith("--output split.0")
    assert is_inside(node(page, "x").bounding_box(), page.locator("#graph").bounding_box())


@pytest.mark.parametrize("path", corpus_files("topologies/detector-nms-v11-fp32.xml"))
def test_a_detector_is_cut_at_the_operands_of_its_nms(visit, tmp_path, monkeypatch, path):
    invoke("check", path, "--html", tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    for operand in (0, 1):
        page.fill("#search", "NonMaxSuppression")
        page.locator("#details .inputs .link").nth(operand).click()
        press(page, "Enter")
    monkeypatch.chdir(tmp_path)
    invoke(*shlex.split(page.inner_text("#picks code"))[1:])
    assert [tensor.shape for tensor in irkit.load("picked.xml").outputs] == [(1, 6440, 4), (1, 1, 6440)]
