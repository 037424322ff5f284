"""Times irkit beside OpenVINO and ONNX Runtime. Run `python -m benchmarks --help`."""
