"""Model Optimizer's syntax for a value per input: `[1,3,8,8]`, `(1,2,3),(4,5,6)` or `data[1,2,3],info[4]`."""

import math
import re
from collections.abc import Sequence
from typing import Any

from irkit.errors import InputError, unknown_name
from irkit.ir.bounds import Bounds, Dimension, parse_range
from irkit.ir.model import Model, Tensor
from irkit.ir.names import Names, inputs_by_name

_GROUP = re.compile(r"[\s,]*(.*?)[\[(]([^\[\]()]*)[\])]\s*(?=,|$)", re.DOTALL)
_FIXED = re.compile(r"(?:^|,)\s*([^,]+?)\s*->\s*(\[[^\]]*\]|[^,]*)")
_TRUTH = {"true": True, "false": False}
_SIZE = re.compile(r"-1|[1-9][0-9]{0,17}")


def parse_shapes(text: str, model: Model, unnamed: Sequence[Tensor] = ()) -> dict[str, Bounds]:
    """The shapes of --input_shape by input name. `?` and -1 are dynamic, and `16..96` is bounded.

    Lists without a name go to `unnamed`, or else to all inputs.
    """
    shapes = {}
    for name, items in _groups(text, model, unnamed or model.inputs, "--input_shape").items():
        found = [Dimension.of(int(item)) if _SIZE.fullmatch(item) else parse_range(item) for item in items]
        shapes[name] = tuple(each for each in found if each and each.size)
        if len(shapes[name]) < len(items):
            raise InputError(f"--input_shape {text!r} is not a list of sizes, such as [1,3,224,224] or [?,3,16..96].")
    return shapes


def split_fixed_values(text: str, model: Model) -> tuple[str, dict[str, Any]]:
    """What remains of --input without its `NAME->16` and `NAME->[1,2]`, and those values by name."""
    if Names(model).find(text) is not None:  # a name may hold an arrow
        return text, {}
    values = {}
    for name, value in _FIXED.findall(text):
        try:
            items = [_scalar(item) for item in re.split(r"[,\s]+", value.strip("[] "))]
        except ValueError:
            raise InputError(f"--input: {value!r} is no value for {name!r}. Write 16, 0.5, true or [1,2].") from None
        values[name] = items if value.startswith("[") or len(items) > 1 else items[0]
    return _FIXED.sub("", text).strip(", "), values


def _scalar(text: str) -> float:
    if text.lower() in _TRUTH:
        return _TRUTH[text.lower()]
    return int(text) if text.lstrip("+-").isdecimal() else float(text)


def parse_values(text: str, model: Model, flag: str, unnamed: Sequence[Tensor]) -> dict[str, tuple[float, ...]]:
    """The numbers of --mean_values or --scale_values by input name. Lists without a name go to `unnamed`."""
    values = {}
    for name, items in _groups(text, model, unnamed, flag).items():
        try:
            values[name] = tuple(float(item) for item in items)
        except ValueError:
            values[name] = ()
        if not values[name] or not all(map(math.isfinite, values[name])):
            raise InputError(f"{flag} {text!r} is not a number or a list of numbers, such as [123.7,116.3,103.5].")
    return values


def _groups(text: str, model: Model, unnamed: Sequence[Tensor], flag: str) -> dict[str, list[str]]:
    groups, position = [], 0
    while match := _GROUP.match(text, position):
        groups.append((match[1].strip(), match[2]))
        position = match.end()
    if not groups:
        groups = [("", text)]
    elif text[position:].strip(", "):
        raise InputError(f"{flag} {text!r} has something after its last list. Write NAME[1,2,3],OTHER[4].")
    lists = [[item for item in re.split(r"[,\s]+", items) if item] for _, items in groups]
    if any(name for name, _ in groups):
        known = inputs_by_name(model)
        for name, _ in groups:
            if name not in known:
                raise unknown_name("input", name, [tensor.name for tensor in model.inputs])
        return {known[name].name: items for (name, _), items in zip(groups, lists, strict=True)}
    if len(lists) not in (1, len(unnamed)):
        raise InputError(f"{flag} has {len(lists)} lists for {len(unnamed)} inputs. Name each: NAME[1,2,3].")
    return {tensor.name: lists[index % len(lists)] for index, tensor in enumerate(unnamed)}
