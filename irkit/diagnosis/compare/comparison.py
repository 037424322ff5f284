"""What `irkit.compare` returns."""

from dataclasses import asdict, dataclass
from typing import Any

from irkit.diagnosis.compare.remedies import Remedy


@dataclass(frozen=True)
class LayerDifference:
    """A layer with several outputs is described by the worst."""

    name: str
    type: str
    kind: str
    """`tensor`, `labels` or `detections`; for an output, also `rows`."""
    error: float
    """For labels, the share that differ. Otherwise the largest difference, over the size of the values concerned."""
    own_error: float
    """The error when the layer is fed the other side's values, so with nothing inherited."""
    inherited_error: float
    """The largest error among the layer's inputs."""
    size: float
    """The largest magnitude in the layer's output."""
    overflow: bool
    underflow: bool
    rounds_index: bool
    """Whether it holds an index in a float, beyond the whole numbers of FP16."""

    @property
    def exceeds_half(self) -> bool:
        return self.overflow or self.underflow or self.rounds_index


@dataclass(frozen=True)
class OutputDifference:
    name: str
    kind: str
    error: float
    ok: bool


@dataclass(frozen=True, repr=False)
class Comparison:
    subject: str
    """What was set against what."""
    verdict: str
    rtol: float
    atol: float
    layers: list[LayerDifference]
    """In running order."""
    outputs: list[OutputDifference]
    remedies: list[Remedy]
    """Each was tried on the same input, and worked."""
    notes: list[str]
    named_layer: str | None = None
    """The layer that the verdict blames, if it names one. A page opens there."""

    @property
    def ok(self) -> bool:
        """Whether every output is within the tolerance."""
        return all(output.ok for output in self.outputs)

    @property
    def first_overflow(self) -> str | None:
        return next((layer.name for layer in self.layers if layer.overflow), None)

    @property
    def first_underflow(self) -> str | None:
        return next((layer.name for layer in self.layers if layer.underflow), None)

    def to_dict(self) -> dict[str, Any]:
        """The comparison as `--json` prints it."""
        firsts = {"first_overflow": self.first_overflow, "first_underflow": self.first_underflow}
        fields = {key: value for key, value in asdict(self).items() if key != "named_layer"}
        return {"ok": self.ok, **firsts, **fields}

    def __repr__(self) -> str:
        return f"<Comparison of {len(self.layers)} layers: {self.verdict}>"

    def __str__(self) -> str:
        from irkit.reporting.comparison_view import comparison_sheet, comparison_text

        return comparison_text(self, comparison_sheet(self))

    def _repr_html_(self) -> str:
        from irkit.reporting.comparison_view import comparison_cell

        return comparison_cell(self)
