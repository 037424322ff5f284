"""What the rest of irkit needs to know of an op or a legacy layer without running it."""

from collections.abc import Callable, Container, Mapping
from enum import Enum, auto
from typing import ClassVar

from irkit.ir.model import Layer, Model, Ref
from irkit.ops.scaling import Scaling, alike

MANY = 1 << 30
EVERY_OPERAND: Container[int] = range(MANY)
AFTER_THE_FIRST: Container[int] = range(1, MANY)


class Family(Enum):
    """Types that do one job under several names, in one IR version or across them."""

    CONVOLUTION = auto()
    TRANSPOSED_CONVOLUTION = auto()
    MATRIX_PRODUCT = auto()
    POOLING = auto()
    RESIZE = auto()
    PRIOR_BOXES = auto()
    QUANTIZER = auto()
    RECTIFIER = auto()
    """ReLU and its kin, which follow a hidden layer."""
    PROBABILITY = auto()
    OTHER = auto()


class Traits:
    """The base of ops and legacy layers. The defaults also describe a type that irkit does not know."""

    family: ClassVar[Family] = Family.OTHER
    is_pure: bool = True
    """Whether the same operands always give the same results. An op loses it to an impure layer in its body."""
    is_heavy: ClassVar[bool] = False
    """Whether it sums products, which is the work that a device is for."""

    selects_values: ClassVar[bool] = False
    """Whether each value that it gives is zero or comes from a data operand, but for its sign or its type."""
    moves_values: ClassVar[bool] = False
    """Whether it selects by position alone, and keeps signs."""
    keeps_values: ClassVar[bool] = False
    """Whether it moves the whole of its one data operand, into another shape, order of axes or type."""
    scaling: ClassVar[Scaling | None] = None
    """How a power of two passes through it, where that is the same for every layer. Ask `scaling_of`."""

    index_operands: ClassVar[Container[int]] = ()
    """The positions of the operands that are indices, axes or sizes, and must never be rounded."""
    type_operands: ClassVar[Container[int]] = ()
    """The positions of the operands that only lend their element type."""
    weight_operand: ClassVar[int | None] = None
    """The position of the operand that holds its filters, its matrix or its table, if that is a constant."""
    reads_only_shapes: ClassVar[bool] = False
    shape_depends_on_data: ClassVar[bool] = False
    non_negative_outputs: ClassVar[Container[int]] = ()
    score_operand: ClassVar[int | None] = None
    """If it keeps the best of some candidates, in order: the position of the operand that holds their scores."""
    numbers_batch_items: ClassVar[bool] = False
    """Whether the rows of a whole batch share one table, in which each names its item."""

    unread_in_2020: ClassVar[bool] = False
    """Whether release 2020.2 cannot create or run it, although it belongs to opset 1."""
    numeric_flags_in_2020: ClassVar[bool] = False
    """Whether the readers of 2020 parse its flags as numbers."""

    @classmethod
    def scaling_of(cls, model: Model, layer: Layer) -> Scaling | None:
        """How a power of two passes through a layer, if one does. Selecting values passes any."""
        if cls.scaling or not cls.selects_values:
            return cls.scaling
        positions = range(len(layer.inputs))
        return alike(each for each in positions if each not in cls.index_operands and each not in cls.type_operands)

    @classmethod
    def fractional_operands(cls, opset: int, attributes: Mapping[str, object]) -> Container[int]:
        """Those of `index_operands` that need not be integers."""
        return ()

    @classmethod
    def index_range(cls, model: Model, ref: Ref) -> int:
        """If the output `ref` holds indices: the number of places that they choose from, or -1 if that is open."""
        return 0

    @classmethod
    def index_arithmetic(cls, layer: Layer) -> Callable[..., float] | None:
        """If it is a sum or a product, which can build a large index from small ones: its function of single values."""
        return None

    @classmethod
    def data_operands(cls, layer: Layer) -> list[Ref]:
        """The connected operands whose values it computes on."""
        return [
            port.source
            for position, port in enumerate(layer.inputs)
            if port.source and position not in cls.index_operands and position not in cls.type_operands
        ]


class MovesValues(Traits):
    selects_values = moves_values = True


class KeepsValues(MovesValues):
    keeps_values = True
