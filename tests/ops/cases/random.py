"""Seeded random numbers."""

import numpy as np

from tests.ops.drawing import Case, draws


def _seeds(draw):
    return {"global_seed": draw.one_of(1, 150, 2**40 + 3), "op_seed": draw.one_of(0, 10, 2**33 + 1)}


@draws("RandomUniform-8")
def random_uniform(draw):
    name, dtype = draw.one_of(("f32", np.float32), ("f32", np.float32), ("i32", np.int32), ("i64", np.int64))
    shape = draw.one_of(draw.shape(), [3, 700])  # the second outlasts one turn of the twister
    bounds = [draw.setting(draw.integer(*span), dtype) for span in ((-9, 0), (1, 200))]
    alignment = draw.one_of("tensorflow", "pytorch")
    return Case(draw.setting(shape), *bounds, output_type=name, alignment=alignment, static=True, **_seeds(draw))


@draws("Multinomial-13")
def multinomial(draw):
    classes, with_replacement, log_probs = draw.integer(4, 30), draw.flag(), draw.flag()
    weights = draw.floats((draw.integer(1, 3), classes), -3 if log_probs else 0.1, 3)
    weights[:, draw.integer(0, classes - 1)] = -np.inf if log_probs else 0
    count = draw.integer(1, 40 if with_replacement else classes // 2)
    options = {"convert_type": draw.one_of("i32", "i64"), "with_replacement": with_replacement, "log_probs": log_probs}
    return Case(weights, draw.setting(draw.one_of(count, [count])), **options, **_seeds(draw))
