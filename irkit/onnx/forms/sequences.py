"""Recurrent layers and the decoders of their output."""

import numpy as np

from irkit.onnx.graph import Operand, Value
from irkit.onnx.translation import form
from irkit.ops.definitions import ctc, recurrent

_LSTM_GATES = [1, 3, 0, 2]  # from forget, input, candidate, output to ONNX's input, output, forget, candidate


def _recurrence(
    op: recurrent.Recurrent, x: Value, states: list[Value], lengths: Value | None, weights: list[Value], direction: str
) -> list[Value]:
    """ONNX's op, with time first in `x` and the direction first in all else."""
    size, (inputs, hidden, biases) = op.hidden_size, weights
    rows = np.arange(op.gates * size)
    if isinstance(op, recurrent.LSTM):
        rows = rows.reshape(4, size)[_LSTM_GATES].ravel()
    # ONNX has a second bias, for the product with the state. Only a GRU that resets after that product needs it.
    has_second = rows >= len(rows) - (op.bias_size - len(rows))
    second = biases.take(np.minimum(rows + size, op.bias_size - 1), 1).where(has_second, 0)
    kind = op.type.removesuffix("Cell").removesuffix("Sequence")
    names = [name.title() for name in op.activations[: len(op.default_activations)]]
    return x.graph.node(
        kind,
        [
            x,
            inputs.take(rows, 1),
            hidden.take(rows, 1),
            x.graph.concat([biases.take(rows, 1), second], 1),
            lengths,
            *states,
        ],
        [np.float32] * (1 + len(states)),
        hidden_size=size,
        direction=direction,
        activations=names * (2 if direction == "bidirectional" else 1),
        clip=op.clip or None,
        linear_before_reset=op.linear_before_reset if kind == "GRU" else None,
    )


@form("RNNCell", "GRUCell", "LSTMCell")
def cell(op: recurrent.Cell, x: Operand, *operands: Operand) -> list[Value]:
    states, weights = operands[: op.state_count], [*operands[op.state_count :], x.like(np.zeros(op.bias_size))][:3]
    lifted = [[each.unsqueeze(0) for each in group] for group in (states, weights)]
    _, *last = _recurrence(op, x.unsqueeze(0), lifted[0], None, lifted[1], "forward")
    return [each.squeeze(0) for each in last]


@form("RNNSequence", "GRUSequence", "LSTMSequence")
def sequence(op: recurrent.Unrolled, x: Operand, *operands: Operand) -> list[Value]:
    states, lengths = operands[: op.state_count], operands[op.state_count]
    whole = lengths.has_value and bool((lengths.value == x.shape[1]).all())
    first = [each.transpose(1, 0, 2) for each in states]
    counts = None if whole else lengths.cast(np.int32)
    steps, *last = _recurrence(op, x.transpose(1, 0, 2), first, counts, list(operands[-3:]), op.direction)
    last = [each.transpose(1, 0, 2) for each in last]
    if not whole:  # after no step at all, runtimes give zeros and not the first state
        last = [new.where((lengths > 0).unsqueeze(1, 2), old) for new, old in zip(last, states, strict=True)]
    return [steps.transpose(2, 1, 0, 3), *last]


def _decoded(best: Value, live: Value, blank: Value, merge: bool) -> Value:
    """From the best class of each [batch, time] to labels, moved to the front and filled with -1."""
    graph, steps = best.graph, best.size(1)
    kept = live & ~best.equals(blank)
    if merge:
        kept = kept & ~best.equals(best.pad(graph.vector(0, 1, 0, 0), -1).slice(1, 0, -1))
    _, order = (graph.arange(steps) + (~kept).cast(np.int64) * steps).top(steps, largest=False)
    return best.where(kept, -1).take_along(order, 1)


@form("CTCGreedyDecoder")
def greedy_decoder(op: ctc.CTCGreedyDecoder, scores: Operand, mask: Operand) -> Value:
    live = mask.equals(0).cast(np.int64).then("CumSum", 0).equals(0).transpose(1, 0)
    return _decoded(scores.argmax(2).transpose(1, 0), live, scores.size(2) - 1, op.merge_repeated).unsqueeze(2, 3)


@form("CTCGreedyDecoderSeqLen")
def greedy_decoder_by_length(
    op: ctc.CTCGreedyDecoderSeqLen, scores: Operand, lengths: Operand, blank: Operand | None = None
) -> list[Value]:
    live = scores.graph.arange(scores.size(1)) < lengths.unsqueeze(1)
    labels = _decoded(
        scores.argmax(2), live, scores.size(2) - 1 if blank is None else blank.reshape(), op.merge_repeated
    )
    return [labels, (labels >= 0).cast(np.int64).reduce("Sum", [1], keep=False)]
