"""The pages, in a real browser."""

import shlex
from pathlib import Path

import pytest

import irkit
from tests.diagnosis.models import chain, finish, overflowing, start, times
from tests.reporting.support import HOSTILE_NAMES, column, csv_rows, invoke, names, node, page_of, table
from tests.support import SAMPLES


def downloaded(page, card):
    with page.expect_download() as download:
        card.get_by_text("Download CSV").click()
    return csv_rows(Path(download.value.path()).read_text(encoding="utf-8"))


def test_blockers_cuts_and_parts_are_drawn(check_page):
    report = irkit.check(SAMPLES / "segmenter.xml", "myriad", release="2018R5")
    assert names(check_page, ".node.error") == names(check_page, ".node.host") == ["argmax"]
    assert check_page.locator(".node.device").count() == 15
    assert check_page.locator(".cut").count() == len(report.cuts)
    above, below = (node(check_page, name).bounding_box()["y"] for name in ("scores", "argmax"))
    assert above < check_page.locator(".cut.chosen line").bounding_box()["y"] < below
    assert "unsupported layer type" in check_page.inner_text("#details")

    check_page.get_by_role("button", name="Cut 2").click()
    assert "scores" in names(check_page, ".node.host")


def test_a_click_shows_a_layer_and_a_command_that_works(check_page, tmp_path, monkeypatch):
    node(check_page, "classify").click()
    assert "[1,5," in check_page.inner_text("#details")
    assert "kernel" in check_page.inner_text("#details")

    check_page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    check_page.get_by_role("button", name="Cut here").click()
    check_page.click("#picks .copy")
    check_page.get_by_role("button", name="Copied").wait_for()
    monkeypatch.chdir(tmp_path)
    invoke(*shlex.split(check_page.evaluate("navigator.clipboard.readText()"))[1:])
    assert [port.name for port in irkit.load("picked.xml").outputs] == ["classify"]


def test_zoom_pan_and_fit(check_page):
    box = node(check_page, "scores").locator(".box")
    before = box.bounding_box()
    check_page.mouse.move(100, 300)
    check_page.mouse.down()
    check_page.mouse.move(160, 260)
    check_page.mouse.up()
    assert (box.bounding_box()["x"], box.bounding_box()["y"]) == pytest.approx((before["x"] + 60, before["y"] - 40))

    check_page.mouse.wheel(0, -200)
    check_page.wait_for_function("!document.getElementById('scene').getAttribute('transform').endsWith('scale(1)')")
    assert box.bounding_box()["width"] > 1.5 * before["width"]

    check_page.click("#zoom-fit")
    frame, scene = (check_page.locator(each).bounding_box() for each in ("#graph", "#scene"))
    assert frame["y"] <= scene["y"] <= scene["y"] + scene["height"] <= frame["y"] + frame["height"]


def test_search_goes_from_match_to_match(check_page):
    check_page.fill("#search", "interp")
    assert names(check_page, ".node.match") == ["context", "scores"]
    assert check_page.inner_text("#details h2") == "context"
    check_page.press("#search", "Enter")
    assert check_page.inner_text("#details h2") == "scores"
    check_page.fill("#search", "nothing like it")
    assert check_page.inner_text("#matches") == "No match"


def test_tables_sort_filter_and_download(check_page):
    card = table(check_page, "Layers")
    card.get_by_role("button", name="FLOPs").click()
    card.get_by_role("searchbox").fill("convolution")
    rows = downloaded(check_page, card)
    flops = [int(row["flops"]) for row in rows]
    assert len(rows) == 5
    assert flops == sorted(flops, reverse=True)
    assert column(card, 1) == [row["name"] for row in rows]

    card.get_by_role("button", name="conv2").click()
    assert check_page.inner_text("#details h2") == "conv2"


def test_a_plan_colours_its_parts(visit, tmp_path):
    builder, x = start()
    refused = builder.add("CumSum", times(builder, x, 2, "scale"), builder.const(1), name="sums")
    finish(builder, refused).save(path := tmp_path / "model.xml")
    invoke("fit", path, "-d", "MYRIAD", "--release", "2021.4", "-o", tmp_path, "--html", tmp_path / "fit.html")
    page = visit(tmp_path / "fit.html")
    assert names(page, ".node.host") == ["sums"]
    assert names(page, ".node.device") == ["x", "scale"]
    assert page.locator(".cut line").count() == 1
    assert column(table(page, "Parts"), 2) == ["MYRIAD", "the host"]


def test_a_comparison_marks_the_overflow_and_plots_the_error(visit, tmp_path):
    page = visit(page_of("compare", overflowing(), tmp_path, status=1))
    assert names(page, ".node.error") == ["big"]
    assert page.locator(".cut").count() == 1
    page.locator(".error-dots circle").last.click()
    assert page.locator(".error-dots circle").count() == 3
    assert page.inner_text("#details h2") == "out"


def test_a_profile_has_a_roofline(visit, tmp_path):
    invoke("profile", SAMPLES / "segmenter.xml", "--repeats", 1, "--html", tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    dot = page.locator(".chart circle").filter(has_text="conv2")
    dot.dispatch_event("click")
    assert page.inner_text("#details h2") == "conv2"
    assert "relu2" in page.inner_text("#details")
    assert page.locator(".guide polyline").count() == 1
    assert dot.bounding_box()["x"] > page.locator(".chart circle").filter(has_text="pool1").bounding_box()["x"]


@pytest.mark.parametrize("command", ["check", "compare", "profile"])
def test_hostile_names_stay_text(visit, tmp_path, command):
    model = chain(dict.fromkeys(HOSTILE_NAMES, 1.1))
    model.name = HOSTILE_NAMES[0]
    page = visit(page_of(command, model, tmp_path))
    for name in HOSTILE_NAMES:
        page.fill("#search", name)
        assert page.text_content("#details h2") == name
        page.click(".pick")
        assert shlex.split(page.text_content("#picks code"))[-2:] == ["--output", name]
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
    cells = [cell for row in downloaded(page, table(page, "Layers")) for cell in row.values()]
    assert "'=cmd|' /C calc'!A0" in cells
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]


def test_two_thousand_layers_are_all_within_reach(visit, tmp_path):
    page = visit(page_of("check", chain({f"layer{n}": 1 for n in range(2000)}), tmp_path))
    assert page.locator(".node").count() == 2001
    page.fill("#search", "layer1999")
    frame, found = page.locator("#graph").bounding_box(), page.locator(".node.selected").bounding_box()
    assert frame["y"] < found["y"] < frame["y"] + frame["height"]

    card = table(page, "Layers")
    assert card.locator("tbody tr").count() == 200
    card.locator("input").fill("layer1999")
    assert column(card, 1) == ["layer1999"]


def test_a_broken_graph_is_still_drawn(visit, tmp_path):
    model = chain({"a": 1, "b": 1, "c": 1})
    a, b, c = (layer for layer in model.layers if layer.type == "Multiply")
    a.inputs[0].source, c.inputs[1].source = b.refs[0], None
    page = visit(page_of("check", model, tmp_path, status=1))
    assert {"a", "b", "c"} <= set(names(page, ".node"))
    assert page.locator(".node.error").count() >= 2
