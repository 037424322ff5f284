import math

import numpy as np

from tests.ops.drawing import Case, const, draws


@draws("ShapeOf", "ShapeOf-3")
def shape_of(draw):
    return Case(draw.data(draw.shape()), **{"output_type": draw.one_of("i32", "i64")} if draw.version > 1 else {})


@draws("Reshape")
def reshape(draw):
    shape, special_zero = draw.shape(), draw.flag()
    target = [0 if special_zero else shape[0], *draw.rng.permutation([*shape[1:], 1])]
    if draw.flag():
        target[draw.integer(0, len(target) - 1)] = -1
    return Case(draw.data(shape), draw.setting(target, draw.index_type()), special_zero=special_zero)


@draws("Squeeze", "Squeeze-15")
def squeeze(draw):
    shape = draw.shape(2, 5)
    axes = draw.axes(len(shape))
    for axis in axes:
        shape[axis] = 1
    return Case(draw.data(shape), const(axes))


@draws("Unsqueeze")
def unsqueeze(draw):
    rank = draw.integer(1, 5)
    axes = draw.axes(rank)
    return Case(draw.data(draw.integers(rank - len(axes), 1, 4)), const(axes))


@draws("Broadcast", "Broadcast-3")
def broadcast(draw):
    shape, mode = draw.shape(), draw.one_of("numpy", "explicit", *["bidirectional"] * (draw.version == 3))
    if mode == "explicit":
        axes = sorted(axis % len(shape) for axis in draw.axes(len(shape)))
        return Case(draw.data([shape[axis] for axis in axes]), const(shape), const(axes), mode=mode)
    target = shape if mode == "numpy" else draw.broadcastable(shape) or [1]
    mapping = const(0, np.uint8) if draw.version == 1 else None
    return Case(draw.data(draw.broadcastable(shape)), draw.setting(target), mapping, mode=mode)


@draws("Range", "Range-4")
def progression(draw):
    dtype, name = draw.one_of((np.float32, "f32"), (np.int32, "i32"), (np.int64, "i64"))
    step = draw.one_of(1, 3, -2, *[0.75, -0.5] * (name == "f32"))
    start, stop = (np.array(draw.integer(-9, 9), dtype) for _ in range(2))
    judge = "CPU" if (stop - start) * step > 0 else "reference"  # the plugin fills a range that should be empty
    return Case(
        start, stop, draw.setting(step, dtype), judge=judge, **{"output_type": name} if draw.version == 4 else {}
    )


@draws("Eye-9")
def eye(draw):
    counts = [draw.setting(draw.integer(1, 5), np.int32) for _ in range(2)]
    batch = draw.maybe(const(draw.shape(1, 2), np.int32))
    return Case(*counts, np.array(draw.integer(-4, 4), np.int32), batch, output_type=draw.one_of("f32", "i32"))


@draws("OneHot", "OneHot-16")
def one_hot(draw):
    shape, dtype = draw.shape(1, 3), draw.number_type()
    mode = {"negative_indices_mode": draw.one_of("ignore_negative", "normalize")} if draw.version == 16 else {}
    indices, depth = draw.whole(shape, -3 * bool(mode), 5), const(draw.integer(1, 5))
    return Case(indices, depth, const(5, dtype), const(-1, dtype), axis=draw.axis(len(shape) + 1), **mode)


@draws("Transpose")
def transpose(draw):
    shape = draw.shape(1, 5)
    return Case(draw.data(shape), const(draw.one_of([], *[draw.rng.permutation(len(shape))] * 4)))


def _lengths_on_an_axis(draw):
    shape = draw.one_of(draw.shape(), draw.shape(4, 4))
    return shape, draw.one_of(draw.axis(len(shape)), min(1, len(shape) - 1)), draw.integers(draw.integer(1, 4), 1, 18)


@draws("Concat")
def concat(draw):
    (shape, axis, lengths), dtype = _lengths_on_an_axis(draw), draw.number_type()
    shape[axis] = sum(lengths)
    first, *others = (
        part.copy() for part in np.split(draw.data(shape, dtype), np.cumsum(lengths[:-1], dtype=int), axis)
    )
    return Case(first, *(draw.one_of(part, draw.weights(part)) for part in others), axis=axis)


@draws("Split")
def split(draw):
    shape, axis, lengths = _lengths_on_an_axis(draw)
    shape[axis] = len(lengths) * lengths[0]
    return Case(draw.data(shape), const(axis), num_splits=len(lengths))


@draws("VariadicSplit")
def variadic_split(draw):
    shape, axis, lengths = _lengths_on_an_axis(draw)
    shape[axis] = sum(lengths)
    if draw.flag():
        lengths[draw.integer(0, len(lengths) - 1)] = -1
    return Case(draw.data(shape), const(axis), draw.setting(lengths))


