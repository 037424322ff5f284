"""How a power of two passes through an op or a legacy layer.

Scaling multiplies each value by 2**e, with an exponent e of its own. A product adds the exponents of its factors, and
the terms of a sum must have the same one. So every rule is a few linear equations in the exponents.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

Slot = int | str
"""What holds values: an operand by its position, or a blob or an attribute by its name."""
Term = Mapping[Slot, float]
"""A product of powers, as the power of each slot. Its exponent is the sum of the slots' exponents times these."""


@dataclass(frozen=True)
class Scaling:
    """A slot that it does not name must keep its values. One that a layer lacks is left out of its term."""

    terms: tuple[Term, ...]
    """All have the same exponent, which the float outputs then have too. No slot stands twice."""
    normalises: bool = False
    """Whether the outputs stay as they are instead."""
    cancels: Term = field(default_factory=dict)
    """A term whose exponent must be 0."""
    squared: tuple[int, ...] = ()
    """The operands that a device squares on the way, so that they overflow sooner."""
    logits: tuple[int, ...] = ()
    """The operands that go into a softmax, where minus infinity is as good as any very low value."""
    implied_one: int | None = None
    """An operand that is 1 where a layer lacks it, and may be added."""


def alike(slots: Iterable[Slot]) -> Scaling:
    """The rule of a sum, a maximum or a concatenation."""
    return Scaling(tuple({slot: 1} for slot in slots))


def normalisation(epsilon: str, power: float = 0.5) -> Scaling:
    """`epsilon` is the attribute that, raised to `power`, is in the unit of the first operand."""
    return Scaling(({0: 1}, {epsilon: power}), normalises=True, squared=(0,))


def has_exact_powers(power: float) -> bool:
    """Whether powers of two, raised to this, can give powers of two within the range of FP32."""
    return power != 0 and float(2 * power).is_integer()


HOMOGENEOUS = alike([0])
SUM = alike([0, 1])
PRODUCT = Scaling(({0: 1, 1: 1},))
QUOTIENT = Scaling(({0: 1, 1: -1},))
SQUARED_DIFFERENCE = Scaling(({0: 2}, {1: 2}))
COMPARISON = Scaling(SUM.terms, normalises=True)
SOFTMAX = Scaling((), normalises=True, logits=(0,))
WEIGHTED_SUM = Scaling(({0: 1, 1: 1, "weights": 1}, {2: 1, "biases": 1}))
"""A legacy layer whose weights and biases are blobs, or else operands."""
