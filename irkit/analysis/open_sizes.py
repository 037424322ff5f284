"""What to tell someone whose device or IR version needs static sizes."""

from irkit.ir.bounds import example_shape
from irkit.ir.model import Model, Tensor
from irkit.text import shape_text


def open_inputs(model: Model) -> list[Tensor]:
    return [each for each in model.inputs if -1 in each.shape or model.layer(each.ref.layer).has_any_rank]


def open_axes(model: Model, tensor: Tensor) -> str:
    """A sentence that names each axis of an input that has no fixed size."""
    if model.layer(tensor.ref.layer).has_any_rank:
        return f"The input {tensor.name!r} has a dynamic shape of any rank."
    axes = ", ".join(f"axis {axis} ({each})" for axis, each in enumerate(tensor.bounds) if each.size < 0)
    return f"The input {tensor.name!r} has the dynamic shape {tensor.shape_text}, which leaves open {axes}."


def input_shape_argument(model: Model) -> list[str]:
    """--input_shape with an example for every open input."""
    needs_names = len(model.inputs) > 1

    def example(tensor: Tensor) -> str:
        sizes = "[N,C,H,W]" if model.layer(tensor.ref.layer).has_any_rank else shape_text(example_shape(tensor.bounds))
        return tensor.name + sizes if needs_names else sizes

    return ["--input_shape", ",".join(map(example, open_inputs(model)))]
