"""Converts a model to another IR version, opset or precision."""
