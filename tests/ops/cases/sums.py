import numpy as np

from tests.ops.drawing import Case, Const, const, draws


def _map_or_any(draw, lowest_rank=1):
    return draw.one_of(draw.shape(lowest_rank, 5), [draw.integer(1, 2), draw.channels(), *draw.shape(2, 2)])


@draws("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL1-4", "ReduceL2-4")
def reduction(draw):
    shape = _map_or_any(draw)
    axes = [2, 3] if len(shape) == 4 and draw.flag() else draw.axes(len(shape))
    dtype = np.float32 if draw.name in ("ReduceMean", "ReduceL2") else draw.number_type()
    return Case(draw.data(shape, dtype), const(axes), keep_dims=draw.flag())


@draws("ReduceProd", "ReduceLogicalAnd", "ReduceLogicalOr")
def small_reduction(draw):
    shape = draw.shape(1, 3)
    x = draw.floats(shape, 0.5, 1.5) if draw.name == "ReduceProd" else draw.truths(shape)
    return Case(x, const(draw.axes(len(shape))), keep_dims=draw.flag())


@draws("CumSum-3")
def running_sum(draw):
    x = draw.data(draw.shape(), draw.number_type())
    return Case(x, draw.setting(draw.axis(x.ndim)), exclusive=draw.flag(), reverse=draw.flag())


@draws("MVN-2")
def mvn_2(draw):
    x = draw.floats(draw.shape(3, 5))
    return Case(x, across_channels=draw.flag(), normalize_variance=draw.flag(), eps=draw.one_of(1e-3, 0.5))


@draws("MVN-6")
def mvn(draw):
    x = draw.floats(_map_or_any(draw, 2))
    axes = draw.one_of([-1], list(range(draw.integer(1, x.ndim - 1), x.ndim)), draw.axes(x.ndim))
    mode = draw.one_of("INSIDE_SQRT", "OUTSIDE_SQRT")
    return Case(x, const(axes), normalize_variance=draw.flag(), eps=draw.one_of(1e-2, 0.5), eps_mode=mode)


@draws("NormalizeL2")
def normalize(draw):
    x = draw.floats(_map_or_any(draw, 2))
    axes = draw.one_of([1], list(range(1, x.ndim)), sorted(axis % x.ndim for axis in draw.axes(x.ndim)))
    return Case(x, const(axes), eps=draw.one_of(1e-6, 4.0), eps_mode=draw.one_of("add", "max"))


@draws("LRN")
def lrn(draw):
    x, axes = draw.floats([2, draw.channels(), *draw.shape(2, 2)]), const(draw.one_of([1], [2, 3]))
    return Case(x, axes, alpha=0.5, beta=draw.one_of(0.75, 0.5), bias=draw.one_of(1.0, 2.0), size=draw.integer(1, 5))


@draws("GRN")
def grn(draw):
    return Case(draw.floats(draw.shape(4, 4)), bias=draw.one_of(1e-3, 2.0))


@draws("BatchNormInference", "BatchNormInference-5")
def batch_norm(draw):
    x = draw.floats(_map_or_any(draw, 2))
    gamma, beta, mean, variance = (Const(draw.floats(x.shape[1:2], 0.5, 2)) for _ in range(4))
    return Case(*([x, gamma, beta] if draw.version == 5 else [gamma, beta, x]), mean, variance, epsilon=0.01)


@draws("GroupNormalization-12")
def group_norm(draw):
    groups = draw.integer(1, 3)
    channels = groups * draw.integer(1, 4)
    x, scale, bias = draw.floats([2, channels, *draw.shape(1, 3)]), draw.floats([channels]), draw.floats([channels])
    return Case(x, Const(scale), Const(bias), num_groups=groups, epsilon=0.01)


@draws("MatMul")
def matmul(draw):
    batch, (rows, depth, columns) = draw.shape(0, 2), (draw.channels() for _ in range(3))
    turn_a, turn_b = draw.flag(), draw.flag()
    a = draw.one_of([depth], *[batch + ([depth, rows] if turn_a else [rows, depth])] * 4)
    b = draw.one_of([depth], *[draw.broadcastable(batch) + ([columns, depth] if turn_b else [depth, columns])] * 4)
    return Case(draw.floats(a), draw.weights(draw.floats(b)), transpose_a=turn_a, transpose_b=turn_b)


@draws("Einsum-7")
def einsum(draw):
    equation = draw.one_of(
        "ab,bc->ac", "bhid,bhjd->bhij", "abc->cb", "aa->a", "ab,b", "a...b,b...->a...", "ab,bc,cd->da",
        "ab,ab->", "a,b->ab", "aab,cb->ca", "...ab,...bc", "bA,Ac",
    )  # fmt: skip
    sizes = {label: draw.integer(1, 5) for label in sorted(set(equation))}
    terms = equation.partition("->")[0].replace("...", "..").split(",")
    return Case(*(draw.floats([sizes[label] for label in term]) for term in terms), equation=equation)


@draws("ScaledDotProductAttention-13")
def attention(draw):
    batch, (queries, depth), causal = draw.shape(1, 2), draw.integers(2, 1, 9), draw.flag()
    keys = queries if causal else draw.integer(1, 9)
    operands = [draw.floats([*batch, count, depth]) for count in (queries, keys, keys)]
    if not causal and draw.flag():
        shape = [*draw.one_of(batch, [1] * len(batch)), queries, keys]
        visible = draw.truths(shape) | (np.arange(keys) == 0)
        operands += [draw.one_of(visible, draw.floats(shape)), draw.maybe(const(0.3, np.float32))]
    return Case(*operands, causal=causal)


