"""The two ends of a variable. They have shape rules but no definitions: `ops/state.py` takes them out before a run."""

import numpy as np

from irkit.ir.attributes import Attributes, parse_size
from irkit.ir.element_types import find_element_type
from irkit.ops.base import Fact, Op, Undetermined
from irkit.ops.shape_checks import agree, require
from irkit.ops.table import op
from irkit.text import shape_text


@op("ReadValue", 3, 6)
class ReadValue(Op):
    """What the last call stored in the variable, or else the operand. See [State](state.md)."""

    is_pure = False

    def parse(self, attributes: Attributes) -> None:
        sizes = [parse_size(word) for word in attributes.words("variable_shape", ["..."]) if word != "..."]
        known = tuple(size for size in sizes if size is not None)
        require(len(known) == len(sizes), "The attribute variable_shape is not a shape.")
        self.shape = None if attributes.get("variable_shape", "...").strip() == "..." else known
        kind = find_element_type(attributes.get("variable_type"))
        self.dtype: np.dtype | None = kind.dtype if kind else None

    def infer(self, initial: Fact | None = None) -> Fact:
        """The shape that holds at every call. Where the file leaves it out, that is the operand's, as in OpenVINO."""
        if initial is None:
            if self.shape is None or self.dtype is None:
                raise Undetermined
            return Fact(self.shape, self.dtype)
        shape = initial.shape if self.shape is None else self.shape
        require(
            agree(shape, initial.shape),
            f"Its variable is {shape_text(shape)}, but the initial value is {shape_text(initial.shape)}.",
        )
        return Fact(shape, initial.dtype)

    def flops(self, *_: object) -> int:
        return 0


@op("Assign", 3, 6)
class Assign(Op):
    """Stores its operand in the variable, for the next call."""

    is_pure = False

    def infer(self, value: Fact) -> Fact:
        return Fact(value.shape, value.dtype)

    def flops(self, *_: object) -> int:
        return 0
