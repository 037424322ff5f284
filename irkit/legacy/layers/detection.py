"""The heads of SSD, YOLO and Faster R-CNN."""

import math
from typing import Any

import numpy as np

from irkit.ir.attributes import Attributes
from irkit.ir.model import Ref, Shape
from irkit.legacy.base import LegacyLayer, positive
from irkit.legacy.emitter import Emitter, dry_run
from irkit.legacy.table import legacy_layer
from irkit.ops.shape_checks import replaced, require


class _SameInV11(LegacyLayer):
    """A layer whose IR v11 op means the same, so that the op's shape rule serves for both."""

    options: dict[str, Any]
    """The op's attributes."""

    def emit(self, out: Emitter, *inputs: Ref) -> list[Ref]:
        return out.add_many(self.types[0], *inputs, **self.options)

    def infer(self, *inputs: Shape) -> list[Shape]:
        return dry_run(self, self.emit, inputs)

    def upgrade(self, out: Emitter, *inputs: Ref) -> list[Ref]:
        return self.emit(out, *inputs)


@legacy_layer("DetectionOutput")
class DetectionOutput(_SameInV11):
    """Decodes an SSD's boxes against their priors, and keeps the best after non-maximum suppression."""

    score_operand = 1
    operands = (3, 5)

    def parse(self, attributes: Attributes) -> None:
        corner, centre = "caffe.PriorBoxParameter.CORNER", "caffe.PriorBoxParameter.CENTER_SIZE"
        flags = {"share_location": True, "normalized": True, "variance_encoded_in_target": False}
        flags |= {"decrease_label_id": False, "clip_after_nms": False}
        self.options = {
            "num_classes": positive(attributes, "num_classes"),
            "background_label_id": attributes.integer("background_label_id", 0),
            "top_k": attributes.integer("top_k", -1),
            "keep_top_k": attributes.integer("keep_top_k", -1),
            "code_type": attributes.choice("code_type", (corner, centre), corner),
            "nms_threshold": attributes.number("nms_threshold"),
            "confidence_threshold": attributes.number("confidence_threshold", float(np.finfo(np.float32).min)),
            "clip_before_nms": attributes.flag("clip_before_nms", False) or attributes.flag("clip", False),
            "objectness_score": attributes.number("objectness_score", 0),
            **{name: attributes.flag(name, default) for name, default in flags.items()},
        }
        for name in ("input_height", "input_width"):  # often -1 where they do not count
            self.options[name] = 1 if self.options["normalized"] else positive(attributes, name, 1)

    def emit(self, out: Emitter, *inputs: Ref) -> list[Ref]:
        def flat(ref: Ref, kept: int) -> Ref:
            shape = out.shape(ref)
            return out.reshape(ref, (*shape[:kept], math.prod(shape[kept:])))

        return super().emit(out, *(flat(ref, 2 if position == 2 else 1) for position, ref in enumerate(inputs)))

    def obeys_port(self, inferred: Shape, declared: Shape) -> bool:
        return len(declared) == 4 and replaced(declared, 2, inferred[2]) == inferred and declared[2] > inferred[2]

    def upgrade(self, out: Emitter, *inputs: Ref) -> list[Ref]:
        [rows] = self.emit(out, *inputs)
        if spare := self.outputs[0][2] - out.shape(rows)[2]:
            pads = out.sizes([0, 0, 0, 0]), out.sizes([0, 0, spare, 0])
            rows = out.add("Pad", rows, *pads, out.const(-1.0), pad_mode="constant")
        return [rows]


@legacy_layer("RegionYolo")
class RegionYolo(_SameInV11):
    """The activations of a YOLO head: v2 with `do_softmax`, v3 without."""

    def parse(self, attributes: Attributes) -> None:
        self.options = {
            **{name: attributes.integer(name) for name in ("coords", "classes", "num")},
            "do_softmax": attributes.flag("do_softmax", True),
            "mask": attributes.integers("mask", ()),
            "anchors": attributes.numbers("anchors", ()),
            "axis": attributes.integer("axis", 1),
            "end_axis": attributes.integer("end_axis", 3),
        }

    def obeys_port(self, inferred: Shape, declared: Shape) -> bool:
        return math.prod(inferred) == math.prod(declared)


@legacy_layer("ROIPooling")
class ROIPooling(_SameInV11):
    """Pools each region to a fixed grid, by maximum or bilinear sampling."""

    operands = (2, 2)

    def parse(self, attributes: Attributes) -> None:
        self.options = {
            "pooled_h": positive(attributes, "pooled_h"),
            "pooled_w": positive(attributes, "pooled_w"),
            "spatial_scale": attributes.number("spatial_scale"),
            "method": attributes.choice("method", ("max", "bilinear"), "max"),
        }


@legacy_layer("PSROIPooling")
class PSROIPooling(_SameInV11):
    """Position-sensitive pooling: each bin of a region reads its own channels."""

    operands = (2, 3)

    def parse(self, attributes: Attributes) -> None:
        self.options = {
            "output_dim": positive(attributes, "output_dim"),
            "group_size": positive(attributes, "group_size"),
            "spatial_scale": attributes.number("spatial_scale"),
            "mode": attributes.choice("mode", ("average", "bilinear"), "average"),
            **{name: positive(attributes, name, 1) for name in ("spatial_bins_x", "spatial_bins_y")},
        }


@legacy_layer("Proposal")
class Proposal(_SameInV11):
    """Faster R-CNN's region proposals."""

    score_operand = 0
    numbers_batch_items = True
    operands = (3, 3)
    optional_outputs = 1

    def parse(self, attributes: Attributes) -> None:
        counts = ("base_size", "feat_stride", "min_size", "pre_nms_topn", "post_nms_topn")
        flags = {"clip_before_nms": True, "clip_after_nms": False, "normalize": False}
        self.options = {
            "opset": 4 if len(self.outputs) > 1 else 1,
            **{name: attributes.integer(name) for name in counts},
            **{name: attributes.numbers(name) for name in ("ratio", "scale")},
            **{name: attributes.number(name, 1.0) for name in ("box_coordinate_scale", "box_size_scale")},
            **{name: attributes.flag(name, default) for name, default in flags.items()},
            "nms_thresh": attributes.number("nms_thresh"),
            "framework": "tensorflow" if attributes.text("framework", "") == "tensorflow" else "",
        }

    def emit(self, out: Emitter, *inputs: Ref) -> list[Ref]:
        scores, offsets, image = inputs
        shape = out.shape(image)
        require(shape, "Its third input must hold the image's height, width and scale.")
        used = 4 if shape[-1] == 4 else min(shape[-1], 3)
        image = out.cropped(out.reshape(image, (math.prod(shape),)), (used,))
        return super().emit(out, scores, offsets, image)
