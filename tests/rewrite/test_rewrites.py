"""Each rewrite, against what today's OpenVINO computes for the layer that it replaces. Every one must apply."""

import os
from functools import cache
from itertools import count

import pytest

import irkit
from irkit.conversion.downgrading import downgrade, is_unreadable
from irkit.ops.table import OPS
from irkit.rewrite.driver import rewrite
from irkit.rewrite.folding import ANY_OPSET, as_constant
from irkit.rewrite.patch import LAST_STATIC_OPSET
from irkit.rewrite.table import EQUIVALENT, NEWER, OLDER, WORKAROUNDS
from tests.ops import peer
from tests.ops.building import floats
from tests.ops.cases import MAKERS
from tests.ops.drawing import Case, Const, Draw
from tests.rewrite.cases import CASES

EXAMPLES = int(os.environ.get("IRKIT_EXAMPLES", 3))
MOST_SEEDS = 10 * EXAMPLES
REWRITES = {
    (build.__name__, kind): build
    for table in (OLDER, NEWER, EQUIVALENT, WORKAROUNDS)
    for kind in table
    for build in table.all(kind)
}
_numbers = count()


class Subject:
    """A model as OpenVINO saves it, with its inputs."""

    def __init__(self, folder, peer_model, feed, judge="CPU"):
        peer.ov.save_model(peer_model, path := folder / f"{next(_numbers)}.xml", compress_to_fp16=False)
        self.model, self.feed = irkit.load(path), feed
        self.wanted = cache(lambda: peer.peer_outputs(path, feed, judge))

    def check(self, changed):
        assert [(each.name, each.dtype) for each in changed.outputs] == [(e.name, e.dtype) for e in self.model.outputs]
        assert irkit.lint(changed).ok
        feed = {each.name: x for each, x in zip(changed.inputs, self.feed, strict=True)}
        found = irkit.run(changed, feed, backend="reference")
        for position, values in enumerate(self.wanted()):
            peer.assert_close(found[position], values)

    def passes(self, build, kind):
        """Whether the rewrite applies. If it does, it must keep the numbers."""
        opset = ANY_OPSET if build in NEWER.all(kind) else LAST_STATIC_OPSET
        step = rewrite(self.model, lambda _, layer: [build] if layer.kind == kind else [], opset)
        if step.replaced:
            self.check(step.model)
        return bool(step.replaced)


@pytest.fixture(scope="module")
def random_layer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layers")

    @cache
    def make(name, version, seed):
        """In most cases, axes, sizes and indices are constants."""
        case = MAKERS[name, version](Draw(name, version, seed))
        if seed % 3 != 2:
            case.operands[1:] = [
                Const(each) if not isinstance(each, Const) and (each.dtype.kind != "f" or each.size < 5) else each
                for each in case.operands[1:]
            ]
        return Subject(folder, *peer.one_layer_model(name, version, case), case.judge)

    return make


@pytest.mark.parametrize(("name", "kind"), sorted(REWRITES))
def test_a_rewrite_applies_and_keeps_the_numbers(name, kind, random_layer, tmp_path):
    build, applied = REWRITES[name, kind], 0
    for maker in CASES.get((name, kind), ()):
        for number, case in enumerate(maker()):
            assert Subject(tmp_path, *case).passes(build, kind), f"It declines its case {number}."
            applied += 1
    enough = 1 if applied else EXAMPLES
    versions = [entry for entry in MAKERS if entry[0].lower() == kind]
    for seed in range(MOST_SEEDS):
        if seed >= EXAMPLES and applied >= enough:
            break
        applied += sum(random_layer(*entry, seed).passes(build, kind) for entry in versions)
    assert applied >= enough, "Too few random layers reach it. Give it a case in cases.py."


@pytest.mark.parametrize(
    ("name", "version"), [key for key in sorted(MAKERS) if key[0].lower() in {*OLDER, *EQUIVALENT}]
)
def test_downgrading_keeps_the_numbers(name, version, random_layer):
    for subject in (random_layer(name, version, seed) for seed in range(EXAMPLES)):
        layer = next(each for each in subject.model.layers if each.kind == name.lower())
        for opset in (each for each in (2, 3, 4, 5, 7, 10) if each < max(version, 3)):
            older = downgrade(subject.model, opset)
            assert {each.id for each in older.model.layers if is_unreadable(each, opset)} == older.stuck.keys()
            if layer.id not in older.stuck:
                subject.check(older.model)


def test_a_layer_on_constants_is_folded(tmp_path):
    case = Case(Const(floats(2, 3)), Const(floats(3)))
    assert Subject(tmp_path, *peer.one_layer_model("Subtract", 1, case)).passes(as_constant, "subtract")


def test_rewrites_and_cases_name_what_exists():
    assert {kind for _, kind in REWRITES} <= OPS.keys()
    assert CASES.keys() <= REWRITES.keys()
    assert len({name for name, _ in REWRITES}) == len(set(REWRITES.values())), "Two rewrites share a name."
