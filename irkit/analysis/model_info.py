"""What an exporter asks of the application in <model_info>. The keys and their meanings are OpenVINO Model API's."""

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from irkit.analysis.traits import traits_of
from irkit.analysis.weights import weights_of
from irkit.errors import InputError, IrkitError
from irkit.ir.graph import consumers
from irkit.ir.model import Layer, Model
from irkit.ir.provenance import recorded_elements, recorded_value
from irkit.media.framing import RESIZE_TYPES, Size
from irkit.media.layout import image_layout
from irkit.media.preprocessing import STEP_WORDS
from irkit.text import listed

FOLDED_SECTION = "folded_preprocessing"
"""Where irkit records what it has folded in."""
FOLDING_SECTIONS = ("cli_parameters", "conversion_parameters", FOLDED_SECTION)
"""Where any tool does."""
PIXEL_STEPS = ("reverse_input_channels", "mean_values", "scale_values")
SAME_STEP = {"scale": "scale_values", "mean_file": "mean_values"}
"""Model Optimizer's other names for them."""
_STEP_OF_KIND = {
    "gather": "reverse_input_channels",
    "subtract": "mean_values",
    "add": "mean_values",
    "divide": "scale_values",
    "multiply": "scale_values",
}
_FULL_RANGE = {"u16": 65535, "i16": 32767, "f32": 1}
_YOLO_SIDE, _YOLO_CLASSIFIER_SIDE = 640, 224  # Ultralytics' defaults for training and prediction
_FP16_ROUNDING = 2e-3


@dataclass(frozen=True)
class ModelInfo:
    """Values are parsed when they are asked for, so a bad one hinders only what needs it."""

    entries: Mapping[str, str] = field(default_factory=dict)
    class_names: str = ""
    """Ultralytics' `names`: a Python dictionary, which keeps the spaces that `labels` cannot."""
    in_graph: frozenset[str] = frozenset()
    """Those of PIXEL_STEPS that the graph takes itself, whatever the entries say."""

    def steps(self) -> dict[str, tuple[float, ...]]:
        """What the application must do to BGR pixels from 0 to 255, by its key. Reversing has no values."""
        if self.in_graph.issuperset(PIXEL_STEPS):
            return {}
        unit, found = self._unit(), dict[str, tuple[float, ...]]()
        if self._reverses():
            found["reverse_input_channels"] = ()
        for key, neutral in (("mean_values", 0.0), ("scale_values", 1.0)):
            values = tuple(value * unit for value in self._numbers(key) or [neutral])
            if set(values) != {neutral}:
                found[key] = values
        if 0 in found.get("scale_values", ()):
            raise self._fault("scale_values", "cannot divide")
        order = -1 if "reverse_input_channels" in self.in_graph.intersection(found) else 1  # the graph reverses later
        return {key: values[::order] for key, values in found.items() if key not in self.in_graph}

    def readable_steps(self) -> dict[str, tuple[float, ...]]:
        """For a remark, which a fault in the record must not hinder."""
        with suppress(InputError):
            return self.steps()
        return {}

    def withheld(self) -> list[str]:
        """The steps that the entries ask for, and the graph has taken over."""
        return [key for key in replace(self, in_graph=frozenset()).readable_steps() if key in self.in_graph]

    def _reverses(self) -> bool:
        text = self.entries.get("reverse_input_channels", "").lower()
        if text and "label_info" in self.entries:  # OTX and Geti write this key, and start from RGB
            return text in ("no", "false")
        return _is_true(text)

    def _unit(self) -> float:
        """The pixel value that the recorded mean and scale count as 1."""
        mode = self._text("intensity_mode")
        if not mode:
            return 1
        if mode != "scale_to_unit":
            raise self._fault("intensity_mode", "irkit does not implement")
        full = _FULL_RANGE.get(self._text("input_dtype"), 255)
        return 255 * (self.number("intensity_max_value") or full) / full

    @property
    def _is_ultralytics(self) -> bool:
        return self._text("model_type") in ("YOLO", "YOLOv8") and "pad_value" in self.entries

    @property
    def implies_crop(self) -> bool:
        """Ultralytics omits the resize type only for classifiers, which it trains on the middle of the picture."""
        return self._is_ultralytics and "resize_type" not in self.entries

    def usual_size(self, picture: Size) -> Size:
        """The size at which the exporter's own application would feed a picture to an input with open sizes."""
        if not self._is_ultralytics or self.is_embedded:
            return picture
        if self.implies_crop:
            return _YOLO_CLASSIFIER_SIDE, _YOLO_CLASSIFIER_SIDE
        height, width = (max(1, round(side * _YOLO_SIDE / max(picture))) for side in picture)
        return height, width

    @property
    def resize_type(self) -> str:
        found = "crop" if self.implies_crop else self._text("resize_type") or "standard"
        if found not in RESIZE_TYPES:
            raise self._fault("resize_type", f"is not one of {', '.join(RESIZE_TYPES)}")
        return found

    @property
    def is_embedded(self) -> bool:
        """Whether Model API has saved the model with all its preprocessing in the graph, resizing too."""
        return _is_true(self._text("embedded_processing"))

    @property
    def inner_size(self) -> Size | None:
        """The size to which such a graph resizes."""
        if not self.is_embedded:
            return None
        height, width = (int(self.number(key) or 0) for key in ("orig_height", "orig_width"))
        return (height, width) if min(height, width) > 0 else None

    @property
    def labels(self) -> dict[int, str]:
        with suppress(ValueError, SyntaxError, TypeError, AttributeError, RecursionError, MemoryError):
            return {int(index): str(name) for index, name in ast.literal_eval(self.class_names).items()}
        names = self.entries.get("labels", "").split()
        return dict(enumerate(names[1:] if self._text("model_type") == "MaskRCNN" else names))  # the first is "empty"

    def number(self, key: str) -> float | None:
        return next(iter(self._numbers(key)), None)

    def _numbers(self, key: str) -> list[float]:
        with suppress(ValueError):
            values = [float(word) for word in re.findall(r"[^\s,\[\]()]+", self._text(key))]
            if np.isfinite(values).all():
                return values
        raise self._fault(key, "is not a number or a list of numbers")

    def _text(self, key: str) -> str:
        text = self.entries.get(key, "")
        return "" if text.lower() == "none" else text

    def _fault(self, key: str, reason: str) -> InputError:
        return InputError(
            f"The file's model_info has {key} = {self.entries[key]!r}, which {reason}. "
            "Correct it in the .xml, or run with --no_model_info."
        )


