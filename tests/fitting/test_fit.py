import re

import numpy as np
import pytest

import irkit
from irkit.checker.profiles import resolve_target
from irkit.fitting.partition import Workload
from irkit.fitting.placement import rounded_indices
from irkit.ir.model import Layer
from irkit.ops.base import Fact
from tests.conversion.models import SHAPE, Graph, data, legacy_chain, legacy_conv, legacy_loop, run, types
from tests.conversion.old_engines import assert_compiles_for_myriad, run_on
from tests.judge import assert_case, case_inputs
from tests.support import CORPUS, ROOT, needs_corpus, needs_oracles


def fitted(model, release="2021.4", device="myriad", tolerance=1e-5):
    """A plan whose device parts pass the checker, and that gives the model's numbers."""
    plan = irkit.fit(model, device, release=release)
    for part in plan.parts:
        assert part.device == "host" or irkit.check(part.model, device, release=release).ok
    feed = {each.name: data(each.shape) for each in model.inputs}
    wanted, found = run(model, feed), plan.compile(backend="reference")(feed)
    assert list(found) == list(wanted)
    for name, values in wanted.items():
        np.testing.assert_allclose(found[name], values, atol=tolerance * np.abs(values).max())
    return plan


def layout(plan):
    return [(part.device, types(part.model)) for part in plan.parts]


def test_a_refused_tail_takes_the_light_layers_after_it():
    g = Graph()
    plan = fitted(g.ending(g.add("ReLU", g.add("Sin", g.conv(g.x, "conv"), name="sin"), name="relu")))
    assert layout(plan) == [("myriad", ["Convolution"]), ("host", ["Sin", "ReLU"])]
    assert [(each.layer, each.action, each.refused) for each in plan.changes] == [
        ("sin", "host", True),
        ("relu", "host", False),
    ]


def test_a_refusal_in_the_middle_with_a_skip_around_it():
    g = Graph()
    first = g.conv(g.x, "first")
    plan = fitted(g.ending(g.add("Add", g.conv(g.add("ReLU", g.add("Sin", first)), "second"), first)))
    assert layout(plan) == [("myriad", ["Convolution"]), ("host", ["Sin"]), ("myriad", ["ReLU", "Convolution", "Add"])]


def test_side_branches_share_one_host_part():
    g = Graph()
    first = g.conv(g.x, "first")
    second = g.conv(first, "second")
    plan = fitted(g.ending(g.add("Cos", g.x), g.add("Sin", first), second, g.add("Tan", second)))
    assert layout(plan) == [("myriad", ["Convolution"] * 2), ("host", ["Cos", "Sin", "Tan"])]


def test_a_refused_head_does_not_cost_a_third_part():
    g = Graph()
    plan = fitted(g.ending(g.conv(g.add("Sin", g.add("ReLU", g.x)), "conv")))
    assert layout(plan) == [("host", ["ReLU", "Sin"]), ("myriad", ["Convolution"])]


@pytest.mark.parametrize("is_moved_first", [False, True])
def test_a_plan_that_leaves_the_device_nothing_is_a_failure(is_moved_first):
    g = Graph()
    x = g.transpose(g.x, (0, 2, 3, 1)) if is_moved_first else g.x
    with pytest.raises(irkit.IrkitError, match=r"Nothing is left for Myriad.*support Sin.*'wave'") as failure:
        irkit.fit(g.ending(g.add("Sin", x, name="wave")), "myriad", release="2021.4")
    assert failure.value.layer == "wave"


def test_the_layers_that_fit_copies_grow_with_the_parts_and_no_faster(monkeypatch):
    def copies(pairs):
        g, copied = Graph(), []
        x = g.x
        for number in range(pairs):
            x = g.add("Sin", g.conv(x, f"conv{number}"))
        monkeypatch.setattr(Layer, "copy", lambda layer: copied.append(layer) or copy(layer))
        assert len(irkit.fit(g.ending(x), "myriad", release="2021.4").parts) == 2 * pairs
        return len(copied)

    copy = Layer.copy
    assert copies(40) < 4.2 * copies(10)


