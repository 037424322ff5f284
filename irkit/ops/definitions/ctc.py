"""Connectionist temporal classification: greedy decoders and the loss."""

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ir.model import Model, Ref
from irkit.ops.base import Fact, Op
from irkit.ops.shape_checks import (
    checked_indices,
    index_type,
    integer,
    require,
    require_float,
    require_rank,
    require_shape,
)
from irkit.ops.table import op
from irkit.ops.traits import AFTER_THE_FIRST


def _without_repeats(labels: np.ndarray) -> np.ndarray:
    return labels[np.diff(labels, prepend=-1) != 0]


def _decoded(scores: np.ndarray, lengths: np.ndarray, blank: int, merge: bool) -> np.ndarray:
    """From scores [batch, time, class] to labels [batch, time], filled with -1."""
    result = np.full(scores.shape[:2], -1)
    for item, length in enumerate(checked_indices(lengths, scores.shape[1] + 1, lowest=0)):
        best = scores[item, :length].argmax(-1)
        best = _without_repeats(best) if merge else best
        labels = best[best != blank]
        result[item, : len(labels)] = labels
    return result


def _blank(scores: np.ndarray, blank: np.ndarray | None) -> int:
    return scores.shape[2] - 1 if blank is None else integer(blank, "blank index")


@op("CTCGreedyDecoder")
class CTCGreedyDecoder(Op):
    """Scores are [time, batch, class]. A sequence ends at the first zero of its mask."""

    def parse(self, attributes: Attributes) -> None:
        self.merge_repeated = attributes.flag("ctc_merge_repeated", True)

    def infer(self, scores: Fact, mask: Fact) -> Fact:
        require_rank(scores, "scores", 3)
        require_shape(mask, "mask", scores.shape[:2])
        return Fact((scores.shape[1], scores.shape[0], 1, 1), scores.dtype)

    def run(self, scores: np.ndarray, mask: np.ndarray) -> np.ndarray:
        lengths = np.logical_and.accumulate(mask != 0).sum(0)
        return _decoded(scores.swapaxes(0, 1), lengths, _blank(scores, None), self.merge_repeated)[..., None, None]

    @classmethod
    def index_range(cls, model: Model, ref: Ref) -> int:
        return model.layer(ref.layer).inputs[0].shape[-1]


@op("CTCGreedyDecoderSeqLen", 6)
class CTCGreedyDecoderSeqLen(Op):
    index_operands = AFTER_THE_FIRST

    def parse(self, attributes: Attributes) -> None:
        self.merge_repeated = attributes.flag("merge_repeated", True)
        self.label_type = index_type(attributes, "classes_index_type", "i32")
        self.length_type = index_type(attributes, "sequence_length_type", "i32")

    def infer(self, scores: Fact, lengths: Fact, blank: Fact | None = None) -> list[Fact]:
        require_rank(scores, "scores", 3)
        require_shape(lengths, "lengths", scores.shape[:1])
        return [Fact(scores.shape[:2], self.label_type), Fact(scores.shape[:1], self.length_type)]

    def run(self, scores: np.ndarray, lengths: np.ndarray, blank: np.ndarray | None = None) -> list[np.ndarray]:
        labels = _decoded(scores, lengths, _blank(scores, blank), self.merge_repeated)
        return [labels, (labels >= 0).sum(1)]

    @classmethod
    def index_range(cls, model: Model, ref: Ref) -> int:
        return model.layer(ref.layer).inputs[0].shape[-1] if ref.port == 0 else 0


@op("CTCLoss", 4)
class CTCLoss(Op):
    index_operands = AFTER_THE_FIRST

    def parse(self, attributes: Attributes) -> None:
        self.collapse_repeated = attributes.flag("preprocess_collapse_repeated", False)
        self.merge_repeated = attributes.flag("ctc_merge_repeated", True)
        self.unique = attributes.flag("unique", False)

    def infer(self, scores: Fact, lengths: Fact, labels: Fact, label_lengths: Fact, blank: Fact | None = None) -> Fact:
        require_float(scores, "scores")
        require_rank(scores, "scores", 3)
        require_shape(lengths, "lengths", scores.shape[:1])
        require_shape(labels, "labels", (scores.shape[0], -1))
        require_shape(label_lengths, "label lengths", scores.shape[:1])
        return Fact(scores.shape[:1], scores.dtype)

    def run(
        self,
        scores: np.ndarray,
        lengths: np.ndarray,
        labels: np.ndarray,
        label_lengths: np.ndarray,
        blank: np.ndarray | None = None,
    ) -> np.ndarray:
        fits = (label_lengths >= 0) & (label_lengths <= lengths) & (lengths <= scores.shape[1])
        require(fits.all(), f"Its label lengths must lie below its lengths, and those below {scores.shape[1] + 1}.")
        logs = scores - np.logaddexp.reduce(scores.astype(np.float64), -1, keepdims=True)
        items = zip(logs, lengths, labels, label_lengths, strict=True)
        return np.array(
            [self._loss(x[:steps], target[:size], _blank(scores, blank)) for x, steps, target, size in items]
        )

    def _loss(self, logs: np.ndarray, target: np.ndarray, blank: int) -> float:
        """The forward algorithm, over the target with a blank around each label."""
        if self.unique:
            target = target[np.sort(np.unique(target, return_index=True)[1])]
        elif self.collapse_repeated:
            target = _without_repeats(target)
        path = np.full(2 * len(target) + 1, blank)
        path[1::2] = target
        path = checked_indices(path, logs.shape[1], lowest=0)
        is_label = np.arange(len(path)) % 2 == 1
        may_stay = ~is_label | self.merge_repeated
        may_skip = is_label & ((path != np.roll(path, 2)) | (not self.merge_repeated))
        reached = np.full(len(path) + 2, -np.inf)  # two impossible states stand before the first
        reached[2] = 0
        for step in logs:
            stayed, skipped = np.where(may_stay, reached[2:], -np.inf), np.where(may_skip, reached[:-2], -np.inf)
            reached[2:] = np.logaddexp.reduce([stayed, reached[1:-1], skipped]) + step[path]
        return -np.logaddexp(reached[-1], reached[-2])