def read_model_info(model: Model) -> ModelInfo:
    entries = {
        each.tag: each.attributes.get("value", "").strip()
        for section in recorded_elements(model, "model_info")
        for each in section.children
    }
    names = (each for section in recorded_elements(model, "framework") for each in section.find_all("names"))
    info = ModelInfo(entries, next(map(recorded_value, names), ""))
    return replace(info, in_graph=frozenset(_steps_in_graph(model, info))) if entries else info


def asked_in_words(model: Model) -> str:
    """What the application must still do to the pixels, such as `channel order and scale`. Empty if nothing."""
    asked = [STEP_WORDS[key] for key in read_model_info(model).readable_steps()]
    return listed(asked) if asked else ""


def _is_true(text: str) -> bool:
    return text.lower() in ("yes", "true", "1")


def _steps_in_graph(model: Model, info: ModelInfo) -> set[str]:
    """Tools that fold a step into the graph leave <model_info> as it was."""
    if info.is_embedded:
        return set(PIXEL_STEPS)
    sections = recorded_elements(model, *FOLDING_SECTIONS)
    options = (each.tag for section in sections for each in section.children if recorded_value(each))
    recorded = {SAME_STEP.get(name, name) for name in options}.intersection(PIXEL_STEPS)
    # PrePostProcessor marks its layers. Unless all only reverse, any of the three steps may hide in marked weights.
    marked = {_steps_of(layer) for layer in model.layers if "preprocessing" in layer.rt_info}
    if recorded <= {"reverse_input_channels"} and marked - {("reverse_input_channels",)}:
        return set(PIXEL_STEPS)
    if recorded:
        return recorded
    with suppress(IrkitError):  # whoever needs the values or the weights will hear what is wrong with them
        steps = info.steps()
        takes_integers = any(image_layout(each.shape) and each.dtype.kind != "f" for each in model.inputs)
        if takes_integers and steps.keys() - {"reverse_input_channels"}:
            return set(PIXEL_STEPS)
        return {key for layer in _first_layers(model) for key in steps if _takes_step(model, layer, key, steps[key])}
    return set()


def leading_steps(model: Model) -> set[str]:
    """The steps that the layers at the start of the graph may be taking, with whatever values."""
    return {step for layer in _first_layers(model) for step in _steps_of(layer)}


def _steps_of(layer: Layer) -> tuple[str, ...]:
    if layer.kind in _STEP_OF_KIND:
        return (_STEP_OF_KIND[layer.kind],)
    return ("mean_values", "scale_values") if "shift" in layer.attributes else ()  # a legacy Power


def _first_layers(model: Model) -> Iterator[Layer]:
    """From each input to the first fork or the first layer that sums products."""
    readers = consumers(model)
    for tensor in model.inputs:
        ref, seen = tensor.ref, set[int]()
        while len(readers[ref]) == 1 and (layer := readers[ref][0][0]).outputs and layer.id not in seen:
            if traits_of(model, layer).is_heavy:
                break
            yield layer
            seen.add(layer.id)
            ref = layer.refs[0]


def _takes_step(model: Model, layer: Layer, key: str, values: tuple[float, ...]) -> bool:
    """With these very values: a network may well begin with arithmetic of its own."""
    if _steps_of(layer) != (key,):
        return False
    if key == "reverse_input_channels":
        indices = model.producers(layer)[1:2]
        return any(each.is_constant and model.constant(each).tolist() == [2, 1, 0] for each in indices)
    own = np.array(values)
    wanted = -own if layer.kind == "add" else 1 / own if layer.kind == "multiply" else own
    return any(
        np.allclose(constant.ravel(), wanted, rtol=_FP16_ROUNDING)
        for constant in weights_of(model, layer).values()
        if 1 in (constant.size, own.size) or constant.size == own.size
    )
