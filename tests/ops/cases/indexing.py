import math

import numpy as np

from tests.ops.drawing import Case, Const, const, draws


@draws("Gather", "Gather-7", "Gather-8")
def gather(draw):
    shape = draw.shape()
    axis = draw.axis(len(shape))
    batch = draw.integer(0, axis % len(shape)) if draw.version > 1 else 0
    size = shape[axis]
    low, high = (-size - 1, size) if draw.version == 8 else (0, size - 1)
    indices = draw.whole(shape[:batch] + draw.shape(0, 2), low, high)
    judge = "CPU" if ((indices >= -size) & (indices < size)).all() else "reference"  # the plugin can crash
    return Case(
        draw.data(shape), indices, const(axis), judge=judge, **{"batch_dims": batch} if draw.version > 1 else {}
    )


@draws("GatherElements-6")
def gather_elements(draw):
    x = draw.data(draw.shape())
    shape, axis = list(x.shape), draw.axis(x.ndim)
    shape[axis] = draw.integer(1, 7)
    return Case(x, draw.whole(shape, -x.shape[axis], x.shape[axis] - 1), axis=axis)


@draws("GatherND-5", "GatherND-8")
def gather_nd(draw):
    shape = draw.shape(2, 5)
    batch = draw.integer(0, len(shape) - 1)
    leading, indexed = shape[:batch] + draw.shape(1, 2), shape[batch : draw.integer(batch + 1, len(shape))]
    indices = np.stack([draw.whole(leading, 0, size - 1, np.int32) for size in indexed], -1)
    return Case(draw.data(shape), indices, batch_dims=batch)


@draws("GatherTree")
def gather_tree(draw):
    shape, dtype = draw.shape(3, 3), draw.one_of(np.int32, np.float32)
    ids, parents = draw.whole(shape, 0, 9, dtype), draw.whole(shape, 0, shape[2] - 1, dtype)
    return Case(ids, parents, draw.whole(shape[1:2], 1, shape[0], dtype), const(3, dtype))


@draws("ScatterUpdate-3")
def scatter_update(draw):
    x = draw.data(draw.shape())
    axis = draw.integer(0, x.ndim - 1)
    indices = draw.rng.permutation(x.shape[axis])[: draw.integer(1, 4)].reshape(draw.one_of([-1], [1, -1]))
    updates = draw.data([*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]], x.dtype)
    return Case(x, indices, updates, draw.setting(axis - draw.one_of(0, x.ndim)))


@draws("ScatterElementsUpdate-3", "ScatterElementsUpdate-12")
def scatter_elements(draw):
    x = draw.data(draw.shape(), draw.number_type())
    axis, attributes = draw.axis(x.ndim), {}
    indices = draw.floats(x.shape).argsort(axis)[tuple(slice(draw.integer(1, size)) for size in x.shape)].copy()
    if draw.version == 12:
        attributes = {
            "reduction": draw.one_of("none", "sum", "prod", "min", "max", "mean"),
            "use_init_val": draw.flag(),
        }
        if attributes["reduction"] != "none":
            indices = draw.whole(indices.shape, -x.shape[axis], x.shape[axis] - 1)
    judge = "reference" if attributes.get("reduction") == "mean" else "CPU"  # the plugin rounds toward zero, not down
    return Case(x, indices, draw.data(indices.shape, x.dtype), const(axis), judge=judge, **attributes)


@draws("ScatterNDUpdate-4", "ScatterNDUpdate-15")
def scatter_nd(draw):
    x = draw.data(draw.shape(), draw.number_type())
    indexed = x.shape[: draw.integer(1, x.ndim)]
    reduction = draw.one_of("none", "sum", "sub", "prod", "min", "max") if draw.version == 15 else "none"
    places = draw.rng.choice(math.prod(indexed), draw.integer(1, min(math.prod(indexed), 6)), reduction != "none")
    indices = np.stack(np.unravel_index(places, indexed), -1)
    updates = draw.data([len(places), *x.shape[len(indexed) :]], x.dtype)
    return Case(x, indices, updates, **{"reduction": reduction} if draw.version == 15 else {})


@draws("TopK", "TopK-3", "TopK-11")
def top_k(draw):
    shape = draw.shape()
    axis = draw.axis(len(shape))
    x, attributes = draw.floats(shape), {"mode": draw.one_of("max", "min"), "sort": draw.one_of("value", "index")}
    if draw.version == 11:
        x, attributes["stable"] = draw.whole(shape, -3, 3, draw.number_type()), True
    k = draw.setting(draw.integer(1, shape[axis]))
    return Case(x, k, axis=axis, index_element_type=draw.one_of("i32", "i64"), **attributes)


@draws("NonZero-3")
def non_zero(draw):
    return Case(
        draw.whole(draw.shape(), 0, 1, draw.one_of(np.float32, np.int32, bool)), output_type=draw.one_of("i32", "i64")
    )


@draws("Unique-10")
def unique(draw):
    x = draw.whole(draw.shape(1, 2), 0, 2, draw.number_type())
    return Case(x, draw.maybe(const(draw.axis(x.ndim))), sorted=draw.flag())


@draws("Bucketize-3")
def bucketize(draw):
    bounds = np.unique(draw.whole([4], -5, 5, np.float32))
    return Case(draw.whole(draw.shape(), -6, 6, np.float32), bounds, with_right_bound=draw.flag(), output_type="i32")


@draws("SearchSorted-15")
def search_sorted(draw):
    shape = draw.shape(1, 3)
    sequence = np.sort(draw.whole(shape, -5, 5, np.float32))
    return Case(sequence, draw.whole([*shape[:-1], 4], -6, 6, np.float32), right_mode=draw.flag())


def _reduction(draw, weights):
    return {"reduction": "sum" if weights is not None else draw.one_of("sum", "mean")} if draw.version == 15 else {}


@draws("EmbeddingBagOffsetsSum-3", "EmbeddingBagOffsets-15", "EmbeddingSegmentsSum-3")
def embedding_bags(draw):
    table, count = draw.floats([5, *draw.shape(1, 2)]), draw.integer(2, 8)
    default = draw.maybe(const(draw.integer(0, 4)))
    weights = draw.maybe(draw.floats([count])) if default else None
    if "Segments" in draw.name:
        bags = [np.sort(draw.whole([count], 0, 3, np.int64)), const(4)]
    else:
        bags = [np.sort([0, *draw.integers(3, 0, count - 1)]).astype(np.int64)]
    return Case(table, draw.whole([count], 0, 4, np.int64), *bags, default, weights, **_reduction(draw, weights))


@draws("EmbeddingBagPackedSum-3", "EmbeddingBagPacked-15")
def packed_bags(draw):
    indices = draw.whole(draw.shape(2, 2), 0, 4)
    weights = draw.maybe(draw.floats(indices.shape))
    return Case(Const(draw.floats([5, *draw.shape(1, 2)])), indices, weights, **_reduction(draw, weights))
