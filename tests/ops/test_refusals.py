"""A layer that cannot run gets an IrkitError that names it, whatever is wrong with it."""

import numpy as np
import pytest

from irkit.errors import IrkitError, LimitError, ModelError, UnsupportedError
from irkit.ops.base import Fact, Undetermined
from irkit.ops.reference import infer_op, run_op
from tests.ops.building import floats, ints, parsed
from tests.ops.cases import MAKERS
from tests.ops.drawing import Draw

WINDOW = {"strides": [1, 1], "dilations": [1, 1], "pads_begin": [0, 0], "pads_end": [0, 0]}
MAP, FILTERS = floats(1, 3, 4, 4), floats(2, 3, 3, 3)
HUGE = {"pads_begin": [10**6] * 2, "strides": [10**6] * 2}


@pytest.mark.parametrize(
    ("type", "attributes", "operands", "error", "message"),
    [
        ("Convolution", WINDOW, [MAP], ModelError, "1 input, but takes: x, weights"),
        ("Convolution", WINDOW, [MAP, floats(2, 4, 3, 3)], ModelError, r"3 channels.*\[2, 4, 3, 3\]"),
        ("Convolution", WINDOW, [MAP, floats(2, 3, 5, 5)], ModelError, r"\[5, 5\].*larger.*\[4, 4\]"),
        ("Convolution", WINDOW, [MAP, floats(2, 3, 3)], ModelError, "rank must be 4"),
        ("Convolution", WINDOW | {"strides": [0, 1]}, [MAP, FILTERS], ModelError, "positive"),
        ("Convolution", WINDOW | {"pads_end": [0]}, [MAP, FILTERS], ModelError, r"pads_end \[0\]"),
        ("Convolution", WINDOW | {"auto_pad": "odd"}, [MAP, FILTERS], UnsupportedError, "auto_pad='odd'"),
        ("Convolution", WINDOW | HUGE, [MAP, FILTERS], LimitError, "padded input"),
        ("Broadcast", {}, [floats(1), ints(2**40, 2**40)], LimitError, "IRKIT_MAX_TENSOR_BYTES"),
        ("Interpolate", {"axes": [2], "mode": "area"}, [MAP, ints(2)], UnsupportedError, "mode='area'"),
        ("Interpolate", {"axes": [2], "mode": "cubic", "pads_end": 1}, [MAP, ints(2)], UnsupportedError, "pads_end"),
        ("Convert", {"destination_type": "u4"}, [MAP], UnsupportedError, "destination_type='u4'"),
        ("RNNCell", {"hidden_size": 2, "activations": "elu"}, [], UnsupportedError, "activations='elu'"),
        ("Reshape", {}, [MAP, ints(5, -1)], ModelError, r"\[1, 3, 4, 4\] to \[5, -1\]"),
        ("MatMul", {}, [floats(2, 3), floats(4, 5)], ModelError, "3 is not 4"),
        ("Concat", {"axis": 1}, [MAP, FILTERS], ModelError, "cannot join"),
        ("Transpose", {}, [MAP, ints(0, 1, 1, 2)], ModelError, "twice"),
        ("Reshape", {}, [floats(1), ints(*[1] * 99)], ModelError, "rank 99"),
        ("BitwiseNot", {}, [MAP], ModelError, "do not fit its definition"),
        ("SoftMax", {"axis": 4}, [MAP], ModelError, "axis 4"),
        ("Add", {}, [MAP, ints(1)], ModelError, "float32 and int64"),
        ("Divide", {}, [ints(1), ints(0)], ModelError, "by zero"),
        ("GatherElements", {"axis": 0}, [floats(3), ints(3)], ModelError, "size 3"),
        ("ScatterUpdate", {}, [floats(3), ints(-4), floats(1), ints(0)], ModelError, "size 3"),
        ("TensorIterator", {}, [MAP], ModelError, "needs a <body>"),
    ],
)
def test_the_error_names_the_layer_and_the_cause(type, attributes, operands, error, message):
    with pytest.raises(error, match=f"Layer 'subject' \\({type}\\): .*{message}"):
        run_op(parsed(type, **attributes), operands)


def damaged(draw, operands, attributes):
    """One operand or one attribute, changed at random."""
    operands, attributes = list(operands), dict(attributes)
    if attributes and draw.flag():
        name = draw.one_of(*attributes)
        number = draw.one_of(0, -1, -7, 5, 2**31, 2**70, "nan")
        attributes[name] = draw.one_of(None, "", number, [number] * np.size(attributes[name]))
        return operands, attributes
    position = draw.integer(0, len(operands) - 1)
    x = operands[position]
    wrong = [draw.data(draw.shape(0, 5), x.dtype), np.zeros((0, *x.shape[1:]), x.dtype), x[None], draw.data(x.shape)]
    wrong += [np.full(x.shape, number).astype(x.dtype) for number in (0, -1, -99, 2**31 - 1)]
    operands[position : position + 1] = draw.one_of([], [x, x], *([each] for each in wrong))
    return operands, attributes


@pytest.mark.parametrize(("name", "version"), sorted(MAKERS))
def test_a_damaged_layer_is_refused_or_gives_the_shapes_of_its_rule(name, version, monkeypatch):
    monkeypatch.setenv("IRKIT_MAX_TENSOR_BYTES", "1e7")
    for seed in range(12):
        draw = Draw(name, version, seed)
        case = MAKERS[name, version](draw)
        operands, attributes = damaged(draw, [getattr(each, "values", each) for each in case.operands], case.attributes)
        try:
            op = parsed(name, version, **attributes)
            facts = infer_op(op, [Fact.of(each) for each in operands])
            assert all(size >= 0 for fact in facts for size in fact.shape), (seed, facts)
            assert [each.shape for each in run_op(op, operands)] == [fact.shape for fact in facts]
        except IrkitError as error:
            assert error.layer == "subject" and "but its shape rule gives" not in str(error), seed


@pytest.mark.parametrize(("name", "version"), sorted(MAKERS))
def test_an_unknown_size_never_makes_a_rule_wrong(name, version):
    for seed in range(6):
        draw = Draw(name, version, seed)
        case = MAKERS[name, version](draw)
        op = parsed(name, version, **case.attributes)
        known = [Fact.of(getattr(each, "values", each)) for each in case.operands]
        vague = Fact([draw.one_of(size, -1) for size in known[0].shape], known[0].dtype)
        try:
            partial = infer_op(op, [vague, *known[1:]])
        except Undetermined:
            continue
        for found, exact in zip(partial, infer_op(op, known), strict=True):
            assert all(size in (full, -1) for size, full in zip(found.shape, exact.shape, strict=True)), (seed, case)
