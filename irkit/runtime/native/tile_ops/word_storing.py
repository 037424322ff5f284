"""A convolution that stores its quantised result as the words that the next one reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from irkit.kernels import records
from irkit.runtime.native.tile_ops.base import TileOp
from irkit.runtime.native.tile_ops.integers import word_grain
from irkit.runtime.native.tile_ops.linear import LinearOp
from irkit.runtime.native.tile_ops.loops import Address, Box, Cursor, least


@dataclass(eq=False, kw_only=True)
class WordStoringOp(TileOp):
    """`inner` computes whole numbers, in a tensor that never exists. They are stored as words."""

    exposure = 0.5
    inner: LinearOp
    per_word: int

    @property
    def label(self) -> str:
        return self.inner.label

    @property
    def precision(self) -> str:
        return self.inner.precision

    @property
    def grains(self) -> Sequence[int]:
        batch, channels, *space = self.inner.grains
        return [batch, max(channels // self.per_word, word_grain(self.per_word)), *space]

    def _channels(self, words: int) -> int:
        return least(words * self.per_word, self.inner.output.shape[1])

    def _box(self, box: Box) -> Box:
        return [box[0], (box[1][0] * self.per_word, self._channels(box[1][1])), *box[2:]]

    def _sizes(self, sizes: Sequence[int]) -> list[int]:
        return [sizes[0], self._channels(sizes[1]), *sizes[2:]]

    def needs(self, box: Box) -> list[Box]:
        return self.inner.needs(self._box(box))

    def cycles(self, sizes: Sequence[int]) -> float:
        return self.inner.cycles(self._sizes(sizes))

    def weight_bytes(self, sizes: Sequence[int]) -> int:
        return self.inner.weight_bytes(self._sizes(sizes))

    def scratch_bytes(self, sizes: Sequence[int]) -> int:
        return self.inner.scratch_bytes(self._sizes(sizes))

    def emit(self, box: Box, y: Cursor, xs: Sequence[Cursor]) -> Iterator[records.Record]:
        """The inner tile op counts y in channels, and kernels count it in words."""
        per_word = self.per_word
        steps = [1 if axis == 1 else per_word for axis in range(len(box))]
        for call in self.inner.emit(self._box(box), y._replace(offset=y.offset * per_word).stepping(steps), xs):
            if isinstance(call, records.Finishing) and call.y.buffer is y.buffer:
                call.y = Address(y.buffer, call.y.offset // per_word, [step // per_word for step in call.y.steps])
                call.narrowing = per_word.bit_length() - 1
                if isinstance(call, (records.Convolve, records.Depthwise)):
                    call.y_ahead //= per_word
            yield call