@draws("Tile")
def tile(draw):
    return Case(draw.data(draw.shape(1, 3)), draw.setting(draw.integers(draw.integer(1, 4), 1, 3)))


@draws("Pad", "Pad-12")
def pad(draw):
    x, mode = draw.data([size + 2 for size in draw.shape()]), draw.one_of("constant", "edge", "reflect", "symmetric")
    begin, end = (draw.setting(draw.integers(x.ndim, -(draw.version == 12), 2)) for _ in range(2))
    return Case(x, begin, end, draw.maybe(const(7, x.dtype)) if mode == "constant" else None, pad_mode=mode)


@draws("Roll-7")
def roll(draw):
    shape = draw.shape()
    axes = draw.axes(len(shape))
    return Case(draw.data(shape), draw.setting(draw.integers(len(axes), -9, 9)), draw.setting(axes))


@draws("Reverse")
def reverse(draw):
    x = draw.floats(draw.shape())
    if draw.flag():
        return Case(x, const(draw.truths([x.ndim]), bool), mode="mask", judge="reference")
    return Case(x, const([axis % x.ndim for axis in draw.axes(x.ndim)]), mode="index", judge="reference")


@draws("ReverseSequence")
def reverse_sequence(draw):
    shape = draw.shape(2, 4)
    batch, time = draw.axes(len(shape), 2)[:2]
    return Case(draw.floats(shape), draw.whole([shape[batch]], 1, shape[time]), batch_axis=batch, seq_axis=time)


@draws("StridedSlice")
def strided_slice(draw):
    shape = [size + 1 for size in draw.shape(2, 5)]
    roles = [
        draw.one_of("range", "range", "range", "shrink_axis", "new_axis") for _ in range(draw.integer(1, len(shape)))
    ]
    if draw.integer(0, 2) == 0:
        roles[draw.integer(0, len(roles) - 1)] = "ellipsis"
    masks = {f"{name}_mask": [int(role == name) for role in roles] for name in ("shrink_axis", "new_axis", "ellipsis")}
    masks |= {f"{name}_mask": [int(role == "range" and draw.flag()) for role in roles] for name in ("begin", "end")}
    steps = [draw.one_of(1, 1, 2, -1, -2) if role == "range" else 1 for role in roles]
    begin = [draw.integer(-8, 8) if role == "range" else draw.integer(-2, 1) for role in roles]
    end = [draw.one_of(draw.integer(-4, 6), 99 * step) for step in steps]
    judge = "CPU" if set(roles) == {"range"} else "reference"  # the plugin misreads some mixes of masks
    return Case(draw.data(shape), draw.setting(begin), draw.setting(end), const(steps), judge=judge, **masks)


@draws("Slice-8", "SliceScatter-15")
def slices(draw):
    x = draw.data(draw.shape())
    axes = draw.axes(x.ndim)
    steps = [draw.one_of(1, 1, 2, -1, -3) for _ in axes]
    start = [draw.integer(-x.shape[axis] - 2 * (draw.name == "Slice"), 5) for axis in axes]
    stop = [draw.one_of(draw.integer(-7, 7), step * 2**28) for step in steps]
    updates = None
    if draw.name == "SliceScatter":
        parts = {axis % x.ndim: slice(*bounds) for axis, *bounds in zip(axes, start, stop, steps, strict=True)}
        updates = draw.data(x[tuple(parts.get(axis, slice(None)) for axis in range(x.ndim))].shape, x.dtype)
    given = draw.setting if updates is None else const
    return Case(x, updates, given(start), given(stop), given(steps), const(axes))


@draws("ShuffleChannels", "ShuffleChannels-3")
def shuffle(draw):
    shape, axis, lengths = _lengths_on_an_axis(draw)
    shape[axis] = len(lengths) * lengths[0]
    return Case(draw.data(shape), axis=axis, group=len(lengths))


@draws("SpaceToDepth", "DepthToSpace")
def depth_and_space(draw):
    (batch, channels, *space), block = draw.shape(3, 5), draw.integer(1, 3)
    deep, wide = [channels * block ** len(space), *space], [channels, *(size * block for size in space)]
    x = draw.data([batch, *(deep if draw.name == "DepthToSpace" else wide)])
    return Case(x, block_size=block, mode=draw.one_of("blocks_first", "depth_first"))


@draws("SpaceToBatch-2", "BatchToSpace-2")
def batch_and_space(draw):
    batch, *space = (size + 2 for size in draw.shape(4, 5))
    blocks, begin, end = (draw.integers(len(space), low, low + 1) for low in (1, 0, 0))
    wide = [size * block - a - b for size, block, a, b in zip(space, blocks, begin, end, strict=True)]
    shape = [batch, *wide] if draw.name == "SpaceToBatch" else [batch * math.prod(blocks), *space]
    return Case(draw.floats(shape), const([1, *blocks]), const([0, *begin]), const([0, *end]))
