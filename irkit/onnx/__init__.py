"""Export to ONNX, in standard ops only."""
