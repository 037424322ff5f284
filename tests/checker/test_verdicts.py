import json
import pickle

import numpy as np
import pytest

import irkit
from irkit.checker.profiles import resolve_target
from irkit.checker.verdicts import device_findings
from irkit.ir.attributes import Attributes
from irkit.ir.model import Element
from irkit.ops.base import Fact
from tests.checker.agreement import measure
from tests.checker.legacy_probes import LegacyGraph
from tests.checker.models import IMAGE, built, convolution, errors
from tests.checker.modern_probes import modern_probe
from tests.support import CORPUS, ORACLES, SAMPLES, needs_corpus, needs_oracles

SAMPLE = SAMPLES / "segmenter.xml"


def legacy(type, ir_version=5, precision="FP16", **attributes):
    g = LegacyGraph(ir_version=ir_version, precision=precision)
    g.add(type, g.input(IMAGE), name="it", **attributes)
    return g.model


@pytest.mark.parametrize(
    ("release", "verdict"),
    [("2018R5", "refused"), ("2019R1", "supported"), ("2020.1", "supported"), ("2020.2", "refused")],
)
def test_myriad_gained_argmax_and_lost_it(release, verdict):
    assert irkit.check(SAMPLE, "myriad", release=release).verdict == verdict


def test_a_blocker_has_its_reason_the_vendors_text_and_the_releases_that_accept_it():
    (finding,) = [each for each in irkit.check(SAMPLE, "myriad", release="2018R5").findings if each.severity == "error"]
    assert finding.layer == "argmax"
    assert finding.vendor_message == 'Cannot convert layer "argmax" due to unsupported layer type "ArgMax"'
    assert "2019 R1 to 2020.1" in finding.message
    assert finding.evidence


def test_every_blocker_is_listed():
    model = built(lambda g: g.add("Cos", g.add("Relu", g.add("Sin", g.input(IMAGE), name="a")), name="b"))
    assert errors(model) == [("unsupported-layer", "a"), ("unsupported-layer", "b")]


@pytest.mark.parametrize(
    ("model", "device", "release"),
    [
        (legacy("Homemade"), "myriad", "2019R3"),
        (legacy("Abs", 3), "myriad", "2018R4"),
        (built(lambda g: g.add("CumSum", g.input(IMAGE), g.ints(1))), "gpu", "2021.2"),
        (built(lambda g: g.add("Homemade", x := g.input(IMAGE), opset=1, output=g.fact(x)), 11), "npu", "2026.5"),
    ],
)
def test_a_gap_in_the_evidence_is_unknown(model, device, release):
    report = irkit.check(model, device, release=release)
    assert (report.ok, report.verdict) == (True, "unknown")


def test_a_limit_that_needs_the_missing_bin_is_unknown(tmp_path):
    attributes = {"opset": 6, "eps": 1e-6, "normalize_variance": True, "eps_mode": "inside_sqrt"}
    built(lambda g: g.add("MVN", g.input(IMAGE), g.ints([1]), name="mvn", **attributes)).save(tmp_path / "m.xml")
    assert errors(tmp_path / "m.xml") == [("mvn-axes", "mvn")]
    (tmp_path / "m.bin").unlink()
    assert irkit.check(tmp_path / "m.xml", "myriad", release="2021.4").verdict == "unknown"


@pytest.mark.parametrize(
    ("model", "release", "rule"),
    [
        (legacy("ReLU", 4), "2018R4", "ir-version"),
        (legacy("ReLU"), "2021.4", "ir-version"),
        (built(lambda g: g.add("Relu", g.input(IMAGE)), 11), "2021.4", "ir-version"),
        (legacy("ReLU", precision="FP32"), "2019R1", "precision"),
    ],
)
def test_faults_of_the_whole_file_name_no_layer(model, release, rule):
    (finding,) = device_findings(model, resolve_target("myriad", release))
    assert (finding.rule, finding.layer, finding.layer_id) == (rule, None, None)


def test_an_opset_that_the_release_cannot_read_is_refused_even_in_a_constant():
    def make(g):
        return g.add("Add", g.input(IMAGE), g.add("HSwish", g.filled(IMAGE, np.float16), name="new"))

    assert errors(built(make), release="2020.3") == [("opset", "new")]


def test_the_first_stick_ends_at_2020_3():
    assert errors(built(lambda g: g.add("Relu", g.input(IMAGE))), "NCS") == [("release", None)]


def test_the_extension_library_is_a_warning():
    report = irkit.check(SAMPLE, "cpu", release="2019R3")
    assert report.verdict == "supported"
    assert {each.layer for each in report.findings if each.rule == "needs-extension"} == {"context", "scores", "argmax"}


def test_an_activation_is_judged_as_its_type():
    assert errors(_activation("tanh"), release="2019R3") == []
    assert errors(_activation("relu6"), release="2019R3") == [("unsupported-layer", "it")]


def _activation(function):
    g = LegacyGraph()
    g.add("Activation", g.input(IMAGE), name="it", type=function)
    return g.model


def test_what_the_compiler_folds_or_drops_is_no_blocker():
    def make(g):
        x = g.input(IMAGE)
        g.add("Tan", x)
        shape = g.add("ShapeOf", g.add("Sin", x))
        return g.add(
            "Reshape",
            g.add("Add", x, g.add("Cos", g.filled(IMAGE, np.float16))),
            shape,
            output=g.fact(x),
            special_zero=False,
        )

    assert errors(built(make)) == []