@draws("RNNCell", "GRUCell-3", "LSTMCell", "LSTMCell-4", "RNNSequence-5", "GRUSequence-5", "LSTMSequence-5")
def recurrent(draw):
    gates, states, functions = {"RNN": (1, 1, 1), "GRU": (3, 1, 2), "LST": (4, 2, 3)}[draw.name[:3]]
    batch, steps, width, hidden = draw.integer(1, 3), draw.integer(1, 5), draw.channels(), draw.integer(1, 18)
    attributes = {
        "hidden_size": hidden,
        "activations_alpha": [],
        "activations_beta": [],
        "clip": draw.one_of(0.0, 0.0, 0.7),
    }
    usual = ["sigmoid", "tanh", "tanh"][:functions] if gates > 1 else ["tanh"]
    attributes["activations"] = draw.one_of(usual, [draw.one_of("sigmoid", "tanh", "relu") for _ in usual])
    if gates == 3:
        attributes["linear_before_reset"] = draw.flag()
    sides, shape, lengths = [], [batch, width], None
    if "Sequence" in draw.name:
        attributes["direction"] = draw.one_of("forward", "reverse", "bidirectional")
        sides, shape = [1 + (attributes["direction"] == "bidirectional")], [batch, steps, width]
        lengths = draw.one_of(const([steps] * batch, np.int32), draw.whole([batch], 1, steps, np.int32))
    rows = gates * hidden
    shapes = [[rows, width], [rows, hidden], [rows + hidden * attributes.get("linear_before_reset", 0)]]
    weights = [Const(draw.floats(sides + each, -0.4, 0.4)) for each in shapes]
    if (draw.name, draw.version) == ("LSTMCell", 1):
        attributes["weights_format"] = "fico"
        weights.append(const([0] * 3 * hidden, np.float32))
    first = [draw.floats([batch, *sides, hidden], -1, 1) for _ in range(states)]
    return Case(draw.floats(shape, -1, 1), *first, lengths, *weights, static=True, **attributes)


@draws("CTCGreedyDecoder")
def greedy_decoder(draw):
    steps, batch, classes = draw.integers(3, 2, 6)
    mask = np.arange(steps)[:, None] < draw.whole([batch], 1, steps)
    return Case(draw.floats([steps, batch, classes]), mask.astype(np.float32), ctc_merge_repeated=draw.flag())


@draws("CTCGreedyDecoderSeqLen-6")
def greedy_decoder_by_length(draw):
    batch, steps, classes = draw.integers(3, 2, 6)
    blank, kind = draw.maybe(const(draw.integer(0, classes - 1), np.int32)), draw.one_of("i32", "i64")
    operands = draw.floats([batch, steps, classes]), draw.whole([batch], 1, steps), blank
    return Case(*operands, merge_repeated=draw.flag(), classes_index_type=kind, sequence_length_type=kind)


@draws("CTCLoss-4")
def ctc_loss(draw):
    labels = draw.whole([2, 8], 0, 2, np.int32), draw.whole([2], 1, 3, np.int32)
    flags = {name: draw.flag() for name in ("preprocess_collapse_repeated", "ctc_merge_repeated", "unique")}
    return Case(draw.floats([2, 8, 4]), draw.whole([2], 6, 8, np.int32), *labels, const(3, np.int32), **flags)


@draws("DFT-7", "IDFT-7", "RDFT-9", "IRDFT-9")
def fourier(draw):
    shape = [size + 1 for size in draw.shape(1, 3)]
    axes = draw.axes(len(shape))
    lengths = draw.maybe(const([draw.one_of(-1, draw.integer(2, 9)) for _ in axes]))
    if "RDFT" in draw.name:  # with a signal size or one axis in all, OpenVINO can crash
        shape, lengths, axes = [2, *shape], None, sorted(axis % len(shape) + 1 for axis in axes)
    return Case(draw.floats(shape + [2] * (draw.name != "RDFT")), const(axes), lengths, static=True)


@draws("STFT-15")
def stft(draw):
    size = draw.integer(4, 12)
    signal, window = draw.floats([*draw.shape(0, 1), draw.integer(16, 40)]), draw.floats([draw.integer(2, size)])
    return Case(signal, window, const(size), const(draw.integer(1, 5)), transpose_frames=draw.flag())


@draws("Inverse-14")
def inverse(draw):
    size = draw.integer(1, 5)
    return Case(draw.floats([*draw.shape(0, 2), size, size]) + 20 * np.eye(size, dtype=np.float32), adjoint=draw.flag())


@draws("ISTFT-16")
def inverse_stft(draw):
    size = draw.integer(6, 12)
    x, window = draw.floats([*draw.shape(0, 1), size // 2 + 1, draw.integer(3, 6), 2]), draw.floats([size], 0.5, 1)
    settings = const(size), const(draw.integer(2, 5)), draw.maybe(const(draw.integer(5, 30)))
    return Case(x, window, *settings, center=draw.flag(), normalized=draw.flag(), static=True)