def test_outputs_that_are_constants_or_inputs_and_an_unused_input():
    g = Graph()
    g.parameter("unused", (2,))
    plan = fitted(g.ending(g.conv(g.x, "conv"), g.const([1.0, 2.0], name="fixed"), g.x))
    assert [each.name for each in plan.inputs] == ["x", "unused"]


def test_layers_of_one_name_still_connect():
    g = Graph()
    left, right = g.conv(g.x, "twin"), g.conv(g.x, "twin")
    fitted(g.ending(g.add("Subtract", g.add("Sin", left), g.add("Cos", right))))


@pytest.mark.parametrize("seed", range(25))
def test_random_graphs_keep_every_convolution_on_the_device(seed):
    g, rng = Graph(), np.random.default_rng(seed)
    tensors = [g.conv(g.x, "first")]
    for number in range(12):
        a, b = (tensors[place] for place in rng.integers(max(len(tensors) - 4, 0), len(tensors), 2))
        kind = rng.choice(["Convolution", "Sin", "Abs", "Tanh", "Add"])
        tensors.append(
            g.conv(a, f"conv{number}") if kind == "Convolution" else g.add(kind, *[a, b][: 1 + (kind == "Add")])
        )
    plan = fitted(g.ending(*tensors[-3:]))
    devices = [part.device for part in plan.parts]
    assert all(a != b for a, b in zip(devices, devices[1:], strict=False))  # noqa: RUF007
    assert not any(device == "host" and "Convolution" in kinds for device, kinds in layout(plan))


def test_a_rewrite_that_the_device_refuses_too_is_undone():
    g = Graph()
    whole = g.add("Convert", g.conv(g.x, "conv"), destination_type="i32")
    plan = fitted(g.ending(g.add("Mod", whole, g.const(2, np.int32)), g.add("Abs", g.x, name="abs")))
    assert layout(plan)[1] == ("host", ["Mod"])
    assert "Maximum" in layout(plan)[0][1] and plan.changes[0].layer == "abs"


def test_truth_values_do_not_cross():
    g = Graph()
    first = g.conv(g.x, "first")
    chosen = g.add("Select", g.add("Greater", first, g.const(0.0)), g.add("Sin", first), first)
    plan = fitted(g.ending(g.add("Cos", chosen)))
    assert all(each.dtype == np.float32 for part in plan.parts for each in part.model.inputs)


@pytest.mark.parametrize(("classes", "parts"), [(2049, 1), (2050, 2)])
@pytest.mark.parametrize("release", ["2019R3", "2020.3", "2021.4"])
def test_indices_that_fp16_would_round_stay_off_the_device(classes, parts, release):
    argmax = "ArgMax", {"axis": 1, "top_k": 1}, (1, 1, 1, 1)
    plan = fitted(legacy_chain(("TanH", {}), argmax, shape=(1, classes, 1, 1), precision="FP16"), release)
    assert len(plan.parts) == parts
    peak = np.eye(classes)[-1].reshape(1, -1, 1, 1)
    assert plan.compile(precision="fp16", backend="reference")(peak)[0].item() == classes - 1


def own_profile(folder, how):
    """A profile that extends Myriad's, or a copy of it from before it had the keys that say how it runs a model."""
    shipped = (ROOT / "devices/myriad.toml").read_text(encoding="utf-8")
    older, removed = re.subn(r"(?m)^(computes_in_fp16|plugin|compiles_to_blob) = .*$", "", shipped)
    assert removed == 3
    text = older if how == "stored" else 'format = 1\nname = "mine"\nextends = "myriad"\n'
    (folder / "own.toml").write_text(text, encoding="utf-8")
    return folder / "own.toml"


