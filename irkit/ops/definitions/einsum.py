"""Einsum, as a chain of matrix products."""

import math
import re
import string
from collections.abc import Sequence

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ir.model import Layer, Model, Shape
from irkit.ops.base import Fact, Op
from irkit.ops.scaling import PRODUCT, Scaling
from irkit.ops.shape_checks import broadcast, common_type, require, require_room
from irkit.ops.table import op

_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")


@op("Einsum", 7)
class Einsum(Op):
    is_heavy = True

    def parse(self, attributes: Attributes) -> None:
        self.equation = "".join(attributes.text("equation").split())
        inputs, arrow, self.output = self.equation.partition("->")
        self.terms = inputs.split(",")
        if not arrow:
            once = sorted(label for label in set(inputs) if label.isalpha() and inputs.count(label) == 1)
            self.output = ("..." if "..." in inputs else "") + "".join(once)
        labels = self.output.replace("...", "")
        sound = all(map(_TERM.fullmatch, [*self.terms, self.output])) and len(set(labels) & set(inputs)) == len(labels)
        require(sound, f"Its equation {self.equation[:80]!r} is not valid.")

    def labelled(self, shapes: Sequence[Shape]) -> tuple[list[str], str, dict[str, int]]:
        """The terms and the output with a letter for each axis of an ellipsis, and the size of each letter."""
        misfit = f"Its equation {self.equation[:80]!r} does not fit the shapes {[list(each) for each in shapes]}."
        require(len(shapes) == len(self.terms), misfit)
        spare = "".join(letter for letter in string.ascii_letters if letter not in self.equation)
        spans = [len(shape) - len(term.replace("...", "")) for term, shape in zip(self.terms, shapes, strict=True)]
        terms = [term.replace("...", spare[: max(span, 0)][::-1]) for term, span in zip(self.terms, spans, strict=True)]
        sizes: dict[str, int] = {}
        for term, shape in zip(terms, shapes, strict=True):
            require(len(term) == len(shape), misfit)
            for label, size in zip(term, shape, strict=True):
                (sizes[label],) = broadcast((sizes.get(label, 1),), (size,))
        return terms, self.output.replace("...", spare[: max(spans)][::-1]), sizes

    def infer(self, first: Fact, *others: Fact) -> Fact:
        _, output, sizes = self.labelled([each.shape for each in (first, *others)])
        return Fact([sizes[label] for label in output], common_type(first, *others))

    def run(self, *operands: np.ndarray) -> np.ndarray:
        terms, output, sizes = self.labelled([each.shape for each in operands])
        whole = [np.broadcast_to(x, [sizes[label] for label in term]) for x, term in zip(operands, terms, strict=True)]
        result, labels = whole[0], terms[0]
        for position in range(1, len(terms)):
            needed = output + "".join(terms[position + 1 :])
            result, labels = self._product(result, labels, whole[position], terms[position], needed, sizes)
        return np.einsum(f"{labels}->{output}", result)

    def _product(
        self, a: np.ndarray, left: str, b: np.ndarray, right: str, needed: str, sizes: dict[str, int]
    ) -> tuple[np.ndarray, str]:
        def those(in_left: bool, in_right: bool, kept: bool) -> str:
            wanted = (in_left, in_right, kept)
            return "".join(label for label in sizes if (label in left, label in right, label in needed) == wanted)

        def arranged(x: np.ndarray, term: str, *groups: str) -> np.ndarray:
            shape = [math.prod(sizes[label] for label in group) for group in groups]
            require_room(shape, x.dtype, "One of its factors")
            return np.einsum(f"{term}->{''.join(groups)}", x).reshape(shape)

        batch, depth = those(True, True, kept=True), those(True, True, kept=False)
        rows, columns = those(True, False, kept=True), those(False, True, kept=True)
        shape = [sizes[label] for label in batch + rows + columns]
        require_room(shape, a.dtype, "One of its products")
        product = self.matmul(arranged(a, left, batch, rows, depth), arranged(b, right, batch, depth, columns))
        return product.reshape(shape), batch + rows + columns

    def flops(self, inputs: Sequence[Shape], outputs: Sequence[Shape]) -> int:
        return min(len(inputs), 2) * math.prod(self.labelled(inputs)[2].values())

    @classmethod
    def scaling_of(cls, model: Model, layer: Layer) -> Scaling | None:
        return PRODUCT if len(layer.inputs) <= 2 else None
