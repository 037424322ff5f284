"""What random cases are drawn with.

A case grows from one seed. Hypothesis's own strategies start from the smallest shapes, and the few examples of a
quick run would never leave them.
"""

from dataclasses import dataclass

import numpy as np

MAKERS = {}


def draws(*entries):
    """Marks a function `(draw) -> Case` as the maker for entries such as "Add" or "Gather-8"."""

    def enter(maker):
        for entry in entries:
            name, _, version = entry.partition("-")
            MAKERS[name, int(version or 1)] = maker
        return maker

    return enter


@dataclass
class Const:
    values: np.ndarray


class Case:
    """An operand is an input of the model, unless it is a Const."""

    def __init__(self, *operands, judge="CPU", static=False, **attributes):
        """`judge="reference"` asks OpenVINO's own reference code, for forms that its CPU plugin gets wrong.

        `static` is for those that it gets wrong only with a dynamic shape.
        """
        self.operands = [each for each in operands if each is not None]
        self.judge, self.static, self.attributes = judge, static, attributes

    def __repr__(self):
        def described(operand):
            values = getattr(operand, "values", operand)
            text = f"{values.dtype}{list(values.shape)}" + (f"={values.tolist()}" if values.size < 7 else "")
            return f"Const {text}" if isinstance(operand, Const) else text

        return f"{', '.join(map(described, self.operands))}; {self.attributes}"


class Draw:
    def __init__(self, name, version, seed):
        self.name, self.version = name, version
        self.rng = np.random.default_rng([seed, version, *name.encode()])

    def integer(self, low, high):
        """Both ends count, here and below."""
        return int(self.rng.integers(low, high + 1))

    def integers(self, count, low, high):
        return [self.integer(low, high) for _ in range(count)]

    def one_of(self, *options):
        return options[self.integer(0, len(options) - 1)]

    def flag(self):
        return self.one_of(False, True)

    def maybe(self, operand):
        return self.one_of(None, operand)

    def shape(self, lowest_rank=1, highest_rank=4):
        return self.integers(self.integer(lowest_rank, highest_rank), 1, 6)

    def channels(self):
        """Below, at and above the width of a vector or a register tile."""
        return self.one_of(1, 2, 3, 5, 8, 16, 17, 33, 70)

    def broadcastable(self, shape):
        return [self.one_of(size, 1) for size in shape[self.integer(0, len(shape)) :]]

    def axis(self, rank):
        return self.integer(-rank, rank - 1)

    def axes(self, rank, at_least=1):
        """Distinct, in any order, and some from the end."""
        return [int(axis) - self.one_of(0, rank) for axis in self.rng.permutation(rank)[: self.integer(at_least, rank)]]

    def floats(self, shape, low=-3.0, high=3.0):
        return np.asarray(self.rng.uniform(low, high, shape), np.float32)

    def whole(self, shape, low, high, dtype=None):
        return np.asarray(self.rng.integers(low, high + 1, shape), dtype or self.index_type())

    def truths(self, shape):
        return self.whole(shape, 0, 1, bool)

    def index_type(self):
        return self.one_of(np.int32, np.int64)

    def number_type(self):
        return self.one_of(np.float32, np.float32, np.int32, np.int64)

    def data(self, shape, dtype=None):
        dtype = dtype or self.one_of(np.float32, np.float32, np.float32, np.int32, np.int64, np.uint8, np.int8)
        return (
            self.floats(shape) if dtype == np.float32 else self.whole(shape, 0 if dtype == np.uint8 else -9, 9, dtype)
        )

    def weights(self, values):
        """Mostly a constant, and sometimes an input."""
        return self.one_of(Const(values), Const(values), values)

    def setting(self, values, dtype=np.int64):
        """Axes, pads or sizes, which may also arrive at run time."""
        return self.weights(np.array(values, dtype))


def const(values, dtype=np.int64):
    return Const(np.array(values, dtype))
