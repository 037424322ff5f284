"""Small detectors, whose input is the head's raw numbers: four for a box, then one for each class."""

import numpy as np

from irkit.ops.base import Fact
from tests.diagnosis.models import finish, start, times

ANCHORS, CLASSES, KEPT = 40, 50, 12
SHAPE = (1, ANCHORS, 4 + CLASSES)


def head_values(batch=1):
    """Anchor i has the class i, with a score that falls as i grows."""
    x = np.random.default_rng(0).uniform(-1, 1, (batch, *SHAPE[1:])).astype(np.float32)
    x[..., 4:] -= 7
    x[:, np.arange(ANCHORS), 4 + np.arange(ANCHORS)] = np.linspace(2, -6, ANCHORS)
    return x


def _head(batch=1):
    builder, x = start((batch, *SHAPE[1:]))
    boxes, scores = builder.add_many(
        "VariadicSplit", builder.add("Sigmoid", x), builder.const(2), builder.const([4, CLASSES])
    )
    return builder, times(builder, boxes, 640, "boxes"), scores


def dense_detector(ending="joined"):
    builder, boxes, scores = _head()
    if ending == "scaled":  # no Concat tells where the scores begin
        x = builder.model.inputs[0].ref
        return finish(builder, times(builder, builder.add("Sigmoid", x), [640] * 4 + [1] * CLASSES, "y"))
    y = builder.add("Concat", boxes, scores, axis=2)
    if ending == "transposed":
        y = builder.add("Transpose", y, builder.const([0, 2, 1]))
    if ending == "flat":
        y = builder.add("Reshape", y, builder.const([1, -1]), special_zero=False)
    return finish(builder, y)


def _best(builder, scores, count, axis, name):
    return builder.add_many("TopK", scores, builder.const(count), axis=axis, mode="max", sort="value", name=name)


def _columns(builder, boxes, scores):
    best, classes = _best(builder, scores, 1, 2, "class")
    return best, [boxes, best, builder.add("Convert", classes, destination_type="f32")]


def sorted_detector(joined=True, batch=1):
    """The best rows of box, score and class: as one output, or as three."""
    builder, boxes, scores = _head(batch)
    best, columns = _columns(builder, boxes, scores)
    _, order = _best(builder, builder.add("Squeeze", best, builder.const([2])), KEPT, 1, "order")
    kept = [builder.add("Gather", column, order, builder.const(1), batch_dims=1) for column in columns]
    return finish(builder, *([builder.add("Concat", *kept, axis=2)] if joined else kept))


def suppressing_detector(least_score=0.5, overlap=0.9):
    """As many rows as the data allow."""
    builder, boxes, scores = _head()
    best, columns = _columns(builder, boxes, scores)
    limits = builder.const([ANCHORS]), builder.const(np.float32(overlap)), builder.const(np.float32(least_score))
    by_class = builder.add("Transpose", best, builder.const([0, 2, 1]))
    ports = [Fact((-1, 3), np.dtype(np.int64)), Fact((-1, 3), np.dtype(np.float32)), Fact((1,), np.dtype(np.int64))]
    chosen = builder.add_many("NonMaxSuppression", boxes, by_class, *limits, opset=9, outputs=ports)[0]
    order = builder.add("Gather", chosen, builder.const(2), builder.const(1))
    return finish(builder, builder.add("Gather", builder.add("Concat", *columns, axis=2), order, builder.const(1)))
