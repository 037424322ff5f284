"""Elementwise functions on vectors. Each keeps NaN, and is within a few units in the last place."""

import math
from collections.abc import Callable, Sequence

from irkit.kernels.processor import processor
from irkit.kernels.source.llvm import LANES, Vector, lanewise

FUNCTIONS: dict[str, Callable[..., Vector]] = {}
"""What `Map` can apply, by name."""
_WHOLE = 2.0**23
"""From here on every float is a whole number, so adding it rounds."""
CARRIER = 1.5 * _WHOLE
"""Added to a small number of either sign, it rounds that, and holds the integer in its low bits."""


def function(definition: Callable[..., Vector]) -> Callable[..., Vector]:
    FUNCTIONS[definition.__name__] = definition
    return lanewise(definition)


def _polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    """Lowest power first."""
    total = x.constant(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total.fma(x, coefficient)
    return total


@function
def identity(x: Vector) -> Vector:
    return x


@function
def add(x: Vector, y: Vector) -> Vector:
    return x + y


@function
def subtract(x: Vector, y: Vector) -> Vector:
    return x - y


@function
def multiply(x: Vector, y: Vector) -> Vector:
    return x * y


@function
def divide(x: Vector, y: Vector) -> Vector:
    return x / y


@function
def squared_difference(x: Vector, y: Vector) -> Vector:
    return (x - y) * (x - y)


@function
def affine(x: Vector, scale: Vector, shift: Vector) -> Vector:
    return x.fma(scale, shift)


@function
def absolute(x: Vector) -> Vector:
    return abs(x)


@function
def sqrt(x: Vector) -> Vector:
    return x.sqrt()


@lanewise
def at_least(x: Vector, low: Vector | float) -> Vector:
    return (x < low).choose(low, x)


@lanewise
def at_most(x: Vector, high: Vector | float) -> Vector:
    return (x > high).choose(high, x)


@function
def maximum(x: Vector, y: Vector) -> Vector:
    return y.is_nan().choose(y, at_least(x, y))


@function
def minimum(x: Vector, y: Vector) -> Vector:
    return y.is_nan().choose(y, at_most(x, y))


@function
def clamp(x: Vector, low: Vector | float, high: Vector | float) -> Vector:
    return at_most(at_least(x, low), high)


@function
def affine_clamp(x: Vector, scale: Vector, shift: Vector, low: Vector, high: Vector) -> Vector:
    return clamp(x.fma(scale, shift), low, high)


@function
def leaky(x: Vector, slope: Vector) -> Vector:
    return (x < 0).choose(x * slope, x)


@lanewise
def round_to_half(x: Vector) -> Vector:
    if processor().converts_half:
        return x.through_half()
    # Adding a power of two 13 bits above the value pushes out the bits that binary16 lacks.
    size = abs(x)
    pusher = clamp(size.bits_and(0x7F800000), 2.0**-14, 2.0**16) * 2.0**13
    rounded = (size + pusher) - pusher
    return (rounded > 65504).choose(math.inf, rounded).with_sign_of(x)


def _split_exp(x: Vector) -> tuple[Vector, Vector]:
    """n and q with exp(x) = 2**n * (1 + q). n is returned inside the low bits of a float, with the exponent's bias."""
    carrier = x.fma(1 / math.log(2), CARRIER + 126)
    n = carrier - (CARRIER + 126)
    rest = n.fma(-(math.log(2) - 0.693359375), n.fma(-0.693359375, x))  # ln 2 in two parts: the first product is exact
    return carrier, (rest * rest).fma(_polynomial(rest, [1 / math.factorial(k) for k in range(2, 8)]), rest)


@function
def exp(x: Vector) -> Vector:
    carrier, q = _split_exp(clamp(x, -87.5, 89.0))
    return q.fma(2, 2) * carrier.bits_left(23)  # 2 * 2**(n - 1), since 2**128 is no float


def _exp_minus_one(x: Vector) -> Vector:
    """For x up to 0, with no cancellation near it."""
    carrier, q = _split_exp(at_least(x, -80.0))
    power = carrier.bits_left(23) * 2
    return q.fma(power, power - 1)


def _log_of_ratio(s: Vector, terms: int) -> Vector:
    """log((1 + s) / (1 - s)), for small s."""
    return s * _polynomial(s * s, [2 / (2 * k + 1) for k in range(terms)])


@function
def log(x: Vector) -> Vector:
    exponent = x.bits_right(23).bits_or(0x4B000000) - (_WHOLE + 127)
    fraction = x.bits_and(0x007FFFFF).bits_or(0x3F800000)
    is_high = fraction > math.sqrt(2)
    exponent, fraction = is_high.choose(exponent + 1, exponent), is_high.choose(fraction * 0.5, fraction)
    found = exponent.fma(math.log(2), _log_of_ratio((fraction - 1) / (fraction + 1), 5))
    not_positive = (x < 0).choose(math.nan, -math.inf)
    return (x < math.inf).choose((x > 0).choose(found, not_positive), x)


@function
def softplus(x: Vector) -> Vector:
    small = exp(-abs(x))
    return at_least(x, 0) + _log_of_ratio(small / (small + 2), 8)


@function
def damp(x: Vector, total: Vector, scale: Vector, bias: Vector, power: Vector) -> Vector:
    """x * (scale * total + bias) ** power."""
    return x * exp(log(total.fma(scale, bias)) * power)


@function
def sigmoid(x: Vector) -> Vector:
    return x.constant(1) / (exp(-x) + 1)


@function
def swish(x: Vector, beta: Vector) -> Vector:
    return x / (exp(-(x * beta)) + 1)


@function
def tanh(x: Vector) -> Vector:
    below_one = _exp_minus_one(abs(x) * -2)
    return (below_one / (below_one + 2)).with_sign_of(x)


@function
def elu(x: Vector, alpha: Vector) -> Vector:
    return (x > 0).choose(x, _exp_minus_one(at_most(x, 0)) * alpha)


@function
def mish(x: Vector) -> Vector:
    power = exp(at_most(x, 20))
    square_less_one = power * (power + 2)
    return x * square_less_one / (square_less_one + 2)


@function
def hard_sigmoid(x: Vector) -> Vector:
    return clamp(x + 3, 0, 6) / 6


@function
def hard_swish(x: Vector) -> Vector:
    return x * hard_sigmoid(x)


def _erf_complement(size: Vector) -> Vector:
    """Abramowitz and Stegun 7.1.26: within 1.5e-7 for any size from 0 on."""
    t = size.constant(1) / size.fma(0.3275911, 1)
    return t * _polynomial(t, [0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429]) * exp(-(size * size))


@function
def erf(x: Vector) -> Vector:
    series = [2 / math.sqrt(math.pi) * (-1) ** k / (math.factorial(k) * (2 * k + 1)) for k in range(6)]
    return (abs(x) < 0.5).choose(x * _polynomial(x * x, series), (_erf_complement(abs(x)) - 1).with_sign_of(x))


@function
def gelu(x: Vector) -> Vector:
    tail = _erf_complement(abs(x) * math.sqrt(0.5)) * 0.5
    return x * (x < 0).choose(tail, -tail + 1)


@function
def gelu_tanh(x: Vector) -> Vector:
    return x * sigmoid(x * (x * x).fma(0.044715, 1) * (2 * math.sqrt(2 / math.pi)))


@lanewise
def quantize(x: Vector, scale: Vector, shift: Vector, top: Vector) -> Vector:
    """The number of the level that x falls on. Halves go to the even one."""
    return (clamp(x.fma(scale, shift), 0, top) + CARRIER) - CARRIER


@function
def fake_quantize(x: Vector, scale: Vector, shift: Vector, top: Vector, step: Vector, low: Vector) -> Vector:
    return quantize(x, scale, shift, top).fma(step, low)


@function
def threshold(x: Vector, edge: Vector, below: Vector, above: Vector) -> Vector:
    return (x > edge).choose(above, below)


def _across_lanes(x: Vector, combine: Callable[[Vector, Vector], Vector]) -> Vector:
    """Every lane combined with every other, in every lane."""
    for bit in range(LANES.bit_length() - 1):
        x = combine(x, x.shuffled(x, [lane ^ (1 << bit) for lane in range(LANES)]))
    return x


@lanewise
def lane_sum(x: Vector) -> Vector:
    return _across_lanes(x, add)


@lanewise
def lane_maximum(x: Vector) -> Vector:
    return _across_lanes(x, maximum)


@lanewise
def first_lanes(x: Vector, count: Vector, filler: Vector) -> Vector:
    """x in the first `count` lanes, and `filler` in the rest."""
    return (x.constant(range(LANES)) < count).choose(x, filler)


@lanewise
def where_greater(x: Vector, y: Vector, if_greater: Vector, otherwise: Vector) -> Vector:
    return (x > y).choose(if_greater, otherwise)
