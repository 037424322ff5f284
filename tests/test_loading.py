"""Files that say a thing twice, or share a tensor, mean to irkit what they mean to OpenVINO."""

import json
import re

import numpy as np
import pytest

import irkit
from irkit.cli import main
from tests.conversion.old_engines import assert_compiles_for_myriad, run_on
from tests.legacy.building import OneLayer
from tests.onnx.peer import on_onnx_runtime
from tests.ops.peer import core, ov
from tests.runtime.networks import TOLERANCE, assert_close
from tests.support import needs_corpus, needs_oracles

op = ov.opset13
SINGLE = {"INFERENCE_PRECISION_HINT": "f32"}
RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.standard_normal((4, 3, 1, 1), np.float32)


def saved(folder, outputs, x):
    """`outputs` maps each output's name to its node."""
    x.output(0).set_names({"x"})
    results = [op.result(node) for node in outputs.values()]
    for name, result in zip(outputs, results, strict=True):
        result.output(0).set_names({name})
    ov.save_model(ov.Model(results, [x]), folder / "model.xml", compress_to_fp16=False)
    with open(folder / "model.bin", "ab") as weights:
        weights.write(bytes(16))  # room for a blob to claim
    return folder / "model.xml"


def convolved(x):
    return op.convolution(x, WEIGHTS, [1, 1], [0, 0], [0, 0], [1, 1], name="conv")


def edited(path, *edits):
    """Each edit is a pattern and what replaces its first match."""
    text = path.read_text()
    for pattern, replacement in edits:
        text, count = re.subn(pattern, replacement, text, count=1, flags=re.DOTALL)
        assert count, pattern
    path.write_text(text)
    return path


def pooled(folder):
    x = op.parameter([1, 3, 8, 8], np.float32, name="x")
    y = op.avg_pool(op.relu(convolved(op.convert(x, np.float32)), name="relu"), [1, 1], [0, 0], [0, 0], [8, 8], True)
    return saved(folder, {"y": y}, x)


def looped(folder):
    x, row = op.parameter([1, 3, 8, 8], np.float32, name="x"), op.parameter([1, 4, 1, 8], np.float32)
    loop, result = op.tensor_iterator(), op.result(op.softmax(op.abs(row), 3))
    loop.set_body(ov.Model([result], [row]))
    loop.set_sliced_input(row, op.relu(convolved(x), name="relu").output(0), 0, 1, 1, -1, 2)
    y = loop.get_concatenated_slices(result.output(0), 0, 1, 1, -1, 2)
    loop.validate_and_infer_types()
    return saved(folder, {"y": y}, x)


def shared(folder):
    x = op.parameter([1, 3, 8, 8], np.float32, name="x")
    y = op.relu(conv := convolved(x), name="relu")
    return saved(folder, {"second": y, "other": op.tanh(conv), "first": y}, x)


def passed_through(folder):
    x = op.parameter([1, 3, 8, 8], np.float32, name="x")
    return saved(folder, {"y": op.relu(convolved(x), name="relu"), "same": x}, x)


LARGER = ('shape="1,3,8,8"', 'shape="1,3,12,16"')
FILES = {
    "input resized": (pooled, LARGER),
    "input resized in IR v10": (pooled, LARGER, ('version="11"', 'version="10"')),
    "input and its port resized": (pooled, ('shape="1,3,8,8"', 'shape="2,3,8,8"'), ("<dim>1<", "<dim>2<")),
    "input of a loop resized": (looped, LARGER),
    "input retyped": (pooled, ('element_type="f32"', 'element_type="u8"')),
    "constant resized": (pooled, ('shape="4, 3, 1, 1"', 'shape="2, 3, 1, 1"')),
    "blob too long": (pooled, ('size="48"', 'size="63"')),
    "two results": (shared,),
    "two results, both named on the port": (shared, (' names="second"', ' names="first,second"')),
    "result named otherwise": (pooled, ('output_names="y"', 'output_names="z"')),
    "input as a result": (passed_through, (' names="same"', ' names="x"')),
}


