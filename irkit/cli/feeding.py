"""From -i and the preprocessing flags to a model's input arrays, for every command that runs a model."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import click
import numpy as np

from irkit.analysis.model_info import ModelInfo, read_model_info
from irkit.analysis.open_sizes import open_inputs
from irkit.cli.common import gathered, spellings
from irkit.cli.per_input import parse_shapes, parse_values
from irkit.errors import FileError, InputError, ModelError, unknown_name
from irkit.ir.bounds import Dimension, bounds_text, sizes_of
from irkit.ir.model import Model, Tensor
from irkit.ir.names import inputs_by_name
from irkit.media.framing import Framing, size_text
from irkit.media.layout import image_layout
from irkit.media.preprocessing import STEP_WORDS, Preprocessing, Recorded, plan_preprocessing, unnamed_inputs
from irkit.media.tensor_files import holds_tensors, read_tensors
from irkit.text import listed, shape_text

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass
class Fed:
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    """By input name."""
    notes: list[str] = field(default_factory=list)
    """What was done to get them, to tell the user."""
    images: dict[str, Image] = field(default_factory=dict)
    """For the inputs that came from an image: that image, at its own size."""
    framings: dict[str, Framing] = field(default_factory=dict)
    """For the same inputs: where the image lies in what the model sees."""
    steps: list[Preprocessing] = field(default_factory=list)
    followed: list[str] = field(default_factory=list)
    """In words: the steps that the file asked for, and that were taken."""
    withheld: list[str] = field(default_factory=list)
    """And those that were not, because the graph takes them."""
    guessed: str = ""
    """For random data: the sizes of the dynamic inputs, as --input_shape takes them."""

    @property
    def model_info_lines(self) -> list[str]:
        """What every command that feeds images says of the file's part in that."""
        lines = []
        if followed := dict.fromkeys(self.followed):
            lines.append(f"The file's model_info gave the image's {listed(followed)}. --no_model_info ignores it.")
        if self.withheld:
            lines.append(
                f"The graph has preprocessing of its own, so irkit leaves out the {listed(self.withheld)} that "
                "model_info asks for. If the graph lacks a step, give its flag."
            )
        return lines

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Around a run. If a layer refuses its operands, the sizes of random data may be the cause."""
        try:
            yield
        except ModelError as error:
            if self.guessed:
                error.args = (
                    f"{error} The input was random, in the sizes {self.guessed}. "
                    "Give sizes that fit together with --input_shape, or data with -i.",
                )
            raise


@dataclass(frozen=True)
class Feeding:
    """The values of the flags."""

    files: tuple[str, ...] = ()
    seed: int = 0
    input_shape: str | None = None
    mean_values: str | None = None
    scale_values: str | None = None
    reverse_input_channels: bool = False
    no_model_info: bool = False

    @property
    def words(self) -> list[str]:
        """The flags that give the same data to another command."""
        given = [("-i", file) for file in self.files]
        given += [(f"--{name}", getattr(self, name)) for name in ("seed", "input_shape", "mean_values", "scale_values")]
        words = [word for flag, value in given if value for word in (flag, str(value))]
        return words + [f"--{name}" for name in ("reverse_input_channels", "no_model_info") if getattr(self, name)]

    def model_info(self, model: Model) -> ModelInfo:
        return ModelInfo() if self.no_model_info else read_model_info(model)

    def feed(self, model: Model, info: ModelInfo | None = None) -> Fed:
        """An array for every input: from the files, or seeded random values if there are none.

        Images are prepared as `info` asks, which is by default the model's own.
        """
        inputs, info = self._shaped_inputs(model), info or self.model_info(model)
        fed = _read_files(self.files, model, inputs, info) if self.files else self._random(model, inputs)
        as_fed = [replace(tensor, shape=fed.arrays[name].shape) for name, tensor in inputs.items()]
        recorded = {name: info.steps() for name in fed.images}
        fed.steps = self.preprocessing(model, as_fed, recorded)
        for step in fed.steps:
            name = step.input.name
            fed.arrays[name] = step(fed.arrays[name])
            fed.notes += [f"{name}: {action}" for action in _actions(step, is_image=name in fed.images)]
            fed.followed += [STEP_WORDS[key] for key in step.recorded]
        fed.withheld = [STEP_WORDS[key] for key in info.withheld()] if fed.images else []
        return fed

    def preprocessing(self, model: Model, inputs: Sequence[Tensor], recorded: Recorded) -> list[Preprocessing]:
        means, scales = (
            None if text is None else parse_values(text, model, flag, unnamed_inputs(inputs))
            for flag, text in (("--mean_values", self.mean_values), ("--scale_values", self.scale_values))
        )
        return plan_preprocessing(model, means, scales, self.reverse_input_channels, inputs, recorded)

    def _shaped_inputs(self, model: Model) -> dict[str, Tensor]:
        inputs = {tensor.name: tensor for tensor in model.inputs}
        for name, asked in (parse_shapes(self.input_shape, model) if self.input_shape else {}).items():
            own = inputs[name].bounds
            if len(asked) != len(own) or any(_leaves(old, new) for old, new in zip(own, asked, strict=True)):
                raise InputError(
                    f"Input {name!r} has the shape {bounds_text(own)}, not {bounds_text(asked)}. Here --input_shape "
                    "only fills in dynamic sizes; `irkit reshape` changes fixed ones and bounds."
                )
            inputs[name] = replace(inputs[name], shape=sizes_of(asked))
        return inputs

    def _random(self, model: Model, inputs: dict[str, Tensor]) -> Fed:
        from irkit.runtime.inputs import random_inputs

        shapes = {name: tensor.shape for name, tensor in inputs.items() if -1 not in tensor.shape}
        arrays = random_inputs(model, seed=self.seed, shapes=shapes)
        notes = [f"{name}: random values {shape_text(array.shape)}, seed {self.seed}" for name, array in arrays.items()]
        guessed = ",".join(tensor.name + shape_text(arrays[tensor.name].shape) for tensor in open_inputs(model))
        return Fed(arrays, notes, guessed=guessed)


def _leaves(own: Dimension, asked: Dimension) -> bool:
    """An open size stays as the model has it."""
    return own.size >= 0 if asked.size < 0 else own.nearest(asked.size) != asked.size


def _actions(step: Preprocessing, *, is_image: bool) -> Iterator[str]:
    if step.reverse:
        yield "channels reversed, to RGB" if is_image else "channels reversed"
    for verb, values, neutral in (("subtracted", step.mean, 0), ("divided by", step.scale, 1)):
        if (values != neutral).any():
            yield f"{verb} " + ", ".join(f"{value:g}" for value in values)


def split_named_file(text: str, model: Model) -> tuple[str | None, Path]:
    """`FILE`, `INPUT=FILE` or `INPUT:FILE`. Names and paths hold both signs, so what exists decides."""
    if os.path.exists(text):
        return None, Path(text)
    known = inputs_by_name(model)
    for alias in sorted(known, key=len, reverse=True):
        if text.startswith((f"{alias}=", f"{alias}:")):
            return known[alias].name, Path(text[len(alias) + 1 :])
    name, _, path = text.partition("=")
    if os.path.exists(path):
        raise unknown_name("input", name, [tensor.name for tensor in model.inputs])
    raise FileError(f"The input file {text} does not exist.")


def _read_files(files: tuple[str, ...], model: Model, inputs: dict[str, Tensor], info: ModelInfo) -> Fed:
    fed = Fed()
    given = [split_named_file(text, model) for text in files]
    for name, path in sorted(given, key=lambda pair: pair[0] is None):  # the others take the inputs that remain
        free = [each for each in inputs.values() if each.name not in fed.arrays and name in (None, each.name)]
        if not free:
            raise InputError(f"No input is left for {path}. The model takes {_listed(inputs)}.")
        if os.path.isdir(path):
            raise InputError(f"{path} is a folder. Only `irkit run` takes one; name a file in it.")
        if not holds_tensors(path):
            _feed_image(fed, path, free, info)
            continue
        for target, array in _by_input(read_tensors(path), path, model, free).items():
            fed.arrays[target] = array
            fed.notes.append(f"{target}: {array.dtype} {shape_text(array.shape)} from {path}")
    _feed_image_info(fed, inputs)
    if missing := {name: tensor for name, tensor in inputs.items() if name not in fed.arrays}:
        raise InputError(f"No data for {_listed(missing)}. Add -i NAME=FILE for each, or give one .npz for all.")
    return replace(fed, arrays={name: fed.arrays[name] for name in inputs})


def _listed(inputs: dict[str, Tensor]) -> str:
    return ", ".join(f"{name!r} {tensor.shape_text}" for name, tensor in inputs.items()) or "no input"


def _by_input(
    content: np.ndarray | dict[str, np.ndarray], path: Path, model: Model, free: list[Tensor]
) -> dict[str, np.ndarray]:
    if isinstance(content, np.ndarray):
        return {free[0].name: content}
    known = {alias: tensor.name for alias, tensor in inputs_by_name(model).items() if tensor in free}
    if named := {known[key]: array for key, array in content.items() if key in known}:
        return named
    if len(content) == len(free) == 1 or list(content) == [f"arr_{index}" for index in range(len(free))]:
        return {tensor.name: array for tensor, array in zip(free, content.values(), strict=True)}
    raise unknown_name(f"array in {path}", free[0].name, content)


def _feed_image(fed: Fed, path: Path, free: list[Tensor], info: ModelInfo) -> None:
    from irkit.media.images import image_shape, image_tensor, read_image  # Pillow is slow to import

    loaded = read_image(path)
    fitting = [(each, layout) for each in free if (layout := image_layout(each.shape))]
    if not fitting:
        taken = _listed({each.name: each for each in free})
        raise InputError(f"{path} is an image, which does not fit {taken}. Give a .npy or .npz.")
    tensor, layout = fitting[0]
    picture, resize_type = loaded.rgb.size[::-1], "standard" if info.is_embedded else info.resize_type
    shape = image_shape(tensor, layout, info.usual_size(picture), resize_type)
    size = shape[layout.height], shape[layout.width]
    framing, pad_value = Framing.of(picture, size, resize_type), info.number("pad_value") or 0
    fed.arrays[tensor.name] = image_tensor(loaded, shape, layout, framing, pad_value)
    fed.images[tensor.name] = loaded.rgb
    fed.framings[tensor.name] = Framing.of(size, info.inner_size, info.resize_type) if info.inner_size else framing
    fed.followed += ["resizing"] * (resize_type != "standard")
    steps = [f"{path} ({size_text(picture)})", *framing.steps(picture, pad_value)]
    steps += ["BGR" if shape[layout.channels] == 3 else "grey", loaded.range_text, layout.name(len(shape))]
    steps += [f"repeated {shape[0]} times"] if len(shape) == 4 and shape[0] > 1 else []
    fed.notes.append(f"{tensor.name}: " + ", ".join(steps))


def _feed_image_info(fed: Fed, inputs: dict[str, Tensor]) -> None:
    """Faster R-CNN's second input is the size of the first, then scales. The vendor's samples fill it too."""
    if len(inputs) != 2 or len(fed.arrays) != 1 or not fed.images:
        return
    [pixels], [other] = fed.arrays.values(), (each for each in inputs.values() if each.name not in fed.arrays)
    if "info" in other.name.lower() and other.shape in ((1, 3), (1, 6)) and (layout := image_layout(pixels.shape)):
        values = [pixels.shape[layout.height], pixels.shape[layout.width], 1, 1, 1, 1][: other.shape[1]]
        fed.arrays[other.name] = np.array([values], np.float32)
        fed.notes.append(f"{other.name}: height, width and scale {values}")


_DATA_OPTIONS = {
    "files": click.option(
        "-i",
        "files",
        multiple=True,
        metavar="[NAME=]FILE",
        help="An image, .npy or .npz; repeat it for several inputs. Without it, the input is random.",
    ),
    "seed": click.option("--seed", type=click.IntRange(min=0), default=0, help="The seed of random input."),
    "no_model_info": click.option(
        *spellings("no_model_info"), is_flag=True, help="Ignore the preprocessing and labels that the file records."
    ),
}
_PREPROCESSING_OPTIONS = {
    "reverse_input_channels": click.option(
        *spellings("reverse_input_channels"), is_flag=True, help="Swap BGR and RGB. This comes first."
    ),
    "mean_values": click.option(
        *spellings("mean_values"), metavar="[A,B,C]", help="Subtract one value, or one for each channel."
    ),
    "scale_values": click.option(
        *spellings("scale_values"), metavar="[A,B,C]", help="Then divide by one value, or one for each channel."
    ),
}
_INPUT_SHAPE_OPTION = click.option(*spellings("input_shape"), metavar="[N,C,H,W]", help="Sizes for a dynamic input.")
data_options = gathered("feeding", Feeding, **_DATA_OPTIONS)
"""Only -i, --seed and --no_model_info, for commands that give the other flags a meaning of their own."""
preprocessing_options = gathered("flags", Feeding, **_PREPROCESSING_OPTIONS)
sample_options = gathered("flags", Feeding, input_shape=_INPUT_SHAPE_OPTION, **_PREPROCESSING_OPTIONS)
"""What `feeding_options` has beside `data_options`."""
feeding_options = gathered(
    "feeding", Feeding, **_DATA_OPTIONS, input_shape=_INPUT_SHAPE_OPTION, **_PREPROCESSING_OPTIONS
)
