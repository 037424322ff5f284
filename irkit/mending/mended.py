"""What mending did to a model, and how that is told."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from irkit.analysis.cost import layer_flops, share_of_flops
from irkit.checker.profiles import Target
from irkit.ir.model import Model
from irkit.ir.precise import is_precise
from irkit.text import counted
from irkit.verify.differences import Difference

_NAMED = 5


@dataclass(frozen=True)
class Mended:
    model: Model
    difference: Difference
    """The worst of the model's outputs in FP16, against the original's in FP32."""
    rescaled_layers: int = 0
    """How many layers take scaled values."""
    kept_in_fp32: Sequence[str] = ()
    """The layers that mending marked."""
    unmended: Difference | None = None
    """For a plan that was wrong: its `difference` before."""

    @property
    def is_changed(self) -> bool:
        return bool(self.rescaled_layers or self.kept_in_fp32)

    @property
    def share_in_fp16(self) -> float:
        """Of the FLOPs."""
        flops = [(layer_flops(self.model, layer), is_precise(layer)) for layer in self.model.layers]
        return 1 - sum(cost for cost, precise in flops if precise) / (sum(cost for cost, _ in flops) or 1)

    def notes(self, target: Target | None = None) -> Iterator[str]:
        if self.rescaled_layers:
            yield f"Scaled the values of {counted(self.rescaled_layers, 'layer')} by powers of two, which is exact."
        if kept := self.kept_in_fp32:
            more = f" and {len(kept) - _NAMED} more" if len(kept) > _NAMED else ""
            yield f"No scale cures {', '.join(map(repr, kept[:_NAMED]))}{more}: marked to stay in FP32."
            yield f"That leaves {share_of_flops(self.share_in_fp16, self.model)} in FP16."
            yield self._meaning_of_marks(target)
        if not self.is_changed:
            yield "Nothing needed mending."
        has_marks = any(is_precise(layer) and not layer.is_constant for layer in self.model.layers)
        yield self._result("With the marked layers in FP32 and the rest in FP16" if has_marks else "Wholly in FP16")

    def notes_for_plan(self) -> Iterator[str]:
        if self.is_changed:
            steps = (
                [f"powers of two now scale {counted(self.rescaled_layers, 'layer')}"] if self.rescaled_layers else []
            )
            steps += [f"{counted(len(self.kept_in_fp32), 'layer')} went to the host"] if self.kept_in_fp32 else []
            yield f"The plan was wrong in FP16 on the given input, and was mended: {', and '.join(steps)}."
        if self.kept_in_fp32 and self.unmended and math.isfinite(self.unmended.error):
            yield f"Unmended, the largest difference is {self.unmended}. To accept that, give a larger --rtol."
        yield self._result("With the device's layers in FP16")

    def _result(self, condition: str) -> str:
        return f"{condition}, the largest difference from FP32 is {self.difference if self.difference.error else 0}."

    def _meaning_of_marks(self, target: Target | None) -> str:
        if target and target.profile.computes_in_fp16:
            return f"{target.title} has no FP32, so `irkit fit` leaves the marked layers to the host."
        reading = "OpenVINO keeps them in FP32 on a GPU"
        if self.model.ir_version < 11:
            reading += ", but reads the mark only after `irkit convert --ir_version 11`"
        return f"{reading}. For a device with no FP32, `irkit fit` leaves them to the host."
