"""Earlier versions of the ops of detectors."""

from irkit.ir.model import Ref
from irkit.ops.base import Op
from irkit.ops.definitions.aligning import ROIAlign
from irkit.ops.definitions.detection_output import DetectionOutput
from irkit.ops.definitions.priors import PriorBox
from irkit.ops.traits import Family
from irkit.rewrite.patch import Patch, only_if
from irkit.rewrite.table import equivalent, older


@older("DetectionOutput")
def detection_output_1(g: Patch, op: DetectionOutput, offsets: Ref, scores: Ref, priors: Ref, *rest: Ref) -> list[Ref]:
    only_if(min(g.shape(scores)[1], g.shape(priors)[2]) > 0, "its number of classes is dynamic")
    classes = g.shape(scores)[1] // (g.shape(priors)[2] // op.prior_length)
    return g.restate(op, 1, [offsets, scores, priors, *rest], num_classes=classes)


@equivalent("DetectionOutput")
def threshold_at_zero(g: Patch, op: DetectionOutput, offsets: Ref, scores: Ref, *rest: Ref) -> list[Ref]:
    """Myriad refuses a negative threshold. For probabilities it means the same as 0, but for boxes that score 0."""
    only_if(op.confidence_threshold < 0 and g.traits(g.before_moves(scores)).family is Family.PROBABILITY)
    return g.restate(op, op.version, [offsets, scores, *rest], confidence_threshold=0)


@equivalent("DetectionOutput")
def every_prior_by_count(
    g: Patch, op: DetectionOutput, offsets: Ref, scores: Ref, priors: Ref, *rest: Ref
) -> list[Ref]:
    """The NPU refuses top_k=-1, which means no limit."""
    only_if(op.top_k < 0)
    return g.restate(
        op, op.version, [offsets, scores, priors, *rest], top_k=g.static_shape(priors)[2] // op.prior_length
    )


@older("PriorBox")
def prior_box_1(g: Patch, op: PriorBox, *inputs: Ref) -> list[Ref]:
    only_if(op.squares_first, "it has min_max_aspect_ratios_order=false")
    return g.restate(op, 1, inputs, without=["min_max_aspect_ratios_order"])


@older("Proposal")
def proposal_1(g: Patch, op: Op, *inputs: Ref) -> list[Ref]:
    return g.restate(op, 1, inputs, outputs=1)


@older("ROIAlign")
def roi_align_3(g: Patch, op: ROIAlign, features: Ref, boxes: Ref, images: Ref) -> list[Ref]:
    mode = op.aligned_mode
    only_if(op.version == 9)
    only_if(op.mode == "avg", "old engines take its maximum in another way")
    only_if(mode == "asymmetric", f"it has aligned_mode={mode}, and the older version widens boxes under one pixel")
    return g.restate(op, 3, [features, boxes, images], without=["aligned_mode"])


@older("NonMaxSuppression")
def suppression_5(g: Patch, op: Op, *inputs: Ref) -> list[Ref]:
    only_if(op.version == 9, "the older versions give an output of another shape")
    only_if(len(inputs) < 6 or not g.fact(inputs[5]).value.any(), "the older version's soft NMS keeps other boxes")
    return g.restate(op, 5, inputs)