class Case:
    def __init__(self, path):
        self.path, self.theirs = path, core().read_model(path)
        x = self.theirs.input()
        self.feed = {"x": RANDOM.uniform(0, 9, x.shape).astype(x.element_type.to_dtype())}
        self.names = [each.name for each in irkit.load(path).outputs]
        self.expected = self.on_openvino(path)

    def on_openvino(self, path):
        compiled = core().compile_model(path, "CPU", SINGLE)
        assert all(name in each.names for name, each in zip(self.names, core().read_model(path).outputs, strict=True))
        request = compiled.create_infer_request()
        request.infer(list(self.feed.values()))
        return [each.data.copy() for each in request.output_tensors]

    def assert_outputs(self, found):
        assert list(found) == self.names
        assert_close([found[name] for name in self.names], self.expected, TOLERANCE)

    def assert_saved(self, model, folder):
        """Both irkit and OpenVINO get the right outputs from the file, and its ports are sound."""
        model.save(path := folder / "made.xml")
        self.assert_outputs(irkit.run(path, self.feed))
        assert_close(self.on_openvino(path), self.expected, TOLERANCE)
        assert [each for each in irkit.lint(path).findings if each.severity != "note"] == []


@pytest.fixture(scope="module", params=FILES)
def case(request, tmp_path_factory):
    write, *edits = FILES[request.param]
    return Case(edited(write(tmp_path_factory.mktemp("file")), *edits))


def test_info(case, capsys):
    with pytest.raises(SystemExit):
        main(["info", str(case.path), "--json"])
    summary = json.loads(capsys.readouterr().out)
    for ours, theirs in zip(
        summary["inputs"] + summary["outputs"], case.theirs.inputs + case.theirs.outputs, strict=True
    ):
        assert ours["name"] in theirs.names
        assert (ours["shape"], ours["dtype"]) == (list(theirs.shape), theirs.element_type.to_dtype())


def test_lint_and_check_pass_it(case):
    assert irkit.lint(case.path).ok
    assert irkit.check(case.path, "cpu").ok


@pytest.mark.parametrize("backend", ["reference", "numba"])
def test_run(case, backend):
    case.assert_outputs(irkit.run(case.path, case.feed, backend=backend))


@pytest.mark.parametrize("options", [{}, {"ir_version": 10}, {"release": "2021.4"}, {"release": "2022.3"}], ids=str)
def test_convert(case, options, tmp_path):
    case.assert_saved(irkit.convert(case.path, **options), tmp_path)


def test_export_to_onnx(case):
    case.assert_outputs(on_onnx_runtime(irkit.to_onnx(case.path), case.feed))


@pytest.mark.parametrize(("device", "release"), [("myriad", "2021.4"), ("cpu", "2022.3")])
def test_fit(case, device, release, tmp_path):
    irkit.fit(case.path, device, release).save(tmp_path / "plan")
    case.assert_outputs(irkit.load_plan(tmp_path / "plan")(case.feed))


def test_cut(case, tmp_path):
    middle = irkit.run(irkit.cut(case.path, outputs=["conv"]), case.feed)[0]
    tail = irkit.cut(case.path, inputs=["conv:0"])
    case.assert_outputs(irkit.run(tail, {x.name: case.feed.get(x.name, middle) for x in tail.inputs}))
    for name, expected in zip(case.names, case.expected, strict=True):
        irkit.cut(case.path, outputs=[name]).save(tmp_path / "cut.xml")
        assert name in core().read_model(tmp_path / "cut.xml").output().names
        assert_close(found := irkit.run(tmp_path / "cut.xml", case.feed), [expected], TOLERANCE)
        assert list(found) == [name]


@needs_corpus
@needs_oracles
@pytest.mark.parametrize("file", ["input resized", "blob too long", "two results"])
def test_the_old_engines_take_what_irkit_writes(file, tmp_path):
    write, *edits = FILES[file]
    case = Case(edited(write(tmp_path), *edits))
    for release in ("2022.3", "2021.4"):
        irkit.convert(case.path, release=release).save(path := tmp_path / "old.xml")
        found = run_on(release, path, case.feed)
        assert_close([found[name] for name in case.names], case.expected, TOLERANCE)
    [part] = irkit.fit(case.path, "myriad", "2021.4").parts
    part.model.save(tmp_path / "part.xml")
    assert_compiles_for_myriad(tmp_path / "part.xml")