@pytest.mark.parametrize("how", ["extended", "stored"])
def test_a_profile_made_from_myriads_keeps_its_guard_and_deployment(how, tmp_path):
    g = Graph((1, 3, 1, 1))
    scores = g.conv(g.x, "conv", g.rng.normal(size=(5000, 3, 3, 3)))
    index = g.add_many("TopK", scores, g.const(1), axis=1, mode="max", sort="value")[1]
    plan = fitted(g.ending(g.cast(index, np.float32)), device=own_profile(tmp_path, how))
    assert layout(plan)[1] == ("host", ["Convert"])
    plan.save(tmp_path / "first")
    irkit.load_plan(tmp_path / "first").save(tmp_path / "again")
    assert "-d MYRIAD" in (tmp_path / "again/plan.json").read_text()
    assert "'MYRIAD'" in (tmp_path / "again/snippet.py").read_text()


def test_arithmetic_on_a_large_float_index_stays_on_the_host_to_its_end():
    g = Graph((1, 8000))
    index = g.cast(g.add_many("TopK", g.x, g.const(1), axis=1, mode="max", sort="value")[1], np.float32)
    row = g.add("Floor", g.add("Divide", index, 80.0))
    plan = fitted(g.ending(g.add("MatMul", g.add("Add", row, g.const([[0.0]])), g.const([[1.0]]))))
    assert plan.compile(precision="fp16", backend="reference")(np.eye(1, 8000, 7999))[0].item() == 7999 // 80


@pytest.mark.parametrize(("width", "parts"), [(45, 1), (99, 2)])
@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_a_large_index_that_is_built_from_small_ones_stays_on_the_host(width, parts, dtype):
    g = Graph((1, width))
    row = g.cast(g.add_many("TopK", g.x, g.const(1), axis=1, mode="max", sort="value")[1], dtype)
    place = g.add("Add", g.add("Multiply", row, width), row)
    plan = fitted(g.ending(g.add("Add", g.cast(place, np.float32), 1.0)))
    assert len(plan.parts) == parts
    assert plan.compile(precision="fp16", backend="reference")(np.eye(1, width, width - 1))[0].item() == width**2


def test_the_terms_of_an_index_stay_on_the_host_if_only_its_reader_tells_its_size():
    g = Graph((1, 1))
    place = g.add("Add", g.add("Multiply", g.add("MatMul", g.x, g.const([[1.0]])), 99.0), 2.0)
    plan = fitted(g.ending(g.add("Gather", g.const(np.arange(5000.0) % 7), g.cast(place, np.int32), g.const(0))))
    assert plan.compile(precision="fp16", backend="reference")(np.float32([[49]]))[0].item() == (49 * 99 + 2) % 7


@pytest.mark.parametrize("classes", [2049, 2050])
def test_a_loop_with_large_indices_inside_stays_on_the_host(classes):
    argmax = "ArgMax", {"axis": 1, "top_k": 1}, (1, 1)
    model = legacy_loop(argmax, ("FullyConnected", {"out-size": 1}, (1, 1), {"weights": [1]}), shape=(1, classes))
    assert list(dict(rounded_indices(Workload(model), resolve_target("myriad")))) == ([1] if classes > 2049 else [])


def test_a_device_that_computes_in_fp32_keeps_float_indices():
    g = Graph((1, 5000))
    index = g.add_many("TopK", g.x, g.const(1), axis=1, mode="max", sort="value")[1]
    assert [part.device for part in fitted(g.ending(g.cast(index, np.float32)), device="cpu").parts] == ["cpu"]


def test_what_depends_on_data_goes_to_the_host():
    g = Graph()
    places = g.add("NonZero", g.add("ReLU", g.conv(g.x, "conv")), output=Fact((4, -1), np.int64))
    assert layout(fitted(g.ending(places))) == [("myriad", ["Convolution", "ReLU"]), ("host", ["NonZero"])]


def test_an_op_that_the_release_cannot_read_goes_to_the_host():
    g = Graph()
    plan = fitted(g.ending(g.add("RDFT", g.conv(g.x, "conv"), g.const([3]))))
    assert [(part.device, part.model.ir_version) for part in plan.parts] == [("myriad", 10), ("host", 11)]


def test_a_recent_op_that_is_read_but_in_doubt_takes_an_older_version():
    g = Graph()
    plan = fitted(g.ending(g.add("SoftMax", g.conv(g.x, "conv"), opset=8, axis=-1)), "2022.1")
    assert layout(plan) == [("myriad", ["Convolution", "SoftMax"])]


