"""Lint of edges and shapes, on damaged copies of the sample."""

import pytest

import irkit
from irkit.ir.model import Ref
from irkit.legacy.upgrade import upgrade
from tests.judge import cases
from tests.legacy.building import OneLayer
from tests.support import CORPUS, SAMPLES, corpus_files, needs_corpus

MAP = (1, 4, 8, 16)


@pytest.fixture
def legacy():
    return irkit.load(SAMPLES / "segmenter.xml")


@pytest.fixture
def modern(legacy):
    return upgrade(legacy).model


@pytest.fixture(params=["legacy", "modern"])
def model(request):
    return request.getfixturevalue(request.param)


def named(model, name):
    return next(layer for layer in model.layers if layer.name == name)


def found(model):
    return {(each.rule, each.severity, each.layer) for each in irkit.lint(model).findings}


def test_the_sample_is_clean(model):
    report = irkit.lint(model)
    assert (report.findings, report.ok, report.verdict, report.cuts) == ([], True, "supported", [])


def test_an_unconnected_port(model):
    named(model, "relu2").inputs[0].source = None
    assert {each for each in found(model) if each[1] != "note"} == {("unconnected-port", "error", "relu2")}


def test_a_cycle_is_named_once_in_running_order(legacy):
    named(legacy, "conv3").inputs[0].source = Ref(named(legacy, "relu3").id)
    [cycle] = [each for each in irkit.lint(legacy).findings if each.rule == "cycle"]
    assert cycle.severity == "error" and "'conv3' > 'relu3' > 'conv3'" in cycle.message


def test_a_deleted_layer_leaves_dangling_edges(sample):
    text = sample.read_text()
    start = text.rindex("<layer ", 0, text.index('name="argmax"'))
    sample.write_text(text[:start] + text[text.index("</layer>", start) + len("</layer>") :])
    assert ("dangling-edge", "error", "scores") in found(sample)


def test_duplicate_ids(sample, legacy):
    taken, moved = named(legacy, "relu1").id, named(legacy, "relu2").id
    sample.write_text(sample.read_text().replace(f'<layer id="{moved}"', f'<layer id="{taken}"'))
    assert ("duplicate-id", "error", "relu2") in found(sample)


def test_a_legacy_edge_must_agree_at_both_ends(legacy):
    named(legacy, "data").outputs[0].shape = (1, 3, 64, 64)
    assert found(legacy) == {("edge-shape", "error", "normalise")}


def test_stale_modern_ports_are_only_warnings(modern):
    data = named(modern, "data")
    data.outputs[0].shape, data.attributes["shape"] = (2, 3, 128, 192), "2,3,128,192"
    assert irkit.lint(modern).ok and ("shape-mismatch", "warning", "conv1") in found(modern)


def test_modern_operands_that_do_not_fit_are_an_error(modern):
    named(modern, "merge").inputs[1].source = Ref(named(modern, "data").id)
    assert ("invalid-layer", "error", "merge") in found(modern)


def test_a_fault_in_a_layer_that_feeds_no_result_is_a_warning(modern):
    spare = named(modern, "relu1").copy()
    spare.id, spare.name, spare.inputs[0].source = modern.new_id(), "spare", None
    modern.add(spare)
    assert found(modern) == {("unconnected-port", "warning", "spare"), ("unused-layer", "note", "spare")}


def test_an_unused_input_is_a_note(model):
    spare = named(model, "data").copy()
    spare.id, spare.name = model.new_id(), "spare"
    model.add(spare)
    assert found(model) == {("unused-input", "note", "spare")}


def test_a_model_without_a_result(modern):
    modern.remove(modern.layers[-1])
    assert ("no-output", "error", None) in found(modern)


@pytest.mark.parametrize(
    ("layer", "rule", "severity"),
    [
        (
            OneLayer("Pooling", [MAP], {"kernel": (16, 32), "strides": (16, 32)}, {}, [(1, 4, 2, 2)]),
            "window-outside-input",
            "error",
        ),
        (OneLayer("Pooling", [MAP], {"kernel": (32, 64), "strides": (32, 64)}), "window-exceeds-input", "warning"),
        (
            OneLayer("Pooling", [MAP], {"kernel": (3, 3), "strides": (2, 2)}, {}, [(1, 4, 3, 7)]),
            "shape-mismatch",
            "warning",
        ),
        (OneLayer("Interp", [MAP], {"height": 32, "width": 64}, {}, [MAP]), "shape-mismatch", "warning"),
        (OneLayer("Reshape", [MAP], {"dim": (1, 7)}, {}, [(1, 512)]), "shape-mismatch", "warning"),
        (OneLayer("Reshape", [MAP], {"dim": (1, 7)}), "shape-mismatch", "error"),
        (OneLayer("ReLU", [MAP], outputs=[(1, 4, 8, 8)]), "shape-mismatch", "error"),
        (
            OneLayer("Convolution", [MAP], {"kernel": (3, 3), "output": 2}, {"weights": 72}, [(1, 2, 8, 16)]),
            "shape-mismatch",
            "error",
        ),
        (OneLayer("FullyConnected", [MAP], {"out-size": 2}, {"weights": 1000}), "blob-size", "error"),
        (OneLayer("Clamp", [MAP], {"min": "low", "max": 1}, outputs=[MAP]), "invalid-layer", "error"),
        (OneLayer("Eltwise", [MAP, MAP], {"operation": "mean"}, outputs=[MAP]), "unchecked-layer", "note"),
        (OneLayer("NeverHeardOf", [MAP], outputs=[(1, 2)]), "unchecked-layer", "note"),
    ],
    ids=str,
)
def test_one_faulty_layer_gets_one_finding(layer, rule, severity, tmp_path):
    assert found(layer.write(tmp_path)[0]) == {(rule, severity, "layer")}


@needs_corpus
def test_the_file_that_hung_a_stick():
    path = CORPUS / "story/hand-edited.xml"
    report, types = irkit.lint(path), {layer.name: layer.type for layer in irkit.load(path).layers}
    blamed = sorted((types[each.layer], each.severity) for each in report.findings if each.layer)
    assert blamed == [("Interp", "warning")] * 4 + [("Pooling", "error")] * 3 + [("Pooling", "warning")]
    [cause] = [each for each in report.findings if each.rule == "resized-by-hand"]
    assert "from 1024x2048 to 256x512" in cause.message and "irkit reshape" in cause.next_step


@pytest.mark.parametrize("description", cases("layers") + cases("models"))
def test_no_error_in_what_the_vendors_engine_runs(description):
    report = irkit.lint(description.parent)
    assert report.ok, str(report)


@pytest.mark.parametrize("path", corpus_files("topologies/*.xml"))
def test_shapes_agree_with_the_ports_of_every_sound_topology(path):
    damaged = {"broken-csrnet": "dangling-edge", "edited-csrnet": "edge-shape"}.get(path.name[:13])
    rules = {rule for rule, severity, _ in found(path) if severity != "note"}
    assert damaged in rules if damaged else not rules
