"""Ops that draw random numbers. With a seed, they give the sequence of OpenVINO's CPU plugin."""

import math
import threading

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ir.element_types import element_type
from irkit.ir.model import Model, Ref
from irkit.ops.base import Fact, Op
from irkit.ops.generators import draws_repeat, free_seed, philox, twister, twister_from_sequence
from irkit.ops.shape_checks import index_type, number, require, require_float, require_rank, require_single, sizes
from irkit.ops.table import op

_PLACES_PER_VALUE = 256  # how far TensorFlow moves on in the stream after a call


class Random(Op):
    is_pure = False

    def parse(self, attributes: Attributes) -> None:
        self.global_seed, self.op_seed = (attributes.integer(name, 0) % 2**64 for name in ("global_seed", "op_seed"))
        self.is_seeded = bool(self.global_seed or self.op_seed)

    def seed(self) -> int:
        return self.global_seed if self.is_seeded else free_seed(self.layer.origin or self.layer.name)


@op("RandomUniform", 8)
class RandomUniform(Random):
    """Aligned with TensorFlow, each call goes on in the stream. Aligned with PyTorch, each starts it again."""

    index_operands = (0,)

    def parse(self, attributes: Attributes) -> None:
        super().parse(attributes)
        self.dtype = element_type(attributes.choice("output_type", ("f32", "f16", "bf16", "f64", "i32", "i64"))).dtype
        self.alignment = attributes.choice("alignment", ("tensorflow", "pytorch"), "tensorflow")
        self.is_pytorch = self.alignment == "pytorch"
        self._place, self._moving = 0, threading.Lock()

    def infer(self, shape: Fact, low: Fact, high: Fact) -> Fact:
        require_rank(shape, "shape", 1)
        require_single(low, "minimum")
        require_single(high, "maximum")
        return Fact(sizes(shape, "shape"), self.dtype)

    def run(self, shape: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        least, most, count = number(low, "minimum"), number(high, "maximum"), math.prod(shape.tolist())
        if self.dtype.kind == "f":
            return self._floats(count, np.float32(least), np.float32(most)).reshape(shape)
        require(least < most, f"Its minimum, {least}, must be below its maximum, {most}.")
        return self._integers(count, int(least), int(most)).reshape(shape)

    def _floats(self, count: int, least: np.float32, most: np.float32) -> np.ndarray:
        steps = 2 ** (24 if self.is_pytorch else 23)
        return (self._words(count, 1)[:, 0] % steps / steps * (most - least) + least).astype(np.float32)

    def _integers(self, count: int, least: int, most: int) -> np.ndarray:
        """Bounds that one word cannot span take two for each value, as the specification says."""
        is_wide = most >= 2**32 if self.is_pytorch else not -(2**31) <= least < most < 2**31
        words = self._words(count, 2 if is_wide else 1)
        if is_wide:
            upper, lower = words.T if self.is_pytorch else words.T[::-1]
            words = upper << 32 | lower
        return (words.ravel() % np.uint64(most - least)).astype(np.int64) + least

    def _words(self, count: int, each: int) -> np.ndarray:
        if self.is_pytorch:
            return twister(self.seed(), count * each).reshape(count, each)
        start = 0
        if not draws_repeat():
            with self._moving:
                start, self._place = self._place, self._place + count * _PLACES_PER_VALUE
        return philox(self.seed(), self.op_seed, start, count * each).reshape(count, each)


@op("Multinomial", 13)
class Multinomial(Random):
    """Draws classes from each row of weights. With a seed, each call starts the stream again."""

    index_operands = (1,)

    def parse(self, attributes: Attributes) -> None:
        super().parse(attributes)
        self.dtype = index_type(attributes, "convert_type")
        self.with_replacement, self.log_probs = attributes.flag("with_replacement"), attributes.flag("log_probs")

    def infer(self, weights: Fact, count: Fact) -> Fact:
        require_float(weights, "probabilities")
        require_rank(weights, "probabilities", 2)
        (samples,), classes = sizes(count, "number of samples", 1), weights.shape[1]
        needed = min(samples, 1) if self.with_replacement else samples
        require(classes < 0 or needed <= classes, f"It cannot draw {samples} of {classes} classes.")
        return Fact((weights.shape[0], samples), self.dtype)

    def run(self, weights: np.ndarray, count: np.ndarray) -> np.ndarray:
        words = twister_from_sequence([self.seed(), self.op_seed], len(weights) * count.item())
        draws = words.astype(np.float32).reshape(len(weights), count.item()) / np.float32(2**32)
        if self.log_probs:
            weights = np.exp(weights - weights.max(1, keepdims=True, initial=-np.inf))
        chosen = np.zeros(draws.shape, self.dtype)
        for row, left in enumerate(weights.copy()):
            if self.with_replacement:
                chosen[row] = _classes(left, draws[row])
                continue
            for sample, draw in enumerate(draws[row]):
                chosen[row, sample] = _classes(left, draw)
                left[chosen[row, sample]] = 0
        return chosen

    @classmethod
    def index_range(cls, model: Model, ref: Ref) -> int:
        return model.layer(ref.layer).inputs[0].shape[1]


def _classes(weights: np.ndarray, draws: np.ndarray) -> np.ndarray:
    sums = np.cumsum(weights)
    require(
        (weights >= 0).all() and 0 < sums[-1] < np.inf,
        "Its probabilities must be finite and not negative, and leave a class to draw.",
    )
    return np.searchsorted(sums / sums[-1], draws)
