"""Caps on what a file may ask for. Each is far above real models, and an environment variable raises it."""

import os
import sys
from dataclasses import dataclass

from irkit.errors import InputError, LimitError


@dataclass(frozen=True)
class Limit:
    variable: str
    default: int
    unit: str

    @property
    def value(self) -> int:
        text = os.environ.get(self.variable)
        if not text:
            return self.default
        try:
            return int(float(text))
        except (ValueError, OverflowError):
            raise InputError(f"{self.variable} must be a number, not {text!r}.") from None

    def enforce(self, amount: int, what: str) -> None:
        if amount > self.value:
            raise LimitError(
                f"{what}: {amount:,} {self.unit} is above the limit of {self.value:,}. "
                f"If that is really meant, set {self.variable} higher."
            )


XML_BYTES = Limit("IRKIT_MAX_XML_BYTES", 128 << 20, "bytes")
XML_NODES = Limit("IRKIT_MAX_XML_NODES", 4_000_000, "elements and attributes")
ATTRIBUTES = Limit("IRKIT_MAX_ATTRIBUTES", 1_000, "attributes")
NESTING = Limit("IRKIT_MAX_NESTING", 64, "levels")
LAYERS = Limit("IRKIT_MAX_LAYERS", 100_000, "layers")
TENSOR_BYTES = Limit("IRKIT_MAX_TENSOR_BYTES", min(4 << 30, sys.maxsize), "bytes")
ITERATIONS = Limit("IRKIT_MAX_ITERATIONS", 100_000, "iterations")
IMAGE_PIXELS = Limit("IRKIT_MAX_IMAGE_PIXELS", 150_000_000, "pixels")
