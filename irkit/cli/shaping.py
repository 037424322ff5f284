"""--input_shape and --input, with which `reshape`, `convert` and `fit` settle a model's inputs."""

from dataclasses import dataclass

import click

from irkit.cli.common import gathered, spellings
from irkit.cli.per_input import parse_shapes, split_fixed_values
from irkit.errors import InputError, unknown_name
from irkit.ir.bounds import Bounds
from irkit.ir.model import Model
from irkit.ir.names import Names, inputs_by_name
from irkit.rewrite.branches import fold_branches
from irkit.surgery.freezing import with_values
from irkit.surgery.reshaping import Repair, reshape, with_batch


@dataclass(frozen=True)
class Shaped:
    fixed: Model
    """The original, with a constant for each input that was given a value."""
    reshaped: Model
    """That at the new sizes."""
    folded: Model
    """That without the branches which the values rule out."""
    repairs: list[Repair]

    @property
    def notes(self) -> list[str]:
        ifs = (layer for layer in self.reshaped.layers if layer.kind == "if" and layer.id not in self.folded)
        folds = [f"Folded {layer.name} (If) to the branch that it takes." for layer in ifs]
        return [*(f"Repaired {repair}" for repair in self.repairs), *folds]


@dataclass(frozen=True)
class Shaping:
    """The values of the flags."""

    input_shape: str | None
    inputs: tuple[str, ...]

    def apply(self, model: Model, batch: int | None = None) -> Shaped:
        names, values = split_fixed_values(",".join(self.inputs), model)
        fixed = with_values(model, values) if values else model
        shapes = with_batch(fixed, batch) if batch else self._shapes(fixed, names)
        repairs: list[Repair] = []
        reshaped = reshape(fixed, shapes, on_repair=repairs.append) if shapes or batch else fixed
        return Shaped(fixed, reshaped, fold_branches(reshaped) if values else reshaped, repairs)

    def _shapes(self, model: Model, names: str) -> dict[str, Bounds]:
        if self.input_shape is None:
            if names and not names.endswith(("]", ")")):
                raise InputError(f'--input {names!r} needs --input_shape, or a value in quotes: --input "NAME->16".')
            return parse_shapes(names, model) if names else {}
        known, listed = inputs_by_name(model), Names(model).split(names) if names else []
        for name in listed:
            if name not in known:
                raise unknown_name("input", name, [tensor.name for tensor in model.inputs])
        return parse_shapes(self.input_shape, model, [known[name] for name in listed])


shaping_options = gathered(
    "shaping",
    Shaping,
    input_shape=click.option(
        *spellings("input_shape"),
        metavar="[N,C,H,W]",
        help="A new shape, with ? or 16..96 for an open size; NAME[...],OTHER[...] for several inputs.",
    ),
    inputs=click.option(
        "--input",
        "inputs",
        multiple=True,
        metavar="NAME[->VALUE]",
        help='The input that --input_shape is for. "NAME->16" fixes one to a value, and folds the If that it drives.',
    ),
)
