"""Check, cut, convert and run OpenVINO IR models of every version.

The names in `__all__` are the public interface; every submodule is private.
Each name is imported on first use, so that a check never pays for Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "1.1.0"

if TYPE_CHECKING:
    from irkit.conversion.converting import convert as convert
    from irkit.diagnosis.check import check as check
    from irkit.diagnosis.compare.comparing import compare as compare
    from irkit.diagnosis.profile.profiling import profile as profile
    from irkit.editing.editor import edit as edit
    from irkit.editing.joining import join as join
    from irkit.errors import IrkitError as IrkitError
    from irkit.fitting.fitting import fit as fit
    from irkit.fitting.plan import Plan as Plan
    from irkit.fitting.plan import load_plan as load_plan
    from irkit.ir.model import Model as Model
    from irkit.linter.linting import lint as lint
    from irkit.loading import load as load
    from irkit.mending.mending import mend as mend
    from irkit.onnx.export import to_onnx as to_onnx
    from irkit.ops.custom import register_layer as register_layer
    from irkit.rewrite.branches import freeze_inputs as freeze_inputs
    from irkit.runtime.network import Network as Network
    from irkit.runtime.network import compile as compile
    from irkit.runtime.network import run as run
    from irkit.runtime.result import Result as Result
    from irkit.surgery.cutting import cut as cut
    from irkit.surgery.dropping import drop as drop
    from irkit.surgery.preprocessing import fold_preprocessing as fold_preprocessing
    from irkit.surgery.renaming import rename_outputs as rename_outputs
    from irkit.surgery.reshaping import reshape as reshape

_HOMES = {
    "to_onnx": "onnx.export",
    "convert": "conversion.converting",
    "mend": "mending.mending",
    "fit": "fitting.fitting",
    "Plan": "fitting.plan",
    "load_plan": "fitting.plan",
    "check": "diagnosis.check",
    "compare": "diagnosis.compare.comparing",
    "profile": "diagnosis.profile.profiling",
    "edit": "editing.editor",
    "join": "editing.joining",
    "cut": "surgery.cutting",
    "drop": "surgery.dropping",
    "fold_preprocessing": "surgery.preprocessing",
    "rename_outputs": "surgery.renaming",
    "freeze_inputs": "rewrite.branches",
    "reshape": "surgery.reshaping",
    "Network": "runtime.network",
    "Result": "runtime.result",
    "compile": "runtime.network",
    "run": "runtime.network",
    "IrkitError": "errors",
    "Model": "ir.model",
    "lint": "linter.linting",
    "load": "loading",
    "register_layer": "ops.custom",
}
__all__ = sorted(_HOMES)  # noqa: PLE0605, RUF100


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'irkit' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"irkit.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
