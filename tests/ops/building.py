"""Small models for tests, made without OpenVINO."""

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ir.model import Layer, Model
from irkit.ops.builder import Builder
from irkit.ops.table import make_op


def new_model():
    model = Model(11, "test")
    return model, Builder(model)


def parsed(type, opset=1, **attributes):
    """An op with no graph around it, in a layer named "subject"."""
    return make_op(Layer(0, "subject", type, f"opset{opset}", Attributes.of(**attributes)))


def floats(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)
