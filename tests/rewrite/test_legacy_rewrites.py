"""Each rewrite of a legacy layer, against the layer's definition in NumPy. Every one must apply."""

from functools import partial

import numpy as np
import pytest

import irkit
from irkit.conversion.legacy_versions import SHAPES_AS_ATTRIBUTES, WEIGHTS_AS_BLOBS
from irkit.rewrite.legacy import LEGACY_EQUIVALENT
from irkit.rewrite.legacy_driver import rewrite_legacy
from tests.legacy.building import Fed, OneLayer

REWRITES = {
    (build.__name__.lstrip("_"), kind): build
    for table in (LEGACY_EQUIVALENT, WEIGHTS_AS_BLOBS, SHAPES_AS_ATTRIBUTES)
    for kind in table
    for build in table.all(kind)
}
X, Y, Z = np.random.default_rng(0).normal(0, 4, (3, 2, 6, 3, 4))
MATRIX, BIASES = np.random.default_rng(1).normal(size=(5, 6)), np.arange(5.0)
POINT = {"kernel": (1, 1), "output": 5}
NEAREST = "caffe.ResampleParameter.NEAREST"
REDUCTIONS = {"ReduceMean": np.mean, "ReduceMax": np.max, "ReduceMin": np.min, "ReduceSum": np.sum}


def on(x, type, *operands, blobs=None, **attributes):
    return OneLayer(type, [Fed(x), *operands], attributes, blobs or {})


layer = partial(on, X)


def elu(alpha):
    return np.where(X > 0, X, alpha * np.expm1(X))


def activation(type, **attributes):
    return OneLayer("Activation", [Fed(X)], {"type": type, **attributes})


def resample(*operands, **attributes):
    return OneLayer("Resample", [Fed(X), *operands], {"type": NEAREST, **attributes})


def reductions(name, *all_axes):
    return [
        (layer(name, np.int32(axes), keep_dims=keeps), REDUCTIONS[name](X, tuple(axes), keepdims=keeps))
        for axes in all_axes
        for keeps in (False, True)
    ]