def test_a_constant_that_the_compiler_cannot_fold_is_a_blocker():
    def make(g):
        return g.add("Add", g.input(IMAGE), g.add("Elu", g.filled(IMAGE, np.float16), alpha=1, name="elu"))

    assert errors(built(make)) == [("not-foldable", "elu")]


def test_a_shape_that_depends_on_data_is_followed_down_the_graph():
    def make(g):
        found = g.add("NonZero", g.input((4, 8)), output=Fact((2, 32), np.int32), output_type="i32")
        return g.add("Tanh", g.add("Relu", g.add("Convert", found, destination_type="f16")), name="tanh")

    assert errors(built(make)) == [("after-data-dependent-shape", "tanh")]


@pytest.mark.parametrize(("target", "expected"), [([2, -1], []), ([4, 1024], [("batch", "reshape")])])
def test_a_reshape_must_also_fit_a_batch_of_one(target, expected):
    def make(g):
        return g.add("Reshape", g.input((2, 8, 16, 16)), g.ints(target), special_zero=False, name="reshape")

    assert errors(built(make)) == expected


def test_a_blocker_inside_a_body_blames_its_holder():
    model = legacy("TensorIterator")
    model.layers[1].bodies["body"] = legacy("Abs")
    (finding,) = device_findings(model, resolve_target("myriad", "2019R3"))
    assert (finding.layer_id, finding.severity) == (model.layers[1].id, "error")
    assert "Abs" in finding.message


@pytest.mark.parametrize(("op", "expected"), [("Relu", []), ("Sin", ["unsupported-layer"])])
def test_the_body_of_a_modern_layer_is_judged(op, expected):
    model = built(lambda g: g.add("TensorIterator", x := g.input(IMAGE), opset=1, output=g.fact(x)))
    # A boolean from LogicalNot may not leave the device, but may leave a body.
    model.layers[1].bodies["body"] = built(
        lambda g: [g.add(op, g.input(IMAGE)), g.add("LogicalNot", g.input(IMAGE, bool))]
    )
    assert [each.rule for each in device_findings(model, resolve_target("myriad", "2021.4"))] == expected


@pytest.mark.parametrize(("read", "expected"), [(3, []), (1, [("lstm-outputs", "lstm")])])
def test_every_output_of_an_lstm_must_be_read(read, expected):
    def make(g):
        states = [g.input((1, 1, 4)), g.input((1, 1, 4)), g.const([5], np.int32)]
        weights = [g.filled(shape, np.float16) for shape in ((1, 16, 8), (1, 16, 4), (1, 16))]
        attributes = {"opset": 5, "name": "lstm", "hidden_size": 4, "direction": "forward"}
        return g.add_many("LSTMSequence", g.input((1, 5, 8)), *states, *weights, **attributes)[:read]

    assert errors(built(make)) == expected


@pytest.mark.parametrize(
    ("ir_version", "made_by", "release", "reason"),
    [
        (3, "1.4.292.6ef7232d", "2018R4", "made the file"),
        (4, "2019.1.0-178-ga427cda", "2019R1", "made the file"),
        (6, "unknown version", "2019R3", "names no maker"),
        (10, "2021.3.0-2787-releases/2021/3", "2021.3", "made the file"),
        (11, "2024.1.0-15008", "2022.3", "newer"),
        (10, "1.5.12.49d067a0", "2020.1", "nearest"),
    ],
)
def test_the_default_release_is_the_one_that_made_the_file(ir_version, made_by, release, reason):
    model = built(lambda g: convolution(g, g.input(IMAGE))) if ir_version >= 10 else legacy("ReLU")
    model.ir_version = ir_version
    model.extras = (Element("meta_data", children=(Element("MO_version", Attributes(value=made_by)),)),)
    report = irkit.check(model, "myriad")
    assert report.target.release == release
    assert any(reason in each.message for each in report.findings if each.rule == "default-release")


def test_a_report_pickles():
    report = irkit.check(SAMPLE, "myriad")
    assert pickle.loads(pickle.dumps(report)).to_dict() == report.to_dict()


@pytest.mark.parametrize(("reshaped", "expected"), [(2, []), (0, [("nested-concat", "outer")])])
def test_a_concat_inside_a_concat_compiles_if_it_joins_reshapes(reshaped, expected):
    def make(g):
        parts = [g.reshape(g.input((1, 4, 1, 8)), (1, 4, 8)) if n < reshaped else g.input((1, 4, 8)) for n in range(2)]
        return g.add("Concat", g.add("Concat", *parts, axis=2), g.input((1, 3, 16)), axis=1, name="outer")

    assert errors(built(make)) == expected


@needs_corpus
def test_the_recorded_verdicts_of_the_compiler():
    wrong = []
    for row in json.loads((CORPUS / "verdicts/verdicts.json").read_text()):
        model = irkit.load(CORPUS / "verdicts" / f"{row['case']}.xml")
        findings = device_findings(model, resolve_target(row["device"], row["release"]))
        if any(each.severity == "error" for each in findings) == row["compiles"]:
            wrong.append((row["case"], row["release"]))
    assert wrong == []


@needs_oracles
def test_random_probes_against_the_real_compiler():
    counts, misses = measure(ORACLES / "myriad", resolve_target("myriad", "2021.4"), map(modern_probe, range(200)))
    assert counts["probes"] > 180
    assert counts["accepted: agrees"] + counts["refused: agrees"] >= 0.95 * counts["probes"], misses
