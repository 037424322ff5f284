"""What an entry of the op table is."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import DTypeLike

from irkit.errors import IrkitError, LimitError, ModelError
from irkit.ir.attributes import Attributes
from irkit.ir.element_types import compute_dtype
from irkit.ir.model import Layer, Model, Shape, blame
from irkit.ops.traits import Traits


class Undetermined(Exception):
    """A shape rule needs a value or a size that is not known yet. This is no fault of the model."""


@contextmanager
def guarded(layer: Layer) -> Iterator[None]:
    """Names the layer in every error, also in those that NumPy raises on operands that no rule foresaw."""
    with blame(layer):
        try:
            yield
        except IrkitError:
            raise
        except MemoryError:
            raise LimitError("There is not enough memory to compute it.") from None
        except (ValueError, LookupError, TypeError, ArithmeticError) as error:
            raise ModelError(f"Its operands or attributes do not fit its definition: {error}") from error


class Fact:
    """What is known of a tensor before a run: its shape (-1 where unknown), its declared type, and maybe its value."""

    __slots__ = ("_value", "dtype", "shape")

    def __init__(
        self, shape: Sequence[int], dtype: DTypeLike, value: np.ndarray | Callable[[], np.ndarray] | None = None
    ) -> None:
        """A callable `value` is asked on first use, so that weights are read only when needed."""
        self.shape: Shape = tuple(map(int, shape))
        self.dtype = np.dtype(dtype)
        self._value = value

    @classmethod
    def of(cls, value: np.ndarray) -> Fact:
        return cls(value.shape, value.dtype, value)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_static(self) -> bool:
        return -1 not in self.shape

    @property
    def has_value(self) -> bool:
        return self._value is not None

    @property
    def value(self) -> np.ndarray:
        """Raises Undetermined if the value comes only at run time."""
        if self._value is None:
            raise Undetermined
        if callable(self._value):
            self._value = self._value()
        return self._value

    def __repr__(self) -> str:
        return f"Fact({list(self.shape)}, {self.dtype}{', constant' if self.has_value else ''})"


class Engine(Protocol):
    """What a back end lends to ops that hold matrix products, loops over boxes, or subgraphs."""

    def matmul(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """As `np.matmul`, for float32 arrays of rank 2 or more."""

    def suppress(
        self, boxes: np.ndarray, groups: np.ndarray, threshold: float, limit: int, border: float
    ) -> np.ndarray:
        """As `irkit.ops.boxes.suppress`."""

    def bin_means(self, features: np.ndarray, images: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """As `irkit.ops.boxes.bin_means`."""

    def run_body(self, body: Model, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Runs a subgraph. Inputs and outputs are in the order of `body.inputs` and `body.outputs`."""


class Op(Traits):
    """One op, for one layer. `parse` reads the attributes; back ends and converters share what it stored.

    `infer` takes one Fact per input and returns one per output. It raises a ModelError for operands that the op
    does not accept, because kernels trust it. `run` takes one array per input, after `infer` has passed them.
    Floats arrive as float32, and results are cast to the types that `infer` gave. `run` never changes an operand,
    but may return a view of one. If `infer` gives every output a value, `run` is not called.
    """

    type: ClassVar[str]
    versions: ClassVar[tuple[int, ...]]
    """The opsets that introduced a version of the op."""
    is_custom: ClassVar[bool] = False
    """Whether it came from `register_layer`."""
    infer: Callable[..., Fact | Sequence[Fact]]
    run: Callable[..., Any]

    def __init__(self, layer: Layer, version: int, engine: Engine) -> None:
        self.layer, self.version, self.engine = layer, version, engine
        self.parse(layer.attributes)

    def parse(self, attributes: Attributes) -> None:
        """Stores the attributes as fields. A value that is not implemented is refused, never ignored."""

    def matmul(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """A matrix product on the engine's kernels, which take floats only."""
        if left.dtype.kind == "f" and left.size and right.size:
            return self.engine.matmul(left, right)
        return np.matmul(left, right)

    def flops(self, inputs: Sequence[Shape], outputs: Sequence[Shape]) -> int:
        """A multiply-add counts 2. The default is one operation for each output value."""
        return sum(math.prod(shape) for shape in outputs)


class DataDependent(Op):
    """An op that must be computed to learn its shapes. Its facts carry the results, so that is done only once."""

    output_types: Callable[..., Sequence[DTypeLike]]
    """Takes one Fact per input, checks them, and returns the type of each output."""

    def infer(self, *inputs: Fact) -> list[Fact]:
        types = self.output_types(*inputs)
        if not all(each.has_value for each in inputs):
            raise Undetermined
        with np.errstate(all="ignore"):
            results = self.run(*(computable(each.value) for each in inputs))
        return [
            Fact(np.shape(each), dtype, computable(each, dtype)) for each, dtype in zip(results, types, strict=True)
        ]


def computable(values: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """The values in the type that a run holds them in."""
    return np.asarray(values, compute_dtype(values.dtype if dtype is None else dtype))