def test_the_story_on_each_kind_of_release(sample):
    model = irkit.load(sample)
    assert layout(fitted(model, "2018R4"))[1] == ("host", ["ArgMax"])
    assert "ArgMax" in layout(fitted(model, "2019R3"))[0][1]
    for release in ("2020.3", "2021.4", "2022.3"):
        ((_, kinds),) = layout(fitted(model, release))
        assert "TopK" in kinds


@pytest.mark.parametrize(
    ("device", "release"), [("cpu", "2018R5"), ("gpu", "2019R3"), ("gpu", "2021.4"), ("cpu", "latest")]
)
def test_other_devices(device, release, sample):
    assert fitted(irkit.load(sample), release, device).parts[0].device == device


def test_2019_gets_fp16_on_the_device_and_says_so():
    plan = fitted(legacy_chain(legacy_conv(), ("Sin", {}), version=6), "2019R1", tolerance=5e-3)
    assert [(part.model.ir_version, part.model.layers[-1].precision) for part in plan.parts] == [
        (5, "FP16"),
        (5, "FP32"),
    ]
    assert not plan.exact and "rounded to FP16" in str(plan)


LEGACY_REWRITES = [
    ("2019R3", ("ReLU6", {"n": 1})),
    ("2019R3", ("Activation", {"type": "relu6"})),
    ("2019R3", ("Abs", {})),
    ("2019R3", ("Neg", {})),
    ("2019R3", ("Reciprocal", {})),
    ("2019R3", ("Ceil", {})),
    ("2019R3", ("Softsign", {})),
    ("2019R3", ("Softplus", {})),
    ("2019R3", ("Selu", {})),
    ("2019R3", ("HardSigmoid", {"alpha": 0.3})),
    ("2019R3", ("Logistic", {})),
    ("2019R3", ("ShuffleChannels", {"group": 2})),
    ("2019R3", ("ScaleShift", {"broadcast": 1}, SHAPE, {"weights": [2], "biases": [3]})),
    ("2018R4", ("Resample", {"type": "caffe.ResampleParameter.NEAREST", "factor": 2}, (1, 4, 16, 16))),
    ("2020.3", ("ArgMax", {"top_k": 3}, (1, 1, 3, 1))),
]


@pytest.mark.parametrize(("release", "layer"), LEGACY_REWRITES, ids=lambda each: each[0] if len(each[0]) > 1 else each)
def test_legacy_layers_are_rewritten(release, layer):
    plan = fitted(legacy_chain(legacy_conv(), layer, precision="FP16"), release)
    assert [(each.layer, each.action) for each in plan.changes] == [("l2", "rewritten")]


def test_a_broken_file_is_refused():
    model = legacy_chain(legacy_conv(np.ones(15)))
    with pytest.raises(irkit.IrkitError, match=r"broken.*'l1'.*irkit lint"):
        irkit.fit(model, "myriad", release="2019R3")


@needs_corpus
@needs_oracles
@pytest.mark.parametrize(
    "name",
    [
        "models/gesture-lstm-v11-fp16",
        "models/gru-bidirectional-v6-fp16",
        "models/age-gender-recognition-retail-0013-v11-int8",
        "layers/argmax-top3",
        "layers/mvn-across-channels",
        "layers/sin-and-other-math",
        "layers/tensoriterator-lstm-reverse",
    ],
)
def test_the_real_compiler_takes_every_device_part(name, tmp_path):
    tensors = case_inputs(CORPUS / name)
    plan = irkit.fit(CORPUS / name / "model.xml", "myriad", release="2021.4")
    assert plan.device_share > 0
    for number, part in enumerate(plan.parts):
        part.model.save(path := tmp_path / f"part{number}.xml")
        feed = {each.name: tensors[each.name] for each in part.model.inputs}
        if part.device != "host":
            assert_compiles_for_myriad(path)
        tensors.update(run(path, feed) if part.device == "host" else run_on("2021.4", path, feed))
    assert_case(CORPUS / name, tensors)
