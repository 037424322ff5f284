"""Fits a model to a device: converts it, rewrites what is refused, and leaves the rest to the host."""
