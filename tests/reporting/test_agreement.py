"""A page says what the terminal says."""

import numpy as np
import pytest

from irkit.text import percent
from tests.checker.models import built, convolution
from tests.diagnosis.models import finish, ramp, start, times
from tests.diagnosis.test_cure import OPEN, between_convolutions, newer_opset, rewritable, sine
from tests.reporting.support import column, invoke, names, node, table


def both(visit, folder, model, command, *options, status=0):
    """The terminal's text and the page."""
    model.save(folder / "model.xml")
    printed = invoke(command, folder / "model.xml", *options, "--html", folder / "page.html", status=status)
    return printed, visit(folder / "page.html")


def assert_same_advice(printed, page):
    terminal = " ".join(printed.split())
    shown = [" ".join(each.split()) for each in page.locator(".verdict, #advice p, #advice code").all_text_contents()]
    assert len(shown) > 2 and [each for each in shown if each not in terminal] == []
    return shown


def test_a_check_has_the_same_advice_in_the_same_order(visit, tmp_path):
    printed, page = both(visit, tmp_path, between_convolutions(sine, newer_opset), "check", "-v", status=1)
    assert_same_advice(printed, page)
    commands = [line.strip() for line in printed.splitlines() if line.startswith("  irkit ")]
    assert page.locator("#advice code").all_text_contents() == commands
    assert column(table(page, "Blockers"), 3) == ["host", "convert"]
    assert page.inner_text("#details h2") == "sine"


def test_an_open_size_gives_no_figure(visit, tmp_path):
    model = built(lambda g: sine(g, convolution(g, g.input(OPEN))), 11)
    printed, page = both(visit, tmp_path, model, "check", status=1)
    assert "irkit cut" not in printed + page.inner_text("#advice")
    assert set(column(table(page, "Layers"), 4)) == {""}
    for text in (page.inner_text(".figures"), invoke("info", tmp_path / "model.xml")):
        assert "depend on the input's size" in text


@pytest.mark.parametrize(
    ("share", "text"), [(0, "0.0%"), (1e-4, "<0.1%"), (0.999, "99.9%"), (0.9999, ">99.9%"), (1, "100.0%")]
)
def test_only_nothing_and_the_whole_are_round(share, text):
    assert percent(share) == text


def test_a_plan_shows_its_proof_its_commands_and_each_layer_in_its_colour(visit, tmp_path):
    model = between_convolutions(newer_opset, rewritable, sine)
    printed, page = both(visit, tmp_path, model, "fit", "-d", "OAK", "-o", tmp_path / "out")
    shown = assert_same_advice(printed, page)
    assert len(shown) == len(printed.splitlines()) - 1  # all but "Wrote"
    assert any(each.startswith("compile_tool ") for each in shown) and shown[-1].startswith("Verified by running")
    assert names(page, ".node.warning") == ["recent", "roll"]
    for name, style in (("first", "device"), ("roll", "warning"), ("sine", "host")):
        fill = node(page, name).locator(".box").evaluate("box => getComputedStyle(box).fill")
        assert fill == page.locator(f".swatch.{style}").evaluate("key => getComputedStyle(key).backgroundColor")


def test_a_comparison_opens_on_the_layer_that_its_verdict_blames(visit, tmp_path):
    """The first overflow is harmless, since a sigmoid swallows it."""
    builder, x = start()
    harmless = builder.add("Sigmoid", times(builder, times(builder, x, 300, "a"), 1000, "harmless"))
    guilty = times(builder, times(builder, harmless, 300, "b"), 1000, "guilty")
    np.save(tmp_path / "x.npy", ramp())
    printed, page = both(visit, tmp_path, finish(builder, guilty), "compare", "-i", tmp_path / "x.npy", status=1)
    assert "First overflow   harmless" in printed and "Layer 'guilty' overflows" in printed
    assert page.inner_text("#details h2") == "guilty"
