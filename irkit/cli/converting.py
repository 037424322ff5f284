"""The options that `convert` and `fit` share."""

import click

from irkit.cli.common import spellings
from irkit.cli.per_input import parse_shapes
from irkit.ir.model import Model
from irkit.surgery.reshaping import Repair, reshape

strip_option = click.option(
    *spellings("strip_quantization"),
    "--strip-quantisation",
    "strips",
    is_flag=True,
    help="Make a float model of a quantised one. This is not exact.",
)
input_shape_option = click.option(
    *spellings("input_shape"), metavar="[N,C,H,W]", help="Give the inputs these shapes first, as `irkit reshape` does."
)


def reshaped(model: Model, input_shape: str | None) -> tuple[Model, list[str]]:
    """The model for the shapes of --input_shape, and a note on each repair."""
    if input_shape is None:
        return model, []
    repairs: list[Repair] = []
    made = reshape(model, parse_shapes(input_shape, model), on_repair=repairs.append)
    return made, [f"Repaired {repair}" for repair in repairs]
