"""The kernels that a lowering may use. A network with dynamic shapes loads them all, so that no shape compiles."""

from irkit.kernels import records
from irkit.kernels.library import Kernel
from irkit.kernels.processor import processor

ALWAYS: list[Kernel] = [
    (records.Job, None),
    (records.Copy, None),
    (records.Transpose, None),
    (records.Interleave, None),
]
PRODUCTS: list[Kernel] = [(records.Convolve, vectors) for vectors in range(1, processor().panel + 1)]
SUMS: list[Kernel] = [(records.Blend, "sum")]
MAXIMA: list[Kernel] = [(records.Blend, "max")]


def maps(*functions: str) -> list[Kernel]:
    return [(records.Map, function) for function in functions]


def lines(*operations: str) -> list[Kernel]:
    return [(records.Line, (operation, contiguous)) for operation in operations for contiguous in (False, True)]
