"""Where Winograd's method evaluates its polynomials: 0, plus and minus each of these, and infinity.

5/8 and 3/2 give about a fifth of the rounding error of the usual 1 and 2.
"""

PAIRS = {4: (1.0,), 6: (0.625, 1.5)}
"""By the number of points."""

WHOLE_PAIRS = {4: (1,), 6: (1, 2)}
"""The points for integers, which do not round."""
GAINS = {4: 2, 6: 24}
"""Along each axis, so many times the filter's transform is whole. The sums come out that much too large."""
LATE_GAINS = {4: 1, 6: 4}
"""At infinity, this much of the gain is left to the output's transform, so that the filter's fits 16 bits."""
