"""What shape rules are written with. Each helper accepts -1 for a size that is not known yet."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from irkit import limits
from irkit.errors import ModelError
from irkit.ir.attributes import Attributes
from irkit.ir.element_types import compute_dtype, element_type
from irkit.ir.model import Shape
from irkit.ops.base import Fact, Undetermined
from irkit.text import counted

Operand = Fact | np.ndarray
"""Methods that serve both `infer` and `run` take either."""
_LONGEST_LIST = 1 << 20


def require(condition: object, message: str) -> None:
    if not condition:
        raise ModelError(message)


def require_rank(operand: Operand, what: str, lowest: int, highest: float | None = None) -> None:
    """Without `highest`, the rank must be exactly `lowest`."""
    highest = lowest if highest is None else highest
    if not lowest <= len(operand.shape) <= highest:
        wanted = "" if highest == lowest else " or more" if highest == math.inf else f" to {highest}"
        raise ModelError(f"The shape of its {what} is {list(operand.shape)}, but the rank must be {lowest}{wanted}.")


def require_shape(operand: Operand, what: str, wanted: Sequence[int]) -> None:
    if not agree(operand.shape, wanted):
        raise ModelError(f"The shape of its {what} is {list(operand.shape)}, but must be {list(wanted)}.")


def require_single(operand: Operand | None, what: str) -> None:
    """An optional operand that holds one value."""
    if operand is not None and size_of(operand.shape) not in (1, -1):
        raise ModelError(f"The shape of its {what} is {list(operand.shape)}, but it must hold 1 value.")


def require_float(operand: Operand, what: str = "input") -> None:
    if operand.dtype.kind != "f":
        raise ModelError(f"The type of its {what} is {operand.dtype}, but must be a float.")


def require_integer(operand: Operand, what: str) -> None:
    if operand.dtype.kind not in "iu":
        raise ModelError(f"The type of its {what} is {operand.dtype}, but must be an integer.")


def require_room(shape: Iterable[int], dtype: np.dtype, what: str) -> None:
    """Call this before allocating on a file's say-so."""
    sizes = [int(size) for size in shape]
    limits.TENSOR_BYTES.enforce(math.prod(sizes) * compute_dtype(dtype).itemsize, f"{what} {sizes}")


def common_type(first: Operand, *others: Operand) -> np.dtype:
    """The first operand's type. Files mix widths freely, but never floats with integers."""
    for other in others:
        if (other.dtype.kind == "f") != (first.dtype.kind == "f"):
            raise ModelError(f"Its operands have the types {first.dtype} and {other.dtype}, which do not mix.")
    return first.dtype


def index_type(attributes: Attributes, name: str, default: str = "i64") -> np.dtype:
    return element_type(attributes.choice(name, ("i32", "i64"), default)).dtype


def agree(first: Sequence[int], second: Sequence[int]) -> bool:
    """Whether two shapes may be equal."""
    return len(first) == len(second) and all(a == b or a < 0 or b < 0 for a, b in zip(first, second, strict=True))


def merged(first: Sequence[int], second: Sequence[int]) -> Shape:
    """All that is known of two shapes that must be equal."""
    if not agree(first, second):
        raise ModelError(f"The shapes {list(first)} and {list(second)} must be equal.")
    return tuple(map(max, first, second))


def broadcast(*shapes: Shape) -> Shape:
    """NumPy's rule."""
    result = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if size == 1 or size == result[axis]:
                continue
            if result[axis] in (1, -1):
                result[axis] = size
            elif size != -1:
                raise ModelError(f"The shapes {' and '.join(str(list(each)) for each in shapes)} do not broadcast.")
    return tuple(result)


def require_broadcast_to(operand: Operand, what: str, target: Shape) -> None:
    """Broadcasting in one direction only."""
    pairs = zip(reversed(operand.shape), reversed(target), strict=False)
    if len(operand.shape) > len(target) or any(size not in (1, -1, to) and to != -1 for size, to in pairs):
        raise ModelError(f"The shape of its {what}, {list(operand.shape)}, does not broadcast to {list(target)}.")


def size_of(shape: Sequence[int]) -> int:
    return -1 if -1 in shape else math.prod(shape)


def divided(size: int, parts: int, what: str) -> int:
    if parts < 1 or (size > 0 and size % parts):
        raise ModelError(f"The size of its {what}, {size}, does not divide by {parts}.")
    return size // parts


def replaced(shape: Sequence[int], axis: int, *sizes: int) -> Shape:
    """The shape with any number of sizes in place of one axis."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def static_shape(operand: Operand) -> Shape:
    if -1 in operand.shape:
        raise Undetermined
    return operand.shape


def along(axis: int, index: slice | int | np.ndarray) -> tuple[slice | int | np.ndarray, ...]:
    """A subscript for one axis."""
    return (*[slice(None)] * axis, index)


def per_channel(values: np.ndarray, rank: int, axis: int = 1) -> np.ndarray:
    """A vector, shaped to broadcast along one axis."""
    return values.reshape(values.size, *[1] * (rank - axis - 1))


def normal_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ModelError(f"The axis {axis} does not exist in a tensor of rank {rank}.")
    return axis % rank


def normal_axes(axes: Sequence[int], rank: int) -> tuple[int, ...]:
    """Non-negative, in the order given. A repeat is an error."""
    found = tuple(normal_axis(axis, rank) for axis in axes)
    if len(set(found)) < len(found):
        raise ModelError(f"The axes {list(axes)} name one axis twice.")
    return found


def axis_set(operand: Operand, rank: int) -> tuple[int, ...]:
    """The axes that an operand lists: non-negative, sorted, and each once."""
    return tuple(sorted({normal_axis(axis, rank) for axis in integers(operand, "axes")}))


def value_of(operand: Operand) -> np.ndarray:
    return operand.value if isinstance(operand, Fact) else operand


def numbers(operand: Operand, what: str, count: int | None = None) -> list[float]:
    """The values of an operand that is a parameter of its op. Raises Undetermined if they are not known."""
    size = size_of(operand.shape)
    if size > _LONGEST_LIST or (count is not None and size not in (count, -1)):
        wanted = "a short list" if count is None else counted(count, "value")
        raise ModelError(f"The shape of its {what} is {list(operand.shape)}, but it must hold {wanted}.")
    return value_of(operand).ravel().tolist()


def integers(operand: Operand, what: str, count: int | None = None) -> list[int]:
    values = numbers(operand, what, count)
    if operand.dtype.kind == "f" and not all(float(value).is_integer() for value in values):
        raise ModelError(f"Its {what} must hold whole numbers, not {values[:8]}.")
    return [int(value) for value in values]


def sizes(operand: Operand, what: str, count: int | None = None, lowest: int = 0) -> list[int]:
    values = integers(operand, what, count)
    if min(values, default=lowest) < lowest:
        raise ModelError(f"Its {what} is {values[:8]}, but no value may be below {lowest}.")
    return values


def integer(operand: Operand, what: str) -> int:
    return integers(operand, what, 1)[0]


def number(operand: Operand, what: str) -> float:
    return numbers(operand, what, 1)[0]


def checked_indices(indices: np.ndarray, size: int, lowest: int | None = None) -> np.ndarray:
    """Indices into an axis, made non-negative. By default they may count from the end."""
    lowest = -size if lowest is None else lowest
    found = indices.astype(np.intp)
    if not indices.size:
        return found
    first, last = int(indices.min()), int(indices.max())
    if first < lowest or last >= size:
        raise ModelError(f"Its indices run from {first} to {last}, on an axis of size {size}.")
    return np.where(found < 0, found + size, found) if first < 0 else found