@pytest.mark.parametrize("size", ["?,3,8,8..20", "..."])
def test_an_input_that_only_its_attribute_leaves_open(size, tmp_path):
    path = edited(pooled(tmp_path), ('shape="1,3,8,8"', f'shape="{size}"'))
    x = RANDOM.standard_normal((2, 3, 8, 11), np.float32)
    (theirs := core().read_model(path)).reshape(list(x.shape))
    expected = core().compile_model(theirs, "CPU", SINGLE)(x).to_tuple()
    assert_close(irkit.run(path, x), expected, TOLERANCE)
    with pytest.raises(irkit.IrkitError, match="dynamic shape"):
        irkit.convert(path, release="2021.4")
    assert irkit.convert(irkit.reshape(path, [2, 3, 8, 8]), release="2021.4").outputs[0].shape == (2, 4, 1, 1)


@pytest.mark.parametrize(
    ("file", "rule"),
    [("input resized", "shape-mismatch"), ("constant resized", "shape-mismatch"), ("blob too long", "blob-size")],
)
def test_lint_warns_of_what_was_overruled(file, rule, tmp_path):
    write, *edits = FILES[file]
    findings = irkit.lint(edited(write(tmp_path), *edits)).findings
    assert (rule, "warning") in [(each.rule, each.severity) for each in findings]


def test_a_legacy_constant_may_have_spare_bytes(tmp_path):
    path, feed = OneLayer("Eltwise", [(1, 4), np.arange(4.0)[None]], {"operation": "sum"}).write(tmp_path)
    with open(tmp_path / "model.bin", "ab") as weights:
        weights.write(bytes(8))
    edited(path, ('size="16"', 'size="24"'))
    assert_close(irkit.run(path, feed), [feed["in0"] + np.arange(4, dtype=np.float32)], 0)
    assert [(each.rule, each.severity) for each in irkit.lint(path).findings] == [("blob-size", "warning")]


def test_an_input_size_that_openvino_refuses_is_an_error(tmp_path):
    path = edited(pooled(tmp_path), ('shape="1,3,8,8"', 'shape="1,5,8,8"'))
    with pytest.raises(RuntimeError):
        core().read_model(path)
    assert [each.layer for each in irkit.lint(path).findings if each.severity == "error"] == ["conv"]
    with pytest.raises(irkit.IrkitError, match="conv"):
        irkit.run(path, np.zeros((1, 5, 8, 8), np.float32))


def test_reshape_repairs_a_file_whose_input_was_resized_by_hand(tmp_path):
    repairs = []
    model = irkit.reshape(edited(pooled(tmp_path), LARGER), [1, 3, 12, 16], on_repair=repairs.append)
    assert [each.type for each in repairs] == ["AvgPool"]
    assert model.outputs[0].shape == (1, 4, 1, 1)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ({"first": "a"}, ["second", "other", "a"]),
        ({"second": "a"}, ["a", "other", "first"]),
        ({"second": "first", "first": "second"}, ["first", "other", "second"]),
    ],
)
def test_outputs_that_share_a_tensor_are_renamed_apart(names, expected, tmp_path):
    irkit.rename_outputs(shared(tmp_path), names).save(path := tmp_path / "renamed.xml")
    assert [each.name for each in irkit.load(path).outputs] == expected
    assert [each.any_name for each in core().read_model(path).outputs] == expected
    with pytest.raises(irkit.IrkitError, match="another layer or tensor"):
        irkit.rename_outputs(path, {expected[0]: expected[2]})


def test_two_results_of_one_name_become_two_outputs_of_ir_v10(tmp_path):
    path = edited(shared(tmp_path), ('output_names="first"', 'output_names="second"'))
    irkit.convert(path, ir_version=10).save(tmp_path / "old.xml")
    assert len(core().read_model(tmp_path / "old.xml").outputs) == 3


def test_a_drop_keeps_both_outputs_of_a_tensor(tmp_path):
    model = irkit.drop(shared(tmp_path), types=["Tanh"])
    assert {"first", "second"} < {each.name for each in model.outputs}


def test_an_input_that_was_edited_to_a_scalar_can_be_reshaped(tmp_path):
    x = op.parameter([1, 3], np.float32, name="x")
    path = edited(saved(tmp_path, {"y": op.relu(x)}, x), ('shape="1,3"', 'shape=""'))
    assert irkit.reshape(path, ()).outputs[0].shape == tuple(core().read_model(path).output().shape) == ()
