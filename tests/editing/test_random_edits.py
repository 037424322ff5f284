"""Any sequence of edits gives a model that lint passes, or an IrkitError, and never changes the source."""

import random
from contextlib import suppress

import numpy as np
import pytest

import irkit
from tests.surgery.models import branching, every_version, in_version, names, random_feed, run

TYPES = "ReLU Sigmoid Softmax Clamp Concat Add Eltwise Convolution Pooling MaxPool Reshape Power Split TopK Result Nope"
VALUES = [0, 1, 2, -1, 7, 0.5, True, None, "max", "", (1, 1), (2, 2), (3, 3), (0, 0), (99, 1), (1, -1), (), {}]
ATTRIBUTES = ["axis", "kernel", "strides", "pads_begin", "min", "max", "output", "group", "dim", "special_zero"]


def random_call(edit, source, tensors, draw):
    def array():
        shape = draw.choice([(), (1,), (4,), (2,), (1, 4, 1, 1), (4, 3, 3, 3), (4, 4, 3, 3), (2, 4, 1, 1), (0,)])
        return np.full(shape, draw.choice([1, 2, -1, 0.25, 1e9, np.nan]))

    def operand():
        return draw.choice(tensors) if draw.random() < 0.8 else array()

    def attributes():
        return {name: draw.choice(VALUES) for name in draw.sample(ATTRIBUTES, draw.choice([0, 0, 1, 1, 2]))}

    def add():
        name = draw.choice([None, None, f"new{len(tensors)}", "relu"])
        operands = [operand() for _ in range(draw.choice([1, 1, 2, 0]))]
        made = edit.add(draw.choice(TYPES.split()), *operands, name=name, **attributes())
        tensors.extend(made if isinstance(made, tuple) else [made])

    draw.choice(
        [
            *[add] * 3,
            lambda: edit.replace(draw.choice(tensors), operand()),
            lambda: edit.replace(draw.choice(tensors), tensors[-1]),
            lambda: edit.set(draw.choice(source.layers), **attributes()),
            lambda: edit.set_weights(draw.choice(source.layers), **{draw.choice(["weights", "biases"]): array()}),
            lambda: edit.set_outputs(draw.sample(tensors, draw.randint(0, 3))),
            lambda: tensors.append(edit.input(f"input{len(tensors)}", draw.choice([(1, 4, 8, 12), (1, 2), ()]))),
        ]
    )()


def stored(model, path):
    model.save(path)
    return path.read_bytes(), path.with_suffix(".bin").read_bytes()


@every_version
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_random_edits(version, tmp_path, seeds=range(60)):
    source = in_version(branching("FP16"), version)
    before, changed = stored(source, tmp_path / "source.xml"), 0
    for seed in seeds:
        print("seed", seed)
        draw, edit, model = random.Random(seed), irkit.edit(source), None
        tensors = [edit[layer] for layer in source.layers if layer.outputs and not layer.is_constant]
        for _ in range(draw.randint(1, 16)):
            with suppress(irkit.IrkitError):
                random_call(edit, source, tensors, draw)
        with suppress(irkit.IrkitError):
            model = edit.finish()
        if model:
            model.save(tmp_path / "edited.xml")
            again = irkit.load(tmp_path / "edited.xml")
            report, shapes = irkit.lint(again), [each.shape for each in again.outputs]
            assert report.ok and not [each for each in report.findings if "shape" in each.rule]
            assert len(set(names(again.outputs))) == len(shapes)
            assert [each.shape for each in run(again, random_feed(again)).values()] == shapes
            changed += set(names(model.layers)) != set(names(source.layers))
    assert changed > len(seeds) // 4
    assert stored(source, tmp_path / "source.xml") == before
