"""`python -m irkit.inference_engine SCRIPT [ARGS]` runs a script of 2018 to 2021 unchanged."""

import os
import runpy
import sys
import time
from types import ModuleType

import numpy as np

from irkit import inference_engine
from irkit.inference_engine import ngraph

_USAGE = "usage: python -m irkit.inference_engine SCRIPT [ARGS]"


def stand_in() -> None:
    """The Raspberry Pi's package was also imported through its folder, `armv7l`."""
    modules: dict[str, ModuleType] = {"ngraph": ngraph, "armv7l": ModuleType("armv7l")}
    for root in ("openvino", "armv7l.openvino"):
        modules[root] = ModuleType(root)
        modules |= {f"{root}.inference_engine{inner}": inference_engine for inner in ("", ".ie_api", ".constants")}
    for name, module in modules.items():
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(modules[parent], child, module)
    sys.modules.update(modules)


def restore_old_habits() -> None:
    """What NumPy and Python have dropped since, and how NumPy printed numbers."""
    aliases = {"int": int, "float": float, "bool": bool, "object": object, "str": str, "product": np.prod}
    for name, value in aliases.items():
        vars(np).setdefault(name, value)
    vars(time).setdefault("clock", time.process_time)
    np.set_printoptions(legacy="1.21")


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] in ("-h", "--help"):
        print(_USAGE)
        sys.exit(0 if sys.argv[1:] else 2)
    del sys.argv[0]
    if not os.path.isfile(script := sys.argv[0]):
        print(f"Error: The script {script} does not exist.\n{_USAGE}", file=sys.stderr)
        sys.exit(2)
    stand_in()
    restore_old_habits()
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    main()
