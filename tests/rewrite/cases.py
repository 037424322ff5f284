"""Models for the rewrites that random single layers do not reach. The rewrite must apply to each of its cases."""

from collections import defaultdict
from itertools import product

import numpy as np

from tests.ops import peer
from tests.ops.building import floats
from tests.ops.cases import MAKERS
from tests.ops.drawing import Case, Const, Draw, const
from tests.ops.test_compressed_weights import binary_convolution_model
from tests.ops.test_control import branch_model, iterator_model, loop_model, parameters

ov = peer.ov
ops = ov.opset13
CASES = defaultdict(list)


def cases(rewrite, *types):
    """Marks a generator of (OpenVINO model, inputs[, judge]). It gets the type of the layer to rewrite."""

    def enter(maker):
        for name in types:
            CASES[rewrite, name.lower()].append(lambda name=name: maker(name))
        return maker

    return enter


def one_layer(name, version, case, outputs=None):
    """With only its first `outputs` in use."""
    model, feed = peer.one_layer_model(name, version, case)
    for result in model.results[outputs:] if outputs else ():
        model.remove_result(result)
    return model, feed, case.judge


def drawn(name, version, seed, **changes):
    case = MAKERS[name, version](Draw(name, version, seed))
    case.attributes.update(changes)
    return case


def with_constant(model, feed, count):
    """The first `count` inputs become constants."""
    for parameter, values in zip(model.get_parameters()[:count], feed, strict=False):
        parameter.output(0).replace(ops.constant(values).output(0))
        model.remove_parameter(parameter)
    model.validate_nodes_and_infer_types()
    return model, feed[count:]


@cases("adaptive_pool", "AdaptiveMaxPool")
def adaptive_maxima(name):
    for size in ([1, 1], [3, 2], [4, 5]):
        yield one_layer(name, 8, Case(floats(2, 3, 6, 8), const(size), index_element_type="i32"), outputs=1)


@cases("bitwise", "BitwiseAnd", "BitwiseOr", "BitwiseXor")
def truth_tables(name):
    yield one_layer(name, 13, Case(np.array([[False], [True]]), np.array([False, True])))


def _max_pool(version, dilation, rounding):
    window = {"kernel": [3, 2], "strides": [2, 3], "pads_begin": [1, 0], "pads_end": [1, 1]}
    case = Case(floats(1, 3, 10, 9) - 1, **window, dilations=[dilation, 1], rounding_type=rounding)
    return one_layer("MaxPool", version, case, outputs=1)


@cases("pool_1", "MaxPool")
def maxima_without_indices(name):
    yield from (_max_pool(version, 1, rounding) for version in (8, 14) for rounding in ("floor", "ceil"))


@cases("pool_by_taps", "MaxPool")
def dilated_maxima(name):
    yield from (_max_pool(14, 2, rounding) for rounding in ("floor", "ceil", "ceil_torch"))


@cases("one_batch_axis", "MatMul")
def stacks_of_matrices(name):
    yield one_layer(name, 1, Case(floats(2, 3, 2, 4, 5), floats(2, 3, 2, 5, 3)))
    yield one_layer(name, 1, Case(floats(2, 1, 2, 5, 4), floats(3, 1, 3, 5), transpose_a=True, transpose_b=True))
    yield one_layer(name, 1, Case(floats(2, 3, 2, 4, 5), Const(floats(5, 3))))


@cases("every_output_read", "LSTMSequence")
def sequences_without_their_last_states(name):
    for seed, outputs in enumerate((1, 2, 1)):
        yield one_layer(name, 5, drawn(name, 5, seed), outputs)


@cases("proposal_1", "Proposal")
def proposals_without_scores(name):
    yield one_layer(name, 4, drawn(name, 4, 0), outputs=1)


@cases("roi_align_3", "ROIAlign")
def asymmetric_means(name):
    for seed in range(2):
        yield one_layer(name, 9, drawn(name, 9, seed, mode="avg", aligned_mode="asymmetric"))


@cases("plain_scatter", "ScatterElementsUpdate", "ScatterNDUpdate")
def scatters_from_the_end(name):
    if name == "ScatterNDUpdate":
        yield one_layer(name, 15, Case(floats(4, 3, 2), np.int32([[-1, 0], [1, -2]]), floats(2, 2)))
    else:
        yield one_layer(name, 12, Case(floats(2, 4), np.int32([[-1, 0], [1, -2]]), floats(2, 2), const(-1)))


@cases("fake_quantize", "FakeQuantize")
def thresholds(name):
    bounds = (const(each, np.float32) for each in (0.1, 0.1, -1, 2))
    yield one_layer(name, 1, Case(floats(2, 9), *bounds, levels=2, judge="reference"))


@cases("threshold_at_zero", "DetectionOutput")
def probabilities_and_a_negative_threshold(name):
    for version in (1, 8):
        model, feed, _ = one_layer(name, version, drawn(name, version, 0, confidence_threshold=-1.0))
        [reader] = (scores := model.get_parameters()[1]).output(0).get_target_inputs()
        reader.replace_source_output(ops.reshape(ops.sigmoid(scores), list(feed[1].shape), False).output(0))
        yield model, feed


