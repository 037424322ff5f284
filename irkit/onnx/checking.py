"""Verifies an export."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from irkit.conversion.stateless import Stateless
from irkit.errors import UnsupportedError
from irkit.ir.model import Model
from irkit.runtime.inputs import Inlet
from irkit.verify.proof import Arrays, Verification, verify
from irkit.verify.tolerances import EXACT

if TYPE_CHECKING:
    import onnx


def verify_onnx(
    before: Model, proto: onnx.ModelProto, inputs: Arrays | None = None, tolerance: float = EXACT
) -> Verification:
    """Runs the export on the onnx package's reference evaluator, against irkit's run of the original."""
    from irkit.onnx.evaluation import evaluator, stand_ins_used  # both need onnx, which is optional
    from irkit.onnx.saving import check_onnx

    check_onnx(proto)
    state = Stateless(before)
    exported = state.convert()

    def run_export(feed: Arrays) -> Arrays:
        typed = dict(zip((port.name for port in exported.inputs), Inlet(exported).arrays(feed), strict=True))
        try:
            with np.errstate(all="ignore"):
                values = evaluator(proto).run(None, typed)
        except (RuntimeError, TypeError, ValueError, IndexError) as error:  # its coverage differs by release
            raise UnsupportedError(f"onnx.reference cannot run the export: {str(error)[:200]}.") from error
        return {port.name: np.asarray(value) for port, value in zip(proto.graph.output, values, strict=True)}

    found = verify(before, state.carrying(run_export), inputs, tolerance=tolerance, is_session=True)
    remark = "The export ran on onnx.reference, not on a production runtime."
    if borrowed := stand_ins_used(proto.graph):
        remark += f" irkit's own arithmetic stood in for its {', '.join(borrowed)}."
    return replace(found, remark=f"{found.remark} {remark}".strip())
