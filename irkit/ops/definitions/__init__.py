"""One module for each family of ops. The table imports them all."""

REPLACEABLE = {
    "BGRtoNV12", "ConvertPromoteTypes", "ErfInv", "ExperimentalDetectronDetectionOutput",
    "ExperimentalDetectronGenerateProposalsSingleImage", "ExperimentalDetectronPriorGridGenerator",
    "ExperimentalDetectronROIFeatureExtractor", "FakeConvert", "GenerateProposals", "GroupedMatMul", "Histc",
    "MatrixNms", "MulticlassNms", "Multinomial", "NMSRotated", "RandomUniform", "RGBtoNV12", "ROIAlignRotated",
    "SegmentMax", "SparseFillEmptyRows", "ReadValue", "Assign", "Memory",
}  # fmt: skip
"""Types that irkit 1.0 lacked. Programs written for it may define them with `register_layer`, and must keep working."""
