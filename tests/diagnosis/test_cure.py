"""The first screen of a check, and the command that it gives."""

import shlex
import textwrap
from pathlib import Path

import numpy as np
import pytest

import irkit
from tests.checker.models import IMAGE, built, convolution
from tests.support import CORPUS, SAMPLES, needs_corpus


def newer_opset(g, x, name="recent"):
    """A ReLU that no Myriad release reads, though conversion only has to relabel it."""
    made = g.add("Relu", x, name=name)
    g.model.layer(made.layer).version = "opset13"
    return made


def rewritable(g, x):
    return g.add("Roll", x, g.ints([1]), g.ints([2]), name="roll")


def between_convolutions(*steps, shape=IMAGE):
    def make(g):
        x = convolution(g, g.input(shape), name="first")
        for step in steps:
            x = step(g, x)
        return convolution(g, x, kernel=1, name="last")

    return built(make, 11)


def sine(g, x):
    return g.add("Sin", x, name="sine")


OPEN = (-1, 8, -1, -1)
CASES = {
    "convert": (lambda: between_convolutions(newer_opset), "fit", ["convert"]),
    "rewrite": (lambda: between_convolutions(rewritable), "fit", ["rewrite"]),
    "host": (lambda: between_convolutions(newer_opset, sine), "fit", ["host", "convert"]),
    "tail": (lambda: built(lambda g: sine(g, convolution(g, g.input(IMAGE))), 11), "cut", ["cut"]),
    "open": (lambda: between_convolutions(shape=OPEN), "reshape", ["reshape"]),
    "open and refused": (lambda: between_convolutions(sine, shape=OPEN), "fit", ["reshape", "host"]),
}


def height(text):
    return sum(len(textwrap.wrap(line, 80, drop_whitespace=False)) or 1 for line in text.splitlines())


def type_the_first_command(cli, model, device):
    """Then each file that it makes for the device must pass the same check."""
    first = cli("check", model, "-d", device)
    assert first.status == 1 and height(first.out) <= 30
    command = first.out.splitlines()[3].strip()
    assert command == cli("check", model, "-d", device, "--json").json["best_command"]
    assert cli(*shlex.split(command)[1:]).status == 0
    made = [path for path in Path().rglob("*.xml") if path.name != "model.xml" and "host" not in path.name]
    assert made and [cli("check", path, "-d", device).status for path in made] == [0] * len(made)
    return command, first.out


@pytest.mark.parametrize("device", ["MYRIAD", "OAK"])
@pytest.mark.parametrize("case", CASES)
def test_the_first_command_cures(cli, case, device):
    make, expected, cures = CASES[case]
    make().save("model.xml")
    command, out = type_the_first_command(cli, "model.xml", device)
    assert command.split()[1] == expected
    rows = out.split("First layer\n")[1].split("\n\n")[0].splitlines()
    assert [row.split()[2] for row in rows if not row.startswith("    ")] == cures


@needs_corpus
def test_a_current_yolo_is_fitted_and_not_cut(cli):
    command, out = type_the_first_command(cli, CORPUS / "vision/yolov8n/model.xml", "OAK")
    assert command.startswith("irkit fit ") and "irkit cut" not in out and "It plans for 2021.4" in out


@pytest.mark.parametrize("step", [newer_opset, rewritable])
def test_no_cut_for_what_conversion_or_a_rewrite_cures(step):
    report = irkit.check(between_convolutions(step), "myriad", "2022.3")
    assert not report.ok and report.cuts == []
    assert "cut" not in str(report).lower()


def test_a_cut_is_offered_only_if_it_removes_the_other_blockers_too():
    report = irkit.check(between_convolutions(newer_opset, sine), "myriad", "2022.3")
    assert report.cuts == [] and "cut" not in str(report).lower()
    assert irkit.check(between_convolutions(sine, newer_opset), "myriad", "2022.3").cuts[0].outputs == ["first"]


def test_no_cut_for_an_error_of_the_whole_file():
    report = irkit.check(between_convolutions(sine), "myriad", "2021.4")
    assert [each.rule for each in report.findings if each.severity == "error"] == ["ir-version", "unsupported-layer"]
    assert report.cuts == [] and report.best_command == report.fit_command


def test_no_cut_that_gets_rid_of_an_open_input_by_losing_it():
    def make(g):
        return g.add("Add", convolution(g, g.input(IMAGE)), sine(g, g.input((-1, 1, 1, 1))))

    assert irkit.check(built(make, 11), "myriad", "2022.3").cuts == []


def test_open_inputs_leave_room_for_the_other_blockers(cli):
    def make(g):
        return [sine(g, convolution(g, g.input(OPEN))), *(g.add("Relu", g.input(OPEN)) for _ in range(6))]

    built(make, 11).save("m.xml")
    out = cli("check", "m.xml").out
    assert "does not support Sin" in out and "Why: Parameter:" not in out


def test_the_pointer_counts_only_the_cuts_that_are_not_shown(cli):
    assert cli("check", SAMPLES / "segmenter.xml").out.rstrip().endswith("and 1 more cut.")


def test_a_command_that_would_fail_is_not_printed():
    report = irkit.check(built(lambda g: sine(g, g.input(IMAGE))), "myriad", "2021.4")
    assert report.best_command is None and "Nothing is left for Myriad" in str(report)


def test_a_cure_that_leaves_the_device_little_says_so():
    def make(g):
        return [g.add("Relu", g.input((1, 8))), sine(g, g.input(IMAGE))]

    assert "The host alone may well be faster." in str(irkit.check(built(make), "myriad", "2021.4"))


def test_it_says_so_if_the_same_check_would_judge_the_parts_for_another_release(tmp_path):
    made_by = '<meta_data><MO_version value="2020.1.0"/></meta_data></net>'
    built(lambda g: rewritable(g, g.add("HSwish", convolution(g, g.input(IMAGE))))).save(path := tmp_path / "m.xml")
    path.write_text(path.read_text().replace("</net>", made_by))
    assert "Check its parts with --release 2021.4." in str(irkit.check(path, "OAK"))


def test_two_cuts_write_two_files():
    cuts = irkit.check(SAMPLES / "segmenter.xml", "myriad").cuts
    assert [cut.command.split()[-1] for cut in cuts] == ["cut.xml", "cut2.xml"]


def test_many_causes_still_fit_one_screen_and_verbose_has_them_all(cli):
    kinds = ["Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"]
    steps = [lambda g, x, kind=kind: g.add(kind, x, name=f"{'long/' * 15}{kind}") for kind in kinds]
    between_convolutions(*steps).save("model.xml")
    short, full = cli("check", "model.xml").out, cli("check", "model.xml", "-v").out
    assert height(short) <= 30
    assert f"{full.count('Why: ') - short.count('Why: ')} more causes" in short
    assert all(each.layer in full for each in irkit.check("model.xml").findings if each.layer)


@pytest.mark.parametrize(("reader", "warns"), [("before", True), ("after", False)])
def test_fit_warns_only_of_constants_that_the_device_reads(cli, reader, warns):
    def make(g):
        def scaled(x, when):
            return g.add("Multiply", x, g.const(np.float32(1e6 if when == reader else 2)))

        x = g.add("Relu", scaled(g.input(IMAGE, np.float32), "before"))
        return scaled(sine(g, g.add("MatMul", x, g.filled((16, 64), np.float32))), "after")

    built(make).save("model.xml")
    done = cli("fit", "model.xml", "-d", "MYRIAD", "--release", "2021.4", "-o", "out")
    assert done.status == 0 and done.out.count("would overflow FP16") == warns
