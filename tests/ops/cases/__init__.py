"""For each op and version, a function that draws a random layer with its operands."""

from importlib import import_module
from pkgutil import iter_modules

from tests.ops.drawing import MAKERS

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = ["MAKERS"]
