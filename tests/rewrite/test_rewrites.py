"""Each rewrite, on random layers, against what today's OpenVINO computes for the layer that the rewrite replaces."""

import os

import pytest

import irkit
from irkit.conversion.downgrading import downgrade, is_unreadable
from irkit.ir.model import Layer
from irkit.ops.table import OPS
from irkit.rewrite.driver import rewrite
from irkit.rewrite.table import EQUIVALENT, OLDER, downgrades, equivalents
from tests.ops import peer
from tests.ops.cases import MAKERS
from tests.ops.drawing import Const, Draw

EXAMPLES = int(os.environ.get("IRKIT_EXAMPLES", 3))
ENTRIES = [(name, version) for name, version in sorted(MAKERS) if len(downgrades(Layer(0, "", name))) > 1]


def random_layer(name, version, seed, folder):
    """The model, its input and the peer's outputs. In most cases, axes, sizes and indices are constants."""
    case = MAKERS[name, version](Draw(name, version, seed))
    if seed % 3 != 2:
        case.operands[1:] = [
            Const(each) if not isinstance(each, Const) and (each.dtype.kind != "f" or each.size < 5) else each
            for each in case.operands[1:]
        ]
    model, feed = peer.one_layer_model(name, version, case)
    peer.ov.save_model(model, path := folder / f"{name}-{version}-{seed}.xml", compress_to_fp16=False)
    return irkit.load(path), feed, peer.peer_outputs(path, feed, case.judge)


def assert_same(original, changed, feed, wanted):
    assert [(each.name, each.dtype) for each in changed.outputs] == [(e.name, e.dtype) for e in original.outputs]
    assert irkit.lint(changed).ok
    found = irkit.run(changed, dict(zip((e.name for e in changed.inputs), feed, strict=True)), backend="reference")
    for position, values in enumerate(wanted):
        peer.assert_close(found[position], values)


@pytest.mark.parametrize(("name", "version"), ENTRIES)
def test_rewrites_keep_the_numbers(name, version, tmp_path):
    for seed in range(EXAMPLES):
        model, feed, wanted = random_layer(name, version, seed, tmp_path)
        subject = next(layer for layer in model.layers if layer.kind == name.lower())
        for build in equivalents(subject):
            step = rewrite(model, lambda _, layer, build=build, chosen=subject.id: [build] * (layer.id == chosen), 99)
            if step.replaced:
                assert_same(model, step.model, feed, wanted)
        for opset in (each for each in (2, 3, 4, 5, 7, 10) if each < max(version, 3)):
            downgraded = downgrade(model, opset)
            newer = {layer.id for layer in downgraded.model.layers if is_unreadable(layer, opset)}
            assert newer == downgraded.stuck.keys()
            if subject.id not in downgraded.stuck:
                assert_same(model, downgraded.model, feed, wanted)


def test_every_rewrite_is_for_a_known_op():
    assert {*OLDER, *EQUIVALENT} <= OPS.keys()
