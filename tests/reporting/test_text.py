"""Terminal, notebook and CSV."""

import json
import shlex

import numpy as np
import pytest
from lxml import html

import irkit
from irkit.reporting.tables import Column, Table, count
from tests.diagnosis.models import chain, overflowing, ramp
from tests.reporting.support import HOSTILE_NAMES, csv_rows, invoke
from tests.support import SAMPLES

SAMPLE = SAMPLES / "segmenter.xml"
ESCAPES = "\x1b]0;title\x07\x9b2J\u202e"


def test_csv_holds_no_formula_and_keeps_numbers():
    texts = ["=1+1", " +1", "-x", "@x", "\t=1", "\r=1", "a;=1", "a\n=1", "plain-name"]
    table = Table("", [Column("name", ""), Column("n", "", count)], [{"name": text, "n": -1.5} for text in texts])
    rows = csv_rows("".join(table.csv_lines()))
    expected = ["'=1+1", "' +1", "'-x", "'@x", "\\t=1", "\\r=1", "a;'=1", "a\\n=1", "plain-name"]
    assert rows == [{"name": name, "n": "-1.5"} for name in expected]


VIEWS = {
    "model": lambda model: model,
    "lint": irkit.lint,
    "check": lambda model: irkit.check(model, "myriad", release="2021.4"),
    "fit": lambda model: irkit.fit(model, "myriad", release="2021.4"),
    "profile": lambda model: irkit.profile(model, repeats=1),
    "compare": lambda model: irkit.compare(model, ramp()),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("name", [HOSTILE_NAMES[1], HOSTILE_NAMES[6], "a" + ESCAPES])
def test_a_name_stays_text_in_print_and_in_a_notebook(view, name):
    model = chain({"calm": 1.1, name: np.inf if view in ("lint", "check") else 1.1})
    for layer in model.layers:
        if layer.is_constant:
            layer.name = f"{name}/{layer.id}"
    shown = VIEWS[view](model)
    cell = html.fromstring(shown._repr_html_())
    assert not cell.xpath("//script | //img | //style")
    for text in (str(shown), cell.text_content()):
        assert name.removesuffix(ESCAPES) in text
        assert not set(text) & set("\x1b\x07\x9b\u202e")


def test_a_check_shows_its_cut_in_print_and_in_a_notebook():
    report = irkit.check(SAMPLE, "myriad", release="2018R5")
    assert report.cuts[0].command in str(report)
    assert report.cuts[0].command in html.fromstring(report._repr_html_()).xpath("//pre/text()")


@pytest.mark.parametrize("name", HOSTILE_NAMES)
def test_the_cut_that_compare_prints_can_be_pasted(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chain({name: 300, "big": 1000}).save("my model.xml")
    [command] = [line for line in invoke("compare", "my model.xml", status=1).splitlines() if "irkit cut" in line]
    invoke(*shlex.split(command)[1:])
    assert [port.name for port in irkit.load("cut.xml").outputs] == [name]


def test_compare_writes_json_and_csv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    overflowing().save("model.xml")
    np.save("x.npy", ramp())
    printed = invoke("compare", "model.xml", "--precision", "FP16", "-i", "x.npy", "--json", "--csv", "o.csv", status=1)
    document = json.loads(printed, parse_constant=pytest.fail)
    assert (document["ok"], document["first_overflow"]) == (False, "big")
    assert [row["remark"] for row in csv_rows((tmp_path / "o.csv").read_text())] == ["", "", "overflow", "", ""]


def test_compare_takes_a_model_or_tensors(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chain({"a": 2}).save("one.xml")
    chain({"a": 3}).save("other.xml")
    np.save("x.npy", ramp())
    np.savez("device.npz", a=2 * ramp())
    assert "They differ" in invoke("compare", "one.xml", "other.xml", status=1)
    assert "They agree" in invoke("compare", "-m", "one.xml", "other.xml", "--rtol", "0.6")
    assert "They agree" in invoke("compare", "one.xml", "--against", "device.npz", "-i", "x.npy")
    assert "missing.npz" in invoke("compare", "one.xml", "missing.npz", status=2)


@pytest.mark.parametrize("command", ["check", "compare", "profile"])
def test_a_page_is_not_overwritten_without_force(command, tmp_path):
    target = tmp_path / "page.html"
    target.write_text("mine")
    chain({"a": 2}).save(tmp_path / "model.xml")
    assert "--force" in invoke(command, tmp_path / "model.xml", "--html", target, status=2)
    assert target.read_text() == "mine"
    invoke(command, tmp_path / "model.xml", "--html", target, "--force")
    assert not html.parse(str(target)).xpath("//@src | //@href")
