"""A convolution that stores its quantised result as words, reads its residual from words, or does both."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from irkit.kernels import records
from irkit.runtime.native.tile_ops.base import TileOp
from irkit.runtime.native.tile_ops.integers import Coding, in_channels, in_words, word_box, word_count
from irkit.runtime.native.tile_ops.linear import LinearOp
from irkit.runtime.native.tile_ops.loops import Box, Cursor, least
from irkit.runtime.native.views import View


@dataclass(eq=False, kw_only=True)
class WordStoringOp(TileOp):
    """`inner` is written for floats, in tensors that never exist. This gives its calls the words in their place."""

    exposure = 0.5
    inner: LinearOp
    per_word: int = 1
    """Of the result. If more than 1, the late levels of the inner tail are the operands of `as_items`."""
    residual: Coding | None = None

    @property
    def label(self) -> str:
        return self.inner.label

    @property
    def precision(self) -> str:
        return self.inner.precision

    @property
    def _residual_per_word(self) -> int:
        return self.residual.per_word if self.residual else 1

    @property
    def overwritable(self) -> list[View]:
        return self.inputs[-1:] if self.inner.overwritable and self._residual_per_word == self.per_word else []

    @property
    def grains(self) -> Sequence[int]:
        batch, channels, *space = self.inner.grains
        return [batch, word_count(channels, self.per_word), *space]

    def _channels(self, words: int) -> int:
        return least(words * self.per_word, self.inner.output.shape[1])

    def _box(self, box: Box) -> Box:
        return [box[0], (box[1][0] * self.per_word, self._channels(box[1][1])), *box[2:]]

    def _sizes(self, sizes: Sequence[int]) -> list[int]:
        return [sizes[0], self._channels(sizes[1]), *sizes[2:]]

    def needs(self, box: Box) -> list[Box]:
        *others, last = self.inner.needs(self._box(box))
        return [*others, word_box(last, self._residual_per_word)]

    def cycles(self, sizes: Sequence[int]) -> float:
        return self.inner.cycles(self._sizes(sizes))

    def weight_bytes(self, sizes: Sequence[int]) -> int:
        return self.inner.weight_bytes(self._sizes(sizes))

    def scratch_bytes(self, sizes: Sequence[int]) -> int:
        return self.inner.scratch_bytes(self._sizes(sizes))

    def emit(self, box: Box, y: Cursor, xs: Sequence[Cursor]) -> Iterator[records.Record]:
        xs = [*xs[:-1], in_channels(xs[-1], self._residual_per_word)]
        for call in self.inner.emit(self._box(box), in_channels(y, self.per_word), xs):
            if isinstance(call, records.Finishing) and call.y.buffer is y.buffer:
                self._count_in_words(call)
            yield call

    def _count_in_words(self, call: records.Finishing) -> None:
        call.y, call.narrowing = in_words(call.y, self.per_word), self.per_word.bit_length() - 1
        if self.residual:
            call.residual = in_words(call.residual, self.residual.per_word)
            call.residual_narrowing = self.residual.per_word.bit_length() - 1
            call.residual_step, call.residual_base = self.residual.levels.step, self.residual.base
        if isinstance(call, records.Depthwise):
            call.y_ahead //= self.per_word
