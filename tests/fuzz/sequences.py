"""Grows a graph over two open lengths, with the arithmetic on sizes that exporters write.

A size is a number, or else a name that tensors of the same length share.
"""

from itertools import count
from typing import NamedTuple

import numpy as np

from irkit.ir.model import Ref
from tests.runtime.native.test_elastic import Transformer

WIDTH = 8
_TABLE_ROWS = 70


class Tensor(NamedTuple):
    ref: Ref
    sizes: tuple


class SequenceGrower(Transformer):
    def __init__(self, seed):
        super().__init__(seed)
        self._names = (f"n{each}" for each in count())
        self.tensors = [Tensor(self.parameter(name, (1, -1, WIDTH)), (1, name, WIDTH)) for name in "ab"]

    def grown(self):
        moves = [self.dense] * 4 + [self.combined] * 2 + [self.swapped, self.scores, self.mixed, self.sliced]
        moves += [self.joint, self.positioned, self.masked, self.regrouped, self.over_size, self.padded]
        self.tensors += [self.dense(each) for each in self.tensors]
        for _ in range(self.random.integers(3, 14)):
            if made := self.pick(moves)(self.pick(self.tensors[-3:])):
                self.tensors.append(made)
        return self.finished(*{self.tensors[-1].ref, self.pick(self.tensors[2:]).ref})

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def tensor(self, sizes, kind, *operands, **options):
        shape = [size if isinstance(size, int) else -1 for size in sizes]
        return Tensor(self.declared(kind, *operands, shape=shape, **options), tuple(sizes))

    def resized(self, x, axis, size=None):
        return *x.sizes[:axis], size or next(self._names), *x.sizes[axis + 1 :]

    def other(self, fits):
        return self.pick([each for each in self.tensors if fits(each.sizes)])

    def any_size(self):
        return self.size(self.pick(self.tensors).ref, self.pick([1, 2]))

    def places(self, x, axis):
        shape = [-1 if each == axis else 1 for each in range(3)]
        counted = self.counted(self.size(x.ref, axis))
        return self.declared("Reshape", counted, shape, special_zero=False, shape=shape, dtype=np.int64)

    def dense(self, x):
        if isinstance(x.sizes[2], int):
            return Tensor(self.add("Tanh", self.linear(x.ref, WIDTH)), (*x.sizes[:2], WIDTH))

    def combined(self, x):
        y = self.other(lambda sizes: all(size in (1, own) for size, own in zip(sizes, x.sizes, strict=True)))
        return self.tensor(x.sizes, self.pick(["Add", "Multiply", "Maximum"]), x.ref, y.ref)

    def swapped(self, x):
        return Tensor(self.transpose(x.ref, [0, 2, 1]), (1, x.sizes[2], x.sizes[1]))

    def scores(self, x):
        y = self.other(lambda sizes: sizes[2] == x.sizes[2])
        product = self.tensor((1, x.sizes[1], y.sizes[1]), "MatMul", x.ref, y.ref, transpose_b=True)
        weights = self.tensor(product.sizes, "SoftMax", product.ref, axis=2)
        return self.pick([weights, self.tensor(x.sizes, "MatMul", weights.ref, y.ref)])

    def mixed(self, x):
        axis, kind = self.pick([1, 2]), self.pick(["SoftMax", "CumSum", "Roll", "ReduceMean", "ReduceSum"])
        if kind == "SoftMax":
            return self.tensor(x.sizes, kind, x.ref, axis=axis)
        if kind == "CumSum":
            return self.tensor(x.sizes, kind, x.ref, self.const(axis))
        if kind == "Roll":
            return self.tensor(x.sizes, kind, x.ref, self.pick([[1], self.any_size()]), [axis])
        return self.tensor(self.resized(x, axis, 1), kind, x.ref, [axis], keep_dims=True)

    def bound(self, *numbers):
        size = self.any_size()
        derived = [size, self.add("Subtract", size, [1]), self.add("Negative", size)]
        return self.pick([*derived, *([each] for each in numbers)])

    def sliced(self, x):
        axis, step = self.pick([1, 2]), self.pick([1, 1, 1, 2])
        start, stop = self.bound(0, 0, 0, 0, 0, 1, -1, -30), self.bound(1000, 1000, 1000, 5, 30, -1)
        return self.tensor(self.resized(x, axis), "Slice", x.ref, start, stop, [step], [axis])

    def joint(self, x):
        axis = self.pick([1, 2])
        y = self.other(lambda sizes: sizes[3 - axis] == x.sizes[3 - axis])
        terms = x.sizes[axis], y.sizes[axis]
        total = sum(terms) if all(isinstance(each, int) for each in terms) else None
        return self.tensor(self.resized(x, axis, total), "Concat", x.ref, y.ref, axis=axis)

    def positioned(self, x):
        """By the first or the last rows of a table, which a long call overruns."""
        if isinstance(x.sizes[2], int):
            table, length = self.weights(1, _TABLE_ROWS, x.sizes[2]), self.size(x.ref, 1)
            start, stop = self.pick([([0], length), (self.add("Negative", length), [_TABLE_ROWS])])
            return self.tensor(x.sizes, "Add", x.ref, self.tensor(x.sizes, "Slice", table, start, stop, [1], [1]).ref)

    def masked(self, x):
        rows = self.add("Add", self.places(x, 1), self.pick([[0], self.any_size()]))
        return self.tensor(x.sizes, "Select", self.add("Less", rows, self.places(x, 2)), self.const(-3.0), x.ref)

    def regrouped(self, x):
        rows, columns = self.size(x.ref, 1), self.size(x.ref, 2)
        flat = self.tensor((1, "flat"), "Reshape", x.ref, self.joined(1, self.add("Multiply", rows, columns)))
        target, sizes = self.pick(
            [(self.joined(1, rows, columns), x.sizes), (self.joined(1, columns, rows), (1, x.sizes[2], x.sizes[1]))]
        )
        return self.tensor(sizes, "Reshape", self.pick([flat, x]).ref, target, special_zero=False)

    def over_size(self, x):
        return self.tensor(x.sizes, "Divide", x.ref, self.add("Add", self.cast(self.any_size()), 1.0))

    def padded(self, x):
        end = self.joined(0, self.pick([2, self.any_size()]), 0)
        return self.tensor(self.resized(x, 1), "Pad", x.ref, [0, 0, 0], end, pad_mode="constant")