SIGMOID = 1 / (1 + np.exp(-X))
FLAT = X[:, :, 0, 0]
MIXED = np.einsum("oc,nchw->nohw", MATRIX, X) + BIASES[:, None, None]
SQUARES = np.pad(X * X, [(0, 0), (1, 1), (0, 0), (0, 0)])
NORMALISED = X * (1 + 0.5 / 3 * (SQUARES[:, :-2] + SQUARES[:, 1:-1] + SQUARES[:, 2:])) ** -0.75
RAMP = np.arange(3.0).reshape(1, 1, 1, 3)
CASES = {
    ("renamed", "sigmoid"): [(activation("sigmoid"), SIGMOID)],
    ("renamed", "logistic"): [(layer("Logistic"), SIGMOID)],
    ("renamed", "tanh"): [(activation("tanh"), np.tanh(X))],
    ("renamed", "elu"): [(activation("elu", alpha=0.5), elu(0.5))],
    ("renamed", "relu"): [(activation("relu", negative_slope=0.25), np.maximum(X, X / 4))],
    ("renamed", "clamp"): [(activation("clamp", min=-1, max=2), X.clip(-1, 2))],
    ("renamed", "lrn"): [(layer("LRN", local_size=3, alpha=0.5, beta=0.75), NORMALISED)],
    ("renamed", "innerproduct"): [
        (on(FLAT, "InnerProduct", blobs={"weights": MATRIX}, **{"out-size": 5}), FLAT @ MATRIX.T)
    ],
    ("relu6", "relu6"): [(layer("ReLU6"), X.clip(0, 6)), (activation("relu6", n=2), X.clip(0, 2))],
    ("abs", "abs"): [(layer("Abs"), abs(X))],
    ("negative", "neg"): [(layer("Neg"), -X)],
    ("reciprocal", "reciprocal"): [(layer("Reciprocal"), 1 / X)],
    ("ceiling", "ceil"): [(layer("Ceil"), np.ceil(X))],
    ("soft_sign", "softsign"): [(layer("Softsign"), X / (1 + abs(X)))],
    ("soft_plus", "softplus"): [(layer("Softplus"), np.logaddexp(X, 0))],
    ("hard_sigmoid", "hardsigmoid"): [(layer("HardSigmoid", alpha=0.1, beta=0.4), (0.1 * X + 0.4).clip(0, 1))],
    ("selu", "selu"): [(layer("Selu", alpha=1.5, gamma=2), 2 * elu(1.5))],
    ("scale_shift", "scaleshift"): [
        (layer("ScaleShift", broadcast=1, blobs={"weights": np.array([2.0]), "biases": np.array([3.0])}), 2 * X + 3),
        (layer("ScaleShift", broadcast=1, blobs={"biases": np.array([3.0])}), X + 3),
    ],
    ("eltwise_in_pairs", "eltwise"): [
        (layer("Eltwise", Fed(Y), Fed(Z)), X + Y + Z),
        (layer("Eltwise", Fed(Y), Fed(Z), operation="sub"), X - Y - Z),
    ],
    ("arg_max", "argmax"): [
        (layer("ArgMax", top_k=2, axis=1), np.argsort(-X, 1)[:, :2]),
        (layer("ArgMax", top_k=1, axis=-1, out_max_val=1), X.max(-1, keepdims=True)),
        (layer("ArgMax", top_k=1), X.reshape(2, -1).argmax(1).reshape(2, 1, 1, 1)),
    ],
    ("shuffle_channels", "shufflechannels"): [(layer("ShuffleChannels", group=2), X[:, [0, 3, 1, 4, 2, 5]])],
    ("repeated_pixels", "resample"): [
        (resample(factor=2), X.repeat(2, 2).repeat(2, 3)),
        (resample(np.int32([2, 6, 9, 8])), X.repeat(3, 2).repeat(2, 3)),
    ],
    **{
        ("reduction_as_pooling", name.lower()): reductions(name, [2, 3], [1], [3], [1, 2])
        for name in REDUCTIONS
        if name != "ReduceMin"
    },
    **{("axes_from_start", name.lower()): reductions(name, [-1, 1]) for name in REDUCTIONS},
    ("reshape_by_attribute", "reshape"): [(layer("Reshape", np.int32([0, -1, 4])), X.reshape(2, -1, 4))],
    ("reshape_by_attribute", "squeeze"): [(on(X[:, :1], "Squeeze", np.int32([1])), X[:, 0])],
    ("reshape_by_attribute", "unsqueeze"): [(layer("Unsqueeze", np.int32([0])), X[None])],
    ("resize_by_attribute", "interp"): [(on(RAMP, "Interp", np.int32([1, 5])), np.arange(5).reshape(1, 1, 1, 5) / 2)],
    ("resize_by_attribute", "resample"): [
        (resample(np.int32([2, 6, 6, 8])), X.repeat(2, 2).repeat(2, 3)),
        (resample(np.int32([2, 6, 9, 8])), X.repeat(3, 2).repeat(2, 3)),
    ],
    ("weights_as_blobs", "convolution"): [(layer("Convolution", MATRIX[..., None, None], BIASES, **POINT), MIXED)],
    ("weights_as_blobs", "deconvolution"): [
        (layer("Deconvolution", MATRIX.T[..., None, None], BIASES, **POINT), MIXED)
    ],
    ("weights_as_blobs", "fullyconnected"): [
        (on(FLAT, "FullyConnected", MATRIX, BIASES, **{"out-size": 5}), FLAT @ MATRIX.T + BIASES)
    ],
}
PER_CHANNEL = np.arange(6.0)
DECLINED = [
    ("scale_shift", layer("ScaleShift", broadcast=1, blobs={"weights": PER_CHANNEL})),
    ("scale_shift", layer("ScaleShift", PER_CHANNEL, PER_CHANNEL, broadcast=1)),
    ("eltwise_in_pairs", layer("Eltwise", Fed(Y), Fed(Z), coeff=(1, 2, 3))),
    ("arg_max", layer("ArgMax", top_k=1, out_max_val=1)),
    ("repeated_pixels", resample(height=4, width=6)),
    ("reduction_as_pooling", layer("ReduceSum", np.int32([1, 3]))),
]


def rewritten(case, build, folder):
    path, feed = case.write(folder)
    return rewrite_legacy(irkit.load(path), lambda each: [build] if each.name == "layer" else []), feed


@pytest.mark.parametrize(("name", "kind"), sorted(REWRITES.keys() | CASES.keys()))
def test_a_rewrite_applies_and_keeps_the_numbers(name, kind, tmp_path_factory):
    assert CASES.get((name, kind)), "Give it a case."
    for case, wanted in CASES[name, kind]:
        step, feed = rewritten(case, REWRITES[name, kind], folder := tmp_path_factory.mktemp("case"))
        assert step.replaced, f"It declines {case}."
        step.model.save(path := folder / "rewritten.xml")
        assert irkit.lint(path).ok
        [(output, found)] = irkit.run(path, feed, backend="reference").items()
        assert (output, found.shape) == ("layer", wanted.shape)
        np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(("name", "case"), DECLINED, ids=str)
def test_a_rewrite_declines_what_it_would_change(name, case, tmp_path):
    step, _ = rewritten(case, REWRITES[name, case.type.lower()], tmp_path)
    assert not step.replaced and len(step.model.layers) == len(case.inputs) + 1
