"""Where Winograd's method evaluates its polynomials: 0, plus and minus each of these, and infinity.

5/8 and 3/2 give about a fifth of the rounding error of the usual 1 and 2.
"""

PAIRS = {4: (1.0,), 6: (0.625, 1.5)}
"""By the number of points."""
