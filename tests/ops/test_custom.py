import runpy

import numpy as np
import pytest

import irkit
from irkit.ir.model import REPLACED_KINDS
from irkit.ops.base import Fact
from irkit.ops.table import OPS, require_known_types
from tests.ops.building import floats, new_model
from tests.runtime import stateful
from tests.support import SAMPLES


@pytest.fixture(autouse=True)
def forget_registered_layers():
    before = dict(OPS)
    yield
    REPLACED_KINDS.clear()
    for name in [name for name, entry in OPS.items() if entry is not before.get(name)]:
        OPS.remove(name)
        if name in before:
            OPS.add(before[name], name)


def chain(*types, outputs=((2, 3),), **attributes):
    model, builder = new_model()
    refs = [builder.parameter("x", (2, 3))]
    for position, type in enumerate(types):
        facts = [Fact(shape, np.float32) for shape in outputs]
        refs = builder.add_many(type, refs[0], opset=1, name=f"n{position}", outputs=facts, **attributes)
    for ref in refs:
        builder.result(ref)
    return model


def test_every_unknown_type_is_listed_at_once():
    with pytest.raises(irkit.IrkitError, match=r"Foo \(layer 'n0' and 1 more\), Bar \(layer 'n2'\).*register_layer"):
        irkit.compile(chain("Foo", "ReLU", "Bar", "Foo"))


def test_unknown_types_in_a_body_are_listed():
    model = chain("TensorIterator")
    model.layers[1].bodies["body"] = chain("Inner")
    with pytest.raises(irkit.IrkitError, match="Inner"):
        require_known_types(model)


@pytest.mark.parametrize(("type", "reason"), [("StringTensorPack", "text"), ("SparseAttention", "internal")])
def test_text_and_sparse_attention_are_refused_by_name(type, reason):
    with pytest.raises(irkit.IrkitError, match=f"{type}.*{reason}"):
        irkit.compile(chain(type))


@pytest.mark.parametrize("backend", ["reference", "numba"])
def test_a_layer_with_attributes_and_two_outputs(backend):
    irkit.register_layer(
        "Pair",
        lambda x, **_: [x, x[:1]],
        lambda x, by, negate=True, absent=10: (x * by * (-1 if negate else 1) + absent, x.sum(1)),
        attributes={"by": float, "negate": bool, "absent": int},
    )
    x = floats(2, 3)
    result = irkit.run(chain("PAIR", outputs=[(2, 3), (2,)], by=2.5, negate=False), x, backend=backend)
    np.testing.assert_allclose(result[0], x * 2.5 + 10)
    np.testing.assert_allclose(result[1], x.sum(1))


def test_a_function_cannot_spoil_its_input():
    irkit.register_layer("InPlace", lambda x: x, lambda x: np.negative(x, out=x))
    x = floats(2, 3)
    np.testing.assert_array_equal(irkit.run(chain("InPlace"), x, backend="reference")[0], -floats(2, 3))
    np.testing.assert_array_equal(x, floats(2, 3))


def test_a_function_that_breaks_its_rule_is_caught():
    irkit.register_layer("Liar", lambda x: x, lambda x: x[:1])
    with pytest.raises(irkit.IrkitError, match=r"'n0'.*\[1, 3\].*\[2, 3\]"):
        irkit.run(chain("Liar"), floats(2, 3))


def test_a_bad_attribute_is_named():
    irkit.register_layer("Scaled", lambda x, by: x, lambda x, by: x * by, attributes={"by": float})
    with pytest.raises(irkit.IrkitError, match=r"'n0'.*by='lots'"):
        irkit.run(chain("Scaled", by="lots"), floats(2, 3))


@pytest.mark.parametrize("backend", ["numba", "reference"])
def test_a_program_may_keep_the_state_by_itself(backend):
    kept = {"h": np.ones((2, 3), np.float32)}

    def assign(x, variable_id):
        kept[variable_id] = x
        return x

    options = {"attributes": {"variable_id": str}}
    irkit.register_layer("ReadValue", lambda x, **_: x, lambda x, variable_id: x + kept[variable_id], **options)
    irkit.register_layer("Assign", lambda x, **_: x, assign, **options)
    network = irkit.compile(chain("ReadValue", "Assign", variable_id="h"), backend=backend)
    assert [network(np.ones((2, 3)))[0].max() for _ in range(3)] == [2, 3, 4]
    assert not network.notes and not network.session().state


def test_a_legacy_memory_can_be_replaced(tmp_path):
    path, x = stateful.legacy_memory(tmp_path), floats(1, stateful.WIDTH)
    irkit.register_layer("Memory", lambda: x.shape, lambda: np.ones(x.shape, np.float32))
    np.testing.assert_allclose(irkit.run(path, x)[0], 2 * np.tanh(x + 1), atol=1e-6)


def test_an_op_that_the_first_release_lacked_can_be_replaced():
    irkit.register_layer("ErfInv", lambda x: x, np.negative)
    x = np.full((2, 3), 0.5, np.float32)
    np.testing.assert_array_equal(irkit.run(chain("ErfInv"), x, backend="reference")[0], -x)


@pytest.mark.parametrize("arguments", [("relu", abs, abs), ("Const", abs, abs), ("", abs, abs), ("Foo", (1, 2), abs)])
def test_a_bad_registration_is_refused(arguments):
    with pytest.raises(irkit.IrkitError):
        irkit.register_layer(*arguments)


def test_the_sample_runs_a_numba_function_on_the_blobs_of_a_legacy_layer(capsys):
    runpy.run_path(str(SAMPLES / "custom_layer.py"), run_name="__main__")
    before, after = capsys.readouterr().out.splitlines()
    assert "ChannelAffine" in before
    assert float(after.split()[-1].rstrip(".")) < 1e-3
