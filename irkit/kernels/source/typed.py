"""Functions of integers and truth values, one item at a time. Masks and indices are small beside the floats."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from irkit.kernels.records import Typed
from irkit.kernels.source.building import inline
from irkit.kernels.source.llvm import place, step, typed


def _of_two(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda x, a, b: function(x, a)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "cast": lambda x, a, b: x,
    "select": lambda x, a, b: a if x else b,
    **{name: _of_two(getattr(operator, name)) for name in ("add", "sub", "mul", "and_", "or_", "xor")},
    **{name: _of_two(getattr(operator, name)) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
}


def _stored(name: str) -> np.dtype:
    return np.dtype("uint8" if name == "bool" else name)


def apply_typed(variant: tuple[str, str, str]) -> Callable[[Typed], None]:
    name, given, made = variant
    function, cast, is_truth = inline(_FUNCTIONS[name]), _stored(made).type, made == "bool"
    as_first, as_operand = typed(_stored("bool" if name == "select" else given)), typed(_stored(given))
    as_result, is_cast = typed(_stored(made)), name == "cast"

    @inline
    def result(x: Any, a: Any, b: Any) -> Any:
        return cast(function(x, a, b) != 0) if is_truth else cast(function(x, a, b))

    def kernel(call: Typed) -> None:
        y_step, x_step, a_step, b_step = step(call.y, 3), step(call.x, 3), step(call.a, 3), step(call.b, 3)
        for i in range(call.outer):
            for j in range(call.middle):
                for k in range(call.inner):
                    y, x = as_result(call.y) + place(call.y, i, j, k), as_first(call.x) + place(call.x, i, j, k)
                    a, b = as_operand(call.a) + place(call.a, i, j, k), as_operand(call.b) + place(call.b, i, j, k)
                    if is_cast and y_step == x_step == 1:  # a whole image: LLVM makes vectors of this loop
                        for at in range(call.run):
                            y[at] = result(x[at], a[0], b[0])
                    else:
                        for at in range(call.run):
                            y[at * y_step] = result(x[at * x_step], a[at * a_step], b[at * b_step])

    return kernel
