"""Says a model in another IR version, opset, precision or format."""
