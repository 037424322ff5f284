"""Small models with a fault planted in a known place."""

import numpy as np

from irkit.ir.model import Model
from irkit.ops.builder import Builder

SHAPE = (1, 4, 8, 8)


def ramp(shape=SHAPE):
    """Values from 0.5 to 1, few of which FP16 holds exactly."""
    return np.linspace(0.5, 1, np.prod(shape), dtype=np.float32).reshape(shape)


def start(shape=SHAPE):
    builder = Builder(Model(11, "planted"))
    return builder, builder.parameter("x", shape)


def finish(builder, *outputs):
    for ref in outputs:
        builder.result(ref)
    return builder.model


def times(builder, ref, factor, name):
    return builder.add("Multiply", ref, builder.const(np.float32(factor)), name=name)


def chain(factors, shape=SHAPE):
    """Multiplies by each factor in turn. The keys name the layers."""
    builder, ref = start(shape)
    for name, factor in factors.items():
        ref = times(builder, ref, factor, name)
    return finish(builder, ref)


def overflowing():
    return chain({"calm": 300, "big": 1000, "back": 0.001, "out": 0.01})


def underflowing():
    return chain({"calm": 0.001, "tiny": 2.0**-20, "back": 2.0**15, "out": 2.0**15})