@cases("gather", "Gather")
def indices_that_need_no_mending(name):
    x, keys = parameters([5, 3], [5])
    best = ops.reshape(ops.topk(keys, 2, 0, "max", "value").output(1), [2, 1], False)
    yield ov.Model([ops.gather(x, ops.convert(best, "i64"), 0)], [x, keys]), [floats(5, 3), floats(5)]
    yield ov.Model([ops.gather(x, ops.negative(best), 0)], [x, keys]), [floats(5, 3), floats(5)]


@cases("leading_constant", "Concat")
def class_tokens(name):
    yield one_layer(name, 1, Case(Const(floats(1, 1, 6)), floats(1, 4, 6), axis=1))


@cases("split_of_a_shape", "Split")
def sizes_of_a_shape(name):
    [x] = parameters([-1, 3, 2, -1])
    yield ov.Model(ops.split(ops.shape_of(x), 0, 2).outputs(), [x]), [floats(5, 3, 2, 4)]


@cases("binary_convolution", "BinaryConvolution")
def binary_convolutions(name):
    yield from (binary_convolution_model(8, pad_value) for pad_value in (1.0, -1.0, 0.0))


@cases("taken_branch", "If")
def known_conditions(name):
    yield from (with_constant(*branch_model(condition), 1) for condition in (False, True))


@cases("unrolled", "TensorIterator")
def iterators(name):
    yield from (iterator_model((4, 6, 5), axis, stride) for axis in (0, 1) for stride in (1, -2))


@cases("unrolled", "Loop")
def loops_of_known_length(name):
    for trips, stop_at, grows in ((4, 99, False), (9, 2, False), (3, 99, True)):
        yield with_constant(loop_model(stop_at, grows), [np.int64([trips]), np.array([True]), floats(3)], 2)


@cases("unrolled", "Loop")
@cases("growing_values", "Loop")
def loops_that_only_a_counter_ends(name):
    yield with_constant(loop_model(2, grows=True), [np.int64([-1]), np.array([True]), floats(3)], 2)


@cases("integer_power", "Power")
def whole_powers(name):
    for exponent in (1, 2, 5):
        yield one_layer(name, 1, Case(np.arange(-3, 4, dtype=np.int32), Const(np.int32([exponent]))))


@cases("product_as_convolution", "MatMul")
def constant_matrices(name):
    yield one_layer(name, 1, Case(floats(2, 6, 5), Const(floats(5, 3))))
    yield one_layer(name, 1, Case(floats(7, 5), Const(floats(1, 1, 3, 5)), transpose_b=True))
    yield one_layer(name, 1, Case(floats(2, 1, 3, 5, 4), Const(floats(5, 1)), transpose_a=True))


@cases("grid_sample", "GridSample")
def grids_that_leave_the_map(name):
    for mode, padding, corners in product(
        ("bilinear", "bicubic", "nearest"), ("zeros", "border", "reflection"), (0, 1)
    ):
        grid = np.random.default_rng(0).uniform(-4, 4, (2, 6, 9, 2)).astype(np.float32)
        grid[:, :3] /= 3.5
        options = {"mode": mode, "padding_mode": padding, "align_corners": bool(corners)}
        yield one_layer(name, 9, Case(floats(2, 3, 4, 5), grid, **options))


@cases("repeat_by_gathering", "Broadcast", "Tile")
def integers_beyond_fp16(name):
    x = np.int32([[70001], [-5], [2049]])
    if name == "Tile":
        yield from (one_layer(name, 1, Case(x, const(repeats))) for repeats in ([2, 2, 3], [4]))
    else:
        yield one_layer(name, 3, Case(x, const([2, 1, 4]), mode="bidirectional"))
        yield one_layer(name, 3, Case(x[:, 0], const([2, 3, 4]), const([1]), mode="explicit"))


@cases("integer_floor", "Floor")
def whole_numbers(name):
    yield one_layer(name, 1, Case(np.arange(-3, 4, dtype=np.int32)))


@cases("gather", "Gather")
def unsigned_and_narrow_indices(name):
    for kind, places in (("u32", [0, 199]), ("u8", [0, 199]), ("i8", [-1, 100])):
        x, indices = ops.parameter([200, 2], np.float32), ops.parameter([2], np.int32)
        yield ov.Model([ops.gather(x, ops.convert(indices, kind), 0)], [x, indices]), [floats(200, 2), np.int32(places)]


@cases("slice_assignment", "ScatterNDUpdate")
def flattened_boxes(name):
    numbers = np.arange(120).reshape(4, 5, 6)
    for box in (np.s_[1:3, :, 2:], np.s_[:, ::2], np.s_[::3, 1:2, 1::2], np.s_[:]):
        for is_blank in (False, True):
            x, updates = parameters([4, 5, 6], [numbers[box].size])
            flat = ops.constant(np.full(120, 7, np.float32)) if is_blank else ops.reshape(x, [-1], False)
            scattered = ops.scatter_nd_update(flat, ops.constant(numbers[box].reshape(-1, 1)), updates)
            model = ov.Model([ops.reshape(scattered, [4, 5, 6], False)], [x, updates])
            yield model, [floats(4, 5, 6), floats(numbers[box].size)]


@cases("slice_assignment", "ScatterUpdate", "ScatterElementsUpdate")
def two_columns(name):
    indices = [1, 3] if name == "ScatterUpdate" else [[1, 3]] * 3
    yield one_layer(name, 3, Case(floats(3, 5), const(indices), floats(3, 2), const(1)))
